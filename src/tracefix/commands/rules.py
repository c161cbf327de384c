"""`rules`: list and explain the rules."""

import os
from collections.abc import Sequence

from tracefix.config.located_value import LocatedValue
from tracefix.results import RuleText
from tracefix.rules.registry import rule_classes
from tracefix.simulators.symptoms import CAUSES
from tracefix.trace.files import PathLike


def rules(name: str | None = None, *, plugins: Sequence[PathLike] = ()) -> list[RuleText]:
    """Every rule, or the one named."""
    classes = rule_classes(tuple(map(os.path.abspath, plugins)))
    wanted = (
        sorted(classes) if name is None else [LocatedValue(name, "RULE").one_of(classes, "a rule")]
    )
    return [
        RuleText(
            rule.name,
            rule.kind,
            rule.summary(),
            rule.explanation(),
            rule.repair,
            _symptoms(rule.name),
        )
        for rule in map(classes.__getitem__, wanted)
    ]


def _symptoms(rule: str) -> list[str]:
    symptoms = (
        symptom for cause in CAUSES.values() if cause.rule == rule for symptom in cause.symptoms
    )
    return list(dict.fromkeys(f"{', '.join(symptom.releases)}: {symptom}" for symptom in symptoms))
