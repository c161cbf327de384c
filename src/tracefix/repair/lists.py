"""What `repair` does to a list, before its kernels are mended and after."""

from collections.abc import Iterable, Iterator

from tracefix.checker.engine import engine_for
from tracefix.checker.folders import errors_in
from tracefix.checker.plugins import PluginFailure, guarded
from tracefix.checker.repair_policy import crash_tail
from tracefix.config.rule_config import RuleConfig
from tracefix.repair.kernel import KernelResult
from tracefix.results import Change
from tracefix.rules.base import ListFix, Rule
from tracefix.rules.kernel.stale_kernel import StaleKernel, list_of_later_run
from tracefix.rules.lists.not_grouped import NotGrouped
from tracefix.rules.registry import is_plugin, overrides
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, parse_list

_CRASHED = "took {count} cut or missing kernel{s} off the end of the list"
_BROKEN = "took {count} broken kernel{s} off the list"
_STALE = "took {count} kernel{s} of an earlier tracing run off the list"
_NOT_SIMULATED = "results leave those kernels out; their files stay on disk"


class ListRepair:
    """One list as it was and as it is to be, with the changes between."""

    def __init__(self, listing: KernelList, folder: Folder, rule_config: RuleConfig) -> None:
        self.before = self.after = listing
        self.changes: list[Change] = []
        self.notices: list[str] = []
        self._folder, self._engine = folder, engine_for(rule_config)
        self._verifier = engine_for(rule_config.for_verification())

    def fix(self) -> None:
        """Apply the rules' own fixes. Twice, since a rebuilt list's lines may need mending too."""
        if self.after.context in self._folder.retraced and self.after.kernels:
            self._apply(StaleKernel.name, list_of_later_run(self.after, self._folder))
        for rule in [*self._engine.rules.values()] * 2:
            try:
                for fix in self._fixes(rule):
                    if not (is_plugin(rule) and self._adds_errors(rule, fix.listing)):
                        self._apply(rule.name, fix)
            except PluginFailure as failure:
                self.notices.append(str(failure))

    def _apply(self, rule: str, fix: ListFix | None) -> None:
        if fix:
            self.after, (what, accuracy) = fix.listing, fix.action
            self.changes.append(Change(rule, self.after.name, what, fix.times, accuracy=accuracy))

    def _adds_errors(self, rule: Rule, fixed: KernelList) -> bool:
        """Return whether the fixed list has errors that the list has not, and say so if it has."""
        before, after = (
            errors_in(
                self._verifier.check_list(parse_list(each.name, each.to_bytes()), self._folder)
            )
            for each in (self.after, fixed)
        )
        notice = (
            f"{rule.name} did not change {fixed.name}, since its fix would leave "
            f"{', '.join(sorted(after - before))}"
        )
        if after - before and notice not in self.notices:
            self.notices.append(notice)
        return bool(after - before)

    def _fixes(self, rule: Rule) -> Iterable[ListFix]:
        listing, folder = self.after, self._folder
        if listing.fault or not overrides(rule, "fix_list"):
            return ()
        # Raw kernels that the list should go on with are findings of their own files.
        if not isinstance(rule, NotGrouped) and rule.name not in errors_in(
            self._engine.check_list(listing, folder, rule)
        ):
            return ()

        def ask() -> Iterator[ListFix]:
            yield from filter(None, [rule.fix_list(listing, folder)])

        return guarded(rule, ask, ListFix)() if is_plugin(rule) else ask()

    def follow(self, mended: dict[str, KernelResult], drop_broken: bool) -> None:
        """Give the kernels the names that they now have, and take off those that leave."""
        if not self.before.kernels and not any(each.name for each in mended.values()):
            # A list of kernels that could not be grouped would only hide what is wrong.
            self.after = self.before
            return

        def errors_of(name: str) -> set[str]:
            if name in mended:
                return errors_in(mended[name].findings)
            return {"missing-kernel"} & self._engine.rules.keys()

        kernels = [entry.name for entry in self.after.kernels]
        is_retraced = self.after.context in self._folder.retraced
        stale = [name for name in kernels if is_retraced and StaleKernel.name in errors_of(name)]
        if stale and stale == kernels:
            # The later run's memcpys must not end up with the earlier run's kernels.
            self.after, self.changes = self.before, []
            return
        leaving = dict.fromkeys(filter(errors_of, kernels) if drop_broken else (), _BROKEN)
        # Once the list is the later run's, nothing may show any more that these are not.
        leaving |= dict.fromkeys(stale, _STALE)
        leaving |= dict.fromkeys(crash_tail(kernels, errors_of), _CRASHED)
        if kernels and leaving.keys() >= set(kernels):
            # An empty list cures nothing, and the next repair would fill it from the file names.
            self.notices.append(f"{self.after.name} keeps its broken kernels: it has no others")
            leaving = {}
        for name, what in leaving.items():
            rule = min(errors_of(name) - {StaleKernel.name}, default=StaleKernel.name)
            self.changes.append(Change(rule, name, what, accuracy=_NOT_SIMULATED))
        self._take_off(leaving)
        self.after = self.after.renamed(
            {name: each.name for name, each in mended.items() if each.name and each.name != name}
        )

    def _take_off(self, kernels: Iterable[str]) -> None:
        longer, self.after = self.after, self.after.without(kernels)
        lines = len(longer.entries) - len(self.after.entries)
        if copies := lines - (len(longer.kernels) - len(self.after.kernels)):
            what = "dropped {count} copy line{s} after the last kernel"
            self.changes.append(Change("trailing-memcpy", longer.name, what, copies))
