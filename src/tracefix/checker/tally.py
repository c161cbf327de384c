"""Counting a file's problems in constant memory."""

from collections.abc import Callable, Hashable, Iterable

from tracefix.rules.base import Problem

# The rule, and the fields in which its problems must agree to be counted together. It is a plain
# tuple because one is made for every faulty warp.
_Kind = tuple[str, str | None, Hashable]


class ProblemCounts:
    """The first problem of each kind, and how many there are. It pickles and merges."""

    def __init__(self) -> None:
        self._entries: dict[_Kind, tuple[Problem, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def frozen(self) -> Hashable:
        """Return a value that is equal for equal counts."""
        return tuple(self._entries.items())

    def add(self, rule: str, problem: Problem) -> None:
        """Count a problem that this rule found."""
        details = problem.cause, problem.releases, problem.severity, problem.fix, problem.subject
        kind = rule, problem.file, details
        first, times = self._entries.get(kind, (problem, 0))
        if times and (problem.at.line or 0) < (first.at.line or 0):
            first = problem
        self._entries[kind] = first, times + problem.times

    def add_all(self, problems: Iterable[tuple[str, Problem]]) -> None:
        """Count problems, each of which comes with its rule's name."""
        for rule, problem in problems:
            self.add(rule, problem)

    def extend(self, later: "ProblemCounts", lines: int, offset: int) -> None:
        """Add the problems of a later part of the file, which starts at that line and offset."""
        for (rule, _, _), (problem, times) in later._entries.items():
            self.add(rule, problem._replace(at=problem.at.shifted(lines, offset), times=times))

    def revised(self, revise: Callable[[str, Problem], Problem]) -> "ProblemCounts":
        """Return the counts with each problem replaced. `revise` is also given its rule's name."""
        counts = ProblemCounts()
        for (rule, _, _), (problem, times) in self._entries.items():
            counts.add(rule, revise(rule, problem._replace(times=times)))
        return counts

    def by_rule_and_file(self) -> dict[tuple[str, str | None], list[Problem]]:
        """Return the first problem of each kind, with the total count as its `times`."""
        groups: dict[tuple[str, str | None], list[Problem]] = {}
        for (rule, file, _), (problem, times) in self._entries.items():
            groups.setdefault((rule, file), []).append(problem._replace(times=times))
        return groups
