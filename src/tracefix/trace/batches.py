"""A grouped kernel's instructions as columns, which the compiled decoder fills."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any

from tracefix.trace import _scanner, scan
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import require_same

# A batch ends with the chunk of text in which it reaches either number. These are large enough to
# hide the cost of a NumPy call, and small enough for the processor's cache.
BATCH_ROWS = 1 << 15
BATCH_ADDRESSES = 1 << 17


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Consecutive instructions of a kernel, one row for each. `len(batch)` is the number of rows.

    Each column is a read-only memoryview, which `numpy.asarray` takes without copying. It stays
    valid after the next batch is read, and after the kernel is closed.

    Attributes:
        pc: The program counter (uint32).
        mask: The active mask, in which bit 0 is lane 0 (uint32).
        opcode_id: The opcode's index in `opcodes` (uint16).
        block: The thread block's position in the grid, x + grid_x * (y + grid_y * z) (uint64).
        warp: The warp's id within its thread block (uint32).
        width: The bytes that each lane accesses, as `Instruction.width` gives them (uint8).
        address_offsets: Row i has `addresses[address_offsets[i] : address_offsets[i + 1]]` (int64).
        addresses: The address of each active lane of each row, the lowest lane first (uint64).
        opcodes: The kernel's opcodes so far, with their modifiers. Later batches only add to it.
    """

    pc: memoryview
    mask: memoryview
    opcode_id: memoryview
    block: memoryview
    warp: memoryview
    width: memoryview
    address_offsets: memoryview
    addresses: memoryview
    opcodes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.pc)

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} instructions and {len(self.addresses):,} addresses>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a batch be copied or sent to another process, which a memoryview cannot be."""
        columns = [bytes(getattr(self, name)) for name in _COLUMNS]
        return _from_bytes, (columns, self.opcodes)

    def to_arrow(self) -> Any:
        """Return a `pyarrow.RecordBatch` that shares the columns' memory. It needs pyarrow.

        Its `opcode` column is a dictionary of strings, and `addresses` has a list for each row.
        """
        arrow = import_module("pyarrow")

        def array(column: memoryview) -> Any:
            kind = "uint" if column.format.isupper() else "int"
            item_type = arrow.type_for_alias(f"{kind}{8 * column.itemsize}")
            return arrow.Array.from_buffers(item_type, len(column), [None, arrow.py_buffer(column)])

        return arrow.record_batch(
            {
                "pc": array(self.pc),
                "mask": array(self.mask),
                "opcode": arrow.DictionaryArray.from_arrays(array(self.opcode_id), self.opcodes),
                "block": array(self.block),
                "warp": array(self.warp),
                "width": array(self.width),
                "addresses": arrow.LargeListArray.from_arrays(
                    array(self.address_offsets), array(self.addresses)
                ),
            }
        )


_COLUMNS = [each.name for each in fields(Batch)[:-1]]
require_same("Batch", _COLUMNS, _scanner.COLUMN_FIELDS)


def decode_batches(kernel: Kernel, on_doubt: Callable[[], None]) -> Iterator[Batch]:
    """Scan a kernel, and yield its valid instructions in batches that are not empty.

    Once some warp may lack lines, `on_doubt` is called before any further batch is yielded.
    """
    header = kernel.header
    start = header.body_line, len(header.text)
    decoder = _scanner.Decoder(
        kernel.layout, header.grid, header.threads, *start, True, scan.SCANNER_PATH
    )
    rows = 0
    for lines in kernel.body_lines():
        rows, addresses, has_doubtful_warp = decoder.feed(lines)
        if has_doubtful_warp:
            on_doubt()
        if rows >= BATCH_ROWS or addresses >= BATCH_ADDRESSES:
            yield _take_batch(decoder)
            rows = 0
    last_batch, kernel.body = scan.decode_result(decoder.finish())
    if last_batch:  # Only a truncated text ends inside a warp.
        on_doubt()
    if rows:
        yield _take_batch(decoder)


def _take_batch(decoder: _scanner.Decoder) -> Batch:
    return _from_bytes(decoder.take_columns(), tuple(decoder.opcodes()))


def _from_bytes(columns: Iterable[bytes], opcodes: tuple[str, ...]) -> Batch:
    views: list[Any] = [
        memoryview(data).cast(code)  # type: ignore[call-overload]  # The code is not a literal.
        for data, code in zip(columns, _scanner.COLUMN_FORMATS, strict=True)
    ]
    views.append(opcodes)
    return Batch(*views)
