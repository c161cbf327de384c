"""What `repair` does to a kernel list, before and after it repairs the kernels."""

from collections.abc import Iterable

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding, error_rules, errors
from tracefix.checker.plugins import PluginFailure, blaming, validated
from tracefix.checker.repair_policy import can_drop, crash_tail
from tracefix.config.rule_config import RuleConfig
from tracefix.repair.context import KernelResult
from tracefix.results import Change
from tracefix.rules.base import ListFix, Rule, overrides
from tracefix.rules.kernel.stale_kernel import StaleKernel, list_of_later_run
from tracefix.rules.lists.missing_kernel import MissingKernel
from tracefix.rules.lists.trailing_memcpy import DROPPED_MEMCPYS, TrailingMemcpy
from tracefix.rules.policy import Policy
from tracefix.rules.registry import is_plugin, policy_of
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, parse_list

_CRASHED = "took {count} truncated or missing kernel{s} off the end of the list"
_BROKEN = "took {count} broken kernel{s} off the list"
_STALE = "took {count} kernel{s} of an earlier tracing run off the list"
_NOT_SIMULATED = "results leave those kernels out; their files stay on disk"
# A list that one rule rebuilds may have lines that an earlier rule has to fix.
_FIX_ROUNDS = 2


class ListRepair:
    """One list as it was and as it will be, with the changes between the two."""

    def __init__(self, listing: KernelList, folder: Folder, rule_config: RuleConfig) -> None:
        self.before = self.after = listing
        self.changes: list[Change] = []
        self.notices: list[str] = []
        self._folder, self._engine = folder, engine_for(rule_config)
        self._verifier = engine_for(rule_config.for_verification())

    def apply_fixes(self) -> None:
        """Apply each rule's `fix_list`."""
        if self._is_retraced and self.after.kernels:
            self._apply(StaleKernel.name, list_of_later_run(self.after, self._folder))
        for _ in range(_FIX_ROUNDS):
            for rule in self._engine.rules.values():
                try:
                    self._apply(rule.name, self._fix_of(rule))
                except PluginFailure as failure:
                    self.notices.append(str(failure))

    @property
    def _is_retraced(self) -> bool:
        return self.after.context in self._folder.retraced

    def _apply(self, rule: str, fix: ListFix | None) -> None:
        if fix:
            self.after = fix.listing
            what, accuracy = fix.action
            self.changes.append(Change(rule, self.after.name, what, fix.times, accuracy=accuracy))

    def _fix_of(self, rule: Rule) -> ListFix | None:
        listing, folder = self.after, self._folder
        if listing.fault or not overrides(rule, "fix_list"):
            return None
        # The raw kernels that should follow the list are reported in their own files, not in it.
        is_always_asked = Policy.NEEDS_GROUPING in policy_of(rule)
        if not is_always_asked and rule.name not in error_rules(
            self._engine.check_list(listing, folder, rule)
        ):
            return None
        if not is_plugin(rule):
            return rule.fix_list(listing, folder)
        listing.unpack()
        with blaming(rule):
            fix = rule.fix_list(listing, folder)
            fix = validated(fix, ListFix, "fix_list") if fix else None
        return fix if fix and self._adds_no_error(rule, fix.listing) else None

    def _adds_no_error(self, rule: Rule, fixed: KernelList) -> bool:
        """Return whether a plug-in's version of the list is safe, and add a notice if it is not."""
        added = self._errors_once_written(fixed) - self._errors_once_written(self.after)
        notice = (
            f"{rule.name} did not change {fixed.name}, "
            f"because its fix would add errors: {', '.join(sorted(added))}"
        )
        if added and notice not in self.notices:
            self.notices.append(notice)
        return not added

    def _errors_once_written(self, listing: KernelList) -> set[str]:
        written = parse_list(listing.name, listing.to_bytes())
        return error_rules(self._verifier.check_list(written, self._folder))

    def follow_kernels(self, results: dict[str, KernelResult], drop_broken: bool) -> None:
        """Give the kernels the names that they now have, and take off those that must go."""
        if not self.before.kernels and not any(result.name for result in results.values()):
            # A list of kernels that could not be grouped would only hide what is wrong.
            self.after = self.before
            return
        kernels = [entry.name for entry in self.after.kernels]
        faulty = {name: found for name in kernels if (found := self._errors_of(name, results))}
        stale = [
            name
            for name in kernels
            if self._is_retraced and errors(faulty.get(name, []), Policy.OTHER_TRACING_RUN)
        ]
        if stale and stale == kernels:
            # The later run's memcpys must not end up with the earlier run's kernels.
            self.after, self.changes = self.before, []
            return

        crashed = {name for name, found in faulty.items() if errors(found, Policy.CRASH_SYMPTOM)}
        leaving = dict.fromkeys(faulty if drop_broken else (), _BROKEN)
        # Once the list is the later run's, nothing would show any more that these are not.
        leaving |= dict.fromkeys(stale, _STALE)
        leaving |= dict.fromkeys(crash_tail(kernels, crashed), _CRASHED)
        if leaving and not can_drop(len(leaving), len(set(kernels))):
            self.notices.append(
                f"no kernel was taken off {self.after.name}, because the list would be empty"
            )
            leaving = {}
        for name, what in leaving.items():
            reason = min(
                faulty[name], key=lambda found: (found.has(Policy.OTHER_TRACING_RUN), found.rule)
            )
            self.changes.append(Change(reason.rule, name, what, accuracy=_NOT_SIMULATED))
        if leaving:
            self._take_off(leaving)
        new_names = {
            name: result.name
            for name, result in results.items()
            if result.name and result.name != name
        }
        if new_names:
            self.after = self.after.renamed(new_names)

    def _errors_of(self, name: str, results: dict[str, KernelResult]) -> list[FileFinding]:
        if name in results:
            return errors(results[name].findings)
        if MissingKernel.name in self._engine.rules:
            return [FileFinding.error(MissingKernel, name, "the file does not exist")]
        return []

    def _take_off(self, kernels: Iterable[str]) -> None:
        longer, self.after = self.after, self.after.without(kernels)
        dropped_lines = len(longer.entries) - len(self.after.entries)
        if memcpys := dropped_lines - (len(longer.kernels) - len(self.after.kernels)):
            self.changes.append(
                Change(TrailingMemcpy.name, longer.name, DROPPED_MEMCPYS.what, memcpys)
            )
