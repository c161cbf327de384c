"""A kernel's header, and the layout of the instruction lines that follow it.

    -kernel name = _Z6vecAddPdS_S_i
    -kernel id = 1
    -grid dim = (98,1,1)
    (more keys)

    #traces format = [line_num] PC mask dest_num [reg_dests] opcode ...

`header_keys` parses and validates the keys. This module adds what only the body's start shows.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from tracefix.trace import _scanner, limits
from tracefix.trace.header_keys import HeaderFault, HeaderKeys, read_keys
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.tracers import (
    LATEST_VERSION,
    VERSION_WITH_VALUES,
    Tracer,
    is_release_2_format,
    required_immediates,
    tracer_of,
)

# The x, y and z of a grid, a thread block or a thread block's id.
Dims = tuple[int, int, int]

# How upstream's tracers end the `#traces format` line.
_STANDARD_ENDINGS = (b"mem_addresses", b"[mem_addresses]", b"immediate", b"immediate2", b"...")
# A pc, a mask and a count of destinations. Group 1 has the decimal columns before them.
_FIRST_INSTRUCTION = lazy_pattern(
    rb"\n((?:\d{1,20} ){0,15}?)[0-9a-f]{4,16} [0-9a-f]{8} \d+ (?!REPLAY_)"
)
# The same in any spelling. Only a register then shows which of the numbers is the count.
_ANY_INSTRUCTION = lazy_pattern(
    rb"\n[ \t]*+((?:\d{1,20}[ \t]++){0,15}?)(?:(?:0[xX])?[0-9a-fA-F]++[ \t]++){2}1[ \t]*+U?R\d"
)
# An `insts` line, and the empty lines after it.
_WARP_START = lazy_pattern(rb"\ninsts[^\n]*+\n++")
_COMPLETE_LINE = lazy_pattern(rb"(?m)^([^\r\n]*+)\r?\n")
_KERNEL_ID = lazy_pattern(rb"\n-kernel id = (\d{1,10})\n")
_STREAM = lazy_pattern(rb"(?m)^-cuda stream id *= *(-?\d{1,20})")
# The line ends after the format line, and the digit with which a raw line would start.
_BODY_START = lazy_pattern(rb"(?P<line_ends>[\r\n]*)(?P<digit>\d?)")
# How much of the body is examined for facts that the header does not state.
_BODY_SAMPLE_BYTES = 4096
# With TOOL_TRACE_CORE=1 the tracer adds the SM and the warp slot to each line.
CORE_COLUMNS = 2


class Layout(NamedTuple):
    """The columns of a kernel's instruction lines, which the scanner needs to parse them."""

    # The number of block, warp and core columns at the start of each line.
    id_columns: int
    # Whether a source line number comes before the pc.
    lineinfo: bool
    # The number of immediates that must end each line.
    immediates: int
    # Whether register values may follow those.
    values: bool
    # Whether the tracer of release 2.0 wrote the lines, on any GPU. See `Header.tracer`.
    hopper: bool
    # The base addresses of shared and local memory, or 0 where the header has none.
    shared_base: int
    local_base: int

    @property
    def columns_before_pc(self) -> int:
        """The number of decimal columns at the start of each line."""
        return self.id_columns + 1 if self.lineinfo else self.id_columns


