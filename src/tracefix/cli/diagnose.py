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
@click.argument("path", type=flags.PATH, nargs=-1, metavar="[LOG]... [PATH]")
@click.option(
    "--require-complete",
    is_flag=True,
    help="Exit with 1 unless every run is known to be complete, whatever the cause.",
)
@flags.formats("json")
@flags.simulator
@flags.jobs
def diagnose(
    log: str, path: tuple[str, ...], require_complete: bool, output_format: str, **options: Any
) -> None:
    """Find the cause of a failed simulation, or audit a finished one.

    LOG is the output of the simulator, the tracer or the job monitor, which may be compressed with
    gzip or xz. It may also be a run's folder, a tree of them, or - for standard input. PATH is the
    trace folder, which is needed only if the traces are no longer where the log says.

    The exit status is 1 if a trace caused a failure.
    """
    from tracefix.commands.diagnose import diagnose
    from tracefix.report.text import diagnosis
    from tracefix.report.text.excerpts import read_excerpt

    if log == "-" and len(path) > 1:
        raise click.UsageError("standard input cannot be combined with other logs")
    source = sys.stdin.buffer if log == "-" else [log, *path[:-1]]
    with terminal.progress_bar("checking") as progress:
        result = diagnose(source, path[-1] if path else None, progress=progress, **options)
    if output_format == "json":
        from tracefix.report import json

        terminal.emit(json.render_diagnosis(result))
    else:
        terminal.emit(diagnosis.render(result, read_excerpt, terminal.width()), styled=True)
    sys.exit(1 if result.trace_fault or (require_complete and not result.complete) else 0)
