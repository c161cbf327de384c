"""Running tasks on a Dask cluster that shares our file system. Imported only for `--scheduler`."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from tracefix import __version__
from tracefix.errors import TracefixError

CONNECT_SECONDS = 5
WORKER_SECONDS = 10
_NAMES_TRIED = 3


@contextmanager
def connect(address: str, folders: list[str]) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks the cluster can run at once."""
    try:
        import distributed
    except ImportError as error:
        raise TracefixError(
            "--scheduler needs Dask: install tracefix with its extra, tracefix[cluster]"
        ) from error
    dask: Any = distributed  # it has few type annotations
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise TracefixError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        _check_workers(client, address, folders)
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values()) or 1
        except dask.KilledWorker as error:
            raise TracefixError(
                "a task killed every worker that tried it, perhaps for lack of memory"
            ) from error
        except (CancelledError, dask.comm.CommClosedError) as error:
            raise TracefixError(
                f"the connection to the Dask scheduler at {address} was lost"
            ) from error


def _check_workers(client: Any, address: str, folders: list[str]) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise TracefixError(
            f"the Dask scheduler at {address} has no workers: start some first"
        ) from error
    witnesses = [path for folder in folders[:100] for path in _witnesses(folder)]
    try:
        answers = client.run(_look, witnesses)
    except Exception as error:
        raise TracefixError(
            f"the workers cannot run tracefix; is it installed there? ({error!r})"
        ) from error
    for worker, (version, unseen) in answers.items():
        if version != __version__:
            raise TracefixError(
                f"the worker {worker} has tracefix {version}, and this is {__version__}"
            )
        if unseen:
            raise TracefixError(
                f"the worker {worker} cannot see {unseen[0]}: the folder must be on a shared file "
                "system"
            )


def _witnesses(folder: str) -> list[str]:
    """A folder of the same name is not enough, so a few of its files are looked for too."""
    names = sorted(os.listdir(folder))[-_NAMES_TRIED:] if os.access(folder, os.R_OK) else []
    return list(filter(os.path.lexists, [folder, *(os.path.join(folder, name) for name in names)]))


def _look(paths: list[str]) -> tuple[str, list[str]]:
    return __version__, [path for path in paths if not os.path.lexists(path)]
