"""Applying a set of rules to one kernel or one list."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding, errors, with_kernel_name
from tracefix.checker.hooks import KernelChecks, ShapeChecks, hooks_of, run_hooks
from tracefix.checker.repair_policy import is_salvageable
from tracefix.checker.summarise import summarise
from tracefix.checker.tally import ProblemCounts
from tracefix.config.rule_config import RuleConfig
from tracefix.errors import TracefixError
from tracefix.findings import SEVERITIES, Severity
from tracefix.rules.base import Problem, Rule, overrides
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.kernel.unreadable_file import UnreadableFile
from tracefix.rules.policy import Policy
from tracefix.rules.registry import is_plugin, names_with, policy_of
from tracefix.rules.salvage import SalvagedRule
from tracefix.rules.salvageable import lacks_complete_cluster
from tracefix.simulators.releases import Release, release_names
from tracefix.trace._scanner import WarpBatch
from tracefix.trace.containers.stream import OnChunk
from tracefix.trace.folder import Folder
from tracefix.trace.interning import interned
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.reader import KernelFile
from tracefix.trace.summaries import Warp
from tracefix.trace.trace_file import TraceFile

_MAX_REMEMBERED_LAUNCHES = 4096


@lru_cache(maxsize=8)
def engine_for(rule_config: RuleConfig) -> "Engine":
    """Return this process's engine for a configuration."""
    return Engine(rule_config)


