"""The unit of work that a `Runner` runs."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

Answer = TypeVar("Answer")


class Task(NamedTuple, Generic[Answer]):
    """A function call that may run in another process.

    Attributes:
        function: A module-level function. It, its arguments and its result must be picklable.
        arguments: The positional arguments of the call.
        size: The size on disk of the files that the task reads, for the progress bar.
        work_bytes: About how many bytes of text those files hold once they are decompressed.
        tag: Any value by which the caller recognises the task. It is not sent to the worker.
        runs_plugins: Whether it runs a plug-in's code. That may depend on what the calling program
            has set up in memory, which a fork has and a new interpreter does not.
    """

    function: Callable[..., Answer]
    arguments: tuple[Any, ...]
    size: int
    work_bytes: int
    tag: Any = None
    runs_plugins: bool = False
