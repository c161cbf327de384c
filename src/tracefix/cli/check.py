"""The command line of `tracefix check`."""

import sys
from importlib import import_module
from typing import Any

import click

from tracefix.cli import flags, terminal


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
        from tracefix.report.text.excerpts import excerpt
        from tracefix.report.text.findings import render

        terminal.emit(render(report, excerpt, terminal.width()), styled=True)
    else:
        terminal.emit(import_module(f"tracefix.report.{output_format}").render(report))
    sys.exit(0 if report.ok else 1)
