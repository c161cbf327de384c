"""How grave a problem is, given the releases that might run the trace."""

from collections.abc import Sequence
from typing import NamedTuple

from tracefix.findings import Severity
from tracefix.rules._shared import DROP_BROKEN, SALVAGE
from tracefix.rules.base import REPAIR, Problem, Rule
from tracefix.simulators.symptoms import CAUSES, Symptom

_DEFAULT: dict[str, Severity] = {
    "damage": "error",
    "fit": "warning",
    "warning": "warning",
    "note": "note",
}


class Graded(NamedTuple):
    problem: Problem
    severity: Severity
    # The `--sim` under which `repair` mends it.
    release: str | None
    # What the user would see, and whether that may be no message at all.
    symptom: str | None = None
    is_quiet: bool = True


def grade(rule: Rule, problem: Problem, readers: Sequence[str]) -> Graded | None:
    """None for a problem of fit that no release in question has."""
    sim, is_fit = rule.target.sim, rule.kind == "fit"
    severity = problem.severity or _DEFAULT[rule.kind]
    if problem.cause is None:
        return Graded(problem, problem.severity or ("error" if sim and is_fit else severity), sim)
    met = _symptoms(problem.cause, problem.releases, readers if sim or is_fit else None)
    if not met:
        return None if is_fit else Graded(problem, "note", sim, f"{sim}: runs as it should")
    release = sim
    if sim:
        severity = met[0].severity
    elif is_fit and problem.cure in (REPAIR, SALVAGE, DROP_BROKEN):
        # `repair` mends errors, so the cure names a release on which this is one.
        aborting = (symptom for symptom in met if symptom.severity == "error")
        release = next(aborting, CAUSES[problem.cause].symptoms[0]).releases[0]
    text = " | ".join(f"{', '.join(symptom.releases)}: {symptom}" for symptom in met)
    return Graded(problem, severity, release, text, all(symptom.may_finish for symptom in met))


def _symptoms(cause: str, *limits: Sequence[str] | None) -> list[Symptom]:
    """Each with only those of its releases that are within all the limits."""
    met = []
    for symptom in CAUSES[cause].symptoms:
        releases = tuple(
            release
            for release in symptom.releases
            if all(limit is None or release in limit for limit in limits)
        )
        met += [symptom._replace(releases=releases)] if releases else []
    return met
