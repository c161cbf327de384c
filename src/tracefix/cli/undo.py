"""The command line of `tracefix undo`."""

import sys

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample
from tracefix.errors import TracefixError

_EXAMPLE = """
    # List what can be undone, and then undo the most recent command.
    tracefix undo traces --list
    tracefix undo traces --last
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@flags.path
@click.option(
    "--last",
    is_flag=True,
    help="Undo only the most recent command, in every folder in PATH that it wrote in.",
)
@click.option(
    "--list",
    "only_list",
    is_flag=True,
    help="List the commands that can be undone, and change nothing.",
)
@click.option(
    "-n", "--dry-run", is_flag=True, help="Show what would be undone, but change nothing."
)
@flags.formats("json")
def undo(path: str | None, last: bool, only_list: bool, dry_run: bool, output_format: str) -> None:
    """Restore the files that a tracefix command changed.

    In each trace folder in PATH, the last command that wrote there is undone. Run it again to undo
    the command before that.
    """
    from tracefix.commands.undo import history, undo
    from tracefix.report import json
    from tracefix.report.text import backups
    from tracefix.storage.history import folders_with_journals, untouched_folders

    if only_list:
        commands = history(path)[:1] if last else history(path)
        render = json.render_history if output_format == "json" else backups.render_history
        terminal.emit(render(commands))
        return
    if not (last or dry_run) and sys.stdin and sys.stdin.isatty():
        _confirm_several_commands(path)
    on_record = history(path) if last else []
    undone = undo(path, last=last, dry_run=dry_run)
    left = untouched_folders(on_record) if undone else folders_with_journals(path)
    if output_format == "json":
        terminal.emit(json.render_undone(undone, left, dry_run))
    else:
        terminal.emit(backups.render_undone(undone, left, dry_run, terminal.width()))


def _confirm_several_commands(path: str | None) -> None:
    """Ask before undoing different commands in different folders, and raise unless told to."""
    from tracefix.report.text.backups import render_history
    from tracefix.storage.history import commands_to_undo

    on_stderr = sys.stderr.isatty()
    # A script that captures the output would never show the question.
    if not (on_stderr or sys.stdout.isatty()):
        return
    commands = commands_to_undo(path)
    if len(commands) < 2:
        return
    heading = f"This would undo {len(commands)} commands. With --last, only the newest is undone."
    click.echo("\n".join([heading, *render_history(commands)]), err=on_stderr)
    try:
        is_confirmed = click.confirm("Undo all of them?", err=on_stderr)
    except click.Abort:
        is_confirmed = False
    if not is_confirmed:
        raise TracefixError("nothing was undone")
