"""What the scanner reports about a kernel's body, and the decoders for its records.

`native/layout.h` defines the same records in C. Importing this module fails if the two differ.
Lines count from 1, and offsets count bytes of text from 0, after decompression. In a mask, bit n
stands for lane n.
"""

import dataclasses
import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, get_args

from xxhash import xxh3_128_digest

from tracefix.trace import _scanner
from tracefix.trace.header import Dims, Layout

AddressMode = Literal["list", "stride", "steps", "tma", "none"]
ADDRESS_MODES: tuple[AddressMode, ...] = _scanner.ADDRESS_MODES

_KEY = struct.Struct(_scanner.SHAPE_KEY_FORMAT)
_USE = struct.Struct(_scanner.SHAPE_USE_FORMAT)
_NO_ID = 2**64 - 1


class Place(NamedTuple):
    """A position in a file. A field is None where it is unknown or does not apply."""

    # The line's number, and the offset of its first byte.
    line: int | None = None
    offset: int | None = None
    # The ids of the thread block, and of the warp within it.
    block: Dims | None = None
    warp: int | None = None

    def shifted(self, lines: int, offset: int) -> "Place":
        """Return the place that is so many lines and bytes further on."""
        return self._replace(
            line=None if self.line is None else self.line + lines,
            offset=None if self.offset is None else self.offset + offset,
        )


class Anomaly(NamedTuple):
    """The occurrences of one kind of irregular text. `native/layout.h` lists the kinds."""

    # Of the first occurrence.
    place: Place
    times: int
    # Up to 40 bytes of the text at fault in the first occurrence. It may be empty.
    token: bytes


class Shape(NamedTuple):
    """What many lines have in common: all but their PC, mask, register numbers and addresses."""

    # With its modifiers, such as "LDG.E.64".
    opcode: str
    # The opcode up to its first dot.
    base: str
    # The first two immediates of a BAR or DEPBAR. They are 0 if absent, and for other opcodes.
    immediates: tuple[int, int]
    # The numbers of destination and source registers.
    destinations: int
    sources: int
    # How the addresses are written: one for each active lane ("list"), a base and one stride
    # ("stride"), a base and a step to each further lane ("steps"), the TMA form, or not at all.
    mode: AddressMode
    # How many numbers follow the addresses, up to 255: the immediates, and any surplus.
    numbers: int
    # "global", "shared" or "local": where the simulator would send the first active lane's address
    # if it were generic. It is worked out for LD, ST, LDL, STL and atomics, and else is "global".
    space: str
    # The value of a BAR's destination register, up to 255. It is 0 if the trace has none.
    barrier_value: int
    # What came earlier in the warp, for two opcodes; it is 0 for all others.
    # DEPBAR: the number of LDGDEPBARs before it, but at most its first immediate and at most 255.
    # REPLAY_END: 0 if the replay region that it ends has no TRYWAIT, and otherwise 1.
    tally: int
    # At least one lane is active.
    active: bool
    # It has a uniform or predicate register (UR, P or UP) among its operands.
    special_registers: bool
    # The line records its registers' values, after `Val`.
    has_values: bool
    # It has active lanes, and all of them have address 0.
    null: bool
    # The mode is "stride", but the active lanes are not contiguous.
    gapped: bool
    # Some active lane's access is misaligned for local memory: one of 4 bytes or more does not
    # start at a multiple of 4, or a narrower one crosses into the next 4-byte word. This and
    # `off_segment` use the simulator's access width, and are set only for the opcodes of `space`.
    off_word: bool
    # Some active lane's access crosses a 32-byte boundary, which an atomic must not do.
    off_segment: bool
    # An LDGSTS that directly follows an LDGSTS with the same PC and mask.
    repeated: bool
    # A SYNCS.EXCH.64 that initializes an mbarrier with an inconsistent value. Its second source
    # holds the thread count twice, in bits 1 to 20 and 43 to 62, and in some active lane the two
    # differ.
    unmirrored: bool
    # The line has an address or a step for each active lane, and at least one lane is active.
    lists_addresses: bool


