"""The runner's pool, with workers that are forked and with workers that are new interpreters."""

import os
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

from tests.support.faults import in_child
from tracefix.errors import TracefixError
from tracefix.parallel import process_pool
from tracefix.parallel.progress import progress_meter
from tracefix.parallel.runner import MIN_POOL_BYTES, Runner
from tracefix.parallel.task import Task

TIMEOUT = 60
SIZE = 8 << 20
# A user id that has no other process, so that a limit on its processes is exact.
UNUSED_USER = 61234


def tasks_of(function, *arguments, count=2):
    return [Task(function, arguments, SIZE, MIN_POOL_BYTES, tag) for tag in range(count)]


def answers(tasks, max_running=None, jobs=2, **options):
    with Runner([], jobs=jobs, **options) as runner:
        return [answer for _, answer in runner.run(tasks, max_running)]


def assert_no_children():
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


@pytest.fixture(params=["one thread", "two threads"])
def in_host(request):
    """Call a function in a new process with that many threads, and see that no worker is left."""

    def call(function):
        def host():
            signal.alarm(TIMEOUT)
            if request.param == "two threads":
                threading.Thread(target=time.sleep, args=(TIMEOUT,), daemon=True).start()
                os.fork = None
            try:
                return function()
            finally:
                assert_no_children()

        return in_child(host)

    return call


def test_workers_are_used_again_by_the_next_run(in_host):
    def run_twice():
        with Runner([], jobs=2) as runner:
            runs = [{pid for _, pid in runner.run(tasks_of(os.getpid, count=5))} for _ in range(2)]
        return os.getpid(), runs

    host, (first, second) = in_host(run_twice)
    assert len(first) == 2 and first == second and host not in first


def test_a_run_inside_a_run_gets_its_own_answers(in_host):
    def nested():
        with Runner([], jobs=2) as runner:
            return [
                (outer, [inner for _, inner in runner.run(tasks_of(str, "inner"))])
                for _, outer in runner.run(tasks_of(str, "outer", count=3))
            ]

    assert in_host(nested) == [("outer", ["inner", "inner"])] * 3


def test_large_requests_and_answers_do_not_deadlock(in_host):
    tasks = tasks_of(bytes.upper, b"x" * SIZE, count=6)
    assert in_host(lambda: list(map(len, answers(tasks)))) == [SIZE] * 6


def test_an_exception_is_raised_at_once_and_stops_the_other_tasks(in_host):
    tasks = tasks_of(time.sleep, 600, count=1) + tasks_of(int, "x", count=1)
    error = in_host(lambda: answers(tasks))
    assert isinstance(error, ValueError) and "In a worker process" in error.__notes__[0]


def test_an_answer_that_cannot_be_pickled_is_an_exception(in_host):
    assert "cannot pickle" in str(in_host(lambda: answers(tasks_of(new_lock))))


def new_lock():
    return threading.Lock()


def die_halfway_through_the_answer():
    def send_half(connection, _data):
        os.write(connection.fileno(), (1000).to_bytes(4) + b"half")
        signal.raise_signal(signal.SIGKILL)

    Connection.send_bytes = send_half


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ((signal.raise_signal, signal.SIGKILL), "was killed, perhaps for lack of memory"),
        ((die_halfway_through_the_answer,), "was killed, perhaps for lack of memory"),
        ((signal.raise_signal, signal.SIGTERM), "was killed by signal 15"),
        ((os._exit, 3), "exited with status 3"),
    ],
)
def test_a_worker_that_dies_gives_an_error(in_host, call, words):
    error = in_host(lambda: answers(tasks_of(*call)))
    assert isinstance(error, TracefixError) and words in str(error)


def test_workers_ignore_ctrl_c(in_host):
    assert in_host(lambda: answers(tasks_of(signal.raise_signal, signal.SIGINT))) == [None, None]


def read_half_and_wait_for(path):
    with progress_meter(SIZE) as on_chunk:
        on_chunk(SIZE // 2)
        while not path.exists():
            time.sleep(0.01)


def test_progress_arrives_while_the_tasks_run(in_host, tmp_path):
    def run():
        calls = []

        def progress(done, total):
            calls.append((done, total))
            if done == SIZE:
                (tmp_path / "seen").touch()

        answers(tasks_of(read_half_and_wait_for, tmp_path / "seen"), progress=progress)
        return calls

    calls = in_host(run)
    assert calls == sorted(calls) and calls[-1] == (2 * SIZE, 2 * SIZE)


def report_and_wait(position, barrier):
    barrier.wait(TIMEOUT)
    with progress_meter(SIZE) as on_chunk:
        on_chunk(position)
    barrier.wait(TIMEOUT)


def test_each_thread_gets_only_its_own_progress():
    barrier = threading.Barrier(2)

    def run(position):
        calls = []
        tasks = tasks_of(report_and_wait, position, barrier, count=1)
        answers(tasks, progress=lambda done, _: calls.append(done))
        return calls

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(run, [SIZE // 2, SIZE // 4])) == [
            [SIZE // 2, SIZE],
            [SIZE // 4, SIZE],
        ]


def count_running(folder):
    mine = Path(folder, f"{os.getpid()}-{threading.get_ident()}")
    mine.touch()
    time.sleep(0.1)
    count = len(os.listdir(folder))
    mine.unlink()
    return count


@pytest.mark.parametrize("max_running", [1, 2])
def test_max_running_limits_only_that_run(in_host, tmp_path, max_running):
    def run():
        with Runner([], jobs=4) as runner:
            pids = {pid for _, pid in runner.run(tasks_of(os.getpid, count=4))}
            tasks = tasks_of(count_running, tmp_path, count=6)
            return len(pids), max(count for _, count in runner.run(tasks, max_running))

    assert in_host(run) == (4, max_running)


def test_max_running_applies_to_an_executor(tmp_path):
    with ThreadPoolExecutor(6) as executor:
        tasks = tasks_of(count_running, tmp_path, count=6)
        assert max(answers(tasks, max_running=2, jobs=6, executor=executor)) == 2


def test_max_jobs_limits_the_jobs_but_not_the_cores():
    runner = Runner([], jobs=8, max_jobs=3)
    assert (runner.jobs, runner.cores, runner.is_remote) == (3, 8, False)


@pytest.mark.parametrize("limit", [1, 2, 3, 4])
def test_a_low_limit_on_processes(limit):
    """The host, two workers and their two threads need five. Each of the four can be refused."""

    def host():
        signal.alarm(TIMEOUT)
        if os.geteuid() == 0:  # The limit does not apply to root.
            os.setuid(UNUSED_USER)
        resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))
        try:
            return answers(tasks_of(os.getpid))
        finally:
            assert_no_children()

    assert str(in_child(host)) == process_pool._PROCESS_LIMIT_MESSAGE
