"""Adding up a file's problems into one finding for each rule."""

from collections.abc import Iterable, Mapping, Sequence

from tracefix.checker.severity import Graded, grade
from tracefix.findings import SEVERITIES, Finding, Severity
from tracefix.rules._shared import DROP_BROKEN
from tracefix.rules.base import Problem, Rule

_MAX_CURES = 32
_MAX_SUBJECTS = 8

_Key = tuple[str, str | None, str | None, tuple[str, ...] | None, Severity | None, str | None, str]


class ProblemCounts:
    """For each kind of problem the first, and how many. It stays small, pickles and merges."""

    def __init__(self) -> None:
        self._entries: dict[_Key, tuple[Problem, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, rule: str, problem: Problem) -> None:
        key = (
            rule,
            problem.file,
            problem.cause,
            problem.releases,
            problem.severity,
            problem.cure,
            problem.subject,
        )
        first, times = self._entries.get(key, (problem, 0))
        if times and (problem.at.line or 0) < (first.at.line or 0):
            first = problem
        self._entries[key] = first, times + problem.times

    def extend(self, later: "ProblemCounts", lines: int, offset: int) -> None:
        """Add a later part's, which counted its lines and bytes from 0."""
        for (rule, *_), (problem, times) in later._entries.items():
            self.add(rule, problem._replace(at=problem.at.shifted(lines, offset), times=times))

    def groups(self) -> dict[tuple[str, str | None], list[Problem]]:
        """By rule and file."""
        groups: dict[tuple[str, str | None], list[Problem]] = {}
        for (rule, file, *_), (problem, times) in self._entries.items():
            groups.setdefault((rule, file), []).append(problem._replace(times=times))
        return groups


def finding_of(
    rule: Rule,
    problems: Iterable[Problem],
    file: str,
    readers: Sequence[str],
    severities: Mapping[str, Severity],
) -> Finding | None:
    """One finding, which speaks of the first of the gravest problems and counts them all."""
    graded = sorted(
        filter(None, (grade(rule, problem, readers) for problem in problems)),
        key=lambda each: (SEVERITIES.index(each.severity), each.problem.at.line or 0),
    )
    if not graded:
        return None
    gravest = [each for each in graded if each.severity == graded[0].severity]
    first, at = graded[0].problem, graded[0].problem.at
    others = sorted({each.problem.subject for each in graded} - {first.subject, ""})
    also = ", ".join(others[:_MAX_SUBJECTS] + ["…"] * (len(others) > _MAX_SUBJECTS))
    severity = severities.get(rule.name, graded[0].severity)
    return Finding(
        rule.name,
        severity,
        file,
        f"{first.message} (also {also})" if also else first.message,
        sum(each.problem.times for each in graded),
        at.line,
        at.block,
        at.warp,
        # `repair` mends errors, so it does nothing about one that the settings have lowered.
        None if graded[0].severity == "error" != severity else _fix(gravest),
        # The run gets past a quiet problem, and ends at the next.
        next((each for each in gravest if not each.is_quiet), graded[0]).symptom,
        offset=at.offset,
    )


def _fix(gravest: list[Graded]) -> str | None:
    """One command with the flags that each of them needs."""
    if gravest[0].problem.cure is None or gravest[0].severity == "note":
        return None
    release = next(filter(None, (each.release for each in gravest)), None)
    cures = list(dict.fromkeys(each.problem.cure for each in gravest))
    flags = cures if len(cures) <= _MAX_CURES else [DROP_BROKEN]
    return " ".join(filter(None, ["tracefix repair", release and f"--sim {release}", *flags]))
