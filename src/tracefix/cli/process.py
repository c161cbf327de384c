"""The command line of `tracefix process`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample, ContainerChoice
from tracefix.cli.writing import run_writing_command

if TYPE_CHECKING:
    from tracefix.findings import Report
    from tracefix.results import Result

_EXAMPLE = """
    # Group the raw traces in a folder, using at most 2 GB of memory.
    tracefix process traces --memory 2G

    # Group each kernel while process 4242 is traced, and delete its raw file.
    tracefix process traces --follow --pid 4242 --delete-raw
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@flags.output(required=False)
@click.option(
    "--to",
    type=ContainerChoice(),
    help="The file format to write. The default is the format of each raw file.",
)
@flags.grouping
@click.option(
    "--delete-raw",
    is_flag=True,
    help="Delete each complete raw file once its grouped file is verified and safely on disk. "
    "This cannot be undone.",
)
@click.option(
    "--follow",
    is_flag=True,
    help="Run beside the tracer: group and check each kernel as soon as it is finished, and print "
    "the first problem of each kind at once. It ends with --pid, or on Ctrl-C.",
)
@click.option(
    "--pid",
    type=int,
    metavar="PID",
    help="With --follow, end when this process has ended. It is the traced program, or a script "
    "that runs it, on this machine. --follow --delete-raw needs it.",
)
@flags.formats("json")
@flags.jobs_and_scheduler
def process(**arguments: Any) -> None:
    """Group raw traces, as post-traces-processing does.

    The tracer writes each kernel with its warps interleaved, and the simulator needs the lines
    grouped by thread block and warp. This command groups them in limited memory, and writes the
    kernel list. A truncated kernel is reported, and left off the list.
    """
    from tracefix.commands.process import process

    if arguments["follow"]:
        on_report = partial(_print_at_once, is_json=arguments["output_format"] == "json")
        run_writing_command(_without_progress, "grouping", on_report=on_report, **arguments)
    run_writing_command(process, "grouping", **arguments)


def _without_progress(**arguments: Any) -> "Result":
    """Run `process` without a progress bar, since nobody knows how much the tracer will write."""
    from tracefix.commands.process import process

    arguments["progress"] = None
    return process(**arguments)


def _print_at_once(report: "Report", is_json: bool) -> None:
    """Print what `--follow` has just found. Beside a JSON document, it goes to stderr."""
    from tracefix.report.text.excerpts import read_excerpt
    from tracefix.report.text.findings import render_findings, render_notices

    width = terminal.width()
    lines = [*render_findings(report.findings, read_excerpt, width), *render_notices(report, width)]
    if is_json:
        click.echo("\n".join(lines), err=True, color=False)
    else:
        terminal.emit(lines, styled=True)
