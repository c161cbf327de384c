"""A kernel's header, and the layout of the lines that it announces."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from tracefix.trace import limits
from tracefix.trace.files import as_text
from tracefix.trace.tracers import (
    LATEST_VERSION,
    VERSION_WITH_VALUES,
    Tracer,
    is_release_2_format,
    required_immediates,
    tracer_of,
)

BOM = b"\xef\xbb\xbf"
Dims = tuple[int, int, int]

_NUMBER = (re.compile(rb"(-?\d{1,10})"), "a decimal number")
_DIMS = (re.compile(rb"\( *(\d{1,20}), *(\d{1,20}), *(\d{1,20}) *\)"), "(x,y,z)")
_ADDRESS = (re.compile(rb"(0[xX][0-9a-fA-F]{1,16})"), "0x and hex digits")
_FORMS = {
    b"kernel id": _NUMBER,
    b"grid dim": _DIMS,
    b"block dim": _DIMS,
    b"shmem": _NUMBER,
    b"nregs": _NUMBER,
    b"binary version": _NUMBER,
    b"cuda stream id": (re.compile(rb"(-?\d{1,20})"), "a decimal number"),
    b"shmem base_addr": _ADDRESS,
    b"local mem base_addr": _ADDRESS,
    b"accelsim tracer version": (re.compile(rb"(\d{1,4})(?:\.\d+)*"), "a version number"),
    b"enable lineinfo": (re.compile(rb"([01])"), "0 or 1"),
}
_ABSENT: dict[bytes, tuple[int, ...]] = dict.fromkeys(_FORMS, (0, 0, 0))
_REQUIRED = (b"grid dim", b"block dim", b"shmem", b"nregs", b"binary version")
# Without these the lines cannot be read.
_VITAL = (b"grid dim", b"block dim", b"accelsim tracer version", b"enable lineinfo")
_STANDARD_ENDINGS = (b"mem_addresses", b"[mem_addresses]", b"immediate", b"immediate2", b"...")
_FIRST_INSTRUCTION = re.compile(
    rb"\n((?:\d{1,20} ){0,15}?)[0-9a-f]{4,16} [0-9a-f]{8} \d+ (?!REPLAY_)"
)
_KERNEL_ID = re.compile(rb"\n-kernel id = (\d{1,10})\n")
_BLANK_LINES = re.compile(rb"([\r\n]*)(\d?)")
_SNIFFED = 4096


class Layout(NamedTuple):
    """What the scanner must know of a kernel's lines."""

    id_columns: int
    lineinfo: bool
    immediates: int
    values: bool
    hopper: bool
    shared_base: int
    local_base: int


class HeaderFault(NamedTuple):
    line: int
    message: str
    key: str = ""


@dataclass
class Header:
    """`text` runs through the format line. Values that are absent or wrong are 0."""

    text: bytes
    name: str
    id: int
    grid: Dims
    block: Dims
    shmem: int
    nregs: int
    binary_version: int
    tracer_version: int
    # None if the lines cannot be read.
    layout: Layout | None
    faults: list[HeaderFault]
    # The file ends inside what begins as a header.
    is_truncated: bool
    # Empty lines between the format line and the body.
    blank_lines: int = 0
    # The decimal columns before the first instruction's pc, if there is one in sight.
    columns_seen: int | None = None
    is_raw: bool = False
    # The text without the id: the same for every launch of a kernel with one shape.
    launch_text: bytes = b""

    @property
    def blocks(self) -> int:
        return self.grid[0] * self.grid[1] * self.grid[2]

    @property
    def threads(self) -> int:
        return self.block[0] * self.block[1] * self.block[2]

    @property
    def warps_per_block(self) -> int:
        return (self.threads + 31) // 32

    @property
    def base_addresses(self) -> tuple[int, int] | None:
        """Those of shared and local memory, if the header has them."""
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
        return self.layout is not None and self.layout.id_columns > self.tracer.id_columns

    @property
    def has_valid_binary_version(self) -> bool:
        """The tracer does not check that the driver gave it `shmem`, `nregs` and this."""
        return 20 <= self.binary_version < 300

    @cached_property
    def has_fork_fields(self) -> bool:
        return self.tracer_version > LATEST_VERSION or not self.text.rstrip().endswith(
            _STANDARD_ENDINGS
        )

    def line_of(self, key: str) -> int | None:
        match = _setting(key).search(self.text)
        return self.text.count(b"\n", 0, match.start()) + 1 if match else None

    def with_values(self, values: dict[str, str]) -> bytes:
        """The header's text with other values for keys that it has."""
        text = self.text
        for key, value in values.items():
            text = _setting(key).sub(rb"\g<1>" + value.encode(), text)
        return text


