"""Kernels whose warps are alike, or differ in only one part of their signature."""

from hypothesis import strategies as st

from tests.support import traces

_MASKS = ("ffffffff", "0000ffff", "ffff0000", "00000001", "00000000", "ff", "FFFF0001")
_OPERATIONS = ("0 EXIT 0 0", "0 EXIT 0 0", "0 EXIT 0 0", "0 NOP 0 0", "0 BAR.SYNC 0 0", "0 ?")
_lines = st.builds("0010 {} {}".format, st.sampled_from(_MASKS), st.sampled_from(_OPERATIONS))
_NARROWABLE = [
    traces.POST_EXIT_WARP,
    # The second EXIT is no lane's first or last, so the summary leaves it out.
    [*traces.POST_EXIT_WARP[:2], "0040 00000001 0 EXIT 0 0", "0050 00000001 0 EXIT 0 0"],
    # This has the same signature, and no such EXIT.
    [*traces.POST_EXIT_WARP[:2], "0040 00000001 0 NOP 0 0", "0050 00000001 0 EXIT 0 0"],
]


@st.composite
def kernels_of_alike_warps(draw):
    """The text of a kernel in which a few warps, mostly faulty, come again and again."""
    warps = [traces.VALID_WARP, *_NARROWABLE, *draw(st.lists(st.lists(_lines, max_size=5)))[:4]]
    block = st.lists(st.sampled_from(warps), min_size=3, max_size=3)
    text = traces.kernel(
        draw(st.lists(block, min_size=2, max_size=8)),
        layout=draw(st.sampled_from(["1.2", "3", "6"])),
        threads=draw(st.sampled_from([96, 96, 80, 64])),
    )
    return text.replace(b"insts = 5", b"insts = 6", draw(st.sampled_from([0, 0, 2])))
