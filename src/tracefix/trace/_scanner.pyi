"""The compiled scanner. `native/layout.h` defines the records, and summaries.py names them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias, final

MAX_LINE: int
MAX_SHAPES: int
MAX_BLOCK_THREADS: int
HAS_VECTOR_PATH: bool

# The anomalies' names by kind. ANOMALIES has all four kinds.
INSTRUCTION_ANOMALIES: frozenset[str]
ADDRESS_ANOMALIES: frozenset[str]
STRUCTURE_ANOMALIES: frozenset[str]
OTHER_ANOMALIES: frozenset[str]
ANOMALIES: frozenset[str]

# The names of the numbers in a shape's `mode` and `space`.
ADDRESS_MODES: tuple[Literal["list", "stride", "steps", "tma", "none"], ...]
MEMORY_SPACES: tuple[str, ...]
# The same for an event's `kind`, and for the `value` of a barrier's event.
EVENT_KINDS: tuple[str, ...]
MISREADINGS: tuple[str, ...]

# The records that cross as bytes: their field names, `struct` format and size in C.
SHAPE_KEY_FIELDS: tuple[str, ...]
SHAPE_KEY_FORMAT: str
SHAPE_KEY_SIZE: int
SHAPE_USE_FIELDS: tuple[str, ...]
SHAPE_USE_FORMAT: str
SHAPE_USE_SIZE: int
EVENT_FIELDS: tuple[str, ...]
EVENT_FORMAT: str
EVENT_PLACE_FORMAT: str

# The columns of a `Decoder`, and the `struct` format code of each one's items.
COLUMN_FIELDS: tuple[str, ...]
COLUMN_FORMATS: str

# The records that cross as tuples: their field names, and their types in the same order.
_Dims: TypeAlias = tuple[int, int, int]

LINE_LAYOUT_FIELDS: tuple[str, ...]
_LineLayout: TypeAlias = tuple[
    int,  # id_columns
    bool,  # lineinfo
    int,  # immediates
    bool,  # values
    bool,  # hopper
    int,  # shared_base
    int,  # local_base
]

PLACE_FIELDS: tuple[str, ...]
_Place: TypeAlias = tuple[
    int,  # line
    int,  # offset
    _Dims | None,  # block
    int | None,  # warp
]

ANOMALY_FIELDS: tuple[str, ...]
_Anomaly: TypeAlias = tuple[
    _Place,  # place
    int,  # times
    bytes,  # token
]

EXIT_FIELDS: tuple[str, ...]
_Exit: TypeAlias = tuple[
    int,  # line
    int,  # offset
    int,  # end
    int,  # ordinal
    int,  # mask
    int,  # after
]

WARP_FIELDS: tuple[str, ...]
_Warp: TypeAlias = tuple[
    _Dims | None,  # block
    int | None,  # id
    int,  # line
    int,  # count_line
    int,  # last_line
    int,  # offset
    int,  # count_offset
    int,  # start
    int,  # end
    int,  # declared
    int,  # found
    int,  # lanes
    int,  # seen
    int,  # last_pc
    str,  # last_opcode
    bool,  # damaged
    bool,  # surplus
    tuple[int, ...] | None,  # cluster
    int,  # block_offset
    tuple[_Exit, ...],  # exits
    bool,  # unusual
]

BODY_TOTALS_FIELDS: tuple[str, ...]
_BodyTotals: TypeAlias = tuple[
    int,  # end_line
    int,  # end_offset
    int,  # blocks_end
    int,  # blocks
    int,  # filled_blocks
    int,  # warps
    int,  # unfinished_warps
    int,  # warp_instructions
    int,  # thread_instructions
    int,  # replay_markers
    int,  # odd_warps
    _Place | None,  # first_odd_warp
    tuple[int, int] | None,  # span
    bool,  # ends_in_block
]

EVENT_BLOCK_FIELDS: tuple[str, ...]
_EventBlock: TypeAlias = tuple[
    int,  # line
    int,  # offset
    _Dims | None,  # id
    _Dims,  # cluster
    int,  # rank
    int,  # event_count
]

REPLAY_STALL_FIELDS: tuple[str, ...]
_ReplayStall: TypeAlias = tuple[
    int,  # warp
    int,  # position
    int,  # part
    bool,  # exists
    int,  # arrivals
    int,  # needed_arrivals
    int,  # completed_bytes
    int,  # expected_bytes
    int,  # phase
]

RAW_TOTALS_FIELDS: tuple[str, ...]
_RawTotals: TypeAlias = tuple[
    int,  # end_line
    int,  # lines
    int,  # started_warps
    int,  # finished_warps
    bool,  # ends_inside_line
    tuple[int, int],  # unreadable
    tuple[int, int],  # out_of_range
    list[int],  # orphans
    int,  # lines_digest
    int,  # optional_lines
    int,  # comments
]

PARSED_LINE_FIELDS: tuple[str, ...]
_ParsedLine: TypeAlias = tuple[
    int,  # pc
    int,  # mask
    str,  # opcode
    int,  # mode
    int,  # mask_at
    int,  # opcode_at
    int,  # addresses_at
    int,  # tail_at
    bool,  # is_tolerated
]

_ScanResult: TypeAlias = tuple[
    WarpBatch, _BodyTotals, dict[str, _Anomaly], tuple[bytes, bytes], bytes | None
]

@final
class WarpBatch:
    """Warps in file order, each of which becomes a Python object only when it is asked for."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> _Warp: ...
    def signatures(self) -> list[bytes]:
        """Return a key for each warp. Warps with equal keys differ only in where they are."""

    def masked_lines(
        self, fixes: Sequence[tuple[list[tuple[int, int]], object] | None], first: int, /
    ) -> tuple[bytes, int]:
        """Return the lines that the warps from `first` on change, and the number of those warps.

        `fixes` is a list with an `ExitMasks` or None for each warp. A line is its offset, its end
        and its new mask, in 8 bytes each. The warps end before one that has no fix or another
        action, or whose `exits` are not exactly its EXIT lines that have an active lane.
        """

