"""What the scanner tells of a kernel's body."""

import struct
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from tracefix.trace.header import Dims

AddressMode = Literal["list", "stride", "steps", "tma", "none"]
ADDRESS_MODES: tuple[AddressMode, ...] = ("list", "stride", "steps", "tma", "none")

_SPACES = ("global", "shared", "local")
# `Facts` in line.h, and the start of `Shape` in scanner.h.
_FACTS = struct.Struct("qq7B9?")
_USE = struct.Struct("8Q")
_NO_ID = 2**64 - 1


class Place(NamedTuple):
    """Where something is. `offset` counts bytes of text, after decompression."""

    line: int | None = None
    offset: int | None = None
    block: Dims | None = None
    warp: int | None = None

    def shifted(self, lines: int, offset: int) -> "Place":
        return self._replace(
            line=None if self.line is None else self.line + lines,
            offset=None if self.offset is None else self.offset + offset,
        )


class Anomaly(NamedTuple):
    """How often the scanner met one kind of oddity, and the first of them."""

    place: Place
    times: int
    token: bytes


class Shape(NamedTuple):
    """What many lines have in common: all but their pc, lanes, register numbers and addresses."""

    opcode: str
    # The opcode up to its first dot.
    base: str
    # BAR and DEPBAR only.
    immediates: tuple[int, int]
    destinations: int
    sources: int
    mode: AddressMode
    # The numbers that follow the addresses: the immediates, and any surplus.
    numbers: int
    # Where the first address points, for generic, local and atomic accesses.
    space: str
    # The value of a BAR's destination register, up to 255.
    barrier_value: int
    # DEPBAR: the groups closed so far, up to its immediate. REPLAY_END: 1 if its region waits.
    tally: int
    active: bool
    # Has UR, P or UP operands.
    special_registers: bool
    has_values: bool
    # Every active lane has address 0.
    null: bool
    # A stride over a mask that has gaps.
    gapped: bool
    # Some lane is not aligned as local memory wants it, or crosses a 32-byte segment.
    off_word: bool
    off_segment: bool
    # An LDGSTS with the pc and mask of the line before.
    repeated: bool
    # A SYNCS.EXCH.64 whose two copies of the thread count differ.
    unmirrored: bool
    # Its number of address tokens depends on the mask.
    lists_addresses: bool


class ShapeUse(NamedTuple):
    lines: int
    threads: int
    place: Place


@lru_cache(maxsize=1 << 15)
def decode_shape(key: bytes) -> Shape:
    first, second, destinations, sources, mode, numbers, space, *rest = _FACTS.unpack_from(key)
    opcode = key[_FACTS.size :].decode()
    barrier_value, tally, active, *flags = rest
    return Shape(
        opcode,
        opcode.partition(".")[0],
        (first, second),
        destinations,
        sources,
        ADDRESS_MODES[mode],
        numbers,
        _SPACES[space],
        barrier_value,
        tally,
        active,
        *flags,
        active and ADDRESS_MODES[mode] in ("list", "steps"),
    )  # type: ignore[call-arg]


def lines_of_use(packed: bytes) -> int:
    return int.from_bytes(packed[:8], sys.byteorder)


def decode_use(packed: bytes) -> ShapeUse:
    lines, threads, line, offset, x, y, z, warp = _USE.unpack(packed)
    block = None if x == _NO_ID else (x, y, z)
    return ShapeUse(lines, threads, Place(line, offset, block, None if warp == _NO_ID else warp))


class Exit(NamedTuple):
    """An EXIT that some lane takes. `ordinal` counts the warp's lines from 1."""

    line: int
    offset: int
    end: int
    ordinal: int
    mask: int
    # The lanes in any later line.
    after: int


class Warp(NamedTuple):
    """A warp's summary. Its instruction lines lie between `start` and `end`."""

    block: Dims | None
    id: int | None
    line: int
    count_line: int
    last_line: int
    offset: int
    # The `insts` line lies between `count_offset` and `start`.
    count_offset: int
    start: int
    end: int
    declared: int
    found: int
    # The lanes that exist, and those named by any line.
    lanes: int
    seen: int
    last_pc: int
    last_opcode: str
    # Has a line outside the grammar, so its counts and lanes are not to be trusted.
    damaged: bool
    # Its number is repeated, or beyond the block.
    surplus: bool
    cluster: tuple[int, ...] | None
    block_offset: int
    # Those that are some lane's first or last, so at most 64.
    exits: tuple[Exit, ...]
    # Miscounted, damaged, shorter than two lines, or not ending with each lane's one EXIT.
    unusual: bool = True

    @property
    def place(self) -> Place:
        return Place(self.line, self.offset, self.block, self.id)

    @property
    def exited(self) -> int:
        lanes = 0
        for exit_line in self.exits:
            lanes |= exit_line.mask
        return lanes

    def place_of(self, line: int, offset: int | None) -> Place:
        return Place(line, offset, self.block, self.id)


@dataclass
class Body:
    """The totals of a kernel's body, or of one part of it."""

    # Those of the line after the last.
    end_line: int
    end_offset: int
    blocks: int
    # Blocks with a readable instruction in a warp that belongs there.
    filled_blocks: int
    warps: int
    # Warps in which some lane takes no EXIT.
    unfinished_warps: int
    warp_instructions: int
    thread_instructions: int
    # The lowest and highest position in the grid of any block.
    span: tuple[int, int] | None
    ends_in_block: bool
    marks: dict[str, Anomaly]
    # Left packed, since most are never looked at: see `decode_shape` and `decode_use`.
    shapes: dict[bytes, bytes]

    def times(self, mark: str) -> int:
        return self.marks[mark].times if mark in self.marks else 0

    def append(self, later: "Body") -> None:
        """Add the next part, which counted its lines and bytes from 0."""
        for name, mark in later.marks.items():
            first = self.marks.get(name) or Anomaly(
                mark.place.shifted(self.end_line, self.end_offset), 0, mark.token
            )
            self.marks[name] = first._replace(times=first.times + mark.times)
        for key, packed in later.shapes.items():
            lines, threads, line, offset, *ids = _USE.unpack(packed)
            first_use = (0, 0, line + self.end_line, offset + self.end_offset, *ids)
            if key in self.shapes:
                first_use = _USE.unpack(self.shapes[key])
            self.shapes[key] = _USE.pack(
                first_use[0] + lines, first_use[1] + threads, *first_use[2:]
            )
        if later.span:
            self.span = (self.span or later.span)[0], later.span[1]
        self.end_line += later.end_line
        self.end_offset += later.end_offset
        self.blocks += later.blocks
        self.filled_blocks += later.filled_blocks
        self.warps += later.warps
        self.unfinished_warps += later.unfinished_warps
        self.warp_instructions += later.warp_instructions
        self.thread_instructions += later.thread_instructions
        self.ends_in_block |= later.ends_in_block

    def could_share_blocks(self, later: "Body") -> bool:
        """If so, only one pass over both parts can tell which blocks repeat."""
        return bool(self.span and later.span and later.span[0] <= self.span[1])
