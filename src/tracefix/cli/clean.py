"""The command line of `tracefix clean`."""

import click

from tracefix.cli import flags, terminal


@click.command()
@flags.path
@click.option(
    "-n", "--dry-run", is_flag=True, help="Say what would be deleted, and delete nothing."
)
@flags.formats("json")
def clean(path: str | None, dry_run: bool, output_format: str) -> None:
    """Delete backups and files set aside, to free their space.

    The commands that made them can then no longer be undone.
    """
    from tracefix.commands.clean import clean
    from tracefix.report import json
    from tracefix.report.text import backups

    render = json.render_cleaned if output_format == "json" else backups.render_cleaned
    terminal.emit(render(clean(path, dry_run=dry_run), dry_run))
