"""The commands that only read."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.display import printable

_USUAL_RATE = "90000"
_RATES: Callable[[Any], float | None] = click.FloatRange(1e-3, 1e18)


@click.command()
@click.argument("paths", metavar="[PATH]...", type=flags.PATH, nargs=-1)
@flags.formats("json", "sarif", "junit", "github")
@flags.checking
def check(paths: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Say whether traces will simulate, and where not."""
    from tracefix.commands.check import check

    with terminal.progress_bar("checking") as progress:
        report = check(*paths, progress=progress, **options)
    if output_format == "text":
        from tracefix.commands.excerpts import excerpt
        from tracefix.report.text import render

        terminal.emit(render(report, excerpt, terminal.width()), styled=True)
    else:
        terminal.emit(import_module(f"tracefix.report.{output_format}").render(report))
    sys.exit(0 if report.ok else 1)


@click.command()
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@flags.path
@flags.formats("json")
@flags.target
@flags.jobs
def diagnose(log: str, path: str | None, output_format: str, **options: Any) -> None:
    """From a failed run's output to the guilty kernel, line and cure.

    LOG is the simulator's stdout and stderr, or the job monitor's excerpt; - reads stdin. PATH is
    needed only if the traces are no longer where the log says.
    """
    from tracefix.commands.diagnose import diagnose
    from tracefix.commands.excerpts import excerpt
    from tracefix.report import diagnosis, json

    with terminal.progress_bar("checking") as progress:
        found = diagnose(
            sys.stdin.buffer if log == "-" else log, path, progress=progress, **options
        )
    if output_format == "json":
        terminal.emit(json.render_diagnosis(found))
    else:
        terminal.emit(diagnosis.render(found, excerpt, terminal.width()), styled=True)
    sys.exit(1 if found.trace_fault else 0)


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
    from tracefix.commands.stats import rows_of, stats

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
        from tracefix.report import stats_table

        terminal.emit(
            stats_table.render(found, rows, rate, by_name, terminal.width(80)), styled=True
        )
    sys.exit(1 if found.findings else 0)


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
    from tracefix.report.lanes import render

    name, _, line = file.rpartition(":")
    if line.isdecimal() and not os.path.exists(file):
        file, options["line"] = name, options["line"] or int(line)
    terminal.emit(render(show(file, **options), terminal.width()), styled=True)


@click.command()
@click.argument("rule", required=False, shell_complete=flags.complete_rule)
@flags.formats("json")
@flags.plugins
def rules(rule: str | None, output_format: str, plugins: tuple[str, ...]) -> None:
    """List the rules, or explain one."""
    from tracefix.commands.rules import rules
    from tracefix.report import json, rule_text

    found, width = rules(rule, plugins=plugins), terminal.width(100)
    if output_format == "json":
        terminal.emit(json.render_rules(found))
    else:
        lines = (
            rule_text.render_one(found[0], width) if rule else rule_text.render_list(found, width)
        )
        terminal.emit(lines, styled=True)


COMMANDS = [check, diagnose, stats, show, rules]
