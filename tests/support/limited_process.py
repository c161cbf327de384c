"""Running tracefix in a process that has 2 GB of address space and a minute."""

import json
import os
import resource
import subprocess
import sys

LONG = 300_000_000


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def run(*arguments, status):
    done = subprocess.run(
        [sys.executable, "-m", "tracefix", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=_cap_memory,
        stdin=subprocess.DEVNULL,
    )
    output = done.stdout + done.stderr
    assert "Traceback" not in output and len(output) < 20_000, output[-2000:]
    assert done.returncode == status, output
    return done


def errors(*arguments, status=1):
    """Each rule that gave an error, with its message."""
    found = {}

    def collect(item):
        if item.get("severity") == "error":
            found[item["rule"]] = item["message"]
        return item

    json.loads(run(*arguments, "--format", "json", status=status).stdout, object_hook=collect)
    return found


def with_long_line(path, before, after):
    """The middle of the line is a hole in the file, which costs no disk."""
    with path.open("wb") as file:
        file.write(before + b"7" * 8192)
        file.seek(LONG, os.SEEK_CUR)
        file.write(after)
