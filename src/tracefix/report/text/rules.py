"""The rules, listed and explained in a terminal."""

import textwrap
from collections.abc import Iterator

from click import style

from tracefix.display import printable
from tracefix.report.text.findings import field
from tracefix.results import RuleText

KINDS = {
    "damage": "an error",
    "fit": "a warning, or an error with a `--sim` that trips on it",
    "warning": "a warning",
    "note": "a note",
}


def render_list(rules: list[RuleText], width: int) -> Iterator[str]:
    indent = max(len(rule.name) for rule in rules) + 10
    for rule in rules:
        first, *rest = textwrap.wrap(printable(rule.summary), max(width - indent, 24)) or [""]
        yield f"{style(rule.name.ljust(indent - 9), bold=True)}{rule.kind:<9}{first}"
        yield from (" " * indent + line for line in rest)
    yield ""
    yield "`tracefix rules RULE` explains one."


def render_one(rule: RuleText, width: int) -> Iterator[str]:
    yield style(rule.name, bold=True) + f": {KINDS[rule.kind]}"
    for paragraph in filter(None, [rule.summary, *rule.explanation.split("\n\n")]):
        yield ""
        yield from textwrap.wrap(printable(paragraph), min(width, 100))
    yield ""
    yield from field("repair", rule.repair, width)
    for number, symptom in enumerate(rule.symptoms):
        yield from field("" if number else "simulator", symptom, width)
