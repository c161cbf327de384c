"""One instruction line, for the rules and repairs that ask for a warp's lines."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from tracefix.trace import _scanner
from tracefix.trace.header import Header, Layout
from tracefix.trace.summaries import ADDRESS_MODES, AddressMode, Place, Shape, decode_shape

_WRAP = 2**64


@dataclass
class Instruction:
    """`text` ends with its newline and is parsed at the first question. Test `is_valid` first
    in a warp that is `damaged`: the other properties raise ValueError for a broken line."""

    text: bytes
    place: Place
    offset: int
    layout: Layout

    @cached_property
    def _parsed(self) -> tuple[int, int, str, int, int, int, int, int] | None:
        return _scanner.parse_line(self.layout, _without_line_end(self.text))

    @property
    def _fields(self) -> tuple[int, int, str, int, int, int, int, int]:
        if self._parsed is None:
            raise ValueError(f"line {self.place.line} is not an instruction")
        return self._parsed

    @property
    def is_valid(self) -> bool:
        return self._parsed is not None

    @property
    def end(self) -> int:
        return self.offset + len(self.text)

    @property
    def pc(self) -> int:
        return self._fields[0]

    @property
    def mask(self) -> int:
        return self._fields[1]

    @property
    def opcode(self) -> str:
        return self._fields[2]

    @property
    def base(self) -> str:
        return self.opcode.partition(".")[0]

    @property
    def mode(self) -> AddressMode:
        return ADDRESS_MODES[self._fields[3]]

    @property
    def destinations(self) -> list[str]:
        return self.text[self._fields[4] : self._fields[5]].decode().split()[2:]

    @property
    def sources(self) -> list[str]:
        _, count, *rest = self.text[self._fields[5] : self._fields[6]].decode().split()
        return rest[: int(count)]

    @property
    def immediates(self) -> list[int]:
        return [
            int(token) for token in self.text[self._fields[7] :].split()[: self.layout.immediates]
        ]

    @property
    def addresses(self) -> dict[int, int]:
        """By lane. Empty for a line without addresses, or in the TMA form."""
        lanes = [lane for lane in range(32) if self.mask >> lane & 1]
        tokens = self.text[self._fields[6] : self._fields[7]].split()
        if self.mode == "list":
            return {lane: int(token, 16) for lane, token in zip(lanes, tokens, strict=True)}
        if self.mode not in ("stride", "steps"):
            return {}
        steps = [int(token) for token in tokens[1:]] * (32 if self.mode == "stride" else 1)
        sums = accumulate(steps, initial=int(tokens[0], 16))
        return {lane: address % _WRAP for lane, address in zip(lanes, sums, strict=False)}

    def with_mask(self, mask: int) -> bytes:
        """The line for some of its lanes, with their addresses."""
        text = self.text
        if self.mode in ("list", "stride", "steps"):
            text = self.with_addresses({k: v for k, v in self.addresses.items() if mask >> k & 1})
        at = self._fields[4]
        return b"%b%08x%b" % (text[:at], mask, text[at + 8 :])

    def with_addresses(self, addresses: dict[int, int]) -> bytes:
        values = list(addresses.values())
        if self.mode == "list":
            encoded = b"0 " + b"".join(b"0x%016x " % value for value in values)
        elif values:
            steps = [(b - a + _WRAP // 2) % _WRAP - _WRAP // 2 for a, b in pairwise(values)]
            encoded = b"2 0x%x " % values[0] + b"".join(b"%d " % step for step in steps)
        else:
            encoded = b"1 0x0 0 "
        before_mode = self.text[: self._fields[6]].rsplit(None, 1)[0]
        return before_mode + b" " + encoded + self.text[self._fields[7] :]

    def with_opcode(self, opcode: str) -> bytes:
        at = self._fields[5]
        return self.text[:at] + opcode.encode() + self.text[at + len(self.opcode) :]

    def with_first_immediate(self, value: int) -> bytes:
        at = self._fields[7]
        return b"%b%d%b" % (self.text[:at], value, self.text[at:].lstrip(b"-0123456789"))

    def with_registers(self, destinations: list[str], sources: list[str]) -> bytes:
        """Register values go with their operands, so a line that had them says `NoVal`."""
        rest = self.text[self._fields[5] :].split(None, 2 + len(self.sources))[-1]
        before_values, had_values, _ = rest.partition(b" Val ")
        operands = [str(len(destinations)), *destinations, self.opcode, str(len(sources)), *sources]
        rest = before_values + b" NoVal \n" if had_values else rest
        return self.text[: self._fields[4] + 9] + " ".join(operands).encode() + b" " + rest


def _without_line_end(text: bytes) -> bytes:
    return text.removesuffix(b"\n").removesuffix(b"\r")


def shape_of(line: Instruction) -> Shape:
    """Return the shape that the scanner gives this line, without the facts about earlier lines."""
    return decode_shape(_scanner.line_shape(line.layout, _without_line_end(line.text)))


def synthetic_line(header: Header, ids: tuple[int, ...], pc: int, mask: int, opcode: str) -> bytes:
    """A line without operands in this kernel's layout. `ids` are its block's and its warp's."""
    layout = header.layout
    assert layout is not None
    columns = [*ids[: header.tracer.id_columns]]
    columns += [0] * (layout.id_columns - len(columns) + layout.lineinfo)
    tail = "0 0 NoVal " if layout.values else "0 " * layout.immediates
    front = "".join(f"{column} " for column in columns)
    return f"{front}{pc % _WRAP:04x} {mask:08x} 0 {opcode} 0 0 {tail}\n".encode()
