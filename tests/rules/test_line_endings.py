"""What the `line-endings` rule reports beyond its cases."""

from tests.support.traces import VALID_WARP, folder, kernel
from tracefix import api


def test_a_change_of_line_endings_counts_the_lines_that_check_counts(tmp_path):
    text = kernel([[VALID_WARP]] * 3000).replace(b"\n", b"\r\n")
    path = folder(tmp_path, text)
    (finding,) = api.check(path).findings
    (change,) = api.repair(path).changes
    assert change.count == finding.count == text.count(b"\n")