def with_masks(
    text: bytes, start: int, lines: bytes, with_mask: Callable[[bytes, int], bytes], /
) -> bytes:
    """Return the text from the offset `start`, with `with_mask` applied to some `masked_lines`."""

@final
class Scanner:
    """Scans a grouped kernel's body, from a line and offset outside any thread block.

    A call raises RuntimeError while another is running, and after `finish`.
    """

    def __new__(
        cls,
        layout: _LineLayout,
        grid: _Dims,
        threads: int,
        line: int,
        offset: int,
        every_warp: bool,
        path: int,
        code_hash: int = 0,
        /,
    ) -> Scanner: ...
    def feed(self, data: bytes | memoryview, /) -> WarpBatch:
        """Scan more text, and return the warps that ended: the unusual ones, or every one."""

    def finish(self, more_blocks: bool, /) -> _ScanResult:
        """End the scan, and return the last warps, the totals, anomalies, shapes and PCs."""

@final
class EventScanner:
    """Extracts the synchronisation events of a grouped kernel, from outside any thread block."""

    def __new__(
        cls,
        layout: _LineLayout,
        line: int,
        offset: int,
        max_events: int,
        with_barriers: bool,
        with_places: bool,
        /,
    ) -> EventScanner: ...
    def feed(
        self, data: bytes | memoryview, /
    ) -> tuple[list[tuple[_EventBlock, bytes, bytes]], bool]:
        """Scan more text, and return the blocks that ended, with their packed events and places.

        The second result is true once a block has more than `max_events`, which ends the scan.
        """

@final
class Decoder:
    """Scans a grouped kernel's body as a `Scanner` does, and decodes its instructions into columns.

    `every_warp` is ignored. A call raises RuntimeError while another is running.
    """

    def __new__(
        cls,
        layout: _LineLayout,
        grid: _Dims,
        threads: int,
        line: int,
        offset: int,
        every_warp: bool,
        path: int,
        /,
    ) -> Decoder: ...
    def feed(self, lines: bytes, /) -> tuple[int, int, bool]:
        """Decode complete lines.

        Return the numbers of rows and addresses that wait, and whether some warp may lack lines.
        """

    def take_columns(self) -> tuple[bytes, ...]:
        """Return the rows that wait, as one item for each of `COLUMN_FIELDS`."""

    def opcodes(self) -> list[str]:
        """Return the opcodes so far, in the order of their ids."""

    def finish(self) -> _ScanResult:
        """End the scan, as `Scanner.finish` does."""

