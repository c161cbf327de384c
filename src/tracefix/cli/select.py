"""The command line of `tracefix select`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.lazy_help import CommandWithExample
from tracefix.cli.writing import run_writing_command

_EXAMPLE = """
    # Keep representative launches. After simulating them, run tracefix estimate.
    tracefix select traces --sample -o sample
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@flags.output(required=True)
@click.option(
    "--kernels",
    metavar="1-20,31",
    help="Keep the kernels with these numbers, as in the file name kernel-N.",
)
@click.option(
    "--name",
    metavar="PATTERN",
    multiple=True,
    help="Keep the kernels whose name matches this regular expression, or whose kind in "
    "`tracefix stats` is PATTERN. Can be repeated.",
)
@click.option(
    "--exclude",
    metavar="PATTERN",
    multiple=True,
    help="Leave out the kernels that match PATTERN, in the same way as for --name.",
)
@click.option(
    "--sample",
    is_flag=True,
    help="Keep representative launches, cold and warm, from whose simulation "
    "`tracefix estimate` works out the whole run.",
)
@click.option(
    "--unique",
    is_flag=True,
    help="Keep only the first launch with each name, grid size and block size. "
    "weights.csv says how many launches each one stands for. For estimates, use --sample.",
)
@click.option(
    "--blocks",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep only the first N thread blocks of each kernel, rounded up to complete clusters.",
)
@click.option(
    "--reproduce",
    metavar="RULE",
    shell_complete=flags.complete_rule,
    help="Write the smallest folder in which RULE still finds its problem, for a bug report.",
)
@flags.formats("json")
@flags.simulator
@flags.plugins
@flags.jobs
def select(**arguments: Any) -> None:
    """Copy some kernels into a smaller folder that still simulates.

    A kernel is kept if it passes every filter. All memcpys before the last such kernel are kept.
    In a tree, the filters apply to each folder, and the output has the same layout.
    """
    from tracefix.commands.select import select

    run_writing_command(select, "selecting", **arguments)
