"""The `tracefix` command. Each job's code is imported when it runs, to keep start-up short."""

import gc
import io
import sys
from typing import Any

import click

from tracefix import __version__
from tracefix.cli.check import check
from tracefix.cli.clean import clean
from tracefix.cli.convert import convert
from tracefix.cli.diagnose import diagnose
from tracefix.cli.failures import cleaning_up_on_signals, reporting_failures, standard_streams
from tracefix.cli.process import process
from tracefix.cli.repair import repair
from tracefix.cli.rules import rules
from tracefix.cli.select import select
from tracefix.cli.show import show
from tracefix.cli.stats import stats
from tracefix.cli.undo import undo


class _Group(click.Group):
    """Failures are caught here, because click would end some of them with status 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with reporting_failures():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with reporting_failures():
            return super().invoke(ctx)


def run() -> None:
    """The entry point. A run makes many small objects and hardly a cycle, so collect seldom."""
    gc.set_threshold(50_000)
    try:
        with standard_streams(), reporting_failures(), cleaning_up_on_signals():
            main(prog_name="tracefix")
    finally:
        gc.freeze()


@click.group(
    "tracefix",
    _Group,
    commands=[check, diagnose, stats, show, rules, repair, process, select, convert, undo, clean],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="tracefix", message="%(prog)s %(version)s")
def main() -> None:
    """Check and repair Accel-Sim traces before a simulation.

    PATH is a trace folder, a list, one kernel file, or a tree of folders. Left out, it is ./traces
    if that exists, else the current folder.

    Exit status: 0 if no error is found or left, 1 if there are errors, 2 if the command could
    not run.
    """
