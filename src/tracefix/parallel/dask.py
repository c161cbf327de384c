"""Running tasks on a Dask cluster that shares this file system, for `--scheduler`."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from tracefix import __version__
from tracefix.errors import TracefixError
from tracefix.parallel.task import Answer
from tracefix.trace.patterns import lazy_pattern

CONNECT_SECONDS = 5
WORKER_SECONDS = 10
_POLL_SECONDS = 1
_MAX_PROBED_FOLDERS = 100
_MAX_PROBED_FILES = 3
# Without a host, or with its in-process transport, Dask looks for a route to a public address.
_ADDRESS = lazy_pattern(r"(?!inproc:)([a-z]+://)?[^\s/]+:[0-9]{1,5}/?")


@contextmanager
def connect(address: str, folders: list[str]) -> Iterator[tuple[Executor, int]]:
    """Connect to a scheduler, and yield an executor and how many tasks it can run at once.

    Raise TracefixError unless every worker has this version of tracefix and can see `folders`.
    """
    if not _ADDRESS.fullmatch(address):
        raise TracefixError(f"--scheduler: '{address}' is not an address such as tcp://node1:8786")
    try:
        import distributed
    except ImportError as error:
        raise TracefixError(
            "--scheduler needs Dask, which is not installed. Run: pip install 'tracefix[cluster]'"
        ) from error
    dask: Any = distributed  # Dask has few type annotations.
    # Dask logs a traceback for each failure that tracefix reports in one line.
    for logger in ("distributed", "distributed.client"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise TracefixError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        _check_scheduler(client, address)
        _check_workers(client, address, folders)
        with _ClusterExecutor(dask, client, address) as executor:
            yield executor, sum(client.nthreads().values()) or 1


class _ClusterExecutor(Executor):
    """An executor that reports failures of the cluster itself as TracefixError."""

    def __init__(self, dask: Any, client: Any, address: str) -> None:
        self._dask, self._client = dask, client
        self._lost_message = f"the connection to the Dask scheduler at {address} was lost"
        self._unfinished: set[Future[Any]] = set()
        self._is_closed = threading.Event()
        threading.Thread(target=self._watch_workers, args=[address], daemon=True).start()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop watching the workers. Closing the client cancels the tasks."""
        self._is_closed.set()

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        """Send a call to the cluster, and return a standard future for its result."""
        # It is sent as bytes, because Dask rebuilds the lists and tuples among the arguments.
        task = pickle.dumps(partial(fn, *args, **kwargs))
        try:
            remote = self._client.submit(_run_pickled, task, pure=False)
        except Exception as error:
            raise TracefixError(self._lost_message) from error
        future: Future[Answer] = Future()
        future.set_running_or_notify_cancel()  # Tasks are cancelled by closing the client.
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        remote.add_done_callback(partial(self._copy_outcome, future))
        return future

    def _copy_outcome(self, future: Future[Any], remote: Any) -> None:
        """Give `future` the result or the exception of Dask's finished future."""
        try:
            result = remote.result()
        except self._dask.KilledWorker:
            message = (
                "a task killed every worker that tried it, perhaps for lack of memory. "
                "Give the Dask workers more memory"
            )
            _fail(future, TracefixError(message))
        except BaseException as error:
            is_lost = remote.status != "error" or isinstance(error, CancelledError)
            _fail(future, TracefixError(self._lost_message) if is_lost else error)
        else:
            with suppress(InvalidStateError):
                future.set_result(result)

    def _watch_workers(self, address: str) -> None:
        """Fail the tasks if the cluster stays without workers. Dask would wait for ever."""
        last_seen = time.monotonic()
        while not self._is_closed.wait(_POLL_SECONDS):
            try:
                has_workers = bool(self._client.nthreads())
            except Exception:
                return  # The loss of the scheduler fails the tasks by itself.
            if has_workers:
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > WORKER_SECONDS:
                message = (
                    f"the Dask scheduler at {address} lost all its workers. "
                    "Start new ones, and run the same command again to finish the work"
                )
                for future in list(self._unfinished):
                    _fail(future, TracefixError(message))


def _fail(future: Future[Any], error: BaseException) -> None:
    """Give a future an exception, unless another thread has already ended it."""
    with suppress(InvalidStateError):
        future.set_exception(error)


def _run_pickled(task: bytes) -> Any:
    return pickle.loads(task)()


def _check_scheduler(client: Any, address: str) -> None:
    """Raise TracefixError unless the scheduler has tracefix, which it needs to unpack a task."""
    # A function of ours could not even be sent to a scheduler that lacks it.
    if client.run_on_scheduler(find_spec, "tracefix") is None:
        raise TracefixError(
            f"the Dask scheduler at {address} does not have tracefix. "
            "Install it there, as on the workers"
        )


def _check_workers(client: Any, address: str, folders: list[str]) -> None:
    """Raise TracefixError unless there are workers, and all of them can do the work."""
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise TracefixError(
            f"the Dask scheduler at {address} has no workers. Start some with `dask worker`"
        ) from error
    paths = [path for folder in folders[:_MAX_PROBED_FOLDERS] for path in _probe_paths(folder)]
    try:
        answers = client.run(_inspect_worker, paths)
    except Exception as error:
        raise TracefixError(
            f"the workers cannot run tracefix ({error!r}). Install it on every worker"
        ) from error
    for worker, (version, missing) in answers.items():
        if version != __version__:
            raise TracefixError(
                f"the worker {worker} has tracefix {version}, and this is {__version__}. "
                "Install the same version on both"
            )
        if missing:
            raise TracefixError(
                f"the worker {worker} cannot see {missing[0]}. "
                "Put the folder on a shared file system"
            )


def _probe_paths(folder: str) -> list[str]:
    """Return the folder and a few of its files, since a worker may have another of that name."""
    names = sorted(os.listdir(folder))[-_MAX_PROBED_FILES:] if os.access(folder, os.R_OK) else []
    return list(filter(os.path.lexists, [folder, *(os.path.join(folder, name) for name in names)]))


def _inspect_worker(paths: list[str]) -> tuple[str, list[str]]:
    """Return the version of tracefix on this worker, and those of `paths` that it cannot see."""
    return __version__, [path for path in paths if not os.path.lexists(path)]
