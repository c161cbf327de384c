"""The scanner and the instruction parser, compared with the reference on generated kernels."""

import re
from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support import reference_parser
from tests.support.properties import PATHS, any_text, buffer_sizes, reading_of, scratch
from tracefix.trace import scan
from tracefix.trace.containers import stream
from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.header import parse_header
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place

BROKEN_INSTRUCTION = {
    *("column", "pc", "mask", "operand-count", "register", "opcode", "commit", "width"),
    *("immediate", "values", "surplus", "joined", "address-mode", "address", "tma"),
}


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda fd: None)


def scanned(path, size, scanner_path, every=True):
    with (
        patch.object(stream, "CHUNK", size),
        patch.object(scan, "SCANNER_PATH", scanner_path),
        PlainStream(path.open("rb")) as text,
    ):
        kernel = Kernel(path.name, text)
        # `warps` declines what looks like a raw file, and the scanner is to read anything.
        start = len(kernel.header.text)
        line = kernel.header.text.count(b"\n") + 1
        scanner = scan.Scan(kernel.header, kernel.layout, line, start, every)
        warps = list(scanner.warps(text.chunks(start)))
        result = scanner.finish()
        kernel._body = result.body
        return kernel, warps + result.last_warps


def assert_same_warps(warps, expected):
    assert len(warps) == len(expected)
    for warp, plain in zip(warps, expected, strict=True):
        for name in ("block", "id", "line", "lanes", "declared", "found", "damaged", "surplus"):
            assert getattr(warp, name) == getattr(plain, name), name
        assert warp.seen == plain.lanes_of()
        assert [(each.line, each.mask, each.after) for each in warp.exits] == plain.exits()
        last = plain.lines[-1][1] if plain.lines else None
        assert (warp.last_pc, warp.last_opcode) == ((last.pc, last.opcode) if last else (0, ""))


def assert_same_anomalies(body, expected):
    counts, first = Counter(), {}
    for name, mark in sorted(body.anomalies.items(), key=lambda item: item[1].place.line):
        name = "broken" if name in BROKEN_INSTRUCTION else name
        counts[name] += mark.times
        first.setdefault(name, mark.place.line)
    assert (counts, first) == (expected.anomalies, expected.first)


def assert_same_shapes(kernel, expected):
    found, plain = Counter(), Counter()
    for shape, use in kernel.shapes():
        key = (shape.opcode, shape.destinations, shape.sources, shape.mode, shape.numbers)
        key += (shape.active, shape.null)
        found.update({(key, "lines"): use.lines, (key, "threads"): use.threads})
    for _, line in (each for warp in expected.warps for each in warp.lines):
        key = (*line[2:7], line.mask != 0, set(line.addresses) == {0})
        plain.update({(key, "lines"): 1, (key, "threads"): line.lanes.bit_count()})
    assert found == plain


@settings(max_examples=250)
@given(any_text, buffer_sizes)
def test_the_scanner_agrees_with_the_plain_reading(text, size):
    with scratch() as folder:
        (path := folder / "kernel-1.traceg").write_bytes(text)
        kernel, warps = scanned(path, len(text), PATHS[0])
        for other in PATHS:
            for each in (size, len(text)):
                again, same_warps = scanned(path, each, other)
                assert (again.header, again.body) == (kernel.header, kernel.body)
                assert same_warps == warps
        unusual = scanned(path, size, PATHS[-1], every=False)[1]
    expected, body = reading_of(text), kernel.body
    assert_same_warps(warps, expected.warps)
    assert_same_anomalies(body, expected)
    assert_same_shapes(kernel, expected)
    assert (body.blocks, body.end_line) == (expected.blocks, expected.line)
    assert body.ends_in_block == expected.ends_in_block
    odd = [warp.place for warp in warps if warp.found % 2 and warp.found > 1]
    assert (body.odd_warps, body.first_odd_warp) == (len(odd), odd[0] if odd else None)
    # A warp that is not handed to the rules must have nothing wrong with it.
    for warp in set(warps) - set(unusual):
        assert not warp.damaged and warp.found == warp.declared
        assert warp.exited == warp.seen == warp.lanes
        assert not any(each.mask & each.after for each in warp.exits)


@settings(max_examples=60)
@given(any_text, st.data())
def test_two_parts_add_up_to_a_single_pass(text, data):
    header = parse_header(text)

    def body_of(start, stop, line, offset):
        scanner = scan.Scan(header, header.layout, line, offset, every_warp=False)
        list(scanner.warps([text[start:stop]]))
        return scanner.finish(more_blocks=stop is not None).body

    start = len(header.text)
    points = [match.end() for match in re.finditer(rb"\n(?=#BEGIN_TB\n)", text)]
    assume(points)
    point = data.draw(st.sampled_from(points))
    merged, later = body_of(start, point, header.body_line, start), body_of(point, None, 0, 0)
    assume(not merged.could_share_blocks(later))
    merged.append(later)
    assert merged == body_of(start, None, header.body_line, start)


@settings(max_examples=60)
@given(any_text, st.integers(0, 2**32 - 1))
def test_a_line_keeps_the_addresses_of_the_lanes_that_it_keeps(text, lanes):
    layout = parse_header(text).layout
    for each in set(text.split(b"\n")):
        line = Instruction(each + b"\n", Place(), 0, layout)
        plain = reference_parser.instruction(each.decode("latin-1").removesuffix("\r"), layout)
        assert line.is_valid == (plain is not None)
        if plain:
            assert list(line.addresses.values()) == plain.addresses
            same = Instruction(
                line.with_registers(line.destinations, line.sources), Place(), 0, layout
            )
            assert (len(line.destinations), len(line.sources)) == plain[3:5]
            fewer = Instruction(line.with_mask(line.mask & lanes), Place(), 0, layout)
            if "REPLAY_" not in line.opcode:
                assert (same.mask, same.sources, same.addresses) == (
                    line.mask,
                    line.sources,
                    line.addresses,
                )
                assert fewer.addresses == {
                    k: v for k, v in line.addresses.items() if lanes >> k & 1
                }
