"""The command line of `tracefix show`."""

import os
from typing import Any

import click

from tracefix.cli import flags, terminal


def _block_id(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> tuple[int, int, int] | None:
    if text is None:
        return None
    parts = [part.strip() for part in text.strip("()").split(",")]
    if len(parts) > 3 or not all(part.isdecimal() and len(part) < 20 for part in parts):
        raise click.BadParameter("a block is X,Y,Z, as in 3,0,0")
    x, y, z, *_ = (*map(int, parts), 0, 0)
    return x, y, z


@click.command()
@click.argument("file", type=flags.PATH)
@click.option("--line", type=click.IntRange(min=1), metavar="N", help="The line to look at.")
@click.option("--block", metavar="X,Y,Z", callback=_block_id, help="The block to look at.")
@click.option("--warp", type=click.IntRange(min=0), metavar="N", help="The warp of that block.")
@click.option(
    "-C",
    "--context",
    type=click.IntRange(0, 100_000),
    default=10,
    metavar="N",
    show_default=True,
    help="Lines on each side.",
)
def show(file: str, **options: Any) -> None:
    """Look at a warp, with each mask drawn as 32 lanes.

    FILE may end in :LINE, as `check` prints it. With neither a line nor a warp, it shows the first
    warp that ends badly, or else the first.
    """
    from tracefix.commands.show import show
    from tracefix.report.text.warp import render

    name, _, line = file.rpartition(":")
    if line.isdecimal() and not os.path.exists(file):
        file, options["line"] = name, options["line"] or int(line)
    terminal.emit(render(show(file, **options), terminal.width()), styled=True)