class Engine:
    """The rules of one configuration, with the answers that they have given so far."""

    def __init__(self, rule_config: RuleConfig) -> None:
        self.target = rule_config.target
        self._all = {name: self._start(rule) for name, rule in rule_config.rule_classes().items()}
        self._positions = {name: position for position, name in enumerate(self._all)}
        # The rules that are on, by name.
        self.rules = {name: rule for name, rule in self._all.items() if rule_config.is_on(name)}
        # The rules that are on, and the built-in ones that are off.
        # A built-in rule that is off still makes a change that a flag asks for, as --relabel does,
        # and still says why a file could not be read.
        self.rules_including_disabled = [
            rule for name, rule in self._all.items() if name in self.rules or not is_plugin(rule)
        ]

        mandatory = names_with(Policy.MANDATORY)
        self._severities = {
            name: level for name, level in rule_config.severities if name not in mandatory
        }
        self._plugin_severities = {
            name: level for name, level in self._severities.items() if is_plugin(self._all[name])
        }

        rules = list(self.rules.values())
        warp_rules = [rule for rule in rules if overrides(rule, "check_warp")]
        self._unusual_warp_hooks = hooks_of(warp_rules, "check_warp")
        self._usual_warp_hooks = hooks_of(
            (rule for rule in warp_rules if rule.every_warp), "check_warp"
        )
        # Only then can warps be interned, or a file be scanned in parts: a part gives only its
        # unusual warps, and counts lines from its own start.
        self.needs_only_signatures = not any(
            rule.every_warp or is_plugin(rule) for rule in warp_rules
        )
        self._has_plugins = any(map(is_plugin, rules))
        of_summary = [rule for rule in rules if Policy.USES_SUMMARY_ONLY in policy_of(rule)]
        self._summary_hooks = hooks_of(of_summary, "check_kernel")
        self._kernel_checks = KernelChecks([rule for rule in rules if rule not in of_summary])
        self._shape_checks = ShapeChecks(rules)
        self._launch_findings: dict[Hashable, list[FileFinding]] = {}
        self._list_hooks = hooks_of(rules, "check_list")
        self._raw_hooks = hooks_of(self.rules_including_disabled, "check_raw")
        self._file_hooks = hooks_of(self.rules_including_disabled, "check_file")

    def _start(self, rule: type[Rule]) -> Rule:
        try:
            return rule(self.target)
        except Exception as error:
            raise TracefixError(
                f"the plug-in rule {rule.name} failed to start: {error!r}"
            ) from error

    def check(self, file: TraceFile, on_chunk: OnChunk | None = None) -> list[FileFinding]:
        """Read a kernel to its end, and return its findings, the most severe first."""
        counts = ProblemCounts()
        if isinstance(file, Kernel):
            if self.needs_only_signatures:
                self.check_batches(file, file.unusual_warps(on_chunk), counts)
            else:
                self.check_warps(file, file.warps(bool(self._usual_warp_hooks), on_chunk), counts)
        elif isinstance(file, RawKernel):
            file.scan(on_chunk)
        return self.finalize(file, counts)

    def check_warps(self, kernel: Kernel, warps: Iterable[Warp], counts: ProblemCounts) -> None:
        """Add the problems of some warps to `counts`."""
        for warp in warps:
            hooks = self._unusual_warp_hooks if warp.unusual else self._usual_warp_hooks
            for rule, problem in run_hooks(hooks, warp, kernel):
                counts.add(rule, problem)

    def check_batches(
        self, kernel: Kernel, batches: Iterator[WarpBatch], counts: ProblemCounts
    ) -> None:
        """Do as `check_warps` does for unusual warps, but judge each signature only once.

        That requires `needs_only_signatures`: only our own rules promise to use nothing else.
        """
        first_batch = next(batches, None)
        if first_batch is None:
            return
        for warp, alike in interned(chain([first_batch], batches)):
            for rule, problem in run_hooks(self._unusual_warp_hooks, warp, kernel):
                counts.add(rule, problem._replace(times=problem.times * alike))

    def finalize(self, file: TraceFile, counts: ProblemCounts) -> list[FileFinding]:
        """Return the findings of a kernel that has been read, given the problems of its warps."""
        if not isinstance(file, Kernel) or file.container_error:
            return self._findings_of_raw_or_unreadable(file, counts)
        if counts:
            counts = counts.revised(partial(self._revise, file))
        key = file.cache_key()
        counts.add_all(self._kernel_checks.run(file, key))
        if key is None or self._has_plugins:
            return self._findings_of_kernel(file, counts)
        return self._findings_of_launch(file, counts, key)

    def _findings_of_launch(
        self, kernel: Kernel, counts: ProblemCounts, cache_key: Hashable
    ) -> list[FileFinding]:
        """Do as `_findings_of_kernel` does, but only once for launches that are alike.

        They must have the same summary, and the same problems beyond what the summary shows.
        """
        key = cache_key, kernel.body.summary_key(), counts.frozen()
        if (known := self._launch_findings.get(key)) is not None:
            return [finding._replace(file=kernel.name) for finding in known]
        findings = with_kernel_name(self._findings_of_kernel(kernel, counts), kernel)
        # Whether a kernel can be salvaged depends on its clusters, which the summary does not show.
        if not any(map(is_salvageable, findings)):
            if len(self._launch_findings) > _MAX_REMEMBERED_LAUNCHES:
                self._launch_findings.clear()
            self._launch_findings[key] = findings.copy()
        return findings

    def _findings_of_kernel(self, file: Kernel, counts: ProblemCounts) -> list[FileFinding]:
        """Return a kernel's findings, given all its problems but those that its summary shows."""
        counts.add_all(run_hooks(self._summary_hooks, file))
        counts.add_all(self._shape_checks.run(file))
        if not counts:
            return []
        findings = self._summarise(counts, file.name, self.target.readers(file), self._severities)
        if errors(findings, Policy.INVALIDATES_HEADER):
            findings = [finding for finding in findings if not finding.has(Policy.JUDGES_HEADER)]
        root_cause = self._root_cause(findings)
        # The container was read to its end, so its fault explains nothing else.
        if root_cause and root_cause.has(Policy.CONTAINER_FAULT):
            return findings
        return self._without_futile_salvage(self._without_explained(findings), file)

    def _without_futile_salvage(
        self, findings: list[FileFinding], kernel: Kernel
    ) -> list[FileFinding]:
        """Return the findings, without suggesting `--salvage` if it would refuse the kernel."""
        rebuilding = [
            finding
            for finding in findings
            if isinstance(self._all[finding.rule], SalvagedRule) and is_salvageable(finding)
        ]
        if not (rebuilding and lacks_complete_cluster(kernel)):
            return findings
        return [
            suggest.for_unsalvageable(finding) if finding in rebuilding else finding
            for finding in findings
        ]

    def _revise(self, kernel: Kernel, name: str, problem: Problem) -> Problem:
        rule = self._all[name]
        return rule.revise(problem, kernel) if isinstance(rule, BuiltInRule) else problem

    def _findings_of_raw_or_unreadable(
        self, file: TraceFile, counts: ProblemCounts
    ) -> list[FileFinding]:
        """Return why a file's lines were not all checked. No setting can hide or lower that."""
        if isinstance(file, RawKernel):
            counts.add_all(run_hooks(self._raw_hooks, file))
        counts.add_all(run_hooks(self._file_hooks, file))
        readers = self.target.releases if file.is_raw else self.target.readers(file)
        findings = self._summarise(counts, file.name, readers, self._plugin_severities)
        of_plugins = [finding for finding in findings if is_plugin(self._all[finding.rule])]
        built_in = [finding for finding in findings if finding not in of_plugins]
        if not file.is_raw:
            # Whatever keeps a grouped kernel from being read, its raw file can replace it.
            built_in = [
                finding._replace(policy=finding.policy | Policy.FIXED_BY_REGROUPING)
                for finding in built_in
            ]
        return [*self._without_explained(built_in), *of_plugins]

    def _root_cause(self, findings: list[FileFinding]) -> FileFinding | None:
        reported = (finding for finding in findings if finding.is_reported)
        return next((finding for finding in reported if self._all[finding.rule].stands_alone), None)

    def _without_explained(self, findings: list[FileFinding]) -> list[FileFinding]:
        """Return the findings without those that a rule with `stands_alone` explains."""
        root_cause = self._root_cause(findings)
        if root_cause is None:
            return findings
        return [
            finding
            for finding in findings
            if finding is root_cause or finding.has(Policy.MANDATORY)
        ]

    def check_list(
        self, listing: KernelList, folder: Folder, only: Rule | None = None
    ) -> list[FileFinding]:
        """Return the findings of a kernel list, from all rules or from `only` one."""
        if listing.unreadable:
            return [FileFinding.error(UnreadableFile, listing.name, f"the list {listing.fault}")]
        counts = ProblemCounts() if only else self._config_problems()
        hooks = hooks_of([only], "check_list") if only else self._list_hooks
        if any(is_plugin(self._all[hook.rule]) for hook in hooks):
            listing.unpack()
        counts.add_all(run_hooks(hooks, listing, folder))
        return self._summarise(counts, listing.name, self.target.releases, self._severities)

    def check_config(self, file: str) -> list[FileFinding]:
        """Return the GPU configuration's own findings, for a kernel checked without a list."""
        return self._summarise(
            self._config_problems(), file, self.target.releases, self._severities
        )

    def _config_problems(self) -> ProblemCounts:
        counts = ProblemCounts()
        for name, rule in self.rules.items():
            if isinstance(rule, BuiltInRule):
                for problem in rule.check_config():
                    counts.add(name, problem)
        return counts

    def unreadable_kernel(self, file: KernelFile, error: OSError) -> FileFinding:
        """Return the error of a kernel that cannot be read. Raise if its folder is out of sight."""
        folder = os.path.dirname(file.path)
        if not os.path.isdir(folder):
            raise TracefixError(f"{os.uname().nodename} cannot see {folder}") from error
        return self.finding_of(UnreadableFile, UnreadableFile.kernel_problem(error), file.name)

    def finding_of(self, rule: type[Rule], problem: Problem, file: str) -> FileFinding:
        """Return the finding for a problem that no hook can find."""
        counts = ProblemCounts()
        counts.add(rule.name, problem)
        (finding,) = self._summarise(counts, file, self.target.releases, self._severities)
        return finding

    def summaries(self, also: Iterable[str]) -> dict[str, str]:
        """Return the one-line text of each rule that is on, and of the rules in `also`."""
        return {name: self._all[name].summary() for name in (*self.rules, *sorted(set(also)))}

    def _summarise(
        self,
        counts: ProblemCounts,
        file: str,
        releases: Iterable[Release],
        severities: Mapping[str, Severity],
    ) -> list[FileFinding]:
        """Return a finding for each rule and file, by severity and then in the registry's order."""
        readers, findings = release_names(releases), []
        for (name, other_file), problems in counts.by_rule_and_file().items():
            rule = self._all[name]
            if finding := summarise(
                rule, problems, other_file or file, readers, severities.get(name)
            ):
                findings.append(finding)
        return sorted(
            findings,
            key=lambda finding: (SEVERITIES.index(finding.severity), self._positions[finding.rule]),
        )
