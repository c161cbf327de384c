"""Reading a kernel as plain text."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import ByteStream


class PlainStream(ByteStream):
    """The text of an uncompressed file."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the text from offset `start` to its end."""
        return self.read(start)

    def read(self, start: int, end: int | None = None) -> Iterator[bytes]:
        """Yield the text from `start` to `end`, straight from the file."""
        while True:
            wanted = stream.CHUNK if end is None else min(stream.CHUNK, end - start)
            chunk = os.pread(self._fd, wanted, start)
            if not chunk:
                return
            start += len(chunk)
            yield chunk

    def size(self) -> int:
        """Return the size of the file."""
        return os.fstat(self._fd).st_size

    def split_points(self, part_size: int) -> list[int]:
        """Return evenly spaced offsets. The last part has at least half of `part_size`."""
        return list(range(part_size, self.size() - part_size // 2, part_size))
