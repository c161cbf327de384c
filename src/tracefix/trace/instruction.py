"""One instruction line, for the rules and repairs that ask for a warp's lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Final

from tracefix.trace import _scanner
from tracefix.trace.header import Header, Layout
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import ADDRESS_MODES, AddressMode, Place, Shape, decode_shape

# Addresses wrap around at 64 bits, and pcs at 32.
_WRAP = 2**64
_PC_WRAP = 2**32
# These split a line that the scanner has accepted, where some tokens need no blank between them.
_NUMBER = lazy_pattern(rb"[+-]?[0-9a-fA-FxX]+")
_DECIMAL = lazy_pattern(rb"[+-]?\d+")
_COUNT = lazy_pattern(rb"\s*\+?(\d+)\s*")
_REGISTER = lazy_pattern(rb"(U?[RP]\d+)\S*\s*")
_VALUES = lazy_pattern(rb"\sVal\s")

# The items that the scanner's `parse_line` returns. Those that end in _AT are offsets:
#
#   0090 0000000f 1 R2 LDG.E 1 R4 4 1 0x7f4c21200000 4 0
#        ^             ^            ^ ^                ^
#        _MASK_AT      _OPCODE_AT   | _ADDRESSES_AT    _IMMEDIATES_AT
#                                   the address mode
_PC: Final = 0
_MASK: Final = 1
_OPCODE: Final = 2
_MODE: Final = 3
_MASK_AT: Final = 4
_OPCODE_AT: Final = 5
_ADDRESSES_AT: Final = 6
_IMMEDIATES_AT: Final = 7
# Whether a flaw that does not affect the simulation is at _IMMEDIATES_AT, and no immediate.
_IS_TOLERATED: Final = 8
_Fields = tuple[int, int, str, int, int, int, int, int, bool]


@dataclass
class Instruction:
    """One instruction line, which is parsed when a property first needs it.

    The properties and `with_` methods raise ValueError if the line cannot be parsed, so test
    `is_valid` first in a warp that is `damaged`. The `with_` methods return the text of a changed
    line, for `Edit.replacing`.
    """

    # The line, with its line end.
    text: bytes
    # Its line number, offset, thread block and warp.
    place: Place
    # Its offset in the kernel's text, after any decompression.
    offset: int
    # The columns that the kernel's lines have.
    layout: Layout

    @cached_property
    def _parsed(self) -> _Fields | None:
        return _scanner.parse_line(self.layout, _without_line_end(self.text))

    @property
    def _fields(self) -> _Fields:
        if self._parsed is None:
            raise ValueError(f"line {self.place.line} is not an instruction")
        return self._parsed

    @property
    def is_valid(self) -> bool:
        """Whether the line can be parsed as an instruction."""
        return self._parsed is not None

    @property
    def end(self) -> int:
        """The offset after the line's end."""
        return self.offset + len(self.text)

    @property
    def pc(self) -> int:
        """The program counter."""
        return self._fields[_PC]

    @property
    def mask(self) -> int:
        """The active mask, in which bit 0 is lane 0."""
        return self._fields[_MASK]

    @property
    def opcode(self) -> str:
        """The opcode with its modifiers, such as "LDG.E.64"."""
        return self._fields[_OPCODE]

    @property
    def base(self) -> str:
        """The opcode without its modifiers, such as "LDG"."""
        return self.opcode.partition(".")[0]

    @property
    def mode(self) -> AddressMode:
        """How the line encodes its addresses.

        "list" (mode 0) gives each address, "stride" (1) a base and a stride, and "steps" (2) a base
        and each difference. "tma" is a TMA transfer, and "none" a line without addresses.
        """
        return ADDRESS_MODES[self._fields[_MODE]]

    @property
    def width(self) -> int:
        """The bytes that each lane accesses, or 0 for a TMA transfer or a line without addresses.

        As in the simulator, it is the opcode's first modifier of N or UN bits, and otherwise 4.
        """
        return 0 if self.mode in ("tma", "none") else _scanner.access_width(self.opcode)

    @property
    def _mask_end(self) -> int:
        return _matched(_NUMBER, self.text, self._fields[_MASK_AT]).end()

    def _registers_at(self, at: int) -> tuple[list[str], int]:
        """Return the registers whose count follows that offset, and the offset of what is next."""
        token = _COUNT.match(self.text, at)
        if token is None:  # The opcode is repeated here.
            return [], at
        registers = []
        for _ in range(int(token[1])):
            token = _matched(_REGISTER, self.text, token.end())
            registers.append(token[1].decode())
        return registers, token.end()

    @property
    def destinations(self) -> list[str]:
        """The destination registers, such as ["R2"]."""
        return self._registers_at(self._mask_end)[0]

    @property
    def sources(self) -> list[str]:
        """The source registers, such as ["R4", "UR6"]."""
        return self._registers_at(self._fields[_OPCODE_AT] + len(self.opcode))[0]

    @property
    def immediates(self) -> list[int]:
        """The immediates that end the line. There are up to two, depending on the tracer."""
        if self._fields[_IS_TOLERATED]:
            return []
        tokens = _DECIMAL.findall(self.text, self._fields[_IMMEDIATES_AT])
        return [int(token) for token in tokens[: self.layout.immediates]]

    @property
    def addresses(self) -> dict[int, int]:
        """The address of each active lane. Empty for a TMA transfer or a line without any."""
        if self.mode in ("tma", "none"):
            return {}
        mask = self.mask
        lanes = [lane for lane in range(32) if mask >> lane & 1]
        tokens = _NUMBER.findall(
            self.text, self._fields[_ADDRESSES_AT], self._fields[_IMMEDIATES_AT]
        )
        if self.mode == "list":
            return {lane: int(token, 16) for lane, token in zip(lanes, tokens, strict=True)}
        steps = [int(token) for token in tokens[1:]]
        if self.mode == "stride":
            steps *= 32  # The one stride is the step between all lanes.
        sums = accumulate(steps, initial=int(tokens[0], 16))
        return {lane: address % _WRAP for lane, address in zip(lanes, sums, strict=False)}

    def with_mask(self, mask: int) -> bytes:
        """Return the line with a subset of its active mask, and only those lanes' addresses."""
        text = self.text
        if self.mode in ("list", "stride", "steps"):
            kept = {lane: address for lane, address in self.addresses.items() if mask >> lane & 1}
            text = self.with_addresses(kept)
        return b"%b%08x%b" % (self._before(self._fields[_MASK_AT]), mask, text[self._mask_end :])

    def with_addresses(self, addresses: dict[int, int]) -> bytes:
        """Return the line with other addresses, one for each active lane in ascending order."""
        values = list(addresses.values())
        if self.mode == "list":
            encoded = b"0 " + b"".join(b"0x%016x " % value for value in values)
        elif values:
            steps = [_as_signed(later - earlier) for earlier, later in pairwise(values)]
            encoded = b"2 0x%x " % values[0] + b"".join(b"%d " % step for step in steps)
        else:
            encoded = b"1 0x0 0 "
        before_mode = self.text[: self._fields[_ADDRESSES_AT]].rsplit(None, 1)[0]
        return before_mode + b" " + encoded + self.text[self._fields[_IMMEDIATES_AT] :]

    def with_opcode(self, opcode: str) -> bytes:
        """Return the line with another opcode."""
        at = self._fields[_OPCODE_AT]
        # A line that repeats its opcode is valid only while the two are the same.
        times = 1 if _COUNT.match(self.text, at + len(self.opcode)) else 2
        return self.text[:at] + self.text[at:].replace(self.opcode.encode(), opcode.encode(), times)

    def with_first_immediate(self, value: int) -> bytes:
        """Return the line with another value for its first immediate."""
        at = self._fields[_IMMEDIATES_AT]
        old = _DECIMAL.match(self.text, at)
        rest = self.text[old.end() if old else at :]
        return b"%b%d%b" % (self._before(at), value, rest)

    def _before(self, at: int) -> bytes:
        """Return the text before a number, whose sign may be all that divides the two."""
        return self.text[:at] if self.text[at - 1 : at].isspace() else self.text[:at] + b" "

    def with_registers(self, destinations: Sequence[str], sources: Sequence[str]) -> bytes:
        """Return the line with other registers. Each argument may be one string, as in "R2 R3".

        Recorded register values belong to the old registers, so they are replaced by `NoVal`.
        """
        destinations, sources = (
            each.split() if isinstance(each, str) else each for each in (destinations, sources)
        )
        _, sources_end = self._registers_at(self._fields[_OPCODE_AT] + len(self.opcode))
        rest = self.text[sources_end:]
        if values := _VALUES.search(rest):
            rest = rest[: values.start()] + b" NoVal \n"
        operands = [str(len(destinations)), *destinations, self.opcode, str(len(sources)), *sources]
        return b" ".join([self.text[: self._mask_end], " ".join(operands).encode(), rest])


