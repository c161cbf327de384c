"""Choosing the next pass of edits over a kernel.

A pass streams the kernel once and is checked once. A `fix_kernel` has a pass to itself, and so has
a `fix_warp` that wants every warp. The fixes of unusual warps share a pass, in which each warp is
changed by the first rule that has edits for it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, islice

from tracefix.checker.file_finding import FileFinding
from tracefix.checker.plugins import blaming, guarded_hook
from tracefix.checker.repair_policy import options_for
from tracefix.findings import Severity
from tracefix.repair.edits import Edits, RuleEdit
from tracefix.repair.mask_batches import MaskBatcher
from tracefix.rules.base import RepairOptions, Rule, overrides
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.rules.registry import is_plugin
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

# A fix may need another pass for what its first one uncovered, but a faulty one must come to an
# end. Whatever is left then is reported as an error of the repaired kernel.
_MAX_PASSES = 3
_MAX_HELD_EDITS = 4096
_UNREPORTED = Action("")


class FixingRules:
    """Those of some rules that can fix a kernel."""

    def __init__(self, rules: Iterable[Rule], options: RepairOptions) -> None:
        self._rules = [
            rule for rule in rules if overrides(rule, "fix_kernel") or overrides(rule, "fix_warp")
        ]
        self._options = options
        self.to_ask = lru_cache(maxsize=256)(self._to_ask)

    def _to_ask(self, *reported: str) -> list[Rule]:
        """Return the rules that may want to fix a kernel in which these rules have findings."""
        return [
            rule
            for rule in self._rules
            if rule.name in reported or not _needs_finding(rule, self._options)
        ]


def _needs_finding(rule: Rule, options: RepairOptions) -> bool:
    if isinstance(rule, BuiltInRule) and not is_plugin(rule):
        return not rule.fixes_without_finding(options)
    return not overrides(rule, "wants_fix")


class Planner:
    """Proposes the passes for one kernel, and remembers what has been tried."""

    def __init__(self, rules: FixingRules, options: RepairOptions) -> None:
        self._rules = rules
        self._given_options = options
        self._tries: dict[Hashable, int] = {}

    def passes(self, kernel: Kernel, findings: list[FileFinding]) -> Iterator[Callable[[], Edits]]:
        """Yield the passes that might come next. The caller takes the first that has edits."""
        # A pass keeps its own options, because a dry run makes its edits again after later passes.
        options = options_for(findings, self._given_options)
        wanted = self._wanted_rules(kernel, findings, options)
        if not wanted:
            return
        sharing = list(filter(_shares_warp_pass, wanted))
        for rule in wanted:
            if overrides(rule, "fix_kernel") and self._take_attempt(
                (rule.name, "kernel"), _MAX_PASSES
            ):
                yield partial(_kernel_edits, rule, kernel, options)
            if sharing and rule is sharing[0]:
                if self._take_attempt("shared", _MAX_PASSES):
                    yield partial(_warp_edits, sharing, kernel, options)
            elif (
                overrides(rule, "fix_warp")
                and rule.every_warp
                and self._take_attempt((rule.name, "warps"), 1)
            ):
                yield partial(_warp_edits, [rule], kernel, options)

    def _wanted_rules(
        self, kernel: Kernel, findings: list[FileFinding], options: RepairOptions
    ) -> list[Rule]:
        severities = {finding.rule: finding.severity for finding in findings if finding.is_reported}
        return [
            rule
            for rule in self._rules.to_ask(*severities)
            if (rule.stands_alone or not _is_incomplete(kernel, findings))
            and _wants_fix(rule, severities.get(rule.name), kernel, options)
        ]

    def _take_attempt(self, key: Hashable, max_tries: int) -> bool:
        self._tries[key] = self._tries.get(key, 0) + 1
        return self._tries[key] <= max_tries


def _wants_fix(
    rule: Rule, severity: Severity | None, kernel: Kernel, options: RepairOptions
) -> bool:
    try:
        return bool(rule.wants_fix(severity, kernel, options))
    except (Exception, SystemExit):
        # This runs for each rule and file, so it enters the context only after a failure.
        with blaming(rule):
            raise


def _kernel_edits(rule: Rule, kernel: Kernel, options: RepairOptions) -> Edits:
    for edit in guarded_hook(rule, "fix_kernel", Edit)(kernel, options):
        yield RuleEdit(rule.name, edit)


def _warp_edits(rules: list[Rule], kernel: Kernel, options: RepairOptions) -> Edits:
    fixes = [(rule.name, guarded_hook(rule, "fix_warp", Edit)) for rule in rules]

    def edits_of(warp: Warp) -> Edits:
        for name, fix in fixes:
            edits = _with_new_count(warp, partial(fix, warp, kernel, options))
            if first := next(edits, None):
                yield from (RuleEdit(name, edit) for edit in chain([first], edits))
                break

    # Only the first rule is sure to get each warp for which it has edits.
    rule = rules[0]
    if isinstance(rule, BuiltInRule) and not rule.every_warp and not is_plugin(rule):
        return MaskBatcher(rule, kernel, options).edits(edits_of)
    return chain.from_iterable(map(edits_of, kernel.warps(every=rule.every_warp)))


def _is_incomplete(kernel: Kernel, findings: list[FileFinding]) -> bool:
    return bool(kernel.container_error) or any(each.has(Policy.TRUNCATION) for each in findings)


def _shares_warp_pass(rule: Rule) -> bool:
    return overrides(rule, "fix_warp") and not rule.every_warp


def _with_new_count(warp: Warp, fix: Callable[[], Iterable[Edit]]) -> Iterator[Edit]:
    """Yield a fix's edits, after a new `insts` line if they change the number of lines.

    A warp is never held in memory, so a fix with many edits is called once to count them and once
    to write them.
    """
    edits = iter(fix())
    held = list(islice(edits, _MAX_HELD_EDITS))
    if growth := sum(edit.invented - edit.removed for edit in chain(held, edits)):
        count_line = markers.count_line(warp.found + growth)
        yield Edit(warp.count_offset, warp.start, count_line, _UNREPORTED)
    yield from held if len(held) < _MAX_HELD_EDITS else fix()
