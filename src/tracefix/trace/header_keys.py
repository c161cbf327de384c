"""Parsing and validating the `-key = value` lines of a kernel's header."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracefix.trace import limits
from tracefix.trace.files import BOM, UTF16_BOMS, as_text
from tracefix.trace.number_text import BLANKS_AND_PLUS, continues_number, may_scale_number
from tracefix.trace.patterns import lazy_pattern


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
    # The lines that the simulator reads in part or not at all, and can run without.
    ignored: tuple[HeaderFault, ...] = ()


class _ValueFormat(NamedTuple):
    # It matches the start of the text after the equals sign, and has a group for each number.
    pattern: re.Pattern[str]
    # What a message says was expected.
    description: str
    base: int = 10


def _value_format(pattern: str, description: str, base: int = 10) -> _ValueFormat:
    return _ValueFormat(re.compile(pattern, re.ASCII), description, base)


_SIDE = rf"{BLANKS_AND_PLUS}(\d{{1,20}})"
_NUMBER = _value_format(rf"{BLANKS_AND_PLUS}(-?\d{{1,20}})", "a decimal number")
_DIMS = _value_format(rf"\s*\({_SIDE},{_SIDE},{_SIDE}(?:\s*\).*)?", "(x,y,z)")
_ADDRESS = _value_format(
    rf"{BLANKS_AND_PLUS}(?:0[xX])?+0*([0-9a-fA-F]{{1,16}})(?![0-9a-fA-F])", "a hex address", base=16
)
_FORMATS = {
    b"kernel id": _NUMBER,
    b"grid dim": _DIMS,
    b"block dim": _DIMS,
    b"shmem": _NUMBER,
    b"nregs": _NUMBER,
    b"binary version": _NUMBER,
    b"cuda stream id": _NUMBER,
    b"shmem base_addr": _ADDRESS,
    b"local mem base_addr": _ADDRESS,
    b"accelsim tracer version": _value_format(
        rf"{BLANKS_AND_PLUS}(\d{{1,4}})(?:\.\d+)*", "a version number"
    ),
    b"enable lineinfo": _NUMBER,
}
# The simulator knows a key by the line's first two words, so a word must not run into the equals
# sign. It reads most values with sscanf, which allows no blank after the dash.
_SPACED_KEY = lazy_pattern(rb"-(?:shmem\s+=\s|nregs\s+=|[^\s=]+\s+[^\s=]+\s)")
_ADDRESS_KEYS: dict[tuple[bytes, ...], bytes] = {
    (b"shmem", b"base_addr"): b"shmem base_addr",
    (b"local", b"mem"): b"local mem base_addr",
}
_ZEROS: Values = dict.fromkeys(_FORMATS, (0, 0, 0))
_REQUIRED_KEYS = (b"grid dim", b"block dim", b"shmem", b"nregs", b"binary version")
# The other keys have a default, which an unreadable line leaves in place.
_NEEDED_KEYS = (*_REQUIRED_KEYS, b"accelsim tracer version")
# Any number will do for these.
_LABEL_KEYS = (b"kernel id", b"cuda stream id")
# A fault in one of these makes the instruction lines unreadable.
_LAYOUT_KEYS = ("grid dim", "block dim", "accelsim tracer version", "enable lineinfo")


def read_keys(head: bytes, end: int) -> HeaderKeys:
    """Parse the header at the start of a file.

    `end` is the offset in `head` after the header's last line, or 0 if no such line was found.
    """
    # The last item is empty or an incomplete line. If there is an end, the format line precedes it.
    lines = head[: end or limits.HEADER].removeprefix(BOM).split(b"\n")
    reader = _KeyReader(lines[:-2] if end else lines[:-1])
    name, found, faults = reader.kernel_name, reader.values, reader.faults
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
    format_line = lines[-2] if is_readable else None
    return HeaderKeys(name, values, faults, format_line, ignored=tuple(reader.ignored))


class _KeyReader:
    """Reads a header's lines as the simulator does. Unknown keys are ignored."""

    def __init__(self, lines: list[bytes]) -> None:
        self.kernel_name = ""
        self.values: Values = {}
        self.faults: list[HeaderFault] = []
        self.ignored: list[HeaderFault] = []
        unread: list[HeaderFault] = []
        for number, line in enumerate(lines, 1):
            if fault := self._read_line(number, line):
                unread.append(fault)
        for fault in unread:
            key = fault.key.encode()
            is_needed = key in _NEEDED_KEYS and key not in self.values
            (self.faults if is_needed else self.ignored).append(fault)

    def _read_line(self, number: int, line: bytes) -> HeaderFault | None:
        """Read a line. Return why the simulator takes no value from it, if it should."""
        if not line.startswith(b"-"):
            message = "the simulator skips this header line, which does not start with '-'"
            return HeaderFault(number, message) if line.strip() else None
        start, equals, text = line.partition(b"=")
        words = tuple(start[1:].split())
        key = _ADDRESS_KEYS.get(words[:2], b" ".join(words))
        if key == b"kernel name":
            self.kernel_name = as_text(text.strip())
            if line.endswith(b" =") and not text:
                message = "the simulator needs a character after '-kernel name ='"
                self.faults.append(HeaderFault(number, message, "kernel name"))
        if key not in _FORMATS:
            return None
        spelling = b"-" + line[1:].lstrip() if words[:2] in _ADDRESS_KEYS else line
        if not (equals and _SPACED_KEY.match(spelling)):
            name = key.decode()
            message = f"the simulator reads '{name}' only in the form '-{name} = VALUE'"
            return HeaderFault(number, message, name)
        return self._read_value(number, key, as_text(text))

    def _read_value(self, number: int, key: bytes, text: str) -> HeaderFault | None:
        expected, name = _FORMATS[key], key.decode()
        match = expected.pattern.match(text)
        rest = text[match.end() :] if match else ""
        quoted = f"'{name}' is '{text.strip()[:60]}'"
        if match is None:
            return HeaderFault(number, f"{quoted}, not {expected.description}", name)
        fault = HeaderFault(
            number, f"{quoted}, of which the simulator reads only {match[0].strip()}", name
        )
        if continues_number(rest) and key not in _LABEL_KEYS:
            self.faults.append(fault)
            return None
        self.values[key] = tuple(int(digits, expected.base) for digits in match.groups())
        if continues_number(rest) or may_scale_number(rest):
            self.ignored.append(fault)
        return None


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
