"""The command line of `tracefix clean`."""

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # See how much space the backups take, and then delete them.
    tracefix clean traces --dry-run
    tracefix clean traces
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@click.option(
    "-n", "--dry-run", is_flag=True, help="Show what would be deleted, but delete nothing."
)
@flags.formats("json")
def clean(path: str | None, dry_run: bool, output_format: str) -> None:
    """Delete backups, to free their disk space.

    This also deletes the files that `undo` has set aside. Afterwards, earlier commands in PATH can
    no longer be undone.
    """
    from tracefix.commands.clean import clean
    from tracefix.report import json
    from tracefix.report.text import backups

    render = json.render_cleaned if output_format == "json" else backups.render_cleaned
    terminal.emit(render(clean(path, dry_run=dry_run), dry_run))
