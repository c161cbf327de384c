"""A `tracefix repair` process that stops halfway and waits."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

TIMEOUT = 60
STUCK_REPAIR = """
import os, sys, time
from tracefix.cli.main import run
from tracefix.storage.staging import Stager
from tracefix.parallel import runner

def stick(*_, **__):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

runner.MIN_POOL_BYTES, Stager.stage = 0, stick
run()
"""


@contextmanager
def stuck_repair(path, jobs):
    """A repair with a temporary file in each worker, and the workers' ids."""
    with subprocess.Popen(
        [sys.executable, "-c", STUCK_REPAIR, "repair", path, "--jobs", str(jobs)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            workers = []
            for _ in range(jobs):
                assert select.select([process.stdout], [], [], TIMEOUT)[0]
                workers.append(int(process.stdout.readline()))
            yield process, workers
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
