"""Turning one rule's problems in one file into a finding."""

from collections.abc import Iterable

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding
from tracefix.checker.severity import GradedProblem, grade
from tracefix.findings import SEVERITIES, Severity
from tracefix.rules.base import Problem, Rule
from tracefix.rules.registry import policy_of
from tracefix.simulators.releases import ReleaseNames

_MAX_NAMED_SUBJECTS = 8


def summarise(
    rule: Rule,
    problems: Iterable[Problem],
    file: str,
    readers: ReleaseNames,
    severity_override: Severity | None = None,
) -> FileFinding | None:
    """Return one finding, which describes the first of the most severe problems and counts all.

    The result is None if no problem affects any of `readers`.
    """
    graded = sorted(
        filter(None, (grade(rule, problem, readers) for problem in problems)),
        key=lambda item: (SEVERITIES.index(item.severity), item.problem.at.line or 0),
    )
    if not graded:
        return None
    first = graded[0]
    most_severe = [item for item in graded if item.severity == first.severity]
    severity = severity_override or first.severity
    # A run gets past a silent problem, and stops at the next one.
    stopping = next((item for item in most_severe if not item.is_silent), first)
    return FileFinding(
        rule=rule.name,
        severity=severity,
        file=file,
        message=first.problem.message + _other_subjects(graded),
        place=first.problem.at,
        times=sum(item.problem.times for item in graded),
        fix=suggest.fix_for_problems(rule, most_severe, severity),
        symptoms=stopping.symptoms,
        policy=policy_of(rule),
    )


def _other_subjects(graded: list[GradedProblem]) -> str:
    others = sorted({item.problem.subject for item in graded} - {graded[0].problem.subject, ""})
    if len(others) > _MAX_NAMED_SUBJECTS:
        others[_MAX_NAMED_SUBJECTS:] = ["…"]
    return f" (also {', '.join(others)})" if others else ""
