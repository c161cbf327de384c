"""Applying a set of rules to kernels and lists."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from tracefix.errors import TracefixError
from tracefix.findings import SEVERITIES, Finding, Severity
from tracefix.rules.catalogue import BUILT_IN
from tracefix.rules.common import DROP_BROKEN
from tracefix.rules.containers import BadContainer, UnreadableFile
from tracefix.rules.contract import Dialect, Problem, Rule
from tracefix.rules.plugins import PluginError, PluginFailure, guarded, load_rules
from tracefix.rules.tally import Tally, finding_of
from tracefix.simulators.target import Target
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel, OnChunk, Source
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Warp, decode_shape, decode_use

_HOOKS = ("check_warp", "check_shape", "check_kernel", "check_raw", "check_file", "check_list")
_MOST_REMEMBERED = 1 << 16
_MOST_KERNELS_REMEMBERED = 256

_Hook = tuple[str, Callable[..., Iterable[Problem]]]


@dataclass(frozen=True)
class Profile:
    """Which rules to apply, and for what. It pickles, so that any worker can build the engine."""

    target: Target = field(default_factory=Target)
    plugins: tuple[str, ...] = ()
    # None stands for all.
    selected: frozenset[str] | None = None
    ignored: frozenset[str] = frozenset()
    severities: tuple[tuple[str, Severity], ...] = ()
    # Changes with the plug-ins' files, so that an engine is not reused after one was edited.
    plugin_times: tuple[int, ...] = ()


@lru_cache(maxsize=8)
def rule_classes(plugins: tuple[str, ...], times: tuple[int, ...] = ()) -> dict[str, type[Rule]]:
    classes: dict[str, type[Rule]] = {}
    for rule in (*BUILT_IN, *load_rules(plugins)):
        if classes.setdefault(rule.name, rule) is not rule:
            raise TracefixError(f"a plug-in's rule is named {rule.name}, and so is another rule")
    return classes


@lru_cache(maxsize=8)
def engine_for(profile: Profile) -> "Engine":
    return Engine(profile)


def overrides(rule: Rule, hook: str) -> bool:
    return getattr(type(rule), hook) is not getattr(Rule, hook)


def is_plugin(rule: Rule) -> bool:
    return type(rule) not in BUILT_IN


class Engine:
    def __init__(self, profile: Profile) -> None:
        self.target = profile.target
        self._severities = dict(profile.severities)
        self._all: dict[str, Rule] = {}
        for name, rule in rule_classes(profile.plugins, profile.plugin_times).items():
            try:
                self._all[name] = rule(self.target)
            except Exception as error:
                raise TracefixError(
                    f"the plug-in rule {name} failed to start: {error!r}"
                ) from error
        self.rules = {
            name: rule
            for name, rule in self._all.items()
            if (profile.selected is None or name in profile.selected)
            and name not in profile.ignored
        }
        self._order = {name: position for position, name in enumerate(self._all)}
        self._hooks = {hook: self._hooks_of(self.rules.values(), hook) for hook in _HOOKS}
        self._why_unread = self._hooks_of((self._all[rule.name] for rule in BUILT_IN), "check_file")
        warp_rules = [rule for rule in self.rules.values() if overrides(rule, "check_warp")]
        self._every_warp = any(rule.every_warp for rule in warp_rules)
        # A part counts lines from its own start, which a plug-in could not know.
        self.can_split = not any(map(is_plugin, warp_rules))
        plugins = {name for name, rule in self.rules.items() if is_plugin(rule)}
        whole = [*self._hooks["check_kernel"], *self._hooks["check_file"]]
        self._own_whole_hooks = [hook for hook in whole if hook[0] not in plugins]
        self._plugin_whole_hooks = [hook for hook in whole if hook[0] in plugins]
        self._whole_problems: dict[Hashable, list[tuple[str, Problem]]] = {}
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

    def tally_warps(self, kernel: Kernel, warps: Iterable[Warp]) -> Tally:
        tally, hooks = Tally(), self._hooks["check_warp"]
        for warp in warps:
            self._run(hooks, tally.add, warp, kernel)
        return tally

    def check(self, source: Source, on_chunk: OnChunk | None = None) -> list[Finding]:
        """Read a kernel to its end, and judge it."""
        if isinstance(source, Kernel):
            return self.judge(
                source, self.tally_warps(source, source.warps(self._every_warp, on_chunk))
            )
        if isinstance(source, RawKernel) and source.survey is None:
            source.read(on_chunk=on_chunk)
        return self.judge(source, Tally())

    def judge(self, source: Source, tally: Tally) -> list[Finding]:
        """The findings of a kernel that has been read, given the problems of its warps."""
        was_read = isinstance(source, Kernel) and source.body is not None and not source.damage
        if isinstance(source, Kernel) and was_read:
            self._check_whole(source, tally)
            self._check_shapes(source, tally)
        elif isinstance(source, RawKernel):
            self._run(self._hooks["check_raw"], tally.add, source)
        if not was_read:
            # Whichever rules are on, a file that was not read to its end is not called clean.
            self._run(self._why_unread, tally.add, source)
        if not tally:
            return []
        readers = (
            self.target.readers(source) if isinstance(source, Kernel) else self.target.releases
        )
        findings = self._findings(tally, source.name, [release.name for release in readers])
        alone = [each for each in findings if self._all[each.rule].stands_alone]
        if alone and not (alone[0].rule == BadContainer.name and was_read):
            return alone[:1]
        return findings

    def _check_whole(self, kernel: Kernel, tally: Tally) -> None:
        """Most of a folder is like a kernel before it. Our rules find the same in kernels that
        are alike, so they are not asked again; a plug-in may look at anything, and is."""
        likeness = kernel.likeness()
        problems = self._whole_problems.get(likeness)
        if problems is None:
            problems = self._problems(self._own_whole_hooks, kernel)
            if len(self._whole_problems) > _MOST_KERNELS_REMEMBERED:
                self._whole_problems.clear()
            # Lines of the header are the same in all of them, and those of the body are not.
            if likeness and not any(problem.at.offset for _, problem in problems):
                self._whole_problems[likeness] = problems
        for name, problem in problems:
            tally.add(name, problem)
        self._run(self._plugin_whole_hooks, tally.add, kernel)

    def _problems(self, hooks: list[_Hook], *arguments: Any) -> list[tuple[str, Problem]]:
        found: list[tuple[str, Problem]] = []
        self._run(hooks, lambda name, problem: found.append((name, problem)), *arguments)
        return found

    def _check_shapes(self, kernel: Kernel, tally: Tally) -> None:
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
            or len(self._shape_problems.get(dialect, ())) > _MOST_REMEMBERED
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
        tally = Tally()
        hooks = self._hooks_of([only], "check_list") if only else self._hooks["check_list"]
        self._run(hooks, tally.add, listing, folder)
        return self._findings(
            tally, listing.name, [release.name for release in self.target.releases]
        )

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

    def _findings(self, tally: Tally, file: str, readers: Sequence[str]) -> list[Finding]:
        groups = sorted(tally.groups().items(), key=lambda item: self._order[item[0][0]])
        findings = (
            finding_of(self._all[name], problems, other_file or file, readers, self._severities)
            for (name, other_file), problems in groups
        )
        return sorted(
            filter(None, findings), key=lambda finding: SEVERITIES.index(finding.severity)
        )
