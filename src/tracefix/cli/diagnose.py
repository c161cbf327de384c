"""The command line of `tracefix diagnose`."""

import sys
from typing import Any

import click

from tracefix.cli import flags, terminal


@click.command()
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@flags.path
@flags.formats("json")
@flags.target
@flags.jobs
def diagnose(log: str, path: str | None, output_format: str, **options: Any) -> None:
    """From a failed run's output to the guilty kernel, line and cure.

    LOG is the simulator's stdout and stderr, or the job monitor's excerpt; - reads stdin. PATH is
    needed only if the traces are no longer where the log says.
    """
    from tracefix.commands.diagnose import diagnose
    from tracefix.report import json
    from tracefix.report.text import diagnosis
    from tracefix.report.text.excerpts import excerpt

    with terminal.progress_bar("checking") as progress:
        found = diagnose(
            sys.stdin.buffer if log == "-" else log, path, progress=progress, **options
        )
    if output_format == "json":
        terminal.emit(json.render_diagnosis(found))
    else:
        terminal.emit(diagnosis.render(found, excerpt, terminal.width()), styled=True)
    sys.exit(1 if found.trace_fault else 0)
