"""The command line of `tracefix process`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.lazy_help import CommandWithExample, ContainerChoice
from tracefix.cli.writing import run_writing_command

_EXAMPLE = """
    # Group the raw traces in a folder, using at most 2 GB of memory.
    tracefix process traces --memory 2G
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
@flags.formats("json")
@flags.jobs_and_scheduler
def process(**arguments: Any) -> None:
    """Group raw traces, as post-traces-processing does.

    The tracer writes each kernel with its warps interleaved, and the simulator needs the lines
    grouped by thread block and warp. This command groups them in limited memory, and writes the
    kernel list. A truncated kernel is reported, and left off the list.
    """
    from tracefix.commands.process import process

    run_writing_command(process, "grouping", **arguments)
