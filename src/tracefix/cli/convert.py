"""The command line of `tracefix convert`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.lazy_help import CommandWithExample, ContainerChoice
from tracefix.cli.writing import run_writing_command

_EXAMPLE = """
    # Write a copy in the {newest_container} format.
    tracefix convert traces --to {newest_container} -o converted
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@flags.output(required=True)
@click.option("--to", type=ContainerChoice(), required=True, help="The file format to write.")
@flags.formats("json")
@flags.jobs
def convert(**arguments: Any) -> None:
    """Write a copy of the traces in another file format.

    Each kernel is read back and compared with its original.
    """
    from tracefix.commands.convert import convert

    run_writing_command(convert, "converting", **arguments)
