"""Grouping raw kernels: each tracer's columns, the lines that are dropped, and stray lines."""

import pytest

from tests.support import traces
from tests.support.traces import VALID_WARP, rules_of
from tracefix import api

BLOCKS = [[VALID_WARP, VALID_WARP[1:]], [VALID_WARP[2:], VALID_WARP]]
HOPPER = {"layout": "6", "binary_version": 90}
EXIT = VALID_WARP[-1]
LDGSTS = "0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0000001000 4"
START, END = "0000 ffffffff 0 REPLAY_START 0 0 0 0", "0000 ffffffff 0 REPLAY_END 0 0 0 0"


@pytest.fixture
def raw(tmp_path):
    return lambda text, suffix=".trace": traces.folder(tmp_path, text, suffix=suffix)


def grouped(folder, **keywords):
    result = api.process(folder, **keywords)
    assert result.ok, result.report.findings
    return traces.text_of(folder / (folder / "kernelslist.g").read_text().strip())


def with_columns(blocks, columns):
    return [[[columns + line for line in warp] for warp in block] for block in blocks]


@pytest.mark.parametrize("layout", traces.LAYOUTS)
@pytest.mark.parametrize("lineinfo", ["", "57 ", "1234 "])
@pytest.mark.parametrize("core", ["", "79 12 "])
def test_every_layout_with_line_and_core_columns(raw, layout, lineinfo, core):
    values = {"layout": layout, "enable_lineinfo": 1 if lineinfo else None}
    folder = raw(traces.raw_kernel(with_columns(BLOCKS, core + lineinfo), **values))
    assert grouped(folder) == traces.kernel(with_columns(BLOCKS, lineinfo), **values)


@pytest.mark.parametrize("grouped_before", [False, True])
@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        (traces.raw_kernel(with_columns(BLOCKS, "79 12 ")), True),
        (traces.raw_kernel(BLOCKS) + b"# a note of my own\n", True),
        (traces.raw_kernel([[[LDGSTS, LDGSTS, EXIT]]], "5", binary_version=80), False),
    ],
    ids=["core columns", "a comment", "an LDGSTS pair"],
)
def test_delete_raw_keeps_what_the_output_lacks(raw, text, is_kept, grouped_before):
    folder = raw(text)
    if grouped_before:
        grouped(folder)
    grouped(folder, delete_raw=True)
    assert (folder / "kernel-1.trace").exists() == is_kept


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"-accelsim tracer version = 1.2\n", b""),
        lambda text: text.replace(b"= 1.2\n", b"= 1\n"),
    ],
)
def test_the_oldest_tracers_keep_their_prefix(raw, change):
    folder = raw(change(traces.raw_kernel(BLOCKS, "1.2")))
    assert grouped(folder) == change(traces.kernel(BLOCKS, "1.2"))


def test_version_4_with_an_immediate(raw):
    def as_4(text):
        return text.replace(b"version = 5\n", b"version = 4\n")

    assert grouped(raw(as_4(traces.raw_kernel(BLOCKS, "5")))) == as_4(traces.kernel(BLOCKS, "5"))


def test_xz_and_crlf_group_to_the_same_text(raw):
    folder = raw(traces.raw_kernel(BLOCKS).replace(b"\n", b"\r\n"), ".trace.xz")
    assert grouped(folder) == traces.kernel(BLOCKS)


def test_blocks_come_in_the_order_of_the_grid(raw):
    ids = [(x, y, z) for z in range(2) for y in range(3) for x in range(2)]
    lines = (f"{x} {y} {z} 0 {line} \n" for line in VALID_WARP for x, y, z in sorted(ids))
    text = grouped(raw((traces.header((2, 3, 2)) + "".join(lines)).encode())).decode()
    found = [line for line in text.splitlines() if line.startswith("thread block")]
    assert found == ["thread block = {},{},{}".format(*each) for each in ids]


def test_cluster_columns_become_cluster_lines(raw):
    text = traces.raw_kernel(BLOCKS, **HOPPER)
    for warp in b"01":
        text = text.replace(
            b"\n1 0 0 %c 0 0 0 0 0 0 0 " % warp, b"\n1 0 0 %c 2 3 4 1 5 6 7 " % warp
        )
    expected = b"= 1,0,0\ncluster id = 2,3,4\ncluster cta = 1,5,6\ncluster rank = 7\n"
    assert expected in grouped(raw(text))


@pytest.mark.parametrize("layout", ["5", "6"])
@pytest.mark.parametrize("lineinfo", ["", "57 "])
@pytest.mark.parametrize("core", ["", "3 4 "])
def test_the_shared_half_of_each_ldgsts_is_dropped(raw, layout, lineinfo, core):
    """ARRIVES.LDGSTSBAR is no LDGSTS, and the columns hide none, though both fool upstream."""
    shared, wanted = (f"0100 ffffffff 0 LDGSTS.E 2 R1 R2 4 1 {at} 4" for at in ("0x80", "0x7f00"))
    arrives = "0110 ffffffff 0 ARRIVES.LDGSTSBAR.64 0 8 1 0x400 0"
    values = {"layout": layout, "enable_lineinfo": 1 if lineinfo else None}
    written = [[[shared, wanted, arrives, shared, wanted, EXIT]] * 2]
    kept = [[[wanted, arrives, wanted, EXIT]] * 2]
    folder = raw(traces.raw_kernel(with_columns(written, core + lineinfo), **values))
    assert grouped(folder) == traces.kernel(with_columns(kept, lineinfo), **values)


