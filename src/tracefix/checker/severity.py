"""Deciding how severe a problem is, given the releases that might run the trace."""

from functools import lru_cache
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
    # None if it is not reported, because it affects none of the releases in question.
    severity: Severity | None
    symptoms: tuple[Symptom, ...]
    # Every release that fails on it, whether in question or not.
    failing: ReleaseNames
    # Whether some release fails on it, although its rule does not say which.
    fails_somewhere: bool = False

    @property
    def is_silent(self) -> bool:
        """Whether a run may get past the problem without a message."""
        return all(symptom.is_silent for symptom in self.symptoms)


def grade(rule: Rule, problem: Problem, readers: ReleaseNames) -> GradedProblem:
    """Return a problem's severity before the settings change it.

    `readers` are the releases in question: the chosen one, or else those that can read the file.
    """
    sim, is_fit = rule.target.sim, rule.kind == "fit"
    default = problem.severity or _SEVERITY_BY_KIND[rule.kind]
    if problem.cause is None:
        return _grade_without_cause(rule, problem, default)

    failing = _failing_releases(problem.cause, _affected(problem, tuple(RELEASES)))
    # Without --sim, damage is reported with what every release does about it.
    symptoms = _symptoms(
        problem.cause, _affected(problem, readers if sim or is_fit else tuple(RELEASES))
    )
    severity: Severity | None = default
    if not symptoms:
        severity = None if is_fit else "note"
        symptoms = (harmless((sim,)),) if sim else ()
    elif sim:
        severity = symptoms[0].severity
    elif is_fit and not problem.severity and set(readers) <= set(failing):
        severity = "error"
    return GradedProblem(problem, severity, symptoms, failing)


def _grade_without_cause(rule: Rule, problem: Problem, default: Severity) -> GradedProblem:
    sim, is_unfit = rule.target.sim, rule.kind == "fit" and not problem.severity
    if is_unfit and problem.releases is not None:
        if sim and sim not in problem.releases:
            return GradedProblem(problem, None, (), problem.releases)
        return GradedProblem(problem, "error" if sim else default, (), problem.releases)
    if is_unfit and not sim:
        return GradedProblem(problem, default, (), (), fails_somewhere=True)
    severity = "error" if is_unfit else default
    return GradedProblem(problem, severity, (), tuple(RELEASES) if severity == "error" else ())


def _affected(problem: Problem, releases: ReleaseNames) -> ReleaseNames:
    if problem.releases is None:
        return releases
    return tuple(name for name in releases if name in problem.releases)


@lru_cache(maxsize=1024)
def _symptoms(cause: str, releases: ReleaseNames) -> tuple[Symptom, ...]:
    return tuple(CAUSES[cause].symptoms_on(releases))


@lru_cache(maxsize=1024)
def _failing_releases(cause: str, releases: ReleaseNames) -> ReleaseNames:
    failures = [symptom for symptom in _symptoms(cause, releases) if symptom.severity == "error"]
    return tuple(name for name in releases if any(name in symptom.releases for symptom in failures))
