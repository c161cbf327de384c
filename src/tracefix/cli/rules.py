"""The command line of `tracefix rules`."""

import click

from tracefix.cli import flags, terminal


@click.command()
@click.argument("rule", required=False, shell_complete=flags.complete_rule)
@flags.formats("json")
@flags.plugins
def rules(rule: str | None, output_format: str, plugins: tuple[str, ...]) -> None:
    """List the rules, or explain one."""
    from tracefix.commands.rules import rules
    from tracefix.report import json
    from tracefix.report.text import rules as rule_text

    found, width = rules(rule, plugins=plugins), terminal.width(100)
    if output_format == "json":
        terminal.emit(json.render_rules(found))
    else:
        lines = (
            rule_text.render_one(found[0], width) if rule else rule_text.render_list(found, width)
        )
        terminal.emit(lines, styled=True)
