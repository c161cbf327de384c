"""`diagnose`: find the cause of a failed simulation from its log."""

import os
from typing import BinaryIO, Unpack

from tracefix.config.options import CheckOptions, reject_unknown
from tracefix.diagnosis.classify import Diagnoser
from tracefix.diagnosis.locate import find_candidates
from tracefix.errors import TracefixError
from tracefix.results import Diagnosis
from tracefix.simulators.logs import read_log_file
from tracefix.trace.files import PathLike


def diagnose(
    log: PathLike | BinaryIO, path: PathLike | None = None, **options: Unpack[CheckOptions]
) -> Diagnosis:
    """Read a simulation's output, check the kernel that was running, and name the cause.

    Args:
        log: The simulator's stdout and stderr, as a path or as a file open for reading bytes.
        path: The traces. It is needed only if they are no longer where the log says.
        options: See `CheckOptions`.
    """
    reject_unknown(options, CheckOptions)
    try:
        if isinstance(log, str | os.PathLike):
            with open(log, "rb") as file:
                parsed, log_path = read_log_file(file), os.fspath(log)
        else:
            parsed, log_path = read_log_file(log), None
    except OSError as error:
        raise TracefixError(f"{error.filename or 'the log'}: {error.strerror}") from error
    return Diagnoser(parsed, find_candidates(parsed, path, log_path), options).diagnosis()
