"""What must hold for any kernel, not only for those that somebody thought of."""

import lzma
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import damaged, kernels

import traces
from tracefix import api
from tracefix.checker import files as survey
from tracefix.trace import kernel as kernel_module
from tracefix.trace.containers import (
    CONTAINERS,
    open_stream,
    stream,
    tracez_writer,
    write_container,
    xz,
)
from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.containers.stream import EncodeError
from tracefix.trace.header import parse_header
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place

PATHS = (kernel_module.PARSE_EVERY_LINE, kernel_module.PORTABLE, kernel_module.VECTOR)
BROKEN_INSTRUCTION = {
    *("column", "pc", "mask", "operand-count", "register", "opcode", "commit", "width"),
    *("immediate", "values", "surplus", "joined", "address-mode", "address", "tma"),
}

buffer_sizes = st.integers(1, 40) | st.integers(100, 3000)
any_kernel = kernels(after_exit=True, rich=True)
any_text = any_kernel.flatmap(lambda made: damaged(made.grouped()))


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda fd: None)


@contextmanager
def scratch():
    """A folder for each example, where `tmp_path` is one for each test."""
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)


def reading_of(text):
    header = parse_header(text)
    body, line = text[len(header.text) :], header.text.count(b"\n") + 1
    return reference.read(body, header.layout, header.grid, header.threads, line)


def scanned(path, size, scanner_path, every=True):
    with (
        patch.object(stream, "CHUNK", size),
        patch.object(kernel_module, "SCANNER_PATH", scanner_path),
        PlainStream(path.open("rb")) as text,
    ):
        kernel = Kernel(path.name, text)
        # `warps` declines what looks like a raw file, and the scanner is to read anything.
        start = len(kernel.header.text)
        line = kernel.header.text.count(b"\n") + 1
        return kernel, list(kernel.scan(text.chunks(start), line, start, every))


def assert_same_warps(warps, expected):
    assert len(warps) == len(expected)
    for warp, plain in zip(warps, expected, strict=True):
        for name in ("block", "id", "line", "lanes", "declared", "found", "damaged", "surplus"):
            assert getattr(warp, name) == getattr(plain, name), name
        assert warp.seen == plain.lanes_of()
        assert [(each.line, each.mask, each.after) for each in warp.exits] == plain.exits()
        last = plain.lines[-1][1] if plain.lines else None
        assert (warp.last_pc, warp.last_opcode) == ((last.pc, last.opcode) if last else (0, ""))


def assert_same_marks(body, expected):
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
        plain.update({(key, "lines"): 1, (key, "threads"): line.mask.bit_count()})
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
    assert_same_marks(body, expected)
    assert_same_shapes(kernel, expected)
    assert (body.blocks, body.end_line) == (expected.blocks, expected.line)
    assert body.ends_in_block == expected.ends_in_block
    # A warp that is not handed to the rules must have nothing wrong with it.
    for warp in set(warps) - set(unusual):
        assert not warp.damaged and warp.found == warp.declared
        assert warp.exited == warp.seen == warp.lanes
        assert not any(each.mask & each.after for each in warp.exits)


@settings(max_examples=60)
@given(any_text, st.integers(0, 2**32 - 1))
def test_a_line_keeps_the_addresses_of_the_lanes_that_it_keeps(text, lanes):
    layout = parse_header(text).layout
    for each in set(text.split(b"\n")):
        line = Instruction(each + b"\n", Place(), 0, layout)
        plain = reference.instruction(each.decode("latin-1").removesuffix("\r"), layout)
        assert line.is_valid == (plain is not None)
        if plain:
            assert list(line.addresses.values()) == plain.addresses
            fewer = Instruction(line.with_mask(line.mask & lanes), Place(), 0, layout)
            if "REPLAY_" not in line.opcode:
                assert fewer.addresses == {
                    k: v for k, v in line.addresses.items() if lanes >> k & 1
                }


