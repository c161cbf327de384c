"""`repair --diff`: showing what a dry run would change in one folder."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from tracefix.display import printable
from tracefix.repair.changed_lines import (
    MAX_LINE_BYTES,
    LongLineError,
    runs_between,
    runs_of_repair,
)
from tracefix.repair.context import KernelInputs, KernelResult, RepairContext
from tracefix.repair.edits import DerivedStream
from tracefix.repair.kernel import repaired_text
from tracefix.repair.unified_diff import NO_FILE, unified_diff
from tracefix.repair.workspace import Workspace
from tracefix.storage.output import Destination
from tracefix.trace import limits
from tracefix.trace.containers import PLAIN_TEXT, container_of
from tracefix.trace.files import read_small
from tracefix.trace.folder import Folder

# Given each piece of the diff, which is one or more whole lines.
OnDiff = Callable[[bytes], object]


@dataclass(frozen=True)
class FolderDiff:
    """Writes one folder's diff. What a diff cannot express is said in a line that starts with #."""

    folder: Folder
    destination: Destination
    on_diff: OnDiff

    def show_kernel(
        self, inputs: KernelInputs, result: KernelResult, context: RepairContext
    ) -> None:
        """Show the changes of a kernel's dry run.

        A diff may be too large for a worker to send, so the kernel is repaired again here.
        """
        if not (result.name and result.changes):
            return
        old_path = str(self.folder.path / inputs.main.name)
        new_path = str(self.destination.path / result.name)
        if not result.is_checked:
            self._comment(f"{new_path}: not shown, because a dry run does not group raw kernels")
            return
        if result.name != inputs.main.name:
            self._comment(f"{new_path}: a new file, made from {old_path}")
        with Workspace(context) as workspace:
            text = repaired_text(inputs, workspace)
            if container_of(result.name) != PLAIN_TEXT or container_of(old_path) != PLAIN_TEXT:
                self._comment(f"{new_path}: compared without compression, so patch cannot apply it")
            try:
                if not isinstance(text, DerivedStream) or not self._write(
                    unified_diff(old_path, new_path, partial(runs_of_repair, text))
                ):
                    self._comment(f"{new_path}: no line changes")
            except LongLineError:
                notice = (
                    f"the diff of {old_path} is incomplete, because the file has a line "
                    f"of more than {MAX_LINE_BYTES // limits.MIB} MiB"
                )
                self._comment(notice)
                self.destination.add_notices([notice])

    def show_small_file(self, name: str, new_text: bytes) -> None:
        """Show the changes of a kernel list or of `weights.csv`."""
        old_path, old_text = NO_FILE, b""
        if self.folder.has(name):
            old_path = str(self.folder.path / name)
            old_text = read_small(old_path, max(limits.LIST_BYTES, limits.WEIGHTS_BYTES))
        new_path = str(self.destination.path / name)
        self._write(unified_diff(old_path, new_path, partial(runs_between, old_text, new_text)))

    def _write(self, pieces: Iterable[bytes]) -> bool:
        """Write the pieces, and return whether there were any."""
        has_any = False
        for piece in pieces:
            self.on_diff(piece)
            has_any = True
        return has_any

    def _comment(self, text: str) -> None:
        self.on_diff(f"# {printable(text)}\n".encode())
