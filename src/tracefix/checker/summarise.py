"""Turning one rule's problems in one file into a finding."""

from collections.abc import Iterable

from tracefix.checker import suggest
from tracefix.checker.file_finding import Blocker, FileFinding
from tracefix.checker.severity import GradedProblem, grade
from tracefix.findings import SEVERITIES, Severity
from tracefix.rules.advice import FORK_ADVICE, SALVAGE
from tracefix.rules.base import REPAIR, Problem, Rule
from tracefix.rules.policy import Policy
from tracefix.rules.registry import policy_of
from tracefix.simulators.releases import RELEASES, ReleaseNames

_MAX_NAMED_SUBJECTS = 8


def summarise(
    rule: Rule,
    problems: Iterable[Problem],
    file: str,
    readers: ReleaseNames,
    severity_override: Severity | None = None,
) -> FileFinding | None:
    """Return one finding, which describes the first of the most severe problems and counts all.

    If no problem affects any of `readers`, the finding is not reported, and only says which other
    releases fail. If none does, the result is None.
    """
    graded = [grade(rule, problem, readers) for problem in problems]
    # Settings that lower a rule say that the user's simulator copes with the fault.
    blockers = _blockers(graded) if severity_override in (None, "error") else ()
    reported = [item for item in graded if item.severity]
    if not reported:
        return (
            FileFinding(
                rule.name,
                "note",
                file,
                "",
                policy=policy_of(rule),
                blockers=blockers,
                is_reported=False,
            )
            if blockers
            else None
        )

    own_severity = next(
        level for level in SEVERITIES if any(item.severity == level for item in reported)
    )
    most_severe = sorted(
        (item for item in reported if item.severity == own_severity),
        key=lambda item: item.problem.at.line or 0,
    )
    first, severity = most_severe[0], severity_override or own_severity
    message = first.problem.message + _other_subjects(first, reported)
    if severity == "error" and _no_release_accepts(rule, first):
        message += f". {FORK_ADVICE}"
    # A run gets past a silent problem, and stops at the next one.
    stopping = next((item for item in most_severe if not item.is_silent), first)
    fix = suggest.fix_for_problems(rule, most_severe, severity, readers)
    is_only_a_risk = own_severity == "note" and severity != "error"
    return FileFinding(
        rule=rule.name,
        severity=severity,
        file=file,
        message=message,
        place=first.problem.at,
        times=sum(item.problem.times for item in reported),
        fix=None if is_only_a_risk else fix,
        symptoms=stopping.symptoms,
        policy=policy_of(rule),
        blockers=blockers,
        fix_after_failure=fix if is_only_a_risk else None,
        subjects=_subjects(most_severe) if severity == "error" else (),
        responds_to_salvage=any(item.problem.fix == SALVAGE for item in reported),
    )


def _subjects(graded: list[GradedProblem]) -> tuple[str, ...]:
    return tuple(sorted({str(item.problem.subject) for item in graded if item.problem.subject}))


def _blockers(graded: list[GradedProblem]) -> tuple[Blocker, ...]:
    failures = (item for item in graded if item.failing or item.fails_somewhere)
    return tuple(dict.fromkeys(Blocker(item.failing, item.problem.fix) for item in failures))


def _no_release_accepts(rule: Rule, item: GradedProblem) -> bool:
    """Return whether a problem is valid input on which every release that reads the file fails."""
    if rule.kind != "fit" or item.severity != "error" or item.problem.cause is None:
        return False
    if Policy.CONFIGURATION_FAULT in policy_of(rule):
        return False
    # What a plain repair fixes needs no fork.
    return item.problem.fix != REPAIR and (
        not rule.target.sim or len(item.failing) == len(RELEASES)
    )


def _other_subjects(first: GradedProblem, reported: list[GradedProblem]) -> str:
    others = sorted({item.problem.subject for item in reported} - {first.problem.subject, ""})
    if len(others) > _MAX_NAMED_SUBJECTS:
        others[_MAX_NAMED_SUBJECTS:] = ["…"]
    return f" (also {', '.join(others)})" if others else ""
