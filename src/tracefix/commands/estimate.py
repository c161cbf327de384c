"""`estimate`: work out a whole run's results from the log of a sample."""

import os
from typing import Unpack

from tracefix.config.options import RunOptions, reject_unknown
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner
from tracefix.results import Estimate
from tracefix.sampling.estimation import estimate_metrics
from tracefix.sampling.joining import COUNTERS, join
from tracefix.simulators.log_files import LogSource
from tracefix.simulators.runs import Run, read_runs
from tracefix.trace.discover import find_folders
from tracefix.trace.files import PathLike


def estimate(
    log: LogSource, path: PathLike | None = None, **options: Unpack[RunOptions]
) -> Estimate:
    """Estimate the cycles, instructions and cache counters of the run that a sample stands for.

    A log that is incomplete, or is from another sample, raises `TracefixError`.

    Args:
        log: The simulator's output for the sample, as a path or as an open file.
        path: The folder that `select` wrote. It is needed only if it is not where the log says.
        options: See `RunOptions`.
    """
    reject_unknown(options, RunOptions)
    if isinstance(log, str | os.PathLike) and os.path.isdir(log):
        raise TracefixError(
            f"{os.fspath(log)} is a folder. Give the simulator's log first, and then the sample"
        )
    run = _only_run(read_runs(log, COUNTERS))
    folder, *others = find_folders(_logged_folder(run, log) if path is None else path)
    if others:
        raise TracefixError(f"estimate takes one sample: name one, such as {folder.path}")
    with Runner([folder.absolute], **options) as runner:
        launches = join(run, folder, runner)
    return Estimate(
        folder=str(folder.path),
        launches=sum(launch.row.launches for launch in launches),
        launches_simulated=len(launches),
        metrics=estimate_metrics(launches, run.options),
    )


def _only_run(runs: list[Run]) -> Run:
    if len(runs) > 1:
        raise TracefixError(f"the log has {len(runs):,} runs of the simulator. Give only one")
    if not runs[0].launches:
        raise TracefixError("the log names no kernel. Give the simulator's whole standard output")
    return runs[0]


def _logged_folder(run: Run, log: LogSource) -> str:
    """Return the folder of the run's first kernel. A job usually runs where its log is."""
    logged = run.launches[0].path or ""
    bases = [os.path.dirname(log), ""] if isinstance(log, str | os.PathLike) else [""]
    for kernel in (os.path.join(base, logged) for base in bases):
        if os.path.isfile(kernel):
            return os.path.dirname(kernel) or os.curdir
    raise TracefixError("the sample is not where the log says. Name its folder after the log")
