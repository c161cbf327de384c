"""The interface of the compiled scanner: its layouts, its guards and its memory."""

import itertools
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import traces
from tracefix.trace import _scanner, summaries
from tracefix.trace.header import Layout

LAYOUT = Layout(0, False, 0, False, False, 0x7F0010000000, 0x7F0012000000)
VERSION_6 = LAYOUT._replace(immediates=2, values=True, hopper=True)
NOP = b"0000 ffffffff 0 NOP 0 0 \n"
# No two counts or positions of its first warp are equal, so swapped fields would show.
BODY = b"""
#BEGIN_TB
thread block = 1,2,3
cluster id = 4,5,6
cluster cta = 7,8,9
cluster rank = 10
warp = 1
insts = 77
0000 000000f1 1 R1 MOV 0 0
0010 00000003 0 EXIT 0 0
0020 00000010 0 NOP.X 0 0
warp = 0
insts = 1
0000 ffg 0 NOP 0 0
"""


def scanner():
    return _scanner.Scanner(LAYOUT, (2, 3, 4), 40, 100, 1000, True, 0)


def grouper(memory=1 << 20, spill_fd=-1, warps=1):
    return _scanner.Grouper(LAYOUT, (warps, 1, 1), 32, 100, False, 0, False, memory, spill_fd, ())


def offset_of(text):
    return 1000 + BODY.index(text)


def test_each_field_of_a_warp_has_its_own_value():
    [fields] = scanner().feed(BODY)
    assert summaries.decode_warp(fields) == summaries.Warp(
        block=(1, 2, 3),
        id=1,
        line=106,
        count_line=107,
        last_line=110,
        offset=offset_of(b"warp = 1"),
        count_offset=offset_of(b"insts = 77"),
        start=offset_of(b"0000 000000f1"),
        end=offset_of(b"warp = 0"),
        declared=77,
        found=3,
        lanes=0xFF,
        seen=0xF3,
        last_pc=0x20,
        last_opcode="NOP.X",
        damaged=False,
        surplus=False,
        cluster=(4, 5, 6, 7, 8, 9, 10),
        block_offset=1001,
        exits=(
            summaries.Exit(
                line=109,
                offset=offset_of(b"0010"),
                end=offset_of(b"0020"),
                ordinal=2,
                mask=3,
                after=0x10,
            ),
        ),
        unusual=True,
    )


def test_totals_anomalies_and_shapes():
    scan = scanner()
    scan.feed(BODY)
    _, totals, anomalies, shapes, pcs = scan.finish(False)
    body = summaries.decode_body(totals, anomalies, shapes, pcs)
    assert (body.end_line, body.end_offset) == (114, 1000 + len(BODY))
    assert (body.blocks, body.warps) == (1, 2)
    assert (body.warp_instructions, body.thread_instructions) == (3, 8)
    assert (body.span, body.ends_in_block) == ((23, 23), True)
    assert body.times("cluster") == 3
    assert anomalies["mask"] == ((113, offset_of(b"0000 ffg "), (1, 2, 3), 0), 1, b"ffg")
    key, use = next(iter(body.shapes.items()))
    assert summaries.decode_shape(key).opcode == "MOV"
    assert summaries.decode_use(use) == (1, 5, (108, offset_of(b"0000 000000f1"), (1, 2, 3), 1))


def test_raw_totals():
    group = grouper(warps=2)
    group.feed(b"0 0 0 0 " + NOP + b"x\n#\n#\n#\n#\n9 0 0 0 " + NOP + b"1 0 0 0 " + NOP)
    group.feed(b"1 0 0 0 0010 ffffffff 0 EXIT 0 0 \n0 0")
    assert dict(zip(_scanner.RAW_TOTALS_FIELDS, group.totals(), strict=True)) == {
        "end_line": 109,
        "lines": 3,
        "started_warps": 2,
        "finished_warps": 1,
        "ends_inside_line": True,
        "unreadable": (1, 101),
        "out_of_range": (1, 106),
        "orphans": [],
        # Journals store this digest, so it must never change.
        "lines_digest": 0xFB39268D433C1F11,
        "optional_lines": 0,
        "comments": 4,
    }


