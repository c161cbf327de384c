"""The command line of `tracefix stats`."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.display import printable

_USUAL_RATE = "90000"
_RATES: Callable[[Any], float | None] = click.FloatRange(1e-3, 1e18)


@click.command()
@flags.path
@flags.formats("json", "csv")
@click.option("--by-name", is_flag=True, help="One row for all the launches of a kernel.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Only the N largest rows.")
@click.option(
    "--rate",
    "rate_given",
    metavar="N",
    is_flag=False,
    flag_value=_USUAL_RATE,
    help="Estimate the time at N thread instructions a second. [N if left out: 90000]",
)
@flags.config
@flags.running
def stats(
    path: str | None,
    output_format: str,
    by_name: bool,
    top: int | None,
    rate_given: str | None,
    **options: Any,
) -> None:
    """What is in a folder, and what it will cost to simulate."""
    from tracefix.analysis.counts import rows_of
    from tracefix.commands.stats import stats

    # In `stats --rate traces`, click takes the path for the flag's value.
    if rate_given and path is None and not rate_given.isdigit() and os.path.exists(rate_given):
        path, rate_given = rate_given, _USUAL_RATE
    rate = None if rate_given is None else _RATES(rate_given)
    with terminal.progress_bar("counting") as progress:
        found = stats(path, progress=progress, **options)
    rows = rows_of(found, by_name, top)
    if output_format == "json":
        from tracefix.report.json import render_stats

        terminal.emit(render_stats(found, rows, rate))
    elif output_format == "csv":
        from tracefix.report import csv

        terminal.emit(csv.render(found, rows, rate))
        for finding in found.findings:
            click.echo(
                f"tracefix: {printable(finding.path)}: {printable(finding.message)}", err=True
            )
        for notice in found.notices:
            click.echo(f"tracefix: {printable(notice)}", err=True)
    else:
        from tracefix.report.text import stats as stats_table

        terminal.emit(
            stats_table.render(found, rows, rate, by_name, terminal.width(80)), styled=True
        )
    sys.exit(1 if found.findings else 0)
