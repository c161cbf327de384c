"""The commands that write."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from tracefix.cli import flags, terminal

if TYPE_CHECKING:
    from tracefix.results import Result


def _run(
    job: Callable[..., "Result"],
    label: str,
    output_format: str,
    mends: bool = False,
    **arguments: Any,
) -> None:
    from tracefix.commands.excerpts import excerpt
    from tracefix.report import changes, json

    with terminal.progress_bar(label) as progress:
        result = job(progress=progress, **arguments)
    if output_format == "json":
        terminal.emit(json.render_result(result))
    else:
        terminal.emit(changes.render(result, excerpt, terminal.width(), mends), styled=True)
    sys.exit(0 if result.ok else 1)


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

    _run(repair, "repairing", mends=True, **arguments)


@click.command()
@flags.path
@flags.output(required=False)
@click.option(
    "--to", type=flags.CONTAINERS, help="The container to write. [default: that of each raw file]"
)
@flags.grouping
@click.option(
    "--delete-raw",
    is_flag=True,
    help="Delete each whole raw file once its output is checked and synced.",
)
@flags.formats("json")
@flags.running
def process(**arguments: Any) -> None:
    """Group raw traces, in place of post-traces-processing."""
    from tracefix.commands.process import process

    _run(process, "grouping", **arguments)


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

    _run(select, "selecting", **arguments)


@click.command()
@flags.path
@flags.output(required=True)
@click.option("--to", type=flags.CONTAINERS, required=True, help="The container to write.")
@flags.formats("json")
@flags.jobs
def convert(**arguments: Any) -> None:
    """Write the traces in another container."""
    from tracefix.commands.convert import convert

    _run(convert, "converting", **arguments)


COMMANDS = [repair, process, select, convert]
