"""A list whose memcpys are kept in runs reads exactly as one that is parsed line by line."""

import copy
import re
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import traces
from tracefix import api
from tracefix.trace import kernel_list, memcpy_runs
from tracefix.trace.kernel_list import kernel_entry, parse_list

LINES = [
    *[b"MemcpyHtoD,0x00007f0000001000,128"] * 3,
    b"MemcpyHtoD,0x7,99999999999999999999",
    b"MemcpyHtoD,0x7,999999999999999999999",
    b"MemcpyHtoD,0x00000000000000020,04",
    b"MemcpyHtoD,0x20,4K",
    b"MemcpyHtoD,0x20",
    b" MemcpyHtoD,0x20,4",
    b"kernel-1.traceg",
    b"kern",
    b"",
]
ENDS = [b"\n", b"\n", b"\n", b"\r\n", b"\r", b"", b"\0"]
lists = st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(ENDS)).map(b"".join))


def facts_of(listing):
    return (
        len(listing.entries),
        list(listing.entries),
        list(listing.memcpys()),
        listing.kernels,
        list(listing.trailing_memcpys),
        listing.without_trailing_memcpys(),
        listing,
    )


@settings(max_examples=200)
@given(lists.map(b"".join))
def test_runs_change_nothing(data):
    with patch.object(memcpy_runs, "_RUN", re.compile(rb"(?!)")):
        plain = facts_of(parse_list("kernelslist.g", data))
    assert facts_of(parse_list("kernelslist.g", data)) == plain


def test_a_plugin_can_use_the_entries_as_a_list():
    entries = parse_list("kernelslist.g", traces.MEMCPY.encode() * 3).entries
    plain, added = list(entries), kernel_entry("kernel-1.traceg")
    assert copy.copy(entries) == plain
    assert (entries[1], entries[1:], entries[::-1]) == (plain[1], plain[1:], plain[::-1])
    assert entries + [added] == [*plain, added]  # noqa: RUF005
    entries.append(added)
    assert (len(entries), list(entries)) == (4, [*plain, added])


def test_check_finds_one_bad_memcpy_without_parsing_the_others(tmp_path):
    half = traces.MEMCPY * 5000
    memcpys = f"{half}MemcpyHtoD,0x7f0000001004,128\n{half}"
    traces.folder(tmp_path, traces.VALID)
    (tmp_path / "kernelslist.g").write_text(f"{memcpys}kernel-1.traceg\n")
    (tmp_path / "kernelslist").write_text(f"{memcpys}kernel-1.trace\n")
    with patch.object(kernel_list.MemcpyRun, "texts", side_effect=AssertionError):
        (finding,) = api.check(tmp_path, jobs=1).findings
    assert (finding.rule, finding.line, finding.count) == ("unaligned-memcpy", 5001, 1)
