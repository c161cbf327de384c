"""`api.check` on a folder large enough for a pool, from every kind of calling program."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.traces import FAULTY, ROOT, VALID, folder
from tracefix.parallel.runner import MIN_POOL_BYTES, estimated_bytes

TIMEOUT = 120
KERNELS = MIN_POOL_BYTES // estimated_bytes("kernel-1.traceg", 0) + 1
WITH_A_THREAD = """
import os, threading, time
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
os.fork = None
"""
UNGUARDED_SCRIPT = """
import resource, sys
from tracefix import api
print("started")
report = api.check(sys.argv[1], jobs=2)
used_workers = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
print([finding.rule for finding in report.findings], used_workers)
"""
IN_A_POOL = """
import multiprocessing, sys
from tracefix import api

def check(path):
    return [finding.rule for finding in api.check(path, jobs=2).findings]

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(check, [sys.argv[1]]))
"""
IN_THREADS = """
import os, sys, threading
from concurrent.futures import ThreadPoolExecutor
from tracefix import api
os.fork = None
barrier = threading.Barrier(3)

def check(_):
    threads, calls = set(), []
    def progress(done, total):
        threads.add(threading.get_ident())
        calls.append((done, total))
    barrier.wait()
    report = api.check(sys.argv[1], jobs=int(sys.argv[2]), progress=progress)
    assert threads == {threading.get_ident()}
    assert any(done == total > 0 for done, total in calls)
    return [finding.rule for finding in report.findings]

with ThreadPoolExecutor(3) as executor:
    print(list(executor.map(check, range(3))))
"""
WITH_A_PLUGIN = """
import sys
from tracefix import api
sys.reports_kernels = True
print(len(api.check(sys.argv[1], jobs=2, plugins=[sys.argv[2]], select=["any"]).findings))
"""
PLUGIN = '''
import sys
from tracefix.api import Problem, Rule

class AnyKernel(Rule):
    """Reports every kernel."""

    name = "any"
    kind = "warning"

    def check_kernel(self, kernel):
        if hasattr(sys, "reports_kernels"):
            yield Problem("this is a kernel")
'''
STUCK_TASKS = """
from tests.parallel.test_hosts import print_and_wait
from tracefix.parallel.runner import MIN_POOL_BYTES, Runner, Task
with Runner([], jobs=2) as runner:
    list(runner.run([Task(print_and_wait, (), 0, MIN_POOL_BYTES)] * 2))
"""


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return folder(tmp_path_factory.mktemp("large"), FAULTY, *[VALID] * (KERNELS - 1))


def python(*arguments, **keywords):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **keywords)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("setup", ["", WITH_A_THREAD], ids=["one thread", "two threads"])
@pytest.mark.parametrize("source", ["file", "-c", "stdin"])
def test_a_script_without_a_main_guard_runs_once(traces, tmp_path, setup, source):
    script = setup + UNGUARDED_SCRIPT
    (tmp_path / "script.py").write_text(script)
    arguments = {"file": [tmp_path / "script.py"], "-c": ["-c", script], "stdin": ["-"]}[source]
    assert python(*arguments, traces, input=script) == "started\n['post-exit'] True\n"


def test_inside_a_daemonic_process(traces):
    assert python("-c", IN_A_POOL, traces) == "['post-exit']\n"


@pytest.mark.parametrize("jobs", [1, 2])
def test_from_several_threads_at_once(traces, jobs):
    assert python("-c", IN_THREADS, traces, jobs) == f"{[['post-exit']] * 3}\n"


@pytest.mark.parametrize("setup", ["", WITH_A_THREAD], ids=["one thread", "two threads"])
def test_a_plugin_sees_what_the_program_has_set_up(traces, tmp_path, setup):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    assert python("-c", setup + WITH_A_PLUGIN, traces, tmp_path / "plugin.py") == f"{KERNELS}\n"


@pytest.mark.parametrize("executable", ["/bin/false", "/missing/python", ""])
def test_a_program_that_embeds_python_does_the_work_itself(traces, executable):
    script = f"{WITH_A_THREAD}import sys; sys.executable = {executable!r}{UNGUARDED_SCRIPT}"
    assert python("-c", script, traces) == "started\n['post-exit'] False\n"


def print_and_wait():
    os.write(1, b"running\n")
    signal.pause()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_new_interpreters_end_with_their_parent(number):
    with subprocess.Popen(
        [sys.executable, "-c", WITH_A_THREAD + STUCK_TASKS],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert [process.stdout.readline() for _ in range(2)] == [b"running\n"] * 2
            process.send_signal(number)
            # The pipe ends only when both workers, which hold it open, have gone.
            process.communicate(timeout=TIMEOUT)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -number