def _setting(key: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?m)^(-" + key.encode().replace(b" ", b" +") + rb" += *)[^\r\n]*")


def read_header(chunks: Iterator[bytes]) -> tuple[Header, bytes]:
    """The header, and all that was taken from `chunks` to read it."""
    head = next(chunks, b"")
    while len(head) < limits.HEADER + _SNIFFED:
        end = _header_end(head)
        if (end and len(head) >= end + _SNIFFED) or (chunk := next(chunks, None)) is None:
            break
        head += chunk
    return parse_header(head), head


def _header_end(head: bytes) -> int:
    """The header ends with the first line that starts with #. 0 if that is not in sight."""
    start = 0 if head.startswith(b"#") else head.find(b"\n#", 0, limits.HEADER) + 1 or -1
    return head.find(b"\n", start, limits.HEADER) + 1 if start >= 0 else 0


def parse_header(head: bytes) -> Header:
    end = _header_end(head)
    text, number = head[:end], _KERNEL_ID.search(head, 0, end)
    if number:
        keys = _read_known_keys(text[: number.start(1)] + b"0" + text[number.end(1) :])
    else:
        keys = _read_keys(head, end)
    start = max(end - 1, 0)
    blank = _BLANK_LINES.match(head, start, start + _SNIFFED)
    assert blank is not None
    first = _FIRST_INSTRUCTION.search(head, start, end + _SNIFFED)
    columns = first[1].count(b" ") if first else None
    is_raw = bool(blank[2]) and head.find(b"\ninsts", start, end + _SNIFFED) < 0
    layout = keys.layout
    # No key tells of the core columns.
    if layout and not is_raw and columns == layout.id_columns + layout.lineinfo + 2:
        layout = layout._replace(id_columns=layout.id_columns + 2)
    return Header(
        text,
        keys.name,
        int(number[1]) if number else keys.id,
        keys.grid,
        keys.block,
        keys.shmem,
        keys.nregs,
        keys.binary_version,
        keys.tracer_version,
        layout,
        keys.faults,
        keys.is_truncated,
        blank[1].count(b"\n") - 1,
        columns,
        is_raw,
        keys.text,
    )


# A folder launches the same kernels again and again, under headers that differ only in their id.
@lru_cache(maxsize=64)
def _read_known_keys(text: bytes) -> Header:
    return _read_keys(text, len(text))


def _read_keys(head: bytes, end: int) -> Header:
    """All that can be told without looking at the body."""
    lines = head[: end or limits.HEADER].removeprefix(BOM).split(b"\n")
    name, values, faults = _read_settings(lines[:-2] if end else lines[:-1])
    is_readable = is_truncated = False
    if foreign := _foreign_content(head, bool(values)):
        faults = [HeaderFault(1, f"not an Accel-Sim trace: {foreign}")]
    elif not end and len(head) > limits.HEADER:
        faults = [HeaderFault(1, f"the header is longer than the limit of {limits.HEADER} bytes")]
    elif not end or lines[-2].startswith(b"#BEGIN_TB"):
        message = "no '#traces format' line, so the simulator swallows the first #BEGIN_TB"
        faults, is_truncated = [HeaderFault(len(lines) - 1, message, "format"), *faults], not end
    else:
        faults += _missing_and_out_of_range(values, faults, lines)
        is_readable = not any(fault.key.encode() in _VITAL for fault in faults)
    values = _ABSENT | values
    x, y, z = values[b"grid dim"]
    width, height, depth = values[b"block dim"]
    return Header(
        head[:end],
        as_text(name),
        values[b"kernel id"][0],
        (x, y, z),
        (width, height, depth),
        values[b"shmem"][0],
        values[b"nregs"][0],
        values[b"binary version"][0],
        values[b"accelsim tracer version"][0],
        _layout(values, lines[-2]) if is_readable else None,
        faults,
        is_truncated,
    )