def test_replay_markers_have_no_line_column(raw):
    warp = [START, "57 " + wait("0x400"), END, "58 " + arrive("0x400"), "59 " + EXIT]
    values = {"enable_lineinfo": 1, **HOPPER}
    assert grouped(raw(traces.raw_kernel([[warp]], **values))) == traces.one_warp(warp, **values)


def syncs(opcode, addresses):
    mask = 2 ** len(addresses.split()) - 1
    return f"0200 {mask:08x} 0 SYNCS.{opcode} 1 R3 4 2 {addresses} 0 0 Val 1 00000000 "


def wait(addresses):
    return syncs("PHASECHK.TRANS64.TRYWAIT", addresses)


def arrive(addresses):
    return syncs("ARRIVE.TRANS64", addresses)


# Each with a wait that it ends.
ARRIVALS = {
    "arrive": (arrive("0x400"), wait("0x400")),
    "low 32 bits": (arrive("0x7f0000000400"), wait("0x400")),
    "tensor load": (
        "0210 00000001 0 UTMALDG.2D 0 32 0x00000400 0 96 0 4 0x7f4c21200000 3 32 32",
        wait("0x400"),
    ),
    "ldgsts": ("0210 00000001 0 ARRIVES.LDGSTSBAR.64.ARVCNT 0 8 2 0x400", wait("0x400")),
    "address 0": (VALID_WARP[0], wait("0x0")),
    # Upstream deletes the waits from here on, and the simulation then deadlocks.
    "second lane arrives": (arrive("0x3f8 8"), wait("0x400")),
    "second lane waits": (arrive("0x400"), wait("0x3f8 8")),
    "bulk copy": (
        "0210 00000001 0 UBLKCP.S.G 0 16 0x00000400 0 16 0 3 1 0x7f4c2120",
        wait("0x400"),
    ),
    "unreadable arrival": (
        "0210 00000001 0 UBLKCP.S.S 0 16 0x00000400 0 32 0 3 2 0x7f4c2120",
        wait("0x400"),
    ),
}


@pytest.mark.parametrize("kind", ARRIVALS)
def test_a_wait_that_something_ends_is_kept(raw, kind):
    arrival, needed = ARRIVALS[kind]
    blocks = [[[START, needed, END, EXIT], [VALID_WARP[0], VALID_WARP[0], arrival, EXIT]]]
    assert grouped(raw(traces.raw_kernel(blocks, **HOPPER))) == traces.kernel(blocks, **HOPPER)


@pytest.mark.parametrize("grouped_before", [False, True])
def test_a_wait_that_nothing_ends_is_dropped_and_does_not_keep_its_raw_file(raw, grouped_before):
    kept = [arrive("0x400"), wait("0x400"), EXIT]
    folder = raw(traces.raw_kernel([[[wait("0x800"), *kept], kept]], **HOPPER))
    if grouped_before:
        grouped(folder)
    assert grouped(folder, delete_raw=True) == traces.kernel([[kept, kept]], **HOPPER)
    assert not (folder / "kernel-1.trace").exists()


@pytest.mark.parametrize(
    ("ids", "rule"),
    [
        ("2 0 0 0 0 0 0 0 0 0 0", "block-id"),
        ("0 1 0 0 0 0 0 0 0 0 0", "block-id"),
        ("0 0 1 0 0 0 0 0 0 0 0", "block-id"),
        ("0 0 0 2 0 0 0 0 0 0 0", "block-id"),
        ("4294967296 0 0 0 0 0 0 0 0 0 0", "block-id"),
        ("0 0 0 0 0 0 0 0 0 0 4294967296", "block-id"),
        ("18446744073709551616 0 0 0 0 0 0 0 0 0 0", "bad-instruction"),
        ("-1 0 0 0 0 0 0 0 0 0 0", "bad-instruction"),
        ("0 0 0 0", "bad-instruction"),
    ],
)
def test_a_line_with_no_place_is_reported_and_left_out_only_by_salvage(raw, ids, rule):
    text = traces.raw_kernel(BLOCKS, **HOPPER)
    folder = raw(text + f"{ids} {VALID_WARP[0]} 0 0 NoVal \n".encode())
    result = api.process(folder)
    assert [(f.rule, f.line) for f in result.report.findings] == [(rule, text.count(b"\n") + 1)]
    assert not (folder / "kernel-1.traceg").exists()
    assert traces.without_marks(grouped(folder, salvage=True)) == traces.kernel(BLOCKS, **HOPPER)


@pytest.mark.parametrize("layout", ["1.2", "6"])
def test_truncation_at_any_byte_is_reported(raw, layout):
    text = traces.raw_kernel([[VALID_WARP[-2:]] * 2], layout)
    for size in (0, 1, 100, *range(text.index(b"\n\n"), len(text))):
        assert "truncated-kernel" in rules_of(api.check(raw(text[:size]))), size


@pytest.mark.parametrize("fragment", ["1", "1 0 ", "1 0 0 0", "1 0 0 0 ", "1 0 0 0 0000 ffff"])
def test_a_fragment_neither_invents_a_block_nor_becomes_a_line(raw, fragment):
    folder = raw(traces.raw_kernel(BLOCKS[:1], grid=(2, 1, 1)) + fragment.encode())
    assert rules_of(api.process(folder).report) == ["truncated-kernel"]
    assert traces.without_marks(grouped(folder, salvage=True)) == traces.kernel(BLOCKS[:1])
