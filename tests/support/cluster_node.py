"""A Dask scheduler, a worker or tracefix itself, kept to 127.0.0.1: HOME ROLE ARGUMENT...

Any other address is refused before it is used, and noted in HOME/outside. A worker also springs
the trap that a test has left in HOME/trap.
"""

import asyncio
import errno
import json
import os
import signal
import sys
import threading
from pathlib import Path

LOOPBACK = "127.0.0.1"
home, role, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]


def keep_to_loopback(event, values):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = values[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = values[0]
    else:
        return
    if host != LOOPBACK:
        with open(home / "outside", "a") as note:
            print(role, event, host, file=note)
        raise RuntimeError(f"{event} to {host}")


def spring_trap(event, values):
    if event not in ("open", "os.chmod") or str(values[0]).startswith(str(home)):
        return
    try:
        action, awaited, text, scheduler = json.loads((home / "trap").read_text())
        if event != awaited or text not in str(values[0]):
            return
        (home / "trap").unlink()
    except FileNotFoundError:
        return
    if action == "fill":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    os.kill(scheduler if action == "kill-scheduler" else os.getpid(), signal.SIGKILL)


def leave_with_the_test():
    os.read(0, 1)
    os._exit(1)


async def serve():
    from distributed import Scheduler, Worker

    # Dask always starts an HTTP server, by default on every address.
    local = {"host": LOOPBACK, "port": 0, "protocol": "tcp"}
    local |= {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    if role == "scheduler-without-tracefix":
        sys.modules["tracefix"] = None
    if role.startswith("scheduler"):
        node = Scheduler(**local)
    else:
        node = Worker(arguments[0], nthreads=1, local_directory=str(home), **local)
    async with node:
        if role == "worker":
            sys.addaudithook(spring_trap)
        print(node.address, flush=True)
        await node.finished()


sys.addaudithook(keep_to_loopback)
if role == "client":
    from tracefix.cli.main import main
    from tracefix.parallel import dask

    # The tests need not wait as long as a user would for a lost worker to be replaced.
    dask.WORKER_SECONDS = 2
    main(arguments)
else:
    os.environ["DASK_TEMPORARY_DIRECTORY"] = str(home)
    threading.Thread(target=leave_with_the_test, daemon=True).start()
    asyncio.run(serve())