class ShapeUse(NamedTuple):
    """How often a kernel has one shape, and where first."""

    # The lines of that shape, and the sum of their active lanes. A replay marker has none.
    lines: int
    threads: int
    # Of the first line.
    place: Place


@lru_cache(maxsize=1 << 15)
def decode_shape(key: bytes) -> Shape:
    """Return the shape for a key of `Body.shapes`."""
    fields = dict(zip(_scanner.SHAPE_KEY_FIELDS, _KEY.unpack_from(key), strict=True))
    opcode = key[_KEY.size :].decode()
    immediates = fields.pop("immediate1"), fields.pop("immediate2")
    fields["mode"] = ADDRESS_MODES[fields["mode"]]
    fields["space"] = _scanner.MEMORY_SPACES[fields["space"]]
    return Shape(
        opcode=opcode,
        base=opcode.partition(".")[0],
        immediates=immediates,
        lists_addresses=fields["active"] and fields["mode"] in ("list", "steps"),
        **fields,
    )


def decode_use(packed: bytes) -> ShapeUse:
    """Return the counts and the first place for a value of `Body.shapes`."""
    lines, threads, line, offset, x, y, z, warp = _USE.unpack(packed)
    block = None if x == _NO_ID else (x, y, z)
    return ShapeUse(lines, threads, Place(line, offset, block, None if warp == _NO_ID else warp))


class Exit(NamedTuple):
    """An EXIT line in which at least one lane is active.

    If a warp ends in an open replay region in which some lanes exit, the tracer has left out the
    EXIT of the others. That one is placed at the warp's end, with `offset` equal to `end`.
    """

    # The line's number, the offset of its first byte, and the offset after its newline.
    line: int
    offset: int
    end: int
    # Its position among the warp's instruction lines, counted from 1.
    ordinal: int
    # The lanes that exit here.
    mask: int
    # The lanes that are active in any later line of the warp.
    after: int


class Warp(NamedTuple):
    """The summary of one warp in a grouped kernel.

    warp = 3                        line        offset
    insts = 2                       count_line  count_offset
    0000 ffffffff 1 R1 MOV 0 0                  start
    0010 ffffffff 0 EXIT 0 0        last_line
                                                end
    """

    # The ids of its thread block and of the warp. Each is None if its line is missing.
    block: Dims | None
    id: int | None
    # The numbers of the `warp` line, the `insts` line and the last instruction line.
    line: int
    count_line: int
    last_line: int
    # The offsets of the `warp` line and the `insts` line.
    offset: int
    count_offset: int
    # The instruction lines are the bytes from `start` up to, but not including, `end`.
    start: int
    end: int
    # The number of instruction lines according to the `insts` line, and the actual number.
    declared: int
    found: int
    # The mask of the lanes that exist: the last warp of a thread block may have fewer than 32.
    lanes: int
    # The mask of the lanes that are active in any line.
    seen: int
    # Of the last valid instruction. They are 0 and "" if there is none.
    last_pc: int
    last_opcode: str
    # It has a line that could not be parsed, so its counts and masks are not reliable.
    damaged: bool
    # Its id is missing, repeated, or too large for the thread block.
    surplus: bool
    # The block's `cluster id` (3 numbers), `cluster cta` (3) and `cluster rank`, if it has them.
    cluster: tuple[int, ...] | None
    # The offset of the block's `#BEGIN_TB` line.
    block_offset: int
    # The EXITs that are some lane's first or last, in order. There are at most 64.
    exits: tuple[Exit, ...]
    # It is miscounted, damaged or shorter than two lines, or does not end with each lane's one
    # EXIT. Rules with `every_warp = False` see only these warps.
    unusual: bool = True

    @property
    def place(self) -> Place:
        """The place of the `warp` line."""
        return Place(self.line, self.offset, self.block, self.id)

    @property
    def exited(self) -> int:
        """The mask of the lanes that take an EXIT."""
        lanes = 0
        for exit_line in self.exits:
            lanes |= exit_line.mask
        return lanes

    def place_of(self, line: int, offset: int | None) -> Place:
        """Return the place of a line in this warp."""
        return Place(line, offset, self.block, self.id)


