"""Deciding when `--follow` stops: once the traced program has ended, or on Ctrl-C."""

import signal
import threading
from types import FrameType
from typing import Self

from tracefix.errors import TracefixError
from tracefix.storage.owner import watch_process


class Ending:
    """A context manager inside which the first Ctrl-C is only noted, so that work can finish."""

    def __init__(self, pid: int | None) -> None:
        if pid is not None and pid < 1:
            raise TracefixError(f"--pid {pid} is not the id of a process")
        self._gets_signals = threading.current_thread() is threading.main_thread()
        if pid is None and not self._gets_signals:
            raise TracefixError(
                "follow needs a pid outside the main thread, which alone gets Ctrl-C"
            )
        self.pid = pid
        self.is_interrupted = False
        self._is_running = None if pid is None else watch_process(pid)
        self.was_program_running = self.is_program_running

    @property
    def is_program_running(self) -> bool:
        """Whether a process was named, and is still running."""
        return self._is_running is not None and self._is_running()

    @property
    def has_program_ended(self) -> bool:
        """Whether a process was named, and has ended."""
        return self._is_running is not None and not self._is_running()

    def __enter__(self) -> Self:
        # A script's background jobs ignore SIGINT, but `kill -INT` is its way to end this one.
        if self._gets_signals:
            self._earlier_handler = signal.signal(signal.SIGINT, self._note_interrupt)
        return self

    def _note_interrupt(self, _number: int, _frame: FrameType | None) -> None:
        self.is_interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def __exit__(self, *_: object) -> None:
        if self._gets_signals:
            # It is None if a program that embeds Python installed it.
            signal.signal(signal.SIGINT, self._earlier_handler or signal.SIG_DFL)
