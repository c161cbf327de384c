"""The text reports of `rules`: the list of all rules, and the explanation of one."""

import textwrap
from collections.abc import Iterator

from click import style

from tracefix.display import printable
from tracefix.report.text.layout import field, list_field
from tracefix.results import RuleText

# The severity of the findings of each kind of rule.
KINDS = {
    "damage": "an error",
    "fit": "a warning, or an error if `--sim` names a release that fails on it",
    "warning": "a warning",
    "note": "a note",
}
_KIND_WIDTH = 9
_MIN_SUMMARY_WIDTH = 24
_MAX_PARAGRAPH_WIDTH = 100


def render_list(rules: list[RuleText], width: int) -> Iterator[str]:
    """Yield a table with the name, kind and summary of each rule."""
    name_width = max(len(rule.name) for rule in rules) + 1
    indent = name_width + _KIND_WIDTH
    summary_width = max(width - indent, _MIN_SUMMARY_WIDTH)
    for rule in rules:
        first, *rest = textwrap.wrap(printable(rule.summary), summary_width) or [""]
        yield style(rule.name.ljust(name_width), bold=True) + rule.kind.ljust(_KIND_WIDTH) + first
        yield from (" " * indent + line for line in rest)
    yield ""
    yield "Run `tracefix rules RULE` for the details of one rule."


def render_one(rule: RuleText, width: int) -> Iterator[str]:
    """Yield a rule's explanation, example, repair and effect on each release."""
    yield f"{style(rule.name, bold=True)}: {KINDS[rule.kind]}"
    for paragraph in [rule.summary, *rule.explanation.split("\n\n")]:
        if paragraph:
            yield ""
            yield from textwrap.wrap(printable(paragraph), min(width, _MAX_PARAGRAPH_WIDTH))
    if rule.example:
        yield ""
        yield "Example:"
        # These are lines of a trace, so they are not wrapped.
        for line in rule.example.strip("\n").split("\n"):
            yield f"    {printable(line)}" if line else ""
    yield ""
    yield from field("repair", rule.repair, width)
    yield from list_field("simulator", rule.symptoms, width)
