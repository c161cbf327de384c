"""Counting the cores that this process may use, as a batch scheduler or a container does."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# In order of preference. Only a job with --cpus-per-task has the first.
_SLURM_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def share_of_threads(threads: int, work_bytes: int, total_bytes: int) -> int:
    """Return how many of all threads a task gets for its part of the work. It is at least one."""
    return max(round(threads * work_bytes / total_bytes), 1)


def available_cores() -> int:
    """Return the least of the affinity mask, the Slurm allocation and the cgroup CPU quotas."""
    return min([_cores_in_affinity_mask(), *_slurm_cores(), *_cgroup_quotas()])


def _cores_in_affinity_mask() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _slurm_cores() -> list[int]:
    """Return the job's cores, if it is one. Some sites do not bind a job to its cores."""
    values = (os.environ.get(name, "") for name in _SLURM_VARIABLES)
    return [int(value) for value in values if value.isdecimal() and int(value) > 0][:1]


def _cgroup_quotas() -> Iterator[int]:
    """Yield the quota of this process's cgroup and of each above it, rounded up to whole cores."""
    try:
        lines = _OWN_CGROUPS.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        controllers, _, path = line.partition(":")[2].partition(":")
        # Version 2 names no controller.
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        cgroup = Path(path.lstrip("/"))
        for level in (cgroup, *cgroup.parents):
            folder = _CGROUP_ROOT / controllers / level
            # A cgroup without a quota has "max", -1, or no such file.
            with suppress(OSError, ValueError):
                words = " ".join((folder / name).read_text() for name in files).split()
                quota, period = map(int, words)
                if quota > 0:
                    yield math.ceil(quota / period)
