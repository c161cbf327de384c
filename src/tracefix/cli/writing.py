"""The commands that write."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tracefix.cli import terminal

if TYPE_CHECKING:
    from tracefix.results import Result


def run_writing_command(
    job: Callable[..., "Result"],
    label: str,
    output_format: str,
    mends: bool = False,
    **arguments: Any,
) -> None:
    from tracefix.report import json
    from tracefix.report.text import changes
    from tracefix.report.text.excerpts import excerpt

    with terminal.progress_bar(label) as progress:
        result = job(progress=progress, **arguments)
    if output_format == "json":
        terminal.emit(json.render_result(result))
    else:
        terminal.emit(changes.render(result, excerpt, terminal.width(), mends), styled=True)
    sys.exit(0 if result.ok else 1)