def _matched(pattern: re.Pattern[bytes], text: bytes, at: int) -> re.Match[bytes]:
    """Return the match of a token that the scanner has found at that offset."""
    match = pattern.match(text, at)
    assert match is not None
    return match


def _as_signed(difference: int) -> int:
    """Return a difference of addresses as a signed 64-bit number."""
    return (difference + _WRAP // 2) % _WRAP - _WRAP // 2


def _without_line_end(text: bytes) -> bytes:
    return text.removesuffix(b"\n").removesuffix(b"\r")


def shape_of(line: Instruction) -> Shape:
    """Return the shape that the scanner gives this line, without the facts about earlier lines."""
    return decode_shape(_scanner.line_shape(line.layout, _without_line_end(line.text)))


def completed(line: Instruction) -> bytes:
    """Return a valid line's text, with an immediate of 0 if the line ends before its own."""
    at = line._fields[_IMMEDIATES_AT]
    ends_early = line._fields[_IS_TOLERATED] and line.text[at:].split() in ([], [b"-"])
    return line._before(at) + b"0 \n" if ends_early else line.text


def synthetic_line(header: Header, ids: tuple[int, ...], pc: int, mask: int, opcode: str) -> bytes:
    """Return a new instruction line without operands, in this kernel's layout.

    `ids` are the x, y and z of its thread block, and the number of its warp.
    """
    layout = header.layout
    assert layout is not None
    columns = [*ids[: header.tracer.id_columns]]
    columns += [0] * (layout.columns_before_pc - len(columns))
    tail = "0 0 NoVal " if layout.values else "0 " * layout.immediates
    front = "".join(f"{column} " for column in columns)
    return f"{front}{pc % _PC_WRAP:04x} {mask:08x} 0 {opcode} 0 0 {tail}\n".encode()
