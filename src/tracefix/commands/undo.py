"""`undo`: put back what the last writing command replaced."""

import os
from pathlib import Path

from tracefix.commands.options import PathLike
from tracefix.repair.undo import undo_folder
from tracefix.results import Undone
from tracefix.trace.folder import BACKUPS, default_path, find_folders


def undo(path: PathLike | None = None) -> list[Undone]:
    """In a tree, the last command of each trace folder. Empty if there is nothing to undo."""
    given = Path(default_path() if path is None else path)
    places = (
        [given] if os.path.lexists(given / BACKUPS) else [each.path for each in find_folders(given)]
    )
    undone = [undo_folder(str(place)) for place in places if os.path.lexists(place / BACKUPS)]
    return [each for each in undone if each]