@final
class Grouper:
    """Counts a raw kernel's lines and, unless `memory` is 0, groups them by warp.

    A call raises RuntimeError while another is running, and so does `feed` after `readinto`.
    """

    def __new__(
        cls,
        layout: _LineLayout,
        grid: _Dims,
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
    def feed(self, data: bytes | memoryview, /) -> None:
        """Read more raw text. Raises OSError if the spill file cannot be written."""

    def totals(self) -> _RawTotals:
        """Return the totals of the text so far."""

    def readinto(self, buffer: bytearray | memoryview, /) -> int:
        """Write the next bytes of the grouped body, and return their number: 0 at the end."""

    def has_finished_block(self) -> bool:
        """Return whether `read_finished_into` would give any text."""

    def read_finished_into(self, buffer: bytearray | memoryview, /) -> int:
        """Do as `readinto`, but only up to the first thread block that may still get lines.

        Once a call does not fill its buffer, `feed` may be called again.
        """

    def has_late_line(self) -> bool:
        """Return whether a thread block got a line after it was read, so that its text is wrong."""

def find_words(
    text: bytes, start: int, end: int, words: tuple[bytes, ...], portable: bool = False, /
) -> list[tuple[int, int]]:
    """Return (index of the word, offset) for each word in `text[start:end]`, in order of offset.

    A word has at least 4 bytes. `portable` avoids AVX-512 even if the processor has it.
    Without AVX-512, a longer shortest word makes the search faster.
    """

def read_tracez_warps(
    index: memoryview,
    records: memoryview,
    records_start: int,
    warp: int,
    warps: int,
    has_clusters: bool,
    decompress: Callable[[bytes], bytes],
    wanted: int,
    /,
) -> tuple[bytes, int, int, int, int, int]:
    """Decode the regular entries at the start of `index`, up to about `wanted` bytes.

    `records` is the file from offset `records_start`. `warp` of the open block's `warps` have been
    read. `decompress` returns nothing for a corrupt frame. The result is the text, the number of
    blocks begun, the size of the entries, the offset after their last record, `warp` and `warps`.
    """

def write_tracez_blocks(
    text: memoryview,
    records_start: int,
    frame_lines: int,
    frame_bytes: int,
    compress: Callable[[list[memoryview]], Iterable[bytes]],
    /,
) -> tuple[bytes, bytes, int, int]:
    """Encode the regular thread blocks at the start of `text`, for the offset `records_start`.

    A frame has up to `frame_lines` lines, and fewer than `frame_bytes` bytes. `compress` is given
    all frames at once. The result is the blocks' records, their entries in the index, their number,
    and the size of their text.
    """

def skip_lines(text: memoryview, count: int, size: int, /) -> tuple[int, int]:
    """Pass complete lines until there are `count`, or they have `size` bytes. Return both sums."""

def count_newlines(text: bytes, /) -> int:
    """Return `text.count(b"\\n")`, many times faster."""

def parse_line(layout: _LineLayout, text: bytes, /) -> _ParsedLine | None:
    """Parse a line that has no line ending. Return None if it is not an instruction."""

def line_shape(layout: _LineLayout, text: bytes, /) -> bytes:
    """Return a line's packed shape, without the facts that depend on earlier lines."""

def footprint(
    layout: _LineLayout, pieces: Iterable[bytes], /
) -> tuple[bytes, bytes, int, int, int, int, int, int, bytes, bytes, bytes, bytes, bytes, bytes]:
    """Return the fields of `footprint.Footprint` for a body, given in pieces of complete lines."""

def replay(events: bytes, turn: int, in_reverse: bool, /) -> list[_ReplayStall]:
    """Run a cluster's warps for `turn` lines at a time, and return those that never finish."""

def access_width(opcode: str, /) -> int:
    """Return the bytes that the simulator takes each lane to access, from 1 to 255."""

def unpack_shapes(keys: bytes, uses: bytes, /) -> dict[bytes, bytes]:
    """Return `Body.shapes` for `Body.packed_shapes`."""

def merge_pc_tables(first: bytes, later: bytes, lines: int, /) -> bytes | None:
    """Return the table of PCs for two parts, of which the later starts at line `lines`."""

def irregular_pcs(
    table: bytes, step: int, limit: int, /
) -> tuple[int, list[tuple[int, int, bool]]]:
    """Return the fields of `pc_table.PcSummary`, for instructions that are `step` bytes apart."""
