"""The command line of `tracefix check`."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample
from tracefix.errors import TracefixError

if TYPE_CHECKING:
    from tracefix.findings import Report

_EXAMPLE = """
    # Check a folder for the release and the GPU that will simulate it.
    tracefix check traces --sim {newest_release} --gpu-config gpgpusim.config
    # Summarise a tree of applications.
    tracefix check hw_run --format concise --exclude 'old-*'
"""
_CONCISE_WIDTH = 80


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@click.argument("paths", metavar="[PATH]...", type=flags.PATH, nargs=-1)
@flags.formats("concise", "json", "sarif", "junit", "github")
@click.option(
    "--sarif-file",
    type=flags.PATH,
    metavar="FILE",
    help="Also write the report to this file, as SARIF.",
)
@click.option(
    "--exclude",
    metavar="GLOB",
    multiple=True,
    help="Skip the folders whose name or path matches, and all below them. Can be repeated.",
)
@flags.checking
def check(
    paths: tuple[str, ...], output_format: str, sarif_file: str | None, **options: Any
) -> None:
    """Check whether traces will simulate, and show each problem.

    Each PATH is a trace folder, a kernel list, one kernel file, or a tree of folders. The default
    is ./traces if that exists, or else the current folder. No trace is changed.
    """
    from tracefix.commands.check import check

    if sarif_file:
        _refuse_to_overwrite(sarif_file)
    with terminal.progress_bar("checking") as progress:
        report = check(*paths, progress=progress, **options)
    lines = _render(report, output_format, options["plugins"])
    terminal.emit(lines, styled=output_format in ("text", "concise"))
    if sarif_file:
        _write(sarif_file, "w", _render(report, "sarif", options["plugins"]))
    if output_format == "github" and (summary_file := os.environ.get("GITHUB_STEP_SUMMARY")):
        from tracefix.report.github import render_job_summary

        _write(summary_file, "a", render_job_summary(report))
    sys.exit(0 if report.ok else 1)


def _render(report: "Report", output_format: str, plugins: tuple[str, ...]) -> Iterator[str]:
    if output_format == "text":
        from tracefix.report.text import findings
        from tracefix.report.text.excerpts import read_excerpt

        return findings.render(report, read_excerpt, terminal.width())
    if output_format == "concise":
        from tracefix.report.text import concise

        return concise.render(report, terminal.width(_CONCISE_WIDTH))
    if output_format == "sarif":
        from tracefix.commands.rules import rules
        from tracefix.report import sarif

        return sarif.render(report, rules(plugins=plugins))
    lines: Iterator[str] = import_module(f"tracefix.report.{output_format}").render(report)
    return lines


def _refuse_to_overwrite(sarif_file: str) -> None:
    """Raise if the file holds anything but JSON, as after `--sarif-file traces/kernel-*`."""
    # A file that cannot be read is reported when it cannot be written either.
    with suppress(OSError):
        if os.path.isfile(sarif_file):
            with open(sarif_file, "rb") as file:
                if file.read(1) not in (b"", b"{"):
                    raise TracefixError(
                        f"--sarif-file: {sarif_file} exists and is not a SARIF report. "
                        "Give another name, or delete the file"
                    )


def _write(path: str, mode: str, lines: Iterable[str]) -> None:
    try:
        with open(path, mode, encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
    except OSError as error:
        raise TracefixError(f"cannot write {path}: {error.strerror}") from error
