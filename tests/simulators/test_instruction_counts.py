"""Which values of `gpu_sim_insn` agree with a trace."""

import pytest

from tests.support import traces
from tracefix.simulators.instruction_counts import expected_count
from tracefix.trace.folder import Folder
from tracefix.trace.reader import kernel_file_in, open_kernel_file


def expected(path, line):
    traces.folder(path, traces.one_warp([line, "0010 ffffffff 0 EXIT 0 0"]))
    with open_kernel_file(kernel_file_in(Folder(path), "kernel-1.traceg")) as kernel:
        return expected_count(kernel.body)


@pytest.mark.parametrize(
    ("line", "lowest", "highest"),
    [
        ("0000 0000ffff 1 R1 MOV 0 0", 48, 48),
        ("0000 0000ffff 1 R1 LDS 1 R2 4 1 0x100 4", 48, 48),
        ("0000 0000ffff 0 LDS 1 R2 4 1 0x100 4", 32, 48),
        ("0000 0000ffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0000001000 4", 48, 64),
    ],
)
def test_only_the_known_differences_are_allowed(tmp_path, line, lowest, highest):
    count = expected(tmp_path, line)
    assert count == (48, lowest, highest, 1)
    tried = (lowest - 1, lowest, highest, highest + 1)
    assert list(map(count.agrees_with, tried)) == [False, True, True, False]
    assert count.plus(count) == (96, 2 * lowest, 2 * highest, 2)
