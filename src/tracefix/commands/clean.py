"""`clean`: delete backups and files set aside."""

from tracefix.commands.options import PathLike
from tracefix.repair.clean import clean_folders
from tracefix.repair.history import folders_with_backups
from tracefix.results import Cleaned
from tracefix.trace.tree import root_folder


def clean(path: PathLike | None = None, *, dry_run: bool = False) -> list[Cleaned]:
    """Delete the backups and the files set aside at or below `path`, which gives up `undo`.

    The result has an entry for each folder that had any. With `dry_run`, nothing is deleted.
    """
    return clean_folders(list(folders_with_backups(str(root_folder(path)))), dry_run)
