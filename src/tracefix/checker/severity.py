"""Deciding how severe a problem is, given the releases that might run the trace."""

from typing import NamedTuple

from tracefix.findings import Severity
from tracefix.rules.base import Problem, Rule, RuleKind
from tracefix.rules.registry import CAUSES
from tracefix.simulators.releases import RELEASES, ReleaseNames
from tracefix.simulators.symptoms import Symptom, harmless

_SEVERITY_BY_KIND: dict[RuleKind, Severity] = {
    "damage": "error",
    "fit": "warning",
    "warning": "warning",
    "note": "note",
}


class GradedProblem(NamedTuple):
    """A problem with its severity, and what the releases in question do about it."""

    problem: Problem
    severity: Severity
    symptoms: tuple[Symptom, ...] = ()

    @property
    def is_silent(self) -> bool:
        """Whether a run may get past the problem without a message."""
        return all(symptom.is_silent for symptom in self.symptoms)


def grade(rule: Rule, problem: Problem, readers: ReleaseNames) -> GradedProblem | None:
    """Return a problem's severity before the settings change it.

    `readers` are the releases that can read the file. The result is None for a problem of a "fit"
    rule that affects none of them.
    """
    sim, is_fit = rule.target.sim, rule.kind == "fit"
    default = problem.severity or _SEVERITY_BY_KIND[rule.kind]
    if problem.cause is None:
        is_unfit_for_sim = sim and is_fit and not problem.severity
        return GradedProblem(problem, "error" if is_unfit_for_sim else default)

    # Without --sim, damage is reported with what every release does about it.
    releases = readers if sim or is_fit else tuple(RELEASES)
    if problem.releases is not None:
        releases = tuple(name for name in releases if name in problem.releases)
    symptoms = tuple(CAUSES[problem.cause].symptoms_on(releases))
    if symptoms:
        severity = symptoms[0].severity if sim else None
        return GradedProblem(problem, severity or default, symptoms)
    if is_fit:
        return None
    return GradedProblem(problem, "note", (harmless((sim,)),) if sim else ())
