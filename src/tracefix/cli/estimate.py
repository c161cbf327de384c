"""The command line of `tracefix estimate`."""

import sys
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # Estimate the whole run from sample.log, the simulation of a folder from select --sample.
    tracefix estimate sample.log sample
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@flags.path
@flags.formats("json", "csv")
@flags.jobs
def estimate(log: str, path: str | None, output_format: str, **options: Any) -> None:
    """Estimate a whole run's results from the log of a sample.

    LOG is the simulator's output for a folder that `tracefix select --sample` wrote. Use - to read
    standard input. PATH is that folder, which is needed only if it is not where the log says.

    Each figure is marked as reliable or not. The exit status is 2 if the log is incomplete, or is
    from another sample.
    """
    from tracefix.commands.estimate import estimate
    from tracefix.report import csv, json
    from tracefix.report.text.estimate import render

    source = sys.stdin.buffer if log == "-" else log
    with terminal.progress_bar("counting") as progress:
        result = estimate(source, path, progress=progress, **options)
    if output_format == "json":
        terminal.emit(json.render_estimate(result))
    elif output_format == "csv":
        terminal.emit(csv.render_estimate(result))
    else:
        terminal.emit(render(result, terminal.width()), styled=True)
