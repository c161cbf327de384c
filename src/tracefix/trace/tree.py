"""Finding the trace folders at or below a path."""

import os
from collections.abc import Iterator
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.trace import names
from tracefix.trace.files import first_bytes
from tracefix.trace.folder import Folder


def default_path() -> Path:
    return Path("traces" if os.path.isdir("traces") else ".")


def find_folders(given: str | os.PathLike[str] | None, nested: bool = False) -> list[Folder]:
    """The trace folders at or below a path. `nested` also looks inside those that it finds."""
    path = default_path() if given is None else Path(given)
    try:
        os.stat(path)
    except OSError as error:
        raise TracefixError(f"{path}: {error.strerror}") from error
    if path.is_dir():
        return list(_walk(path, nested)) or [Folder(path)]
    folder = Folder(path.parent, path.name)
    if folder.named_kind is None:
        raise TracefixError(f"{path} is neither a kernel nor a kernel list: name its folder")
    return [folder]


def _walk(path: Path, nested: bool) -> Iterator[Folder]:
    pending, seen = [(path, False)], set()
    while pending:
        place, is_inside = pending.pop()
        folder, identity = Folder(place), os.path.realpath(place)
        if identity in seen:
            continue
        seen.add(identity)
        # One that cannot be listed may hold traces, so it is reported and not passed over.
        if folder.fault or _has_list(folder) or (not is_inside and _has_other_traces(folder)):
            yield folder
            if not nested:
                continue
            is_inside = True
        pending += ((place / name, is_inside) for name in reversed(folder.subfolders))


def _has_list(folder: Folder) -> bool:
    return any(names.is_grouped_list(name) or names.is_raw_list(name) for name in folder.files)


def _has_other_traces(folder: Folder) -> bool:
    """A run that traced nothing leaves only its statistics. Other programs use that name too."""
    starts = (first_bytes(folder.path_of(name)) for name in folder.stats_files)
    return bool(folder.kernel_files) or any(
        start.startswith((b"kernel id,", b"kernel-")) for start in starts
    )