@dataclass
class Header:
    """A kernel's header. A number that is missing or invalid is 0."""

    # The header's bytes, up to the end of the `#traces format` line.
    text: bytes
    # `kernel name`, which is mangled.
    name: str
    # `kernel id`, which numbers the launches from 1.
    id: int
    # `grid dim`, in thread blocks.
    grid: Dims
    # `block dim`, in threads.
    block: Dims
    # The bytes of shared memory that each thread block uses.
    shmem: int
    # The registers that each thread uses.
    nregs: int
    # The SM version that the code was compiled for, such as 80.
    binary_version: int
    # The integer part of `accelsim tracer version`.
    tracer_version: int
    # None if the header's faults make the instruction lines unreadable.
    layout: Layout | None
    # What is wrong with the header. The `bad-header` rule reports these.
    faults: list[HeaderFault]
    # Whether the file ends inside the header.
    is_truncated: bool
    # The number of empty lines between the format line and the body.
    blank_lines: int = 0
    # The number of decimal columns before the first instruction's pc, if one is near the header.
    columns_seen: int | None = None
    # Whether the body starts with raw lines, and not with a thread block.
    is_raw: bool = False
    # `text` with a kernel id of 0, which is the same for all identical launches of a kernel.
    launch_text: bytes = b""
    # The lines that the simulator reads in part or not at all, and can run without.
    ignored: tuple[HeaderFault, ...] = ()

    @property
    def blocks(self) -> int:
        """The number of thread blocks in the grid."""
        return self.grid[0] * self.grid[1] * self.grid[2]

    @property
    def threads(self) -> int:
        """The number of threads in each thread block."""
        return self.block[0] * self.block[1] * self.block[2]

    @property
    def warps_per_block(self) -> int:
        """The number of warps in each thread block, of which the last may be partial."""
        return (self.threads + 31) // 32

    @property
    def stream(self) -> int | None:
        """The CUDA stream that the kernel was launched on, or None if the header has none."""
        match = _STREAM.search(self.text)
        return int(match[1]) if match else None

    @property
    def base_addresses(self) -> tuple[int, int] | None:
        """The base addresses of shared and local memory, or None unless the header has both."""
        addresses = (self.layout.shared_base, self.layout.local_base) if self.layout else (0, 0)
        return addresses if all(addresses) else None

    @property
    def tracer(self) -> Tracer:
        """The features of the tracer that wrote the kernel."""
        return tracer_of(self.tracer_version, self.layout is not None and self.layout.hopper)

    @property
    def body_line(self) -> int:
        """The number of the first line after the header."""
        return self.text.count(b"\n") + 1

    def as_start_of_kernel(self, values: dict[str, str]) -> bytes:
        """Return the header with those values, and the empty lines up to the first thread block.

        The last empty line is left out, because `markers.begin_block` starts with one.
        """
        return self.with_values(values) + b"\n" * max(self.blank_lines - 1, 0)

    @property
    def has_core_columns(self) -> bool:
        """Whether each grouped line says on which SM it ran, which no simulator can parse."""
        return self.layout is not None and self.layout.id_columns > self.tracer.id_columns

    @property
    def has_valid_binary_version(self) -> bool:
        """Whether `binary_version` could be an SM version.

        The tracer writes it, `shmem` and `nregs` even if the driver did not supply them.
        """
        return 20 <= self.binary_version < 300

    @cached_property
    def has_fork_fields(self) -> bool:
        """Whether a fork of the tracer wrote the kernel, so that lines may have extra fields."""
        has_standard_format = self.text.rstrip().endswith(_STANDARD_ENDINGS)
        return self.tracer_version > LATEST_VERSION or not has_standard_format

    def line_of(self, key: str) -> int | None:
        """Return the number of the line with a key such as "grid dim", or None if it is absent."""
        match = _key_line(key).search(self.text)
        return self.text.count(b"\n", 0, match.start()) + 1 if match else None

    def with_values(self, values: dict[str, str]) -> bytes:
        """Return the header's text with new values for some keys. Absent keys are not added."""
        text = self.text
        for key, value in values.items():
            text = _key_line(key).sub(f"-{key} = {value}".encode(), text)
        return text


def _key_line(key: str) -> re.Pattern[bytes]:
    """Return a pattern for a key's line, however it is spaced."""
    words = key.encode().replace(b" ", b"[ \t]+")
    return re.compile(rb"(?m)^-[ \t]*%b[ \t]*=[^\r\n]*" % words)


def read_header(chunks: Iterator[bytes]) -> tuple[Header, bytes]:
    """Return the header, and all the text that was taken from `chunks` to read it."""
    head = next(chunks, b"")
    end = _header_end(head)
    while len(head) < limits.HEADER + _BODY_SAMPLE_BYTES:
        if end and len(head) >= end + _BODY_SAMPLE_BYTES:
            break
        chunk = next(chunks, None)
        if chunk is None:
            break
        head += chunk
        end = _header_end(head)
    return _parse_header(head, end), head


def _header_end(head: bytes) -> int:
    """Return the offset after the first line that starts with #, or 0 if there is no such line.

    The simulator ends the header there, whatever the line says.
    """
    # Finding one byte is much faster than finding two, so the search starts at the first #.
    first = head.find(b"#", 0, limits.HEADER)
    last_line = first if first <= 0 else head.find(b"\n#", first - 1, limits.HEADER)
    if last_line < 0:
        return 0
    newline = head.find(b"\n", last_line + 1, limits.HEADER)
    return newline + 1 if newline >= 0 else 0