def test_parsed_line():
    text = b"00a0 00000001 1 R2 LDG.E 1 R4 4 1 0x1000 4 55"
    parsed = _scanner.parse_line(LAYOUT, text)
    assert dict(zip(_scanner.PARSED_LINE_FIELDS, parsed, strict=True)) == {
        "pc": 0xA0,
        "mask": 1,
        "opcode": "LDG.E",
        "mode": 1,
        "mask_at": 5,
        "opcode_at": text.index(b"LDG"),
        "addresses_at": text.index(b"0x"),
        "tail_at": text.index(b"55"),
        "is_tolerated": False,
    }


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("ffffffff 0 BAR.SYNC 0 0 3 -4", "immediates", (3, -4)),
        ("ffffffff 1 R1 BAR.RED 0 0 0 0 Val 1 00000009", "barrier_value", 9),
        ("ffffffff 0 NOP 1 UR4 0 0 0", "special_registers", True),
        ("00000001 0 LD 0 4 1 0x7f0012000000 4 0 0", "space", "local"),
        ("00000001 0 LDG 0 4 1 0x0 0 0 0", "null", True),
        ("00000005 0 LDG 0 4 1 0x10 4 0 0", "gapped", True),
        ("00000001 0 LDL 0 4 1 0x2 4 0 0", "off_word", True),
        ("00000001 0 ATOMG.64 0 8 1 0x1c 8 0 0", "off_segment", True),
        ("00000001 0 SYNCS.EXCH.64 2 R1 R2 0 0 0 Val 1 0 1 2", "unmirrored", True),
        ("00000001 0 LDG 0 4 2 0x10 0 0", "lists_addresses", True),
    ],
)
def test_shape_facts(line, field, value):
    def fact(text):
        key = _scanner.line_shape(VERSION_6, f"0000 {text}".encode())
        return getattr(summaries.decode_shape(key), field)

    assert fact(line) == value != fact("ffffffff 0 NOP 0 0 0 0")


def test_the_stub_lists_the_fields_of_each_tuple():
    stub = Path(summaries.__file__).with_name("_scanner.pyi").read_text()
    records = re.findall(r"(\w+_FIELDS): .*\n_\w+: TypeAlias = tuple\[\n((?:    .*\n)+)", stub)
    # The others cross as packed bytes or as columns.
    of_tuples = "(?!SHAPE_|EVENT_F|COLUMN_).*_FIELDS"
    exported = {name for name in dir(_scanner) if re.fullmatch(of_tuples, name)}
    assert {name for name, _ in records} == exported
    for name, lines in records:
        assert tuple(re.findall(r"# (\w+)", lines)) == getattr(_scanner, name)


@pytest.mark.parametrize(
    "change",
    ["SHAPE_KEY_FIELDS += ('new',)", "SHAPE_KEY_SIZE += 8", "RAW_TOTALS_FIELDS += ('new',)"]
    + [f"{name} = _scanner.{name}[::-1]" for name in ("WARP_FIELDS", "BODY_TOTALS_FIELDS")],
)
def test_a_layout_mismatch_fails_the_import(change):
    code = f"from tracefix.trace import _scanner; _scanner.{change}; import tracefix.trace.raw"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert re.search("ImportError: .* in the compiled scanner", done.stderr)


def test_each_anomaly_is_of_one_kind():
    kinds = ("INSTRUCTION", "ADDRESS", "STRUCTURE", "OTHER")
    names = [name for kind in kinds for name in getattr(_scanner, f"{kind}_ANOMALIES")]
    assert sorted(names) == sorted(_scanner.ANOMALIES)
    assert sorted(_scanner.ADDRESS_ANOMALIES) == ["address", "address-mode", "tma"]


@pytest.mark.parametrize(
    ("opcode", "width"),
    {
        "": 4,
        "LDL": 4,
        "LDL.": 4,
        "LDL.U8": 1,
        "LDL.S8": 4,
        "LD.E.U16": 2,
        "ATOMG.E.64.128": 8,
        "LDL.64X.128": 16,
        "LDL.0": 1,
        "LDL.99999": 255,
    }.items(),
)
def test_access_width(opcode, width):
    assert _scanner.access_width(opcode) == width


def test_a_finished_scanner_refuses_further_calls():
    scan = scanner()
    scan.finish(False)
    with pytest.raises(RuntimeError, match="after finish"):
        scan.feed(BODY)
    with pytest.raises(RuntimeError, match="twice"):
        scan.finish(False)


def test_a_grouper_refuses_calls_out_of_order():
    group = grouper()
    group.readinto(bytearray(10))
    with pytest.raises(RuntimeError, match="after readinto"):
        group.feed(NOP)
    with pytest.raises(RuntimeError, match="with memory"):
        grouper(memory=0).readinto(bytearray(10))


def test_a_failed_call_does_not_leave_the_object_busy():
    for target in (scanner(), grouper()):
        with pytest.raises(TypeError):
            target.feed("not bytes")
        target.feed(b"")


