"""`diagnose`: from a failed run's output to the guilty kernel, line and cure."""

import os
from functools import partial
from typing import BinaryIO, Unpack

from tracefix.config.options import CheckOptions, reject_unknown
from tracefix.diagnosis.classify import Diagnoser
from tracefix.diagnosis.locate import find_candidates
from tracefix.errors import TracefixError
from tracefix.results import Diagnosis
from tracefix.simulators.logs import Log, read_log
from tracefix.trace.containers import stream
from tracefix.trace.files import PathLike


def diagnose(
    log: PathLike | BinaryIO, path: PathLike | None = None, **options: Unpack[CheckOptions]
) -> Diagnosis:
    """`path` is needed only if the traces are not where the log says."""
    reject_unknown(options, CheckOptions)
    try:
        if isinstance(log, str | os.PathLike):
            with open(log, "rb") as file:
                read, log_file = _read(file), os.fspath(log)
        else:
            read, log_file = _read(log), None
    except OSError as error:
        raise TracefixError(f"{error.filename or 'the log'}: {error.strerror}") from error
    return Diagnoser(read, find_candidates(read, path, log_file), options).diagnosis()


def _read(file: BinaryIO) -> Log:
    return read_log(iter(partial(file.read, stream.CHUNK), b""))
