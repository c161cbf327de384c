from typing import Any, final

MAX_LINE: int
MAX_SHAPES: int
MAX_BLOCK_THREADS: int
HAS_VECTOR_PATH: bool

# The fields of header.Layout. The tuples that come back are named in summaries.py and raw.py.
_Layout = tuple[int, bool, int, bool, bool, int, int]

@final
class Scanner:
    def __new__(
        cls,
        layout: _Layout,
        grid: tuple[int, int, int],
        threads: int,
        line: int,
        offset: int,
        every_warp: bool,
        path: int,
        /,
    ) -> Scanner: ...
    def feed(self, data: bytes | memoryview, /) -> list[tuple[Any, ...]]: ...
    def finish(self, more_blocks: bool, /) -> tuple[list[tuple[Any, ...]], tuple[Any, ...]]: ...

@final
class Grouper:
    def __new__(
        cls,
        layout: _Layout,
        grid: tuple[int, int, int],
        threads: int,
        line: int,
        with_cluster: bool,
        core_columns: int,
        keep_prefix: bool,
        memory: int,
        spill_fd: int,
        drop_waits_on: tuple[int, ...],
        /,
    ) -> Grouper: ...
    def feed(self, data: bytes | memoryview, /) -> None: ...
    def survey(self) -> tuple[Any, ...]: ...
    def readinto(self, buffer: bytearray, /) -> int: ...

def parse_line(
    layout: _Layout, text: bytes, /
) -> tuple[int, int, str, int, int, int, int, int] | None: ...
def line_shape(layout: _Layout, text: bytes, /) -> bytes: ...