def parse_header(head: bytes) -> Header:
    """Return the header of a file that starts with `head`, which should reach into the body."""
    return _parse_header(head, _header_end(head))


def _parse_header(head: bytes, end: int) -> Header:
    text = head[:end]
    if id_line := _KERNEL_ID.search(text):
        launch_text = text[: id_line.start(1)] + b"0" + text[id_line.end(1) :]
        keys, layout = _parse_launch_text(launch_text)
        kernel_id = int(id_line[1])
    else:
        launch_text = text
        keys = read_keys(head, end)
        layout = _layout(keys)
        kernel_id = keys.values[b"kernel id"][0]

    last_newline = max(end - 1, 0)
    sample_end = end + _BODY_SAMPLE_BYTES
    body_start = _BODY_START.match(head, last_newline, last_newline + _BODY_SAMPLE_BYTES)
    assert body_start is not None
    is_raw = bool(body_start["digit"]) and head.find(b"\ninsts", last_newline, sample_end) < 0
    instruction = _FIRST_INSTRUCTION.search(head, last_newline, sample_end)
    instruction = instruction or _ANY_INSTRUCTION.search(head, last_newline, sample_end)
    columns = len(instruction[1].split()) if instruction else None
    # No key announces the core columns, so only the first instruction shows them.
    if layout and not is_raw and columns == layout.columns_before_pc + CORE_COLUMNS:
        layout = layout._replace(id_columns=layout.id_columns + CORE_COLUMNS)
    if layout and layout.immediates and _lacks_immediates(head, end, layout):
        layout = layout._replace(immediates=0)

    values = keys.values
    x, y, z = values[b"grid dim"]
    width, height, depth = values[b"block dim"]
    return Header(
        text=text,
        name=keys.kernel_name,
        id=kernel_id,
        grid=(x, y, z),
        block=(width, height, depth),
        shmem=values[b"shmem"][0],
        nregs=values[b"nregs"][0],
        binary_version=values[b"binary version"][0],
        tracer_version=values[b"accelsim tracer version"][0],
        layout=layout,
        faults=keys.faults,
        is_truncated=keys.is_truncated,
        blank_lines=body_start["line_ends"].count(b"\n") - 1,
        columns_seen=columns,
        is_raw=is_raw,
        launch_text=launch_text,
        ignored=keys.ignored,
    )


def _lacks_immediates(head: bytes, start: int, layout: Layout) -> bool:
    """Return whether the first instructions all end before the immediate that the header announces.

    A generator may copy a tracer's header and write no immediates, which the simulator takes as 0.
    Among lines that have one, a line without it is reported.
    """
    warp = _WARP_START.search(head, start, start + _BODY_SAMPLE_BYTES)
    if warp is None or layout.hopper:
        return False
    without, lacking = None, 0
    for line in _COMPLETE_LINE.finditer(head, warp.end(), start + _BODY_SAMPLE_BYTES):
        parsed = _scanner.parse_line(layout, line[1])
        if parsed and not parsed[-1]:  # The last field says that a flaw was tolerated.
            return False
        without = without or layout._replace(immediates=0)
        lacking += _scanner.parse_line(without, line[1]) is not None
    return lacking > 1


# A program launches the same kernels many times, with headers that differ only in their id.
@lru_cache(maxsize=64)
def _parse_launch_text(text: bytes) -> tuple[HeaderKeys, Layout | None]:
    keys = read_keys(text, len(text))
    return keys, _layout(keys)


def _layout(keys: HeaderKeys) -> Layout | None:
    """Return the layout that the tracer version and the format line together announce."""
    if keys.format_line is None:
        return None
    version = keys.values[b"accelsim tracer version"][0]
    return Layout(
        id_columns=tracer_of(version, is_release_2=False).id_columns,
        lineinfo=bool(keys.values[b"enable lineinfo"][0]),
        immediates=required_immediates(version, keys.format_line),
        values=version == VERSION_WITH_VALUES,
        hopper=is_release_2_format(version, keys.format_line),
        shared_base=keys.values[b"shmem base_addr"][0],
        local_base=keys.values[b"local mem base_addr"][0],
    )
