"""`diagnose`: find the cause of a failed simulation, or audit a finished one, from its log."""

import os
from collections.abc import Sequence
from typing import IO, Any, Unpack

from tracefix.config.options import CheckOptions, as_strings, reject_unknown
from tracefix.diagnoses import Diagnosis
from tracefix.diagnosis.jobs import Job, jobs_of, names_traces
from tracefix.diagnosis.workflow import combined, diagnose_jobs
from tracefix.errors import TracefixError
from tracefix.trace.files import PathLike


def diagnose(
    log: PathLike | Sequence[PathLike] | IO[Any],
    path: PathLike | None = None,
    **options: Unpack[CheckOptions],
) -> Diagnosis:
    """Read the output of simulations, check their traces, and say what happened to each.

    Args:
        log: The output of the simulator, the tracer or the job monitor: a file that is open for
            reading, or the paths of logs, run folders or trees of them.
        path: The traces. It is needed only if they are no longer where the log says. If it is a
            log, such as a job's stderr, or a run folder, it is added to `log`.
        options: See `CheckOptions`.
    """
    reject_unknown(options, CheckOptions)
    if not isinstance(log, os.PathLike | Sequence):
        jobs, is_tree = [Job((log,), None)], False
    else:
        paths = list(as_strings(log))
        if not paths:
            raise TracefixError("no log was given")
        if path is not None and not names_traces(os.fspath(path), after=paths):
            paths, path = [*paths, os.fspath(path)], None
        jobs, is_tree = jobs_of(paths), any(map(os.path.isdir, paths))
    runs = diagnose_jobs(jobs, path, options, keep_going=is_tree or len(jobs) > 1)
    return combined(runs) if is_tree or len(runs) > 1 else runs[0]
