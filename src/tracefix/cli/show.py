"""The command line of `tracefix show`."""

import os
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # Show the lines around line 163, and then warp 2 of thread block 1,0,0.
    tracefix show traces/kernel-5.traceg:163
    tracefix show traces/kernel-5.traceg --block 1,0,0 --warp 2
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@click.argument("file", type=flags.PATH)
@click.option(
    "--line", type=click.IntRange(min=1), metavar="N", help="Show the warp that has this line."
)
@click.option("--block", metavar="X,Y,Z", help="Show a warp of this thread block.")
@click.option(
    "--warp",
    type=click.IntRange(min=0),
    metavar="N",
    help="Show the warp with this number in its thread block.",
)
@click.option(
    "-C",
    "--context",
    type=click.IntRange(0, 100_000),
    default=10,
    metavar="N",
    show_default=True,
    help="The number of lines to show before and after.",
)
def show(file: str, **options: Any) -> None:
    """Show a warp's instructions, and which lanes are active in each.

    FILE is a grouped kernel file. It may end in :LINE, as `tracefix check` prints it. If you give
    neither a line nor a warp, the first warp that ends abnormally is shown, or else the first warp.
    """
    from tracefix.commands.show import show
    from tracefix.report.text.warp import render

    name, _, line = file.rpartition(":")
    if line.isdecimal() and not os.path.exists(file):
        file = name
        options["line"] = options["line"] or int(line)
    terminal.emit(render(show(file, **options), terminal.width()), styled=True)
