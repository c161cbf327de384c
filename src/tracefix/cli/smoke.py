"""The command line of `tracefix smoke`."""

import sys
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.failures import COULD_NOT_RUN
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # Try the simulator and its configuration on a sample, before a run of several days.
    tracefix smoke traces -- accel-sim.out -config gpgpusim.config -config trace.config
"""
_EXIT_STATUSES = {"passed": 0, "failed": 1, "not tested": COULD_NOT_RUN}


class _CommandWithProgram(CommandWithExample):
    """A command that passes what follows `--` as `command`. click would take PATH from there."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments before `--`."""
        end = args.index("--") if "--" in args else len(args)
        ctx.allow_extra_args = True
        if extra := super().parse_args(ctx, args[:end]):
            ctx.fail(f"Put -- before the simulator's command. '{extra[0]}' is not expected here.")
        ctx.params["command"] = args[end + 1 :]
        return []

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        """Return the words of the usage line."""
        return [*super().collect_usage_pieces(ctx), "--", "COMMAND…"]


@click.command(cls=_CommandWithProgram, example=_EXAMPLE)
@flags.path
@click.option(
    "--time-limit",
    type=float,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="End each run of the simulator after this long, and report its part as not tested.",
)
@click.option(
    "--keep",
    type=flags.PATH,
    metavar="DIR",
    help="Save a reproducer of each failure, with its log, in this new or empty folder.",
)
@flags.formats("json")
@flags.simulator
@flags.rule_selection
@flags.jobs
def smoke(path: str | None, command: list[str], output_format: str, **options: Any) -> None:
    """Run your simulator on a small sample of the traces.

    The sample has each kind of kernel header, instruction and unusual warp, and the patterns of the
    kernel list. COMMAND is the simulator with its configuration. It is run without a shell, and
    gets `-trace LIST` appended, or LIST in place of {}. tracefix's rules only explain a failure:
    the simulator decides whether there is one.

    The exit status is 1 if the simulator fails on the sample, and 2 if it does not start or some of
    the sample was not tested.
    """
    from tracefix.commands.smoke import smoke
    from tracefix.report import json
    from tracefix.report.text import smoke as text
    from tracefix.report.text.excerpts import read_excerpt

    with terminal.progress_bar("sampling") as progress:
        result = smoke(path, command, progress=progress, **options)
    if output_format == "json":
        terminal.emit(json.render_smoke(result))
    else:
        terminal.emit(text.render(result, read_excerpt, terminal.width()), styled=True)
    sys.exit(_EXIT_STATUSES[result.status])
