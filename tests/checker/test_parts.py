"""Checking a generated kernel in parts gives the same report as checking it at once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.properties import scratch, write_kernel
from tests.support.strategies import damaged, kernels
from tracefix import api
from tracefix.checker import parts
from tracefix.trace.containers import CONTAINERS, stream
from tracefix.trace.containers.stream import EncodeError


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda fd: None)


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
            patch.multiple(parts, MIN_PART_BYTES=size, MAX_PART_BYTES=size),
            patch.object(stream, "CHUNK", data.draw(st.integers(8, 3000))),
            ThreadPoolExecutor(jobs) as executor,
        ):
            alone = api.check(folder, jobs=1)
            assert asdict(api.check(folder, jobs=jobs, executor=executor)) == asdict(alone)
