"""The compiled decoder's columns, compared with the reference parser."""

import random
from unittest.mock import patch

import pytest
from hypothesis import assume, given, settings

from tests.support.properties import any_text, buffer_sizes, reading_of, scratch
from tests.support.reader_rows import batch_rows, instruction_rows, reference_rows
from tests.support.traces import VALID_WARP, kernel, one_warp
from tracefix import api
from tracefix.trace import _scanner, batches, limits, scan
from tracefix.trace.containers import stream
from tracefix.trace.header import parse_header

MOV, LOAD, _, _, EXIT = VALID_WARP


def rows_of(tmp_path, text):
    (path := tmp_path / "kernel-1.traceg").write_bytes(text)
    with api.open_kernel(path, allow_damage=True) as opened:
        return list(batch_rows(opened.batches()))


@settings(max_examples=100)
@given(any_text, buffer_sizes)
def test_valid_lines_are_read_as_the_reference_reads_them(text, size):
    header = parse_header(text)
    assume(not header.is_raw)
    expected = list(reference_rows(reading_of(text), header.grid))
    with (
        scratch() as folder,
        patch.object(stream, "CHUNK", size),
        patch.object(batches, "BATCH_ROWS", 7),
    ):
        (path := folder / "kernel-1.traceg").write_bytes(text)
        with api.open_kernel(path, allow_damage=True) as opened:
            assert list(instruction_rows(opened)) == expected
            rows = list(batch_rows(opened.batches()))
    for row, (block, warp, *rest) in zip(rows, expected, strict=True):
        assert block in (None, row[0]) and warp in (None, row[1])
        assert list(row[2:]) == rest


def test_lines_at_one_pc_that_differ_in_any_part(tmp_path):
    lines = [
        "0010 00000003 1 R2 LDG.E 1 R4 4 1 0x100 4",
        "0010 00000007 1 R2 LDG.E 1 R4 4 1 0x200 -8",
        "0010 00000005 1 R2 LDG.E 1 R4 4 2 0xfffffffffffffffc 8",
        "0010 00000005 1 R2 LDG.E 1 R4 4 2 0x300",
        "0010 00000001 1 R2 LDG.E.U8 1 R4 1 0 0x0123456789abcdef",
        "0010 0000000g 1 R2 LDG.E.U8 1 R4 1 0 0x0123456789abcdef",
        "0010 00000000 1 R2 LDG.E.U8 1 R4 1 0",
    ]
    assert [row[3:] for row in rows_of(tmp_path, one_warp(lines))] == [
        (3, "LDG.E", 4, [0x100, 0x104]),
        (7, "LDG.E", 4, [0x200, 0x1F8, 0x1F0]),
        (5, "LDG.E", 4, [2**64 - 4, 4]),
        (1, "LDG.E.U8", 1, [0x0123456789ABCDEF]),
        (0, "LDG.E.U8", 1, []),
    ]


@pytest.mark.parametrize("path", [scan.PORTABLE, scan.VECTOR])
def test_address_lists_of_every_length_and_with_any_wrong_byte(tmp_path, monkeypatch, path):
    monkeypatch.setattr(scan, "SCANNER_PATH", path)
    generator = random.Random(1)

    def listed(lanes):
        addresses = "".join(f" {generator.getrandbits(64):#018x}" for _ in range(lanes))
        return f"0010 {2**lanes - 1:08x} 1 R2 LDG.E 1 R4 4 0{addresses}"

    line = listed(3)
    lines = [*map(listed, range(33)), line[:-19], line[:-1], listed(4).replace("f 1", "7 1", 1)]
    for at in range(line.index("0x"), len(line)):
        lines += [line[:at] + wrong + line[at + 1 :] for wrong in "/:`gFX \t\x7f"]
    text = one_warp(lines)
    expected = list(reference_rows(reading_of(text), (1, 1, 1)))
    assert rows_of(tmp_path, text) == expected and 33 < len(expected) < len(lines)


def test_a_thread_block_without_an_id_in_the_grid_gets_its_position_in_the_file(tmp_path):
    text = kernel([[[EXIT]]] * 3, grid=(2, 3, 4)).replace(b"block = 0,0,0", b"block = 1,2,3")
    text = text.replace(b"thread block = 1,0,0\n", b"")
    assert [row[0] for row in rows_of(tmp_path, text)] == [23, 1, 2]


@pytest.mark.parametrize("excess", [1, 1 << 20])
def test_no_part_of_an_overlong_line_is_taken_for_an_instruction(tmp_path, excess):
    long_line = f"{LOAD} ".ljust(limits.LINE + excess) + f"{LOAD} "
    (path := tmp_path / "kernel-1.traceg").write_bytes(one_warp([MOV, long_line, EXIT]))
    with api.open_kernel(path, allow_damage=True) as opened:
        assert [row[4] for row in batch_rows(opened.batches())] == ["MOV", "EXIT"]
        assert [row[4] for row in instruction_rows(opened)] == ["MOV", "EXIT"]
        assert "longer than the limit" in opened.damage


def test_opcode_ids_stop_at_the_limit_of_shapes(tmp_path):
    lines = [f"0000 ffffffff 0 NOP.X{number} 0 0" for number in range(limits.SHAPES + 5)]
    opcodes = [row[4] for row in rows_of(tmp_path, one_warp(lines))]
    assert opcodes == [f"NOP.X{number}" for number in range(limits.SHAPES)]


def test_a_finished_decoder_takes_no_more():
    decoder = _scanner.Decoder(parse_header(kernel()).layout, (1, 1, 1), 32, 1, 0, True, 0)
    decoder.finish()
    for call in (decoder.finish, lambda: decoder.feed(b"\n")):
        with pytest.raises(RuntimeError, match="finish"):
            call()
