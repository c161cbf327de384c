"""Applying a set of rules to kernels and lists."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from tracefix.checker.plugins import PluginFailure, guarded
from tracefix.checker.tally import ProblemCounts, finding_of
from tracefix.config.rule_config import RuleConfig
from tracefix.errors import TracefixError
from tracefix.findings import SEVERITIES, Finding, Severity
from tracefix.rules._shared import DROP_BROKEN
from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.rules.kernel.bad_container import BadContainer
from tracefix.rules.kernel.unreadable_file import UnreadableFile
from tracefix.rules.plugin_error import PluginError
from tracefix.rules.registry import (
    BUILT_IN,
    CACHEABLE,
    MANDATORY,
    is_plugin,
    overrides,
    rule_classes,
)
from tracefix.simulators.releases import Release
from tracefix.trace.containers.stream import OnChunk
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Warp, decode_shape, decode_use
from tracefix.trace.trace_file import TraceFile

_HOOKS = ("check_warp", "check_shape", "check_kernel", "check_raw", "check_file", "check_list")
_MAX_REMEMBERED = 1 << 16
_MAX_KERNELS_REMEMBERED = 256

_Hook = tuple[str, Callable[..., Iterable[Problem]]]


@lru_cache(maxsize=8)
def engine_for(rule_config: RuleConfig) -> "Engine":
    return Engine(rule_config)


class Engine:
    def __init__(self, rule_config: RuleConfig) -> None:
        self.target = rule_config.target
        mandatory = {rule.name for rule in MANDATORY}
        self._severities = {
            name: severity for name, severity in rule_config.severities if name not in mandatory
        }
        self._all: dict[str, Rule] = {}
        for name, rule in rule_classes(rule_config.plugins, rule_config.plugin_times).items():
            try:
                self._all[name] = rule(self.target)
            except Exception as error:
                raise TracefixError(
                    f"the plug-in rule {name} failed to start: {error!r}"
                ) from error
        self.rules = {
            name: rule
            for name, rule in self._all.items()
            if (rule_config.selected is None or name in rule_config.selected)
            and name not in rule_config.ignored
        }
        built_in = [self._all[rule.name] for rule in BUILT_IN]
        plugins = list(filter(is_plugin, self.rules.values()))
        # A built-in rule that is off still makes a change that a flag asks for, as --relabel does.
        self.repairing_rules = [*built_in, *plugins]
        self._order = {name: position for position, name in enumerate(self._all)}
        self._hooks = {hook: self._hooks_of(self.rules.values(), hook) for hook in _HOOKS}
        self._unread_hooks = {
            hook: self._hooks_of(self.repairing_rules, hook) for hook in ("check_raw", "check_file")
        }
        self._unread_severities = {
            name: severity
            for name, severity in self._severities.items()
            if is_plugin(self._all[name])
        }
        warp_rules = [rule for rule in self.rules.values() if overrides(rule, "check_warp")]
        self._usual_warp_hooks = self._hooks_of(
            (rule for rule in warp_rules if rule.every_warp), "check_warp"
        )
        # A part counts lines from its own start, which a plug-in could not know.
        self.can_split = not any(map(is_plugin, warp_rules))
        self._kernel_hooks = [*self._hooks["check_kernel"], *self._hooks["check_file"]]
        self._kernel_hooks_by_key: dict[Hashable, list[_Hook]] = {}
        self._shape_problems: dict[Dialect, dict[bytes, list[tuple[str, Problem]]]] = {}

    @staticmethod
    def _hooks_of(rules: Iterable[Rule], hook: str) -> list[_Hook]:
        return [
            (
                rule.name,
                guarded(rule, getattr(rule, hook), Problem)
                if is_plugin(rule)
                else getattr(rule, hook),
            )
            for rule in rules
            if overrides(rule, hook)
        ]

    @staticmethod
    def _run(hooks: list[_Hook], add: Callable[[str, Problem], object], *arguments: Any) -> None:
        for name, hook in hooks:
            try:
                for problem in hook(*arguments):
                    add(name, problem)
            except PluginFailure as failure:
                add(PluginError.name, Problem(str(failure), subject=name))

    def tally_warps(self, kernel: Kernel, warps: Iterable[Warp]) -> ProblemCounts:
        tally, all_hooks = ProblemCounts(), self._hooks["check_warp"]
        for warp in warps:
            self._run(
                all_hooks if warp.unusual else self._usual_warp_hooks, tally.add, warp, kernel
            )
        return tally

    def check(self, source: TraceFile, on_chunk: OnChunk | None = None) -> list[Finding]:
        """Read a kernel to its end, and judge it."""
        if isinstance(source, Kernel):
            warps = source.warps(bool(self._usual_warp_hooks), on_chunk)
            return self.judge(source, self.tally_warps(source, warps))
        if isinstance(source, RawKernel):
            source.scan(on_chunk)
        return self.judge(source, ProblemCounts())

    def judge(self, source: TraceFile, tally: ProblemCounts) -> list[Finding]:
        """The findings of a kernel that has been read, given the problems of its warps."""
        if not isinstance(source, Kernel) or source.body is None or source.container_error:
            return self._findings_of_unread(source, tally)
        self._check_kernel(source, tally)
        self._check_shapes(source, tally)
        if not tally:
            return []
        findings = self._findings(tally, source.name, self.target.readers(source), self._severities)
        # A container that could be read to its end explains nothing else.
        alone = [each for each in findings if self._all[each.rule].stands_alone]
        return findings if alone and alone[0].rule == BadContainer.name else self._main(findings)

    def _findings_of_unread(self, source: TraceFile, tally: ProblemCounts) -> list[Finding]:
        """Return why a file was not checked to its end, which no setting can hide or lower."""
        if isinstance(source, RawKernel):
            self._run(self._unread_hooks["check_raw"], tally.add, source)
        self._run(self._unread_hooks["check_file"], tally.add, source)
        readers = self.target.releases if source.is_raw else self.target.readers(source)
        findings = self._findings(tally, source.name, readers, self._unread_severities)
        of_plugins = [each for each in findings if is_plugin(self._all[each.rule])]
        return [*self._main([each for each in findings if each not in of_plugins]), *of_plugins]

    def _main(self, findings: list[Finding]) -> list[Finding]:
        """Return the findings less those that a rule which stands alone explains."""
        alone = next((each for each in findings if self._all[each.rule].stands_alone), None)
        if alone is None:
            return findings
        return [each for each in findings if each is alone or each.rule == PluginError.name]

    def _check_kernel(self, kernel: Kernel, tally: ProblemCounts) -> None:
        """Run the hooks on the whole kernel, except those that are known to find nothing."""
        key = kernel.cache_key()
        if (hooks := self._kernel_hooks_by_key.get(key)) is not None:
            self._run(hooks, tally.add, kernel)
            return
        problems = self._problems(self._kernel_hooks, kernel)
        for name, problem in problems:
            tally.add(name, problem)
        if key is not None:
            if len(self._kernel_hooks_by_key) > _MAX_KERNELS_REMEMBERED:
                self._kernel_hooks_by_key.clear()
            silent = {rule.name for rule in CACHEABLE} - {name for name, _ in problems}
            self._kernel_hooks_by_key[key] = [
                hook for hook in self._kernel_hooks if hook[0] not in silent
            ]

    def _problems(self, hooks: list[_Hook], *arguments: Any) -> list[tuple[str, Problem]]:
        found: list[tuple[str, Problem]] = []
        self._run(hooks, lambda name, problem: found.append((name, problem)), *arguments)
        return found

    def _check_shapes(self, kernel: Kernel, tally: ProblemCounts) -> None:
        header, body = kernel.header, kernel.body
        assert header.layout is not None and body is not None
        dialect = Dialect(
            header.binary_version,
            header.tracer_version,
            header.layout.lineinfo,
            header.layout.hopper,
        )
        if (
            len(self._shape_problems) > 64
            or len(self._shape_problems.get(dialect, ())) > _MAX_REMEMBERED
        ):
            self._shape_problems.clear()
        known = self._shape_problems.setdefault(dialect, {})
        for key in filterfalse(known.__contains__, body.shapes):
            known[key] = self._problems(self._hooks["check_shape"], decode_shape(key), dialect)
        for key in filter(known.__getitem__, body.shapes):
            use = decode_use(body.shapes[key])
            for name, problem in known[key]:
                tally.add(name, problem._replace(at=use.place, times=use.lines))

    def check_list(
        self, listing: KernelList, folder: Folder, only: Rule | None = None
    ) -> list[Finding]:
        if listing.unreadable:
            return [self.unreadable(listing.name, f"the list {listing.fault}")]
        tally = ProblemCounts()
        hooks = self._hooks_of([only], "check_list") if only else self._hooks["check_list"]
        self._run(hooks, tally.add, listing, folder)
        return self._findings(tally, listing.name, self.target.releases, self._severities)

    def summaries(self, also: Iterable[str]) -> dict[str, str]:
        """Of the rules that are on, and of those that cannot be turned off and have spoken."""
        return {name: self._all[name].summary() for name in (*self.rules, *sorted(set(also)))}

    def unreadable(self, file: str, message: str, is_kernel: bool = False) -> Finding:
        """An error whatever the settings say."""
        problem = (
            Problem(message, cure=DROP_BROKEN, cause="unreadable")
            if is_kernel
            else Problem(message)
        )
        readers = [release.name for release in self.target.releases]
        finding = finding_of(self._all[UnreadableFile.name], [problem], file, readers, {})
        assert finding is not None
        return finding

    def _findings(
        self,
        tally: ProblemCounts,
        file: str,
        releases: Iterable[Release],
        severities: Mapping[str, Severity],
    ) -> list[Finding]:
        readers = [release.name for release in releases]
        groups = sorted(tally.groups().items(), key=lambda item: self._order[item[0][0]])
        findings = (
            finding_of(self._all[name], problems, other_file or file, readers, severities)
            for (name, other_file), problems in groups
        )
        return sorted(
            filter(None, findings), key=lambda finding: SEVERITIES.index(finding.severity)
        )
