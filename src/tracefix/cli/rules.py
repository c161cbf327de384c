"""The command line of `tracefix rules`."""

import click

from tracefix.cli import flags, terminal
from tracefix.cli.lazy_help import CommandWithExample

_EXAMPLE = """
    # List the built-in rules and those of a plug-in.
    tracefix rules --plugin my_rules.py
"""


@click.command(cls=CommandWithExample, example=_EXAMPLE)
@click.argument("rule", required=False, shell_complete=flags.complete_rule)
@flags.formats("json")
@flags.plugins
def rules(rule: str | None, output_format: str, plugins: tuple[str, ...]) -> None:
    """List the rules, or explain the one named RULE."""
    from tracefix.commands.rules import rules
    from tracefix.report import json
    from tracefix.report.text.rules import render_list, render_one

    texts = rules(rule, plugins=plugins)
    width = terminal.width(default=100)
    if output_format == "json":
        terminal.emit(json.render_rules(texts))
    else:
        lines = render_one(texts[0], width) if rule else render_list(texts, width)
        terminal.emit(lines, styled=True)
