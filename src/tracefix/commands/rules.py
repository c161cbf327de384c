"""`rules`: list and explain the rules."""

import os
import textwrap
from collections.abc import Sequence

from tracefix.config.located_value import LocatedValue
from tracefix.config.options import as_strings
from tracefix.results import RuleText
from tracefix.rules.base import Rule
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.registry import plugin_versions, rule_classes
from tracefix.simulators.releases import RELEASES
from tracefix.trace.files import PathLike


def rules(
    name: str | None = None, *, plugins: Sequence[PathLike] | PathLike = ()
) -> list[RuleText]:
    """Return the text of every rule, in alphabetical order, or of one rule.

    Args:
        name: The name of the one rule to explain.
        plugins: Python files with further rules.
    """
    files = tuple(map(os.path.abspath, as_strings(plugins)))
    classes = rule_classes(files, plugin_versions(files))
    if name is not None:
        return [_text_of(classes[LocatedValue(name, "RULE").one_of(classes, "a rule")])]
    return [_text_of(classes[name]) for name in sorted(classes)]


def _text_of(rule: type[Rule]) -> RuleText:
    symptoms: list[str] = []
    example = ""
    if issubclass(rule, BuiltInRule):
        symptoms = [
            str(symptom) for cause in rule.causes for symptom in cause.symptoms_on(RELEASES)
        ]
        example = textwrap.dedent(rule.example).strip()
    return RuleText(
        name=rule.name,
        kind=rule.kind,
        summary=rule.summary(),
        explanation=rule.explanation(),
        repair=rule.repair,
        symptoms=list(dict.fromkeys(symptoms)),
        example=example,
    )
