"""Running tasks on a Dask cluster that shares our file system. Imported only for `--scheduler`."""

import logging
import os
import pickle
import re
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tracefix import __version__
from tracefix.errors import TracefixError

Answer = TypeVar("Answer")

CONNECT_SECONDS = 5
WORKER_SECONDS = 10
_NAMES_TRIED = 3
# Without a host, or with its in-process transport, Dask looks for a route to a public address.
_ADDRESS = re.compile(r"(?!inproc:)([a-z]+://)?[^\s/]+:[0-9]{1,5}/?")


@contextmanager
def connect(address: str, folders: list[str]) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks the cluster can run at once."""
    if not _ADDRESS.fullmatch(address):
        raise TracefixError(f"--scheduler: '{address}' is not an address such as tcp://node1:8786")
    try:
        import distributed
    except ImportError as error:
        raise TracefixError(
            "--scheduler needs Dask: install tracefix with its extra, tracefix[cluster]"
        ) from error
    dask: Any = distributed  # it has few type annotations
    # Dask logs a traceback for each failure that we tell in one line.
    for logger in ("distributed", "distributed.client"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise TracefixError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        _check_workers(client, address, folders)
        yield _Cluster(dask, client, address), sum(client.nthreads().values()) or 1


class _Cluster(Executor):
    """The cluster's own failures come back as our errors, not as those of the task."""

    def __init__(self, dask: Any, client: Any, address: str) -> None:
        self._dask, self._client = dask, client
        self._lost = f"the connection to the Dask scheduler at {address} was lost"

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        # As bytes, since Dask takes apart and rebuilds the lists and tuples among arguments.
        task = pickle.dumps(partial(fn, *args, **kwargs))
        try:
            remote = self._client.submit(_run, task, pure=False)
        except Exception as error:
            raise TracefixError(self._lost) from error
        future: Future[Answer] = Future()
        future.set_running_or_notify_cancel()  # closing the client is what cancels
        remote.add_done_callback(partial(self._pass_on, future))
        return future

    def _pass_on(self, future: Future[Any], remote: Any) -> None:
        try:
            future.set_result(remote.result())
        except self._dask.KilledWorker:
            message = "a task killed every worker that tried it, perhaps for lack of memory"
            future.set_exception(TracefixError(message))
        except BaseException as error:
            is_lost = remote.status != "error" or isinstance(error, CancelledError)
            future.set_exception(TracefixError(self._lost) if is_lost else error)


def _run(task: bytes) -> Any:
    return pickle.loads(task)()


def _check_workers(client: Any, address: str, folders: list[str]) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise TracefixError(
            f"the Dask scheduler at {address} has no workers: start some first"
        ) from error
    witnesses = [path for folder in folders[:100] for path in _probe_paths(folder)]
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


def _probe_paths(folder: str) -> list[str]:
    """A folder of the same name is not enough, so a few of its files are looked for too."""
    names = sorted(os.listdir(folder))[-_NAMES_TRIED:] if os.access(folder, os.R_OK) else []
    return list(filter(os.path.lexists, [folder, *(os.path.join(folder, name) for name in names)]))


def _look(paths: list[str]) -> tuple[str, list[str]]:
    return __version__, [path for path in paths if not os.path.lexists(path)]
