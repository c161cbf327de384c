"""The fast path gives the parser's result for lines that almost match one that it has learnt."""

from itertools import product

import pytest

from tests.support import reference_parser, traces
from tests.support.instruction_forms import rich_warp
from tests.support.properties import PATHS
from tracefix.trace import _scanner, scan
from tracefix.trace.header import parse_header

HEADER = parse_header(traces.kernel(layout="6", binary_version=90))
VERSION_6_LINES = [
    line
    for line in traces.one_warp(rich_warp("6"), layout="6").splitlines(keepends=True)
    if any(word in line for word in (b" Val ", b" UTMA", b" REPLAY_")) and line[:1].isdigit()
]
# The fast path leaves the end of a buffer to the parser.
PADDING = b"0200 ffffffff 0 NOP 0 0 0 0 NoVal \n" * 12


def results_by_path(monkeypatch, lines):
    text = b"#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 1\n" + lines + PADDING
    for path in PATHS:
        monkeypatch.setattr(scan, "SCANNER_PATH", path)
        scanner = scan.Scan(HEADER, HEADER.layout, 1, 0, every_warp=True)
        warps, end = list(scanner.warps([text])), scanner.finish()
        yield warps + end.last_warps, end.body


def with_each_byte_changed(line):
    for at in range(len(line) - 1):
        for new in (b"", b" ", b"3", b"g"):
            yield line[:at] + new + line[at + 1 :]


@pytest.mark.parametrize("line", VERSION_6_LINES, ids=lambda line: line[:36].decode())
def test_any_changed_byte_in_a_version_6_line(monkeypatch, line):
    for changed in with_each_byte_changed(line):
        parsed, *others = results_by_path(monkeypatch, line * 3 + changed + line)
        assert others == [parsed] * len(others), changed


@pytest.mark.parametrize("pc_digits", [4, 55, 56, 57])
def test_masks_that_change_from_line_to_line(monkeypatch, pc_digits):
    masks = [b"ffffffff", b"0000ffff", b"00000000", b"0000FFFF", b"0000fffg"]
    lines = b"".join(
        b"%0*x %b 1 R2 %b 1 R4 0 0 0 NoVal \n" % (pc_digits, pc, mask, opcode)
        for pair in product(masks, repeat=2)
        for pc, mask, opcode in zip((16, 32), pair, (b"MOV", b"MUFU"), strict=True)
    )
    parsed, *others = results_by_path(monkeypatch, lines)
    assert others == [parsed] * len(others)


def address_list(addresses):
    listed = b"".join(b"0x%016x " % address for address in addresses)
    mask = 2 ** len(addresses) - 1
    return b"0010 %08x 1 R2 LDG.E 1 R4 4 0 %b0 0 NoVal \n" % (mask, listed)


@pytest.mark.parametrize("lanes", [1, 2, 5, 32])
def test_any_changed_byte_in_an_address_list(monkeypatch, lanes):
    line = address_list([0x7F0123456789ABC0 + 36 * lane for lane in range(lanes)])
    assert _scanner.parse_line(HEADER.layout, line[:-1])
    for changed in with_each_byte_changed(line):
        parsed, *others = results_by_path(monkeypatch, line * 3 + changed + line)
        assert others == [parsed] * len(others), changed


def test_every_byte_value_in_an_address_list(monkeypatch):
    line = address_list([0x7F00, 0x7F40])
    address_at = line.rindex(b"0x")
    for at, value in product((0, 1, 2, 18), range(256)):
        changed = bytearray(line)
        changed[address_at + at] = value
        parsed, *others = results_by_path(monkeypatch, line * 3 + changed + line)
        assert others == [parsed] * len(others), changed


@pytest.mark.parametrize("addresses", [(0, 0, 0), (0, 0, 64), (64, 0, 0)])
def test_null_addresses_in_a_list(monkeypatch, addresses):
    line = address_list([4, 8, 12])
    parsed, *others = results_by_path(monkeypatch, line * 3 + address_list(addresses) + line)
    assert others == [parsed] * len(others)


def test_any_changed_byte_in_the_steps_of_a_tma_line():
    (line,) = (line for line in VERSION_6_LINES if b"UTMASTG" in line)
    for changed in with_each_byte_changed(line):
        expected = reference_parser.instruction(changed[:-1].decode(), HEADER.layout)
        assert bool(_scanner.parse_line(HEADER.layout, changed[:-1])) == bool(expected), changed


@pytest.mark.parametrize("earlier_layout", traces.LAYOUTS)
def test_the_templates_of_an_earlier_kernel_change_no_result(monkeypatch, earlier_layout):
    def body_of(text, layout, path):
        monkeypatch.setattr(scan, "SCANNER_PATH", path)
        header = parse_header(traces.kernel(layout=layout))
        scanner = scan.Scan(header, header.layout, 1, 0, every_warp=False)
        list(scanner.warps([text[text.index(b"#BEGIN_TB") :]]))
        return scanner.finish().body

    earlier = traces.kernel([[rich_warp(earlier_layout)] * 3], earlier_layout)
    # The same lines occur once, in another order, or under a header that does not fit them.
    for warp in (rich_warp(earlier_layout), rich_warp(earlier_layout)[::-1]):
        text = traces.kernel([[warp]], earlier_layout)
        for layout in traces.LAYOUTS:
            expected = body_of(text, layout, PATHS[0])
            for path in PATHS[1:]:
                body_of(earlier, earlier_layout, path)
                assert body_of(text, layout, path) == expected


@pytest.mark.parametrize("step", [8, 16])
def test_more_pcs_than_the_cache_holds(monkeypatch, step):
    code = b"".join(
        b"%04x ffffffff 0 OP%d 0 0 0 0 NoVal \n" % (n * step, n % 7) for n in range(140_000)
    )
    parsed, *others = results_by_path(monkeypatch, code * 2)
    assert others == [parsed] * len(others)
    assert parsed[1].warp_instructions == 280_012
