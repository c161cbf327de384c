"""The command line of `tracefix repair`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.writing import run_writing_command


def _pairs(
    _context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    pairs = [pair.partition("=") for value in values for pair in value.split(",")]
    if not all(old and new for old, _, new in pairs):
        raise click.BadParameter("write it as OLD=NEW, as in F2FP=F2F")
    return {old: new for old, _, new in pairs}


@click.command()
@flags.path
@flags.output(required=False)
@click.option(
    "--drop-after-exit",
    is_flag=True,
    help="Delete what lanes ran after their EXIT, in place of narrowing its mask.",
)
@click.option(
    "--drop-broken", is_flag=True, help="Take kernels that still have an error off the list."
)
@flags.grouping
@click.option(
    "--relabel",
    type=int,
    metavar="N",
    help="Change the binary version, if every opcode is in N's table.",
)
@click.option(
    "--substitute", metavar="OLD=NEW", multiple=True, callback=_pairs, help="Replace an opcode."
)
@click.option("-n", "--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.option(
    "--backup/--no-backup",
    default=True,
    help="Keep the originals in .tracefix/ for undo. [default: keep]",
)
@flags.formats("json")
@flags.checking
def repair(**arguments: Any) -> None:
    """Make traces simulate, in place or into -o DIR."""
    from tracefix.commands.repair import repair

    run_writing_command(repair, "repairing", mends=True, **arguments)
