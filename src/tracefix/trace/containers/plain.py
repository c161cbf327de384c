"""Reading a kernel as plain text."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import ByteStream


class PlainStream(ByteStream):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        return self.read(start)

    def read(self, start: int, end: int | None = None) -> Iterator[bytes]:
        while chunk := os.pread(
            self._fd, stream.CHUNK if end is None else min(stream.CHUNK, end - start), start
        ):
            start += len(chunk)
            yield chunk

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def split_points(self, part_size: int) -> list[int]:
        return list(range(part_size, self.size() - part_size // 2, part_size))
