"""What `repair`, `process`, `select` and `convert` share: running, printing and the exit status."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from tracefix.cli import terminal

if TYPE_CHECKING:
    from tracefix.results import Result


def run_writing_command(
    command: Callable[..., "Result"],
    progress_label: str,
    *,
    output_format: str,
    is_fully_checked: bool = False,
    **arguments: Any,
) -> NoReturn:
    """Call `command` with `arguments`, print its result, and exit with status 0 or 1.

    `is_fully_checked` says whether the command applies every rule to what it writes, so that the
    report may call the traces "ok".
    """
    with terminal.progress_bar(progress_label) as progress:
        result = command(progress=progress, **arguments)
    exit_with_result(result, output_format, is_fully_checked)


def exit_with_result(result: "Result", output_format: str, is_fully_checked: bool) -> NoReturn:
    """Print a result, and exit with status 0 or 1."""
    from tracefix.report import json
    from tracefix.report.text import changes
    from tracefix.report.text.excerpts import read_excerpt

    if output_format == "json":
        terminal.emit(json.render_result(result))
    else:
        width = terminal.width()
        lines = changes.render(result, read_excerpt, width, is_fully_checked=is_fully_checked)
        terminal.emit(lines, styled=True)
    sys.exit(0 if result.ok else 1)