@dataclass
class Body:
    """The totals of a kernel's body, or of one part of it."""

    # The number and the offset of the line after the last.
    end_line: int
    end_offset: int
    # The offset after the last `#END_TB` that ends a thread block, or 0 if there is none.
    blocks_end: int
    blocks: int
    # Blocks with a readable instruction in a warp that belongs there.
    filled_blocks: int
    warps: int
    # Warps in which some lane takes no EXIT.
    unfinished_warps: int
    # The valid instructions, and the sum of their active lanes.
    warp_instructions: int
    thread_instructions: int
    # The REPLAY_START and REPLAY_END lines, which count for `insts` but are not instructions.
    replay_markers: int
    # Warps with an odd number of lines, other than one, and the `warp` line of the first.
    # `Kernel.cache_key` does not depend on these.
    odd_warps: int
    first_odd_warp: Place | None
    # The lowest and highest position in the grid of any block.
    span: tuple[int, int] | None
    # The text ends before the last block's `#END_TB`.
    ends_in_block: bool
    anomalies: dict[str, Anomaly]
    # The keys of `shapes`, each with a NUL after it, and their values.
    packed_shapes: tuple[bytes, bytes]
    # The instructions at each PC, packed: see `pc_table`. None if they are too many to keep.
    pcs: bytes | None

    @cached_property
    def shapes(self) -> dict[bytes, bytes]:
        """Each shape and its use, in order of appearance: see `decode_shape` and `decode_use`."""
        return _scanner.unpack_shapes(*self.packed_shapes)

    @property
    def valid_lines(self) -> int:
        """The number of instructions and replay markers, to compare with a raw file's lines."""
        return self.warp_instructions + self.replay_markers

    def lines_by_shape(self) -> Sequence[int]:
        """Return each `ShapeUse.lines`, in the order of `shapes`."""
        return memoryview(self.packed_shapes[1]).cast("Q")[:: _USE.size // 8]

    def may_have_opcode(self, part: bytes) -> bool:
        """Return false if no opcode contains this text. It is much faster than decoding them."""
        return part in self.packed_shapes[0]

    def times(self, mark: str) -> int:
        """Return how often the scanner saw the anomaly with this name."""
        return self.anomalies[mark].times if mark in self.anomalies else 0

    def summary_key(self) -> Hashable:
        """Return a key that is equal for bodies with equal anomalies, counts of shapes, and PCs."""
        uses = xxh3_128_digest(self.packed_shapes[1])
        return uses, self.pcs and xxh3_128_digest(self.pcs), *self.anomalies.values()

    def append(self, later: "Body") -> None:
        """Add the next part, which counted its lines and bytes from 0."""
        for name, anomaly in later.anomalies.items():
            first = self.anomalies.get(name) or Anomaly(
                anomaly.place.shifted(self.end_line, self.end_offset), 0, anomaly.token
            )
            self.anomalies[name] = first._replace(times=first.times + anomaly.times)
        for key, packed in later.shapes.items():
            lines, threads, line, offset, *ids = _USE.unpack(packed)
            first_use = (0, 0, line + self.end_line, offset + self.end_offset, *ids)
            if key in self.shapes:
                first_use = _USE.unpack(self.shapes[key])
            self.shapes[key] = _USE.pack(
                first_use[0] + lines, first_use[1] + threads, *first_use[2:]
            )
        self.packed_shapes = b"\0".join([*self.shapes, b""]), b"".join(self.shapes.values())
        if later.first_odd_warp and not self.first_odd_warp:
            self.first_odd_warp = later.first_odd_warp.shifted(self.end_line, self.end_offset)
        if self.pcs is None or later.pcs is None:
            self.pcs = None
        else:
            self.pcs = _scanner.merge_pc_tables(self.pcs, later.pcs, self.end_line)
        if later.blocks_end:
            self.blocks_end = self.end_offset + later.blocks_end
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
        self.replay_markers += later.replay_markers
        self.odd_warps += later.odd_warps
        self.ends_in_block |= later.ends_in_block

    def set_trailing_text_apart(self, blocks: int) -> None:
        """Replace the anomalies that follow the last of a grid's `blocks` by one, "trailing".

        The simulator stops reading a kernel when it has that many thread blocks.
        """
        if not self.anomalies or self.blocks != blocks or self.ends_in_block:
            return
        unread = [
            self.anomalies.pop(name)
            for name, anomaly in sorted(self.anomalies.items())
            if self.blocks_end and (anomaly.place.offset or 0) >= self.blocks_end
        ]
        if unread:
            first = min(unread, key=lambda anomaly: anomaly.place.offset or 0)
            self.anomalies["trailing"] = first._replace(times=1)

    def could_share_blocks(self, later: "Body") -> bool:
        """Return whether the two parts' spans overlap, so that a block may be in both."""
        return bool(self.span and later.span and later.span[0] <= self.span[1])


def decode_warp(fields: "_scanner._Warp") -> Warp:
    """Return the warp for a tuple from the scanner."""
    return Warp._make((*fields[:-2], tuple(map(Exit._make, fields[-2])), fields[-1]))


def decode_body(
    totals: "_scanner._BodyTotals",
    anomalies: "dict[str, _scanner._Anomaly]",
    shapes: tuple[bytes, bytes],
    pcs: bytes | None,
) -> Body:
    """Return the body for the last four results of `Scanner.finish`."""
    decoded = {
        name: Anomaly(Place(*place), times, token)
        for name, (place, times, token) in anomalies.items()
    }
    body = Body(*totals, decoded, shapes, pcs)  # type: ignore[arg-type]  # A place is a tuple.
    if body.first_odd_warp:
        body.first_odd_warp = Place(*body.first_odd_warp)
    return body


def require_same(record: str, in_python: Sequence[object], in_c: Sequence[object]) -> None:
    """Raise ImportError unless Python and the compiled scanner describe a record alike."""
    if tuple(in_python) != tuple(in_c):
        raise ImportError(
            f"{record} has {tuple(in_python)} in Python, but {tuple(in_c)} in the compiled "
            "scanner. Make it agree with native/layout.h, and install tracefix again."
        )


def _verify_layouts() -> None:
    """Compare each class here with its record in C."""
    require_same("Layout", Layout._fields, _scanner.LINE_LAYOUT_FIELDS)
    require_same("Place", Place._fields, _scanner.PLACE_FIELDS)
    require_same("Anomaly", Anomaly._fields, _scanner.ANOMALY_FIELDS)
    require_same("ShapeUse", ShapeUse._fields, _scanner.SHAPE_USE_FIELDS)
    require_same("Exit", Exit._fields, _scanner.EXIT_FIELDS)
    require_same("Warp", Warp._fields, _scanner.WARP_FIELDS)
    require_same("AddressMode", get_args(AddressMode), _scanner.ADDRESS_MODES)
    # The last three fields, the anomalies, the shapes and the PCs, cross separately.
    totals = [field.name for field in dataclasses.fields(Body)[:-3]]
    require_same("Body", totals, _scanner.BODY_TOTALS_FIELDS)
    # A shape is decoded by name, so the order is free. `decode_shape` derives four of its fields.
    stored = set(Shape._fields) - {"opcode", "base", "immediates", "lists_addresses"}
    stored |= {"immediate1", "immediate2"}
    require_same("Shape", sorted(stored), sorted(_scanner.SHAPE_KEY_FIELDS))
    require_same("The size of ShapeKey", [_KEY.size], [_scanner.SHAPE_KEY_SIZE])
    require_same("The size of ShapeUse", [_USE.size], [_scanner.SHAPE_USE_SIZE])


_verify_layouts()
