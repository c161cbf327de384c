"""Adding up a file's problems, and grading them into findings."""

from collections.abc import Iterable, Mapping, Sequence

from tracefix.findings import SEVERITIES, Finding, Severity
from tracefix.rules.common import SALVAGE
from tracefix.rules.contract import REPAIR, Problem, Rule
from tracefix.simulators.symptoms import CAUSES

_DEFAULT: dict[str, Severity] = {
    "damage": "error",
    "fit": "warning",
    "warning": "warning",
    "note": "note",
}
_MOST_SUBJECTS = 8

_Key = tuple[str, str | None, str | None, tuple[str, ...] | None, Severity | None, str | None, str]


class Tally:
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

    def extend(self, later: "Tally", lines: int, offset: int) -> None:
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
    graded = [(grade, problem) for problem in problems if (grade := _grade(rule, problem, readers))]
    if not graded:
        return None
    graded.sort(key=lambda item: (SEVERITIES.index(item[0][0]), item[1].at.line or 0))
    (severity, symptom, release), first = graded[0]
    message = first.message
    if others := sorted({problem.subject for _, problem in graded} - {first.subject, ""}):
        message += (
            f" (also {', '.join(others[:_MOST_SUBJECTS])}{', …' * (len(others) > _MOST_SUBJECTS)})"
        )
    fix = None
    if first.cure is not None and severity != "note":
        fix = " ".join(
            filter(None, ["tracefix repair", release and f"--sim {release}", first.cure])
        )
    times = sum(problem.times for _, problem in graded)
    at = first.at
    return Finding(
        rule.name,
        severities.get(rule.name, severity),
        file,
        message,
        times,
        at.line,
        at.block,
        at.warp,
        fix,
        symptom,
        offset=at.offset,
    )


def _grade(
    rule: Rule, problem: Problem, readers: Sequence[str]
) -> tuple[Severity, str | None, str | None] | None:
    """The severity, what the user would see, and the release to repair for; or nothing."""
    sim, severity = rule.target.sim, problem.severity or _DEFAULT[rule.kind]
    if problem.cause is None:
        return (
            "error" if sim and rule.kind == "fit" and not problem.severity else severity,
            None,
            sim,
        )
    symptoms = [
        (symptom, met)
        for symptom in CAUSES[problem.cause].symptoms
        if (
            met := [
                release
                for release in symptom.releases
                if (release in readers or not (sim or rule.kind == "fit"))
                and (problem.releases is None or release in problem.releases)
            ]
        )
    ]
    if not symptoms:
        return None if rule.kind == "fit" else ("note", f"{sim}: runs as it should", sim)
    text = " | ".join(f"{', '.join(met)}: {symptom}" for symptom, met in symptoms)
    if sim:
        return symptoms[0][0].severity, text, sim
    if rule.kind != "fit" or problem.cure not in (REPAIR, SALVAGE):
        return severity, text, None
    # `repair` mends errors, so the cure names a release on which this is one.
    aborting = (met for symptom, met in symptoms if symptom.severity == "error")
    return severity, text, next(aborting, CAUSES[problem.cause].symptoms[0].releases)[0]