def _layout(values: dict[bytes, tuple[int, ...]], format_line: bytes) -> Layout:
    """The version alone does not fix how a line ends."""
    version, lineinfo = values[b"accelsim tracer version"][0], values[b"enable lineinfo"][0]
    return Layout(
        id_columns=tracer_of(version, False).id_columns,
        lineinfo=bool(lineinfo),
        immediates=required_immediates(version, format_line),
        values=version == VERSION_WITH_VALUES,
        hopper=is_release_2_format(version, format_line),
        shared_base=values[b"shmem base_addr"][0],
        local_base=values[b"local mem base_addr"][0],
    )


def _read_settings(
    lines: list[bytes],
) -> tuple[bytes, dict[bytes, tuple[int, ...]], list[HeaderFault]]:
    name, values = b"", {}
    faults: list[HeaderFault] = []
    for number, (key, text, value) in enumerate(map(_read_setting, lines), 1):
        if value:
            values[key] = value
        elif key == b"kernel name":
            name = text
        elif key in _FORMS:
            message = f"'{key.decode()}' is '{as_text(text[:60])}', not {_FORMS[key][1]}"
            faults.append(HeaderFault(number, message, key.decode()))
        elif text and not key and not faults:
            faults.append(HeaderFault(number, "this header line is not '-key = value'"))
    return name, values, faults


def _read_setting(line: bytes) -> tuple[bytes, bytes, tuple[int, ...]]:
    """The key, the value's text, and its numbers if the key is known and the value right."""
    if line[:1] != b"-":
        return b"", line.strip(), ()
    key, _, text = line[1:].partition(b" =")
    key, text = b" ".join(key.split()) or b"-", text.strip()
    match = _FORMS[key][0].fullmatch(text) if key in _FORMS else None
    base = 16 if key.endswith(b"_addr") else 10
    return key, text, tuple(int(group, base) for group in match.groups()) if match else ()


def _missing_and_out_of_range(
    values: dict[bytes, tuple[int, ...]], faults: list[HeaderFault], lines: list[bytes]
) -> Iterator[HeaderFault]:
    for key in _REQUIRED:
        if key not in values and all(fault.key != key.decode() for fault in faults):
            yield HeaderFault(1, f"the header has no '-{key.decode()} = ' line", key.decode())
    for key, side, total in (
        (b"grid dim", limits.GRID_SIDE, limits.BLOCKS),
        (b"block dim", limits.BLOCK_THREADS, limits.BLOCK_THREADS),
    ):
        x, y, z = values.get(key, (1, 1, 1))
        if not 0 < x * y * z <= total or max(x, y, z) > side:
            line = next((i for i, text in enumerate(lines, 1) if text[1:].startswith(key)), 1)
            cause = (
                f"past the limit of {side:,} a side and {total:,} in all" if x * y * z else "empty"
            )
            yield HeaderFault(line, f"'{key.decode()}' ({x},{y},{z}) is {cause}", key.decode())


def _foreign_content(head: bytes, has_settings: bool) -> str | None:
    if has_settings:
        return None
    start = head[:256].removeprefix(BOM).lstrip()
    if start[:1] == b"-" and b"\r-" in head[: limits.HEADER].partition(b"\n")[0]:
        return "its lines end in CR alone, so convert them to LF"
    if (start[:1] in b"-#" and b"\0" not in start) or BOM.startswith(head):
        return None
    if start[:1] in b"{[":
        return "it looks like JSON"
    if start[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "it is UTF-16 text, which the simulator cannot read"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, so run 'git lfs pull'"
    return "it holds binary data" if b"\0" in head[:4096] else "it has no '-key = value' header"
