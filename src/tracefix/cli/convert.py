"""The command line of `tracefix convert`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.writing import run_writing_command


@click.command()
@flags.path
@flags.output(required=True)
@click.option("--to", type=flags.CONTAINERS, required=True, help="The container to write.")
@flags.formats("json")
@flags.jobs
def convert(**arguments: Any) -> None:
    """Write the traces in another container."""
    from tracefix.commands.convert import convert

    run_writing_command(convert, "converting", **arguments)
