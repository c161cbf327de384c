"""The command line of `tracefix stats`."""

import math
import os
import sys
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # Show the five kernels that do the most work, with estimates of their time.
    tracefix stats traces --by-name --top 5 --rate
"""
# In thread instructions per second, and in seconds. docs/inspect-and-export.md has their source.
_DEFAULT_RATE = "500000"
_DEFAULT_LAUNCH_COST = "0.9"
_MIN_RATE = 1e-3
_MAX_NUMBER = 1e18


def _parse_number(text: str, flag: str, lowest: float) -> float:
    """Return the value of a flag. click's FloatRange would let "nan" through."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not lowest <= number <= _MAX_NUMBER:
        raise click.BadParameter(
            f"{text!r} is not a number from {lowest:g} to {_MAX_NUMBER:g}", param_hint=f"'{flag}'"
        )
    return number


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@flags.formats("json", "csv")
@click.option("--by-name", is_flag=True, help="Add up all the launches of each kernel in one row.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Show only the N rows with the most thread instructions.",
)
@click.option(
    "--rate",
    "rate_text",
    metavar="N",
    is_flag=False,
    flag_value=_DEFAULT_RATE,
    help="Estimate the simulation time at N thread instructions per second, plus a cost for each "
    f"launch. If you leave out N, it is {_DEFAULT_RATE}.",
)
@click.option(
    "--launch-cost",
    metavar="SECONDS",
    help=f"The time that --rate adds for each launch. The default is {_DEFAULT_LAUNCH_COST}.",
)
@flags.config
@flags.jobs_and_scheduler
def stats(
    path: str | None,
    output_format: str,
    by_name: bool,
    top: int | None,
    rate_text: str | None,
    launch_cost: str | None,
    **options: Any,
) -> None:
    """Count instructions, and estimate the simulation time.

    The exit status is 1 if errors in the traces make the counts incomplete.
    """
    from tracefix.analysis.counts import summarise_launches
    from tracefix.commands.stats import stats
    from tracefix.report.speed import Speed

    # In `stats --rate traces`, click takes the path for the flag's value.
    if rate_text and path is None and not rate_text.isdigit() and os.path.exists(rate_text):
        path, rate_text = rate_text, _DEFAULT_RATE
    speed = None
    if rate_text is not None or launch_cost is not None:
        speed = Speed(
            _parse_number(_DEFAULT_RATE if rate_text is None else rate_text, "--rate", _MIN_RATE),
            _parse_number(launch_cost or _DEFAULT_LAUNCH_COST, "--launch-cost", 0),
        )
    with terminal.progress_bar("counting") as progress:
        result = stats(path, progress=progress, **options)
    # The totals and shares are those of all launches, so the rows are chosen only now.
    rows = summarise_launches(result.kernels, by_name, top)
    if output_format == "json":
        from tracefix.report.json import render_stats

        terminal.emit(render_stats(result, rows, speed))
    elif output_format == "csv":
        from tracefix.report import csv

        terminal.emit(csv.render(result, rows, speed))
        # CSV has no place for these.
        for finding in result.findings:
            terminal.warn(f"{finding.path}: {finding.message}")
        for notice in result.notices:
            terminal.warn(notice)
    else:
        from tracefix.report.text.stats import render

        summary = [] if by_name or top else summarise_launches(result.kernels, True, None)
        width = terminal.width(default=80)
        terminal.emit(render(result, rows, speed, by_name, width, summary), styled=True)
    sys.exit(1 if result.findings else 0)
