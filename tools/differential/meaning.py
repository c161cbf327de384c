"""A model of what the simulators up to dev25 read, which shares no code with tracefix.

Two folders mean the same if the model reads the same from both. It leaves out what a simulator
only prints, such as names and ids, and it need only be right for folders that run to their end.
"""

import re

from tools.differential.samples import LIST

# As in `scanf`, a space stands for any white space. A group is a number that the simulation uses.
_HEADER_VALUES = {
    "grid": rb"-grid\s+dim\s*=\s*\(\s*(\d+),\s*(\d+),\s*(\d+)",
    "block": rb"-block\s+dim\s*=\s*\(\s*(\d+),\s*(\d+),\s*(\d+)",
    "shmem": rb"-shmem\s+=\s+(-?\d+)",
    "nregs": rb"-nregs\s+=\s*(-?\d+)",
    "binary version": rb"-binary\s+version\s+=\s*(\d+)",
    "shared base": rb"-\s*shmem\s+base_addr\s[^=]*=\s*(?:0[xX])?([0-9a-fA-F]+)",
    "local base": rb"-\s*local\s+mem\s[^=]*=\s*(?:0[xX])?([0-9a-fA-F]+)",
}
_TRACER_VERSION = rb"-accelsim\s+tracer\s+version\s*=\s*(\d+)"
_LINEINFO = rb"-enable\s+lineinfo\s*=\s*(\d+)"
_NUMBERS = {
    10: re.compile(rb"\s*([+-]?\d+)"),
    16: re.compile(rb"\s*([+-]?(?:0[xX])?[0-9a-fA-F]+)"),
}
_WORD = re.compile(rb"\s*(\S+)")
_REGISTER = re.compile(rb"R([+-]?\d+)")
_MAX_OPERANDS = 4


class _Stream:
    """A C++ input stream: a read stops where the text stops fitting, and a failure is final."""

    def __init__(self, text):
        self._text, self._position = text, 0

    def _take(self, pattern):
        match = pattern.match(self._text, self._position)
        self._position = match.end() if match else len(self._text)
        return match[1] if match else None

    def number(self, base=10):
        return int(self._take(_NUMBERS[base]) or b"0", base)

    def word(self):
        return self._take(_WORD) or b""

    def registers(self):
        words = [self.word() for _ in range(min(self.number(), _MAX_OPERANDS))]
        return [int(match[1]) if (match := _REGISTER.match(word)) else None for word in words]


def meaning_of(sample):
    """Return the memcpys and kernels that a simulator reads, in a form that can be compared."""
    commands = []
    for line in sample.files[LIST].split(b"\n"):
        name = line.decode(errors="replace")
        if name.startswith("MemcpyHtoD"):
            _, address, size, *_ = [*line.split(b","), b"", b""]
            commands.append((_Stream(address).number(16), _Stream(size).number()))
        elif name.startswith("kernel"):
            commands.append(_kernel(sample.text(name)) if name in sample.files else None)
    return commands


def _kernel(text):
    header, *body = re.split(rb"(?m)^#.*\n", text, maxsplit=1)

    def last(pattern, base=10):
        found = list(re.finditer(rb"(?m)^" + pattern, header))
        return [int(number, base) for number in found[-1].groups()] if found else []

    values = {
        key: last(pattern, 16 if "base" in key else 10) for key, pattern in _HEADER_VALUES.items()
    }
    columns = (4 if last(_TRACER_VERSION) < [3] else 0) + any(last(_LINEINFO))
    return values, _blocks(b"".join(body), columns)


def _blocks(body, columns):
    """Return each thread block as its warps by number, each with its count and its instructions."""
    blocks, warps, warp, count = [], {}, 0, 0
    for line in filter(None, body.split(b"\n")):
        first, second, *_ = [*line.split(), b"", b""]
        number = re.match(rb"\w+\s*=\s*(\d+)", line)
        if first == b"#END_TB":
            blocks.append(warps)
            warps, warp, count = {}, 0, 0
        elif first == b"warp":
            warp = int(number[1]) if number else warp
        elif first == b"insts":
            count = int(number[1]) if number else count
            warps[warp] = [count]
        elif first != b"#BEGIN_TB" and (first, second) != (b"thread", b"block"):
            warps.setdefault(warp, []).append(_instruction(line, columns))
    return [*blocks, warps] if warps else blocks


def _instruction(line, columns):
    stream = _Stream(line)
    for _ in range(columns):
        stream.number()
    pc, mask = stream.number(16), stream.number(16)
    destinations, opcode, sources = stream.registers(), stream.word(), stream.registers()
    addresses = _addresses(stream, mask.bit_count()) if stream.number() else None
    immediate = stream.number() if opcode.startswith(b"DEPBAR") else None
    return pc, mask, destinations, opcode, sources, addresses, immediate


def _addresses(stream, lanes):
    mode = stream.number()
    if mode == 0:
        return [stream.number(16) for _ in range(lanes)]
    if mode not in (1, 2):
        return [0] * lanes
    addresses = [stream.number(16)]
    steps = [stream.number()] * lanes if mode == 1 else [stream.number() for _ in range(lanes)]
    for step in steps:
        addresses.append(addresses[-1] + step)
    return addresses[:lanes]
