"""The command line of `tracefix check`."""

import sys
from importlib import import_module
from typing import Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # Check a folder for the release and the GPU that will simulate it.
    tracefix check traces --sim {newest_release} --gpu-config gpgpusim.config
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@click.argument("paths", metavar="[PATH]...", type=flags.PATH, nargs=-1)
@flags.formats("json", "sarif", "junit", "github")
@flags.checking
def check(paths: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Check whether traces will simulate, and show each problem.

    Each PATH is a trace folder, a kernel list, one kernel file, or a tree of folders. The default
    is ./traces if that exists, or else the current folder. Nothing is written.
    """
    from tracefix.commands.check import check

    with terminal.progress_bar("checking") as progress:
        report = check(*paths, progress=progress, **options)
    if output_format == "text":
        from tracefix.report.text.excerpts import read_excerpt
        from tracefix.report.text.findings import render

        terminal.emit(render(report, read_excerpt, terminal.width()), styled=True)
    else:
        terminal.emit(import_module(f"tracefix.report.{output_format}").render(report))
    sys.exit(0 if report.ok else 1)
