"""Choosing the next pass of edits over a kernel.

A pass streams the kernel once and is checked once. A fix of the whole text has a pass to itself.
The fixes of unusual warps share one, and in each warp the first that has edits makes them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from tracefix.checker.plugins import guarded
from tracefix.findings import Finding, Severity
from tracefix.repair.edits import Edits
from tracefix.rules.base import RepairOptions, Rule
from tracefix.rules.registry import is_plugin, overrides
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_MAX_TRIES = 3
_EDITS_HELD = 4096
_RECOUNT = Action("")


class Planner:
    """For one kernel. It remembers what has been tried, so that passes come to an end."""

    def __init__(self, rules: Iterable[Rule], options: RepairOptions) -> None:
        self._rules, self._options = list(rules), options
        self._tries: Counter[tuple[str, str]] = Counter()

    def wanted(self, kernel: Kernel, findings: list[Finding]) -> list[Rule]:
        severities = {finding.rule: finding.severity for finding in findings}
        rules = self._rules
        if kernel.container_error or "truncated-kernel" in severities:
            rules = [rule for rule in rules if rule.stands_alone]
        return [
            rule
            for rule in rules
            if (overrides(rule, "fix_kernel") or overrides(rule, "fix_warp")) and kernel.body
            if self._wants(rule, severities, kernel)
        ]

    def _wants(self, rule: Rule, severities: dict[str, Severity], kernel: Kernel) -> bool:
        def ask() -> Iterator[bool]:
            yield bool(rule.wants_fix(severities.get(rule.name), kernel, self._options))

        return next(guarded(rule, ask, bool)() if is_plugin(rule) else ask())

    def passes(self, kernel: Kernel, findings: list[Finding]) -> Iterator[Callable[[], Edits]]:
        """The passes that might be made next, in order. The caller takes the first with edits."""
        wanted = self.wanted(kernel, findings)
        sharing = [rule for rule in wanted if overrides(rule, "fix_warp") and not rule.every_warp]
        for rule in wanted:
            if overrides(rule, "fix_kernel") and self._may_try(rule.name, "kernel", _MAX_TRIES):
                yield partial(self._kernel_edits, rule, kernel)
            if sharing[:1] == [rule] and self._may_try("", "warps", _MAX_TRIES):
                yield partial(self._warp_edits, sharing, kernel)
            elif (
                overrides(rule, "fix_warp")
                and rule.every_warp
                and self._may_try(rule.name, "warps", 1)
            ):
                yield partial(self._warp_edits, [rule], kernel)

    def _may_try(self, rule: str, scope: str, most: int) -> bool:
        self._tries[rule, scope] += 1
        return self._tries[rule, scope] <= most

    def _kernel_edits(self, rule: Rule, kernel: Kernel) -> Edits:
        return ((rule.name, edit) for edit in _hook(rule, rule.fix_kernel)(kernel, self._options))

    def _warp_edits(self, rules: list[Rule], kernel: Kernel) -> Edits:
        fixes = [(rule.name, _hook(rule, rule.fix_warp)) for rule in rules]
        for warp in kernel.warps(rules[0].every_warp):
            for name, fix in fixes:
                edits = _recounted(warp, partial(fix, warp, kernel, self._options))
                if first := next(edits, None):
                    yield from ((name, edit) for edit in chain([first], edits))
                    break


def _hook(rule: Rule, fix: Callable[..., Iterable[Edit]]) -> Callable[..., Iterable[Edit]]:
    return guarded(rule, fix, Edit) if is_plugin(rule) else fix


def _recounted(warp: Warp, fix: Callable[[], Iterable[Edit]]) -> Iterator[Edit]:
    """The edits, after a new `insts` if they change the number of lines. A warp is never held
    whole, so where there are many, the fix is asked once to count and once to write."""
    edits = iter(fix())
    held = list(islice(edits, _EDITS_HELD))
    growth = sum(edit.invented - edit.removed for edit in chain(held, edits))
    if growth:
        yield Edit(warp.count_offset, warp.start, markers.count_line(warp.found + growth), _RECOUNT)
    yield from held if len(held) < _EDITS_HELD else fix()
