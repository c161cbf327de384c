"""The keyword arguments that several commands take."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from tracefix.errors import TracefixError
from tracefix.trace.containers import CONTAINERS, ContainerName
from tracefix.trace.files import PathLike
from tracefix.trace.patterns import lazy_pattern

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Called with the bytes done and the bytes in all.
Progress = Callable[[int, int], None]
_SIZE = lazy_pattern(r"(?i)(\d{1,15}(?:\.\d{1,6})?) *([kmgt]?)(?:i?b)?")
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


class RunOptions(TypedDict, total=False):
    """Where the work runs. By default, on every core that this process may use."""

    # The number of worker processes.
    jobs: int | None
    # The address of a Dask scheduler, such as tcp://node1:8786.
    scheduler: str | None
    # Any executor, in place of tracefix's own processes.
    executor: "Executor | None"
    progress: Progress | None


class CheckOptions(RunOptions, total=False):
    """What to check, and for which simulator. What is left out comes from the settings file.

    The sequences may also be given as one string or path.
    """

    # The release that will run the traces.
    sim: str | None
    # Its gpgpusim.config, and its trace.config unless that is beside the first.
    gpu_config: Sequence[PathLike] | PathLike
    # The settings file, in place of the nearest tracefix.yaml.
    config: PathLike | None
    # The names of the only rules to apply, and of rules to leave out.
    select: Sequence[str]
    ignore: Sequence[str]
    # Python files with further rules.
    plugins: Sequence[PathLike] | PathLike
    # Whether warnings fail the check too.
    strict: bool | None


def reject_unknown(options: Mapping[str, object], allowed: Any) -> None:
    """Raise TypeError, as Python would, for a keyword that the TypedDict `allowed` lacks."""
    if unknown := options.keys() - allowed.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def run_options(options: RunOptions) -> RunOptions:
    """Return only the options that say where the work runs."""
    return RunOptions(
        jobs=options.get("jobs"),
        scheduler=options.get("scheduler"),
        executor=options.get("executor"),
        progress=options.get("progress"),
    )


def as_strings(values: Sequence[PathLike] | PathLike) -> tuple[str, ...]:
    """Return an argument that may be one string or path, or several, as a tuple of strings."""
    if isinstance(values, str | os.PathLike):
        return (os.fspath(values),) if values else ()
    return tuple(os.fspath(value) for value in values)


def container_named(name: str) -> ContainerName:
    """Return the value of `--to`, or raise if it names no container."""
    if name not in CONTAINERS:
        raise TracefixError(f"'{name}' is not a container (one of {', '.join(CONTAINERS)})")
    return name


def parse_size(size: int | str) -> int:
    """Return a number of bytes, given as a number or as text such as 512M."""
    match = _SIZE.fullmatch(str(size).strip())
    value = int(float(match[1]) * _UNITS[match[2].lower()]) if match else 0
    if value < 1024:
        raise TracefixError(f"'{size}' is not an amount of memory such as 512M or 2G")
    return value
