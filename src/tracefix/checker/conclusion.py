"""Concluding from all of a folder's findings which releases run it, and what to suggest."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tracefix.checker import suggest
from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings
from tracefix.display import group_by_value
from tracefix.rules.lists.no_release import NoRelease
from tracefix.rules.policy import Policy
from tracefix.simulators.releases import RELEASES
from tracefix.trace.folder import Folder


class FolderFindings(NamedTuple):
    """What checking one folder gives."""

    folder: Folder
    settings: Settings
    findings: list[FileFinding]
    # The number of kernels that a simulation would read.
    kernels: int
    # The rules for which each release fails on the folder. None unless everything was checked.
    blocked_by: dict[str, list[str]] | None = None


def conclude(
    folder: Folder, settings: Settings, findings: list[FileFinding], kernels: int, is_complete: bool
) -> FolderFindings:
    """Return the findings to report, with their final suggestions and a verdict for each release.

    `is_complete` says that every kernel that a simulation would open has been read.
    """
    rule_config = settings.rule_config
    blocked_by = None
    if is_complete and rule_config.selected is None:
        if rule_config.reports_every_failure and _all_name_releases(findings):
            blocked_by = _blocking_rules(findings)
        if not rule_config.target.sim:
            findings = [*_no_release_error(findings, folder, rule_config), *findings]
    findings = suggest.for_whole_folder(findings, folder, kernels, rule_config.target.sim)
    reported = [finding for finding in findings if finding.is_reported]
    return FolderFindings(folder, settings, _once_per_folder(reported), kernels, blocked_by)


def _all_name_releases(findings: list[FileFinding]) -> bool:
    """Return whether it is known for every failure which releases have it."""
    return all(blocker.releases for finding in findings for blocker in finding.blockers)


def _blocking_rules(findings: Iterable[FileFinding]) -> dict[str, list[str]]:
    """Return the rules for which each release fails, for the releases that do.

    Errors come first, and then the rules that stop a release in the most files.
    """
    files = Counter(
        (finding.is_error, finding.rule, blocker.releases)
        for finding in findings
        for blocker in finding.blockers
    )
    ranked = sorted(files, key=lambda key: (not key[0], -files[key]))
    pairs = [(rule, releases) for _, rule, releases in ranked]
    rules = {
        release: list(dict.fromkeys(rule for rule, releases in pairs if release in releases))
        for release in RELEASES
    }
    return {release: blocking for release, blocking in rules.items() if blocking}


def _no_release_error(
    findings: list[FileFinding], folder: Folder, rule_config: RuleConfig
) -> list[FileFinding]:
    """Return an error if no release would run the folder even with its other errors fixed."""
    blocked_by = _blocking_rules(finding for finding in findings if not finding.is_error)
    if len(blocked_by) < len(RELEASES) or not rule_config.is_on(NoRelease.name):
        return []
    file = folder.lists[0].name if folder.lists else folder.named_file or "."
    problem = NoRelease.problem(group_by_value(blocked_by))
    finding = engine_for(rule_config).finding_of(NoRelease, problem, file)
    # It sums up the others, so it stops no release itself.
    return [finding._replace(fix=suggest.for_easiest_release(findings), blockers=())]


def _once_per_folder(findings: list[FileFinding]) -> list[FileFinding]:
    """Return the findings, with those of a rule that reports once for a folder added up."""
    merged: dict[object, FileFinding] = {}
    for position, finding in enumerate(findings):
        key = finding.rule if finding.has(Policy.ONCE_PER_FOLDER) else position
        first = merged.get(key)
        merged[key] = first._replace(times=first.times + finding.times) if first else finding
    return list(merged.values())