def test_a_scanner_refuses_a_second_thread():
    scan, refusals, deadline = scanner(), [], time.monotonic() + 30

    def feed_until_one_is_refused():
        while not refusals and time.monotonic() < deadline:
            try:
                scan.feed(NOP * 50_000)
            except RuntimeError as error:
                refusals.append(str(error))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(feed_until_one_is_refused)
        feed_until_one_is_refused()
    assert "in use" in refusals[0]
    scan.finish(False)


def test_a_grouper_refuses_a_second_thread():
    """The spill file is a pipe, so `feed` cannot end until the test has read it."""
    reading, writing = os.pipe()
    group = grouper(memory=1, spill_fd=writing)
    # The pipe closes first, so that a failure here cannot leave the thread blocked.
    with ThreadPoolExecutor(1) as pool, open(reading, "rb") as spill:
        feeding = pool.submit(group.feed, (b"0 0 0 0 " + NOP) * 100_000)
        feeding.add_done_callback(lambda _: os.close(writing))
        spill.read(1)
        for call in (lambda: group.feed(b""), group.totals, lambda: group.readinto(bytearray(1))):
            with pytest.raises(RuntimeError, match="in use"):
                call()
        spill.read()
    feeding.result()
    assert group.totals()[1] == 100_000


def test_a_grouper_refuses_calls_in_the_middle_of_a_finished_block():
    group, buffer = grouper(warps=2), bytearray(1000)
    group.feed(b"0 0 0 0 0000 ffffffff 0 EXIT 0 0 \n1 0 0 0 " + NOP)
    assert group.has_finished_block()
    assert group.read_finished_into(bytearray(9)) == 9
    for call in (lambda: group.feed(b""), lambda: group.readinto(buffer)):
        with pytest.raises(RuntimeError, match=r"unread|interleaved"):
            call()
    assert buffer[: group.read_finished_into(buffer)].endswith(b"EXIT 0 0 \n\n#END_TB\n")
    assert not (group.has_finished_block() or group.has_late_line())
    group.feed(b"0 0 0 0 " + NOP)
    assert group.has_late_line()


@pytest.mark.parametrize("blank", [b" ", b"  ", b"\t"])
def test_a_grouper_reads_ids_of_every_length(blank):
    """Ids that fit in 16 bytes are read all at once, and the others one by one."""
    numbers, buffer = [int("918273645"[:digits]) for digits in range(1, 10)], bytearray(1000)
    for ids in itertools.product(numbers, numbers[:6], numbers[:2]):
        grid = tuple(number + 1 for number in ids)
        group = _scanner.Grouper(LAYOUT, grid, 1024, 100, False, 0, False, 4096, -1, ())
        group.feed(blank.join([*(b"%d" % number for number in ids), b"31", NOP]))
        text = buffer[: group.readinto(buffer)]
        assert b"thread block = %d,%d,%d\n" % ids in text
        assert b"warp = 31\ninsts = 1\n" + NOP in text


def test_a_budget_beyond_the_machine_costs_nothing(tmp_path, cli):
    folder = traces.folder(tmp_path, traces.raw_kernel(), suffix=".trace")
    cli("process", folder, "--memory", "500000G", status=0)
    assert (folder / "kernel-1.traceg").read_bytes() == traces.kernel()


@pytest.mark.parametrize(("memory", "spills"), [(1 << 50, False), (80 << 20, True)])
def test_text_that_fills_more_than_one_slab(tmp_path, memory, spills):
    """A slab has 64 MiB, and this is 150 MB. Each round also starts a new warp."""
    rounds = 150

    def line(number):
        return b"%04x ffffffff 0 NOP 0 0 %b\n" % (number, b"7" * 500_000)

    with (tmp_path / "spill").open("w+b") as spill:
        group = grouper(memory, spill.fileno(), warps=rounds + 1)
        for number in range(rounds):
            group.feed(b"0 0 0 0 %b%d 0 0 0 %b" % (line(number), number + 1, line(number)))
        assert bool(os.fstat(spill.fileno()).st_size) == spills

        def comes_next(text):
            found = bytearray(len(text))
            return group.readinto(found) == len(text) and found == text

        for block, numbers in enumerate([range(rounds), *([n] for n in range(rounds))]):
            start = b"\n#BEGIN_TB\n\nthread block = %d,0,0\n\nwarp = 0\ninsts = %d\n"
            assert comes_next(start % (block, len(numbers)))
            assert all(comes_next(line(number)) for number in numbers)
            assert comes_next(b"\n#END_TB\n")
        assert group.readinto(bytearray(1)) == 0
