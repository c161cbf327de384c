"""The command line of `tracefix select`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.writing import run_writing_command


@click.command()
@flags.path
@flags.output(required=True)
@click.option("--kernels", metavar="1-20,31", help="Keep the kernels with these numbers.")
@click.option(
    "--name",
    metavar="PATTERN",
    multiple=True,
    help="Keep kernels whose name or kind matches this regular expression.",
)
@click.option(
    "--exclude", metavar="PATTERN", multiple=True, help="Leave out those that match this one."
)
@click.option(
    "--unique",
    is_flag=True,
    help="Keep one launch of each kernel and shape, and write weights.csv.",
)
@click.option(
    "--blocks",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep the first N blocks of each kernel.",
)
@click.option(
    "--reproduce",
    metavar="RULE",
    shell_complete=flags.complete_rule,
    help="Write the smallest folder that still has this finding.",
)
@flags.formats("json")
@flags.target
@flags.plugins
@flags.jobs
def select(**arguments: Any) -> None:
    """Write a smaller folder that still simulates."""
    from tracefix.commands.select import select

    run_writing_command(select, "selecting", **arguments)
