"""Generated kernels survive grouping and every container unchanged."""

import lzma
import tempfile
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.properties import (
    any_kernel,
    buffer_sizes,
    scratch,
    write_kernel,
)
from tests.support.strategies import kernels
from tracefix.trace.containers import CONTAINERS, open_stream, stream
from tracefix.trace.raw import LateLineError, RawKernel


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda fd: None)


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
            raw.sort(memory, spill.fileno())
            assert raw.truncation() is None
            assert b"".join(raw.grouped()) == made.grouped()


@settings(max_examples=100)
@given(kernels(after_exit=True, most_blocks=6), st.randoms(use_true_random=True), st.data())
def test_writing_blocks_early_gives_that_kernel_or_reports_a_late_line(made, random, data):
    overlap = data.draw(st.sampled_from([1, 2, 5]))
    turns = sorted(
        (x + overlap * random.random(), x, number)
        for x, block in enumerate(made.blocks)
        for number, lines in enumerate(block)
        for _ in lines
    )
    memory = data.draw(st.integers(1, 6000) | st.just(1 << 20))
    with (
        scratch() as folder,
        patch.object(stream, "CHUNK", data.draw(buffer_sizes)),
        patch("tracefix.trace.raw.MIN_STREAMED_BYTES", 0),
        tempfile.TemporaryFile() as spill,
    ):
        (path := folder / "kernel-1.trace").write_bytes(made.raw([turn[1:] for turn in turns]))
        with open_stream(path) as text:
            raw = RawKernel(path.name, text)
            try:
                grouped = b"".join(raw.sort_or_stream(memory, spill.fileno()) or raw.grouped())
            except LateLineError:
                assert raw.totals.optional_lines
            else:
                assert grouped == made.grouped()
            assert raw.truncation() is None


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=50)
@given(any_kernel, st.integers(50, 3000), buffer_sizes, st.data())
def test_containers_round_trip_in_full_and_by_range(container, made, piece, size, data):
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
