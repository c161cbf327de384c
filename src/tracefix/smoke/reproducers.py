"""`--keep`: saving the parts that fail."""

import os
import shutil
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.smoke.parts import Part

_LOG_NAME = "simulator.log"


def require_empty(folder: Path) -> None:
    """Raise unless a folder is new or empty, so that nothing in it can be overwritten."""
    if os.path.lexists(folder) and not (folder.is_dir() and not os.listdir(folder)):
        raise TracefixError(f"--keep: {folder} already exists. Give a new or empty folder")


def save_reproducer(part: Part, keep: Path, number: int) -> Path:
    """Save a part with its log, and return its folder. The first goes into `keep` itself."""
    folder = keep if number == 1 else keep / f"failure-{number}"
    shutil.copytree(part.folder, folder, symlinks=True, dirs_exist_ok=True)
    shutil.copyfile(part.log_path, folder / _LOG_NAME)
    return folder
