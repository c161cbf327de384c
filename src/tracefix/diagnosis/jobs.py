"""Finding the logs of jobs: the other half of a log, and all those below a folder."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tracefix.errors import TracefixError
from tracefix.simulators.log_files import LogSource, log_chunks
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.patterns import lazy_pattern

GPU_CONFIG = "gpgpusim.config"
# The endings of a job's two files, such as `.o17` and `.e17`, or `.out` and `.err`.
_STREAM = lazy_pattern(
    r"(?s)(?P<name>.*?)(?:\.(?P<letter>[oe])(?P<job>\d{0,20})|(?:^|\.|std)(?P<word>out|err))"
    r"(?P<ending>\.log|\.txt)?(?:\.gz|\.xz)?"
)
_LOG_NAME = lazy_pattern(r"(?is).*(^|\.)(log|txt)(\.gz|\.xz)?")
_COMPRESSION = ("", ".gz", ".xz")
# Only a job's stdout, or a log with both streams, has one of these.
_STARTS = lazy_pattern(
    rb"Accel-Sim \[build|GPGPU-Sim Simulator|GPGPU-Sim PTX|Processing kernel |Processing file "
    rb"|NVBit \(NVidia|Last \d+ lines? of"
)
_SIMULATOR_FAILURE = lazy_pattern(rb"accel-sim\.out: ")
# The two patterns above are looked for only this far into a file.
_START_BYTES = 512 << 10
# `run_simulations.py` links these into each run's folder, or keeps the simulator in them.
_WITHOUT_RUNS = ("data", "data_dirs", "gpgpu-sim-builds")


class Job(NamedTuple):
    """The output of one job, which may hold several runs."""

    # Its stdout comes before its stderr. There is none if a run's folder has no log.
    sources: tuple[LogSource, ...]
    # The first file, or the run's folder if there is none. None for an open file.
    path: str | None

    @property
    def real_path(self) -> str:
        """Its path without links, which is the same however the job was found."""
        return os.path.realpath(self.path or "")

    def chunks(self) -> Iterator[bytes]:
        """Yield the text of each file, each from the start of a line."""
        for position, source in enumerate(self.sources):
            if position:
                yield b"\n"
            yield from log_chunks(source)


def jobs_of(paths: Sequence[str]) -> list[Job]:
    """Return the jobs of the files and folders that the user named, each only once."""
    jobs: list[Job] = []
    for path in paths:
        if not os.path.exists(path):
            raise TracefixError(f"{path}: {os.strerror(errno.ENOENT)}")
        jobs += _jobs_in_tree(path) if os.path.isdir(path) else [job_of_file(path)]
    jobs = list({job.real_path: job for job in jobs}.values())
    if len(paths) == len(jobs) == 2 and all(map(os.path.isfile, paths)):
        # Two files with unrelated names are one job's if only one of them starts a run.
        stdout, stderr = sorted(paths, key=lambda path: not _starts_with(_STARTS, path))
        is_pair = all(len(job.sources) == 1 for job in jobs) and not any(map(_job_number, paths))
        if is_pair and _starts_with(_STARTS, stdout) and not _starts_with(_STARTS, stderr):
            return [Job((stdout, stderr), stdout)]
    return jobs


def job_of_file(path: str) -> Job:
    """Return the job that wrote a file, with its other file if that is beside it."""
    folder, name = os.path.split(path)
    match = _STREAM.fullmatch(name)
    if not match or not os.path.isfile(path):
        return Job((path,), path)
    stream = "letter" if match["letter"] else "word"
    partner = {"o": "e", "e": "o", "out": "err", "err": "out"}[match[stream]]
    rest = (match["job"] or "") + (match["ending"] or "")
    other = os.path.join(folder, name[: match.start(stream)] + partner + rest)
    found = [other + suffix for suffix in _COMPRESSION if os.path.isfile(other + suffix)][:1]
    files = (path, *found) if partner.startswith("e") else (*found, path)
    return Job(files, files[0])


def names_traces(path: str, after: Sequence[str]) -> bool:
    """Return whether the last argument names the traces of the logs before it."""
    if os.path.isdir(path):
        is_one_of_several = all(map(os.path.isdir, after))
        return not (is_one_of_several and any(folder.is_of_a_run for folder in _walk(path)))
    is_list_or_kernel = Folder(Path(path).parent, Path(path).name).named_kind is not None
    return is_list_or_kernel or not os.path.exists(path)


def _job_number(path: str) -> int | None:
    match = _STREAM.fullmatch(os.path.basename(path))
    return int(match["job"]) if match and match["job"] else None


def _starts_with(pattern: re.Pattern[bytes], path: str) -> bool:
    """Return whether the start of a file is text with this pattern in it."""
    try:
        with closing(log_chunks(path, _START_BYTES)) as chunks:
            start = next(chunks, b"")
    except TracefixError:
        return True  # It is reported when it is read in full.
    return b"\0" not in start[:64] and bool(pattern.search(start))


class _Listing(NamedTuple):
    """A folder that may hold logs."""

    path: str
    files: list[str]
    # Whether it is laid out as `run_simulations.py` lays out the folder of a run.
    is_of_a_run: bool


def _walk(root: str, on_error: Callable[[OSError], None] | None = None) -> Iterator[_Listing]:
    seen = set()
    for folder, subfolders, entries in os.walk(root, onerror=on_error, followlinks=True):
        real_path = os.path.realpath(folder)
        # A link to traces leads to no run, and the folder may have 70,000 files.
        is_linked_traces = folder != root and os.path.islink(folder) and names.MAIN_LIST in entries
        if real_path in seen or is_linked_traces:
            subfolders.clear()
            continue
        seen.add(real_path)
        is_of_a_run = GPU_CONFIG in entries and "traces" in (*subfolders, *entries)
        yield _Listing(folder, sorted(entries), is_of_a_run)
        subfolders[:] = sorted(
            name for name in subfolders if name not in _WITHOUT_RUNS and not name.startswith(".")
        )


def _jobs_in_tree(root: str) -> list[Job]:
    jobs = []

    def add_unreadable(error: OSError) -> None:
        # It may hold runs, so it is reported as a log that cannot be read.
        jobs.append(Job((error.filename,), error.filename))

    for folder, files, is_of_a_run in _walk(root, add_unreadable):
        jobs += _jobs_in_folder(folder, files) or ([Job((), folder)] if is_of_a_run else [])
    if not jobs:
        raise TracefixError(
            f"{root}: there is no log of Accel-Sim or its tracer in this folder or below it. "
            "Give the file that has the simulator's output"
        )
    return jobs


def _jobs_in_folder(folder: str, files: list[str]) -> list[Job]:
    """Return the jobs of one folder. Of those that were submitted again, only the last counts."""
    numbered: dict[str, tuple[int, str]] = {}
    others = []
    for name in files:
        match, path = _STREAM.fullmatch(name), str(Path(folder, name))
        if not (match or _LOG_NAME.fullmatch(name)) or not os.path.isfile(path):
            continue
        if match and match["job"]:
            job = int(match["job"]), path
            numbered[match["name"]] = max(job, numbered.get(match["name"], job))
        elif _starts_with(_STARTS, path) or _starts_with(_SIMULATOR_FAILURE, path):
            others.append(path)
    return list(map(job_of_file, [*(path for _, path in numbered.values()), *others]))
