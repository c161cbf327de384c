"""`smoke`: run the user's simulator on a small sample of a trace folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from tracefix.config.options import CheckOptions, reject_unknown
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.results import Smoke
from tracefix.smoke.command import SimulatorCommand
from tracefix.smoke.reproducers import require_empty
from tracefix.smoke.workflow import run_smoke_test
from tracefix.trace.discover import find_folders
from tracefix.trace.files import PathLike


def smoke(
    path: PathLike | None,
    command: Sequence[PathLike] | PathLike,
    *,
    time_limit: float = 300,
    keep: PathLike | None = None,
    **options: Unpack[CheckOptions],
) -> Smoke:
    """Run a simulator on the smallest sample that has everything in a trace folder.

    Args:
        path: One trace folder, kernel list or kernel file. See `check`.
        command: The simulator and its arguments. It gets `-trace LIST` appended, or LIST in place
            of `{}`. One string is split as a shell would split it, but no shell runs it.
        time_limit: The seconds after which each run of the simulator is ended.
        keep: A new or empty folder, in which to save a reproducer of each failure.
        options: See `CheckOptions`. The rules only explain a failure, and never decide on one.
    """
    reject_unknown(options, CheckOptions)
    if not time_limit > 0:
        raise TracefixError("--time-limit must be more than 0 seconds")
    folder, *others = find_folders(path)
    if others:
        raise TracefixError(f"smoke takes one trace folder: name one, such as {folder.path}")
    # A fault in the settings is reported before any run.
    SettingsFinder(options).for_folder(folder)
    if keep is not None:
        require_empty(Path(keep))
    return run_smoke_test(
        folder, SimulatorCommand(command), time_limit, None if keep is None else Path(keep), options
    )
