"""A `tracefix repair` process that stops halfway and waits."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

PATIENCE = 60
STUCK_REPAIR = """
import os, sys, time
from tracefix.cli.main import run
from tracefix.repair import kernel as mend
from tracefix.parallel import runner as workers

def stick(*_, **__):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

workers.MIN_POOL_BYTES, mend.stage = 0, stick
run()
"""


@contextmanager
def stuck_repair(path, jobs):
    """A repair with a draft in each worker, and the workers' ids."""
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
                assert select.select([process.stdout], [], [], PATIENCE)[0]
                workers.append(int(process.stdout.readline()))
            yield process, workers
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
