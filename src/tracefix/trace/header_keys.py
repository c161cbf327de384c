"""Parsing and validating the `-key = value` lines of a kernel's header."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracefix.trace import limits
from tracefix.trace.files import BOM, UTF16_BOMS, as_text


class HeaderFault(NamedTuple):
    """Something that is wrong with a header."""

    line: int
    message: str
    # The key at fault, "format" for the `#traces format` line, or "" if it is neither.
    key: str = ""


# The numbers in each key's value: three for a dimension, and otherwise one.
Values = dict[bytes, tuple[int, ...]]


class HeaderKeys(NamedTuple):
    """What a header's own lines say."""

    kernel_name: str
    # It has every known key. One that is missing or invalid has zeros.
    values: Values
    faults: list[HeaderFault]
    # The `#traces format` line, or None if the faults make the instruction lines unreadable.
    format_line: bytes | None = None
    # Whether the file ends inside the header.
    is_truncated: bool = False


class _ValueFormat(NamedTuple):
    # It has a group for each number.
    pattern: re.Pattern[bytes]
    # What a message says was expected.
    description: str
    base: int = 10


_NUMBER = _ValueFormat(re.compile(rb"(-?\d{1,10})"), "a decimal number")
_DIMS = _ValueFormat(re.compile(rb"\( *(\d{1,20}), *(\d{1,20}), *(\d{1,20}) *\)"), "(x,y,z)")
_ADDRESS = _ValueFormat(re.compile(rb"(0[xX][0-9a-fA-F]{1,16})"), "0x and hex digits", base=16)
_VERSION = _ValueFormat(re.compile(rb"(\d{1,4})(?:\.\d+)*"), "a version number")
_FORMATS = {
    b"kernel id": _NUMBER,
    b"grid dim": _DIMS,
    b"block dim": _DIMS,
    b"shmem": _NUMBER,
    b"nregs": _NUMBER,
    b"binary version": _NUMBER,
    b"cuda stream id": _ValueFormat(re.compile(rb"(-?\d{1,20})"), "a decimal number"),
    b"shmem base_addr": _ADDRESS,
    b"local mem base_addr": _ADDRESS,
    b"accelsim tracer version": _VERSION,
    b"enable lineinfo": _ValueFormat(re.compile(rb"([01])"), "0 or 1"),
}
_ZEROS: Values = dict.fromkeys(_FORMATS, (0, 0, 0))
_REQUIRED_KEYS = (b"grid dim", b"block dim", b"shmem", b"nregs", b"binary version")
# A fault in one of these makes the instruction lines unreadable.
_LAYOUT_KEYS = ("grid dim", "block dim", "accelsim tracer version", "enable lineinfo")


def read_keys(head: bytes, end: int) -> HeaderKeys:
    """Parse the header at the start of a file.

    `end` is the offset in `head` after the header's last line, or 0 if no such line was found.
    """
    # The last item is empty or an incomplete line. If there is an end, the format line precedes it.
    lines = head[: end or limits.HEADER].removeprefix(BOM).split(b"\n")
    name, found, faults = _read_lines(lines[:-2] if end else lines[:-1])
    values = _ZEROS | found
    if not found and (reason := _why_not_a_trace(head)):
        return HeaderKeys(name, values, [HeaderFault(1, f"not an Accel-Sim trace: {reason}")])
    if not end and len(head) > limits.HEADER:
        message = f"the header is longer than the limit of {limits.HEADER} bytes"
        return HeaderKeys(name, values, [HeaderFault(1, message)])
    if not end or lines[-2].startswith(b"#BEGIN_TB"):
        message = "there is no '#traces format' line, so the simulator skips the first #BEGIN_TB"
        no_format_line = HeaderFault(len(lines) - 1, message, "format")
        return HeaderKeys(name, values, [no_format_line, *faults], is_truncated=not end)
    faults += _missing_keys(found, faults)
    faults += _dimensions_out_of_range(found, lines)
    is_readable = not any(fault.key in _LAYOUT_KEYS for fault in faults)
    return HeaderKeys(name, values, faults, format_line=lines[-2] if is_readable else None)


def _read_lines(lines: list[bytes]) -> tuple[str, Values, list[HeaderFault]]:
    """Return the kernel's name, the valid values and the faults. Unknown keys are ignored."""
    name = b""
    values: Values = {}
    faults: list[HeaderFault] = []
    for line_number, line in enumerate(lines, 1):
        if not line.startswith(b"-"):
            if line.strip() and not faults:
                message = "this header line does not have the form '-key = value'"
                faults.append(HeaderFault(line_number, message))
            continue
        key, _, text = line[1:].partition(b" =")
        key, text = b" ".join(key.split()), text.strip()
        if key == b"kernel name":
            name = text
        elif expected := _FORMATS.get(key):
            if match := expected.pattern.fullmatch(text):
                values[key] = tuple(int(number, expected.base) for number in match.groups())
            else:
                message = f"'{key.decode()}' is '{as_text(text[:60])}', not {expected.description}"
                faults.append(HeaderFault(line_number, message, key.decode()))
    return as_text(name), values, faults


def _missing_keys(values: Values, faults: list[HeaderFault]) -> list[HeaderFault]:
    """Return a fault for each required key that has neither a value nor a fault already."""
    invalid = {fault.key for fault in faults}
    return [
        HeaderFault(1, f"the header has no '-{key.decode()} = ' line", key.decode())
        for key in _REQUIRED_KEYS
        if key not in values and key.decode() not in invalid
    ]


def _dimensions_out_of_range(values: Values, lines: list[bytes]) -> Iterator[HeaderFault]:
    """Yield a fault for a grid or a thread block that is empty or too large."""
    for key, max_side, max_total in (
        (b"grid dim", limits.GRID_SIDE, limits.BLOCKS),
        (b"block dim", limits.BLOCK_THREADS, limits.BLOCK_THREADS),
    ):
        x, y, z = values.get(key, (1, 1, 1))
        if x * y * z == 0:
            problem = "is empty"
        elif x * y * z > max_total or max(x, y, z) > max_side:
            problem = f"exceeds the limit of {max_side:,} in each dimension or {max_total:,} in all"
        else:
            continue
        key_lines = (number for number, line in enumerate(lines, 1) if line[1:].startswith(key))
        message = f"'{key.decode()}' ({x},{y},{z}) {problem}"
        yield HeaderFault(next(key_lines, 1), message, key.decode())


def _why_not_a_trace(head: bytes) -> str | None:
    """Return what a file without any valid key holds, or None if it may still be a trace."""
    start = head[:256].removeprefix(BOM).lstrip()
    if start.startswith(b"-") and b"\r-" in head[: limits.HEADER].partition(b"\n")[0]:
        return "its lines end in CR alone, so convert them to LF"
    starts_like_header = start[:1] in (b"", b"-", b"#") and b"\0" not in start
    if starts_like_header or BOM.startswith(head):
        return None
    if start.startswith((b"{", b"[")):
        return "it looks like JSON"
    if start.startswith(UTF16_BOMS):
        return "it is UTF-16 text, which the simulator cannot read"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, so run 'git lfs pull'"
    return "it holds binary data" if b"\0" in head[:4096] else "it has no '-key = value' header"
