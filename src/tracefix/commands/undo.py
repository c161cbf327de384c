"""`undo`: put back what the last writing command replaced."""

import os
from pathlib import Path

from tracefix.commands.options import PathLike
from tracefix.repair.places import is_below
from tracefix.repair.undo import undo_folder, undoable_journal
from tracefix.results import Undone
from tracefix.trace.folder import BACKUPS
from tracefix.trace.tree import default_path, find_folders


def undo(path: PathLike | None = None) -> list[Undone]:
    """In a tree, the last command of each trace folder. Empty if there is nothing to undo."""
    given = Path(default_path() if path is None else path)
    places = [str(place) for place in _places(given) if os.path.lexists(place / BACKUPS)]
    # A tree is refused as a whole: a second try would take its other folders two steps back.
    for place in places[1:]:
        undoable_journal(place)
    return list(filter(None, map(undo_folder, places)))


def _places(given: Path) -> list[Path]:
    if os.path.lexists(given / BACKUPS):
        return [given]
    found = [folder.path for folder in find_folders(given)]
    return [place for place in found if is_below(place, given)] if given.is_dir() else found
