"""The command line of `tracefix convert`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.lazy_help import CommandWithExample, ContainerChoice
from tracefix.cli.writing import run_writing_command

_EXAMPLE = """
    # Save space: replace each kernel with an xz file, one after another.
    tracefix convert traces --to xz --no-backup
    # Write a copy in the {newest_container} format.
    tracefix convert traces --to {newest_container} -o converted
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@flags.output(required=False)
@click.option("--to", type=ContainerChoice(), required=True, help="The file format to write.")
@flags.backup
@flags.formats("json")
@flags.jobs
def convert(**arguments: Any) -> None:
    """Convert the traces to another file format.

    Kernels are replaced in place unless you give --output. Each new file is read back, and its
    original is removed only if the two hold the same text. With --no-backup, the disk needs room
    for only about one new kernel for each job.
    """
    from tracefix.commands.convert import convert

    run_writing_command(convert, "converting", **arguments)
