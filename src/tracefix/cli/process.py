"""The command line of `tracefix process`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.writing import run_writing_command


@click.command()
@flags.path
@flags.output(required=False)
@click.option(
    "--to", type=flags.CONTAINERS, help="The container to write. [default: that of each raw file]"
)
@flags.grouping
@click.option(
    "--delete-raw",
    is_flag=True,
    help="Delete each whole raw file once its output is checked and synced.",
)
@flags.formats("json")
@flags.running
def process(**arguments: Any) -> None:
    """Group raw traces, in place of post-traces-processing."""
    from tracefix.commands.process import process

    run_writing_command(process, "grouping", **arguments)
