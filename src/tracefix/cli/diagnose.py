"""The command line of `tracefix diagnose`."""

import sys
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # Find out whether the traces caused the failure in run.log.
    tracefix diagnose run.log traces
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@flags.path
@flags.formats("json")
@flags.simulator
@flags.jobs
def diagnose(log: str, path: str | None, output_format: str, **options: Any) -> None:
    """Find the cause of a failed simulation from its log.

    LOG is a file with the simulator's stdout and stderr, or the excerpt that Accel-Sim's job
    monitor prints. Use - to read standard input. PATH is the trace folder, which is needed only if
    the traces are no longer where the log says.

    The exit status is 1 if the trace caused the failure.
    """
    from tracefix.commands.diagnose import diagnose
    from tracefix.report import json
    from tracefix.report.text import diagnosis
    from tracefix.report.text.excerpts import read_excerpt

    source = sys.stdin.buffer if log == "-" else log
    with terminal.progress_bar("checking") as progress:
        result = diagnose(source, path, progress=progress, **options)
    if output_format == "json":
        terminal.emit(json.render_diagnosis(result))
    else:
        terminal.emit(diagnosis.render(result, read_excerpt, terminal.width()), styled=True)
    sys.exit(1 if result.trace_fault else 0)
