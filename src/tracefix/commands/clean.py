"""`clean`: delete backups and files set aside."""

from tracefix.results import Cleaned
from tracefix.storage.clean import clean_folders
from tracefix.storage.history import folders_with_backups
from tracefix.storage.transaction import explaining_errors
from tracefix.trace.discover import root_folder
from tracefix.trace.files import PathLike


def clean(path: PathLike | None = None, *, dry_run: bool = False) -> list[Cleaned]:
    """Delete the backups and the files set aside, after which `undo` has nothing to restore.

    The result has an entry for each folder that had any.

    Args:
        path: A trace folder, a file in one, or a tree of folders. See `check`.
        dry_run: Report what would be deleted, and delete nothing.
    """
    root = str(root_folder(path))
    with explaining_errors(f"clean {root}", root):
        return clean_folders(folders_with_backups(root), dry_run)
