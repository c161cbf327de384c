"""The command line of `tracefix repair`."""

from typing import Any

import click

from tracefix.cli import flags
from tracefix.cli.lazy_help import CommandWithExample
from tracefix.cli.writing import run_writing_command

_EXAMPLE = """
    # See what would change, and then write a repaired copy.
    tracefix repair traces --dry-run
    tracefix repair traces -o repaired
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@flags.output(required=False)
@click.option(
    "--drop-after-exit",
    is_flag=True,
    help="If a lane is active after its EXIT, delete what it ran afterwards. "
    "The default is to remove that lane from the EXIT's active mask.",
)
@click.option(
    "--drop-broken",
    is_flag=True,
    help="Remove kernels that cannot be repaired from the kernel list. Their files are kept.",
)
@flags.grouping
@click.option(
    "--relabel",
    type=int,
    metavar="N",
    help="Set the binary version (the SM version, such as 86) to N in each kernel "
    "whose opcodes all exist in that version.",
)
@click.option(
    "--substitute",
    metavar="OLD=NEW",
    multiple=True,
    help="Replace the opcode OLD with NEW, such as F2FP=F2F. Can be repeated.",
)
@click.option("-n", "--dry-run", is_flag=True, help="Show what would change, but write nothing.")
@click.option(
    "--backup/--no-backup",
    default=True,
    help="Keep the original files in .tracefix/ for `tracefix undo`. This is the default.",
)
@flags.formats("json")
@flags.checking
def repair(**arguments: Any) -> None:
    """Repair traces so that they simulate.

    Files are changed in place unless you give --output, and `tracefix undo` restores them. A repair
    that changes which instructions the GPU ran is made only if a flag asks for it.
    """
    from tracefix.commands.repair import repair

    run_writing_command(repair, "repairing", is_fully_checked=True, **arguments)
