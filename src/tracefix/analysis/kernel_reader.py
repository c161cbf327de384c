"""The public reader of one kernel, which gives all of its instructions or says why it cannot."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from tempfile import TemporaryFile, gettempdir
from typing import BinaryIO, Self, TypeVar

from tracefix.analysis.damage import find_damage, why_unreadable
from tracefix.checker.file_finding import FileFinding
from tracefix.display import printable
from tracefix.errors import TracefixError
from tracefix.simulators.opcodes import is_replay_marker
from tracefix.storage.staging import DISK_FULL
from tracefix.trace import limits
from tracefix.trace.batches import Batch, decode_batches
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.containers.stream import CorruptContainerError
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.reader import read_trace_file
from tracefix.trace.summaries import Warp
from tracefix.trace.tracer_stats import row_beside

Item = TypeVar("Item")

# The memory for sorting a raw kernel. The rest is spilled to a temporary file.
_SORT_BYTES = 64 * limits.MIB


class KernelReader:
    """An open kernel file, from `open_kernel`. Leaving a `with` block closes it.

    Each method starts a new pass over the kernel, and any number of passes may be under way. Unless
    damage is allowed, a loop over any of them raises TracefixError instead of ending early.

    Attributes:
        header: The kernel's `name`, `id`, `grid`, `block`, `shmem`, `nregs`, `binary_version` and
            `tracer_version`.
    """

    def __init__(self, path: str, allow_damage: bool) -> None:
        self._path, self._allow_damage = path, allow_damage
        self._is_closed = False
        # Whether all of the kernel has been checked, and the first damage that was found.
        self._is_checked = False
        self._damage: str | None = None
        # The length of the grouped text, or 0 until a scan has ended.
        self._length = 0
        self._files = ExitStack()
        with self._explaining_errors(), ExitStack() as on_failure:
            on_failure.callback(self.close)
            text = self._files.enter_context(open_stream(path))
            file = read_trace_file(path, text, row_beside(path))
            if not (isinstance(file, Kernel) or (isinstance(file, RawKernel) and file.is_readable)):
                raise TracefixError(self._describe(why_unreadable(file)))
            self._file: Kernel | RawKernel = file
            self.header = file.header
            if self.header.faults:
                self._raise_if_damaged()
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. Batches and instructions that were read stay valid."""
        self._is_closed = True
        self._files.close()

    @property
    def damage(self) -> str | None:
        """The place and cause of the kernel's damage, or None if it has none.

        The first use may cost a pass over the kernel.
        """
        if not self._is_checked:
            self._require_open()
            with self._explaining_errors():
                self._check(check_warps=True)
        return self._damage

    def warps(self) -> Iterator[Warp]:
        """Yield a summary of each warp, in file order."""
        return self._guarded(self._warps())

    def instructions(self, warp: Warp) -> Iterator[Instruction]:
        """Yield the instructions of a warp from `warps`, in order."""
        return self._guarded(self._instructions(warp))

    def batches(self) -> Iterator[Batch]:
        """Yield the instructions of all warps as columns, in file order.

        A batch may hold many warps, and a warp may continue in the next batch.
        """
        return self._guarded(self._batches())

    def _warps(self) -> Iterator[Warp]:
        for warp in self._start_pass().warps():
            if _may_lack_lines(warp):
                self._raise_if_damaged()
            yield warp
        self._end_pass()

    def _instructions(self, warp: Warp) -> Iterator[Instruction]:
        found, at_line_start = 0, True
        for line in self._start_pass().instructions(warp):
            # A line past the length limit arrives in pieces, which may look like instructions.
            at_line_end = line.text.endswith(b"\n")
            if at_line_start and at_line_end and line.is_valid:
                found += 1
                if not is_replay_marker(line.base):
                    yield line
            else:
                self._raise_if_damaged()
            at_line_start = at_line_end
        if found != warp.found and not warp.damaged:
            raise TracefixError(
                f"{printable(self._path)} does not have this warp's {warp.found:,} lines: "
                "the warp is from another kernel, or the file has changed"
            )

    def _batches(self) -> Iterator[Batch]:
        yield from decode_batches(self._start_pass(), self._raise_if_damaged)
        self._end_pass()

    def _start_pass(self) -> Kernel:
        kernel = self._kernel
        if self._damage:
            self._raise_if_damaged()
        return kernel

    def _end_pass(self) -> None:
        """Check what only the whole kernel shows, such as a thread block that is missing."""
        self._require_same_length()
        if not self._allow_damage:
            # Any warp that gave cause for doubt has led to a full check already.
            self._check(check_warps=False)
            self._raise_if_damaged()

    def _raise_if_damaged(self) -> None:
        """Check the whole kernel, and raise if it has damage that is not allowed."""
        if not self._allow_damage and self.damage:
            raise TracefixError(
                f"{self._damage}. Run tracefix check for the details, "
                "or pass allow_damage=True to read the valid lines"
            )

    def _check(self, check_warps: bool) -> None:
        if not self._is_checked:
            kernel = self._kernel
            self._record(find_damage(kernel, check_warps), is_regrouped=kernel is not self._file)
            self._require_same_length()
            self._is_checked = True

    def _require_same_length(self) -> None:
        """Raise if the latest scan ended elsewhere than the first, whose check is then void."""
        length = self._kernel.body.end_offset
        self._length = self._length or length
        if length != self._length:
            raise TracefixError(f"{printable(self._path)} has changed since it was opened")

    def _record(self, findings: list[FileFinding], is_regrouped: bool = False) -> None:
        """Keep the first error, and warn of each warning."""
        for finding in findings:
            if finding.is_error:
                self._damage = self._damage or self._describe(finding, is_regrouped)
            elif finding.severity == "warning":
                warnings.warn(self._describe(finding, is_regrouped), stacklevel=1)

    def _describe(self, finding: FileFinding, is_regrouped: bool = False) -> str:
        place = self._path
        if line := finding.place.line:
            place += f", line {line} after grouping" if is_regrouped else f":{line}"
        return printable(f"{place}: {finding.message}")

    @cached_property
    def _kernel(self) -> Kernel:
        """The grouped kernel. A raw one is grouped into a temporary file that has no name."""
        raw = self._file
        if isinstance(raw, Kernel):
            return raw
        grouped = self._files.enter_context(_grouped_file(raw))
        self._record(find_damage(raw, check_warps=False))
        return Kernel(raw.name, PlainStream(grouped), raw.row)

    def _guarded(self, items: Iterator[Item]) -> Iterator[Item]:
        """Yield the items while the file is open. Its descriptor may be another file's later."""
        with self._explaining_errors():
            self._require_open()
            for item in items:
                yield item
                self._require_open()

    def _require_open(self) -> None:
        if self._is_closed:
            raise TracefixError(
                f"{printable(self._path)} has been closed. Read it inside the `with` block"
            )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        name = printable(self._path)
        try:
            yield
        except CorruptContainerError as error:
            raise TracefixError(f"{name}: {error}") from error
        except OSError as error:
            if error.errno in DISK_FULL:
                raise TracefixError(
                    f"{name}: {gettempdir()} has no room to group this raw kernel. "
                    "Set TMPDIR to another folder, or run tracefix process first"
                ) from error
            raise TracefixError(f"{name}: {error.strerror}") from error


@contextmanager
def _grouped_file(raw: RawKernel) -> Iterator[BinaryIO]:
    """Give a temporary file with the text that `process` would write."""
    with TemporaryFile() as grouped:
        with TemporaryFile() as spill, TemporaryFile() as second_spill:
            raw.sort(_SORT_BYTES, spill.fileno())
            if raw.totals and raw.totals.orphans:
                spill.truncate(0)
                raw.drop_orphan_waits(_SORT_BYTES, second_spill.fileno())
            grouped.writelines(raw.grouped())
        grouped.flush()
        yield grouped


def _may_lack_lines(warp: Warp) -> bool:
    """Return whether a warp shows any sign of lines that are lost or are not its own."""
    if not warp.unusual:
        return warp.surplus
    is_unfinished = bool(warp.lanes & ~warp.exited)
    return warp.damaged or warp.surplus or warp.found != warp.declared or is_unfinished
