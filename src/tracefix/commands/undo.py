"""`undo`: put back what a writing command replaced."""

from tracefix.results import RecordedCommand, Undone
from tracefix.storage.history import (
    describe_run,
    group_by_run,
    read_journals,
    time_of,
    undo_steps_at,
)
from tracefix.storage.transaction import explaining_errors
from tracefix.storage.undo import undo_steps
from tracefix.trace.discover import root_folder
from tracefix.trace.files import PathLike


def undo(
    path: PathLike | None = None, *, last: bool = False, dry_run: bool = False
) -> list[Undone]:
    """Take each trace folder back by its own last writing command, and return what was done.

    The result is empty if there is nothing to undo. If any folder cannot be undone safely,
    TracefixError is raised and no folder is changed.

    Args:
        path: A trace folder, a file in one, or a tree of folders. See `check`.
        last: Undo only the most recent command, in all the folders that it wrote in.
        dry_run: Report what would be undone, and change nothing.
    """
    root = root_folder(path)
    with explaining_errors(f"undo in {root}", str(root)):
        steps = undo_steps_at(root, last)
        # A later command may have read what an earlier one wrote, so the newest is undone first.
        newest_first = sorted(
            steps, key=lambda step: time_of(step.journal) if step.journal else (), reverse=True
        )
    positions = {step.folder: position for position, step in enumerate(steps)}
    return sorted(undo_steps(newest_first, dry_run), key=lambda undone: positions[undone.folder])


def history(path: PathLike | None = None) -> list[RecordedCommand]:
    """Return the writing commands that are on record at or below `path`, the newest first."""
    root = str(root_folder(path))
    with explaining_errors(f"read the journals in {root}", root):
        return list(map(describe_run, group_by_run(read_journals(root))))