def write_kernel(folder, container, text, piece=700):
    """xz comes in many small streams, so that it can be read in parts."""
    path = folder / f"kernel-1{CONTAINERS[container].suffix}"
    chunks = [text[at : at + piece] for at in range(0, len(text), piece)]
    with (
        patch.object(xz, "PIECE", piece),
        patch.object(tracez_writer, "FRAME_LINES", 5),
        path.open("wb") as file,
    ):
        write_container(file, container, chunks)
    (folder / "kernelslist.g").write_text(f"{path.name}\n")
    return path


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=50)
@given(kernels(after_exit=True, rich=True, most_blocks=6), st.data())
def test_the_report_is_the_same_for_any_jobs_and_part_size(container, made, data):
    with scratch() as folder:
        try:
            path = write_kernel(folder, container, data.draw(damaged(made.grouped())))
        except EncodeError:
            path = write_kernel(folder, container, made.grouped())
        if container != "text" and data.draw(st.booleans()):
            stored = bytearray(path.read_bytes())
            stored[-data.draw(st.integers(1, len(stored)))] ^= data.draw(st.integers(1, 255))
            path.write_bytes(stored)
        jobs, size = data.draw(st.integers(2, 5)), data.draw(st.integers(150, 3000))
        with (
            patch.multiple(survey, MIN_PART_BYTES=size, MAX_PART_BYTES=size),
            patch.object(stream, "CHUNK", data.draw(st.integers(8, 3000))),
            ThreadPoolExecutor(jobs) as executor,
        ):
            alone = api.check(folder, jobs=1)
            assert asdict(api.check(folder, jobs=jobs, executor=executor)) == asdict(alone)


@settings(max_examples=60)
@given(kernels(after_exit=True), st.data())
def test_a_repaired_folder_passes_and_a_second_repair_changes_nothing(made, data):
    allowed = data.draw(
        st.fixed_dictionaries({"salvage": st.booleans(), "drop_after_exit": st.booleans()})
    )
    with scratch() as folder:
        traces.folder(folder, traces.kernel(), data.draw(damaged(made.grouped())))
        assert api.repair(folder, drop_broken=True, jobs=1, **allowed).ok
        assert traces.rules_of(api.check(folder, jobs=1)) == []
        repaired = traces.snapshot(folder, backups=True)
        assert api.repair(folder, drop_broken=True, jobs=1, **allowed).changes == []
        assert traces.snapshot(folder, backups=True) == repaired


def work_of(text):
    """What each lane runs, and where it reads or writes, in order."""
    work = {}
    for warp in reading_of(text).warps:
        for _, line in warp.lines:
            lanes = [lane for lane in range(32) if line.mask >> lane & 1]
            for lane, address in zip(lanes, line.addresses or [None] * 32, strict=False):
                if line.opcode != "EXIT":
                    step = (line.pc, line.opcode, address)
                    work.setdefault((warp.block, warp.id, lane), []).append(step)
    return work


@settings(max_examples=60)
@given(kernels(after_exit=True), st.booleans())
def test_the_default_repair_keeps_every_instruction_that_a_lane_ran(made, crlf):
    text = made.grouped()
    with scratch() as folder:
        traces.folder(folder, text.replace(b"\n", b"\r\n") if crlf else text)
        assert api.repair(folder, jobs=1).ok
        assert work_of((folder / "kernel-1.traceg").read_bytes()) == work_of(text)


@settings(max_examples=100)
@given(kernels(after_exit=True), st.randoms(use_true_random=True), st.data())
def test_grouping_any_interleaving_gives_that_kernel(made, random, data):
    order = [
        (x, number)
        for x, block in enumerate(made.blocks)
        for number, lines in enumerate(block)
        for _ in lines
    ]
    random.shuffle(order)
    memory = data.draw(st.integers(1, 6000) | st.just(1 << 20))
    with (
        scratch() as folder,
        patch.object(stream, "CHUNK", data.draw(buffer_sizes)),
        tempfile.TemporaryFile() as spill,
    ):
        (path := folder / "kernel-1.trace").write_bytes(made.raw(order))
        with open_stream(path) as text:
            raw = RawKernel(path.name, text)
            raw.read(memory, spill.fileno())
            assert raw.truncation() is None
            assert b"".join(raw.grouped()) == made.grouped()


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=50)
@given(any_kernel, st.integers(50, 3000), buffer_sizes, st.data())
def test_containers_round_trip_whole_and_by_range(container, made, piece, size, data):
    text = made.grouped()
    with scratch() as folder, patch.object(stream, "CHUNK", size):
        path = write_kernel(folder, container, text, piece)
        with open_stream(path) as stored:
            assert (stored.container, b"".join(stored.chunks())) == (container, text)
            edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
            for start, end in data.draw(st.lists(edges, max_size=4)):
                assert b"".join(stored.read(start, end)) == text[start:end]
            assert stored.container_warning is None
        assert container != "xz" or lzma.decompress(path.read_bytes()) == text
