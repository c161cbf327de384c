"""Helpers that the property tests share."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from hypothesis import strategies as st

from tests.support import reference_parser
from tests.support.strategies import damaged, kernels
from tracefix.trace import scan
from tracefix.trace.containers import CONTAINERS, tracez_writer, write_container, xz
from tracefix.trace.header import parse_header

PATHS = (scan.PARSE_EVERY_LINE, scan.PORTABLE, scan.VECTOR)
buffer_sizes = st.integers(1, 40) | st.integers(100, 3000)
any_kernel = kernels(after_exit=True, rich=True)
any_text = any_kernel.flatmap(lambda made: damaged(made.grouped()))


@contextmanager
def scratch():
    """A folder for each example, where `tmp_path` is one for each test."""
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)


def reading_of(text):
    header = parse_header(text)
    body, line = text[len(header.text) :], header.text.count(b"\n") + 1
    return reference_parser.read(body, header.layout, header.grid, header.threads, line)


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
