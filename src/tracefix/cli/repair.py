"""The command line of `tracefix repair`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any, NoReturn

import click

from tracefix.cli import flags
from tracefix.cli.lazy_help import CommandWithExample
from tracefix.cli.writing import exit_with_result, run_writing_command

if TYPE_CHECKING:
    from tracefix.results import Result

_EXAMPLE = """
    # See what would change, and then write a repaired copy.
    tracefix repair traces --diff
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
    metavar="[OLD=]NEW",
    multiple=True,
    help="Change the binary version (the SM version) from OLD to NEW, such as 89=86, in each "
    "kernel whose opcodes all exist in NEW. Without OLD, change it in every kernel.",
)
@click.option(
    "--infer-header",
    type=int,
    metavar="SM",
    help="Where the tracer left the header's values unset, set the binary version to SM, that of "
    "the traced GPU, and infer nregs and shmem from the instructions. Occupancy may be too high.",
)
@click.option(
    "--set-header",
    metavar="KEY=VALUE",
    multiple=True,
    help="Set shmem, nregs or binary-version in every kernel of PATH. Can be repeated.",
)
@click.option(
    "--pad-odd-warps",
    is_flag=True,
    help="Add a NOP with no active lane to each warp with an odd number of instructions, "
    "which some releases may retire too early.",
)
@click.option(
    "--substitute",
    metavar="OLD=NEW",
    multiple=True,
    help="Replace the opcode OLD with NEW, such as F2FP=F2F. Can be repeated.",
)
@click.option(
    "--only-errors",
    is_flag=True,
    help="Apply --salvage and --substitute to a kernel only where they fix an error. Without it, "
    "they also change kernels that would run as they are.",
)
@click.option("-n", "--dry-run", is_flag=True, help="Show what would change, but write nothing.")
@click.option(
    "--diff",
    is_flag=True,
    help="Print the changed lines as a unified diff, and write nothing. The report goes to stderr.",
)
@flags.backup
@flags.formats("json")
@flags.checking
def repair(diff: bool, **arguments: Any) -> None:
    """Repair traces so that they simulate.

    Files are changed in place unless you give --output, and `tracefix undo` restores them. A repair
    that changes which instructions the GPU ran is made only if a flag asks for it.
    """
    from tracefix.commands.repair import repair

    if diff:
        _print_diff(repair, **arguments)
    run_writing_command(repair, "repairing", is_fully_checked=True, **arguments)


def _print_diff(repair: Callable[..., "Result"], output_format: str, **arguments: Any) -> NoReturn:
    """Print only the diff to stdout. There is no progress bar, which would be drawn over it."""
    from tracefix.cli.diff import DiffPrinter

    if output_format != "text":
        raise click.UsageError(f"--diff cannot be combined with --format {output_format}")
    printer = DiffPrinter()
    result = repair(diff=printer.write, **arguments)
    printer.finish()
    with redirect_stdout(sys.stderr):
        exit_with_result(result, output_format, is_fully_checked=True)
