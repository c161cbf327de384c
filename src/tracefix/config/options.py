"""The keyword arguments that several commands take."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from tracefix.errors import TracefixError
from tracefix.trace.containers import CONTAINERS, ContainerName
from tracefix.trace.files import PathLike

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Called with the bytes done and the bytes in all.
Progress = Callable[[int, int], None]


class RunOptions(TypedDict, total=False):
    """Where the work runs. By default, on every core that this process may use."""

    jobs: int | None
    scheduler: str | None
    executor: "Executor | None"
    progress: Progress | None


class CheckOptions(RunOptions, total=False):
    """As the flags of `check`. What is left out comes from the settings."""

    sim: str | None
    gpu_config: Sequence[PathLike]
    config: PathLike | None
    select: Sequence[str]
    ignore: Sequence[str]
    plugins: Sequence[PathLike]
    strict: bool | None


def run_options(options: RunOptions) -> RunOptions:
    """Return only the options that `Runner` takes."""
    return RunOptions(
        jobs=options.get("jobs"),
        scheduler=options.get("scheduler"),
        executor=options.get("executor"),
        progress=options.get("progress"),
    )


def reject_unknown(options: Mapping[str, object], allowed: Any) -> None:
    if unknown := options.keys() - allowed.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def container_named(name: str) -> ContainerName:
    for container in CONTAINERS:
        if name == container:
            return container
    raise TracefixError(f"'{name}' is not a container (one of {', '.join(CONTAINERS)})")


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text such as 512M."""
    match = re.fullmatch(r"(?i)(\d{1,15}(?:\.\d{1,6})?) *([kmgt]?)(?:i?b)?", str(size).strip())
    value = int(float(match[1]) * 1024 ** " kmgt".index(match[2].lower() or " ")) if match else 0
    if value < 1024:
        raise TracefixError(f"'{size}' is not an amount of memory such as 512M or 2G")
    return value
