"""Joining a folder's kernel findings with those of its lists, for every command that reports."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile

from tracefix.commands.options import CheckOptions
from tracefix.commands.settings import Settings
from tracefix.findings import Finding, Report, Verdict
from tracefix.rules.common import DROP_BROKEN
from tracefix.rules.engine import Profile, engine_for
from tracefix.rules.tracing_runs import StaleKernel
from tracefix.trace import names
from tracefix.trace.demangle import short_name
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_CRASH_RULES = ("truncated-kernel", "missing-kernel")
# What a whole raw file can restore.
REGROUPED_FOR = {"truncated-kernel", "bad-container", "missing-trywait"}
_ABOUT_ABSENCE = ("missing-kernel", "unlisted-kernel")


def errors_in(findings: Iterable[Finding]) -> set[str]:
    return {finding.rule for finding in findings if finding.severity == "error"}


def stale_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return the errors which say that a kernel is from another tracing run."""
    return [each for each in findings if (each.rule, each.severity) == (StaleKernel.name, "error")]


def differs_from_raw(findings: Iterable[Finding]) -> bool:
    """Return whether a kernel is stale by its raw file, the only kind that has a fix."""
    return any(finding.fix for finding in stale_findings(findings))


def errors_notice(kernels: Iterable[list[Finding]]) -> list[str]:
    """For a command whose job is not to mend: one line on the errors in what it wrote, or none."""
    faults = Counter(rule for findings in kernels for rule in sorted(errors_in(findings)))
    counts = ", ".join(f"{rule} in {count:,}" for rule, count in faults.items())
    return [f"some kernels have errors ({counts}): tracefix check has the cure"] if faults else []


def crash_tail(kernels: Sequence[str], errors_of: Callable[[str], set[str]]) -> list[str]:
    """The cut or missing kernels at a list's end. Never all of them: that would cure nothing."""
    tail = list(
        takewhile(lambda name: not errors_of(name).isdisjoint(_CRASH_RULES), reversed(kernels))
    )
    return tail[::-1] if len(tail) < len(kernels) else []


def list_findings(
    folder: Folder, settings: Settings, examined: Mapping[str, list[Finding]]
) -> list[Finding]:
    engine = engine_for(settings.profile)
    if folder.fault:
        return [engine.unreadable(".", f"the folder cannot be read: {folder.fault}")]
    # What is wrong with a kernel's raw file says more than that its grouped one is absent.
    raw = (
        name
        for name, findings in examined.items()
        if any(names.is_raw(each.file) for each in findings)
    )
    explained = set(map(names.stem, raw))
    return [
        finding
        for listing in folder.lists
        for finding in _check_list(listing, folder, settings.profile, bool(examined))
        if finding.rule not in _ABOUT_ABSENCE or names.stem(finding.file) not in explained
    ]


def _check_list(
    listing: KernelList, folder: Folder, profile: Profile, any_kernel_read: bool
) -> list[Finding]:
    """Return a list's findings. If it led to no kernel, no setting can hide the reason."""
    if listing.fault or not any_kernel_read:
        profile = profile.for_verification()
    return engine_for(profile).check_list(listing, folder)


def add_verdict(
    report: Report,
    folder: Folder,
    root: str,
    settings: Settings,
    findings: list[Finding],
    kernels: int,
    options: CheckOptions,
) -> None:
    """`root` is the folder that the user gave, to which the findings' files become relative."""
    prefix = os.path.relpath(folder.path, root) if os.path.isdir(root) else "."
    flags = [("--plugin", path) for path in options.get("plugins", ())]
    flags += [("--config", config)] if (config := options.get("config")) else []
    suffix = "".join(f" {flag} {shlex.quote(os.fspath(path))}" for flag, path in flags)
    target, front = folder.target, "" if str(folder.path) == "." else f"{folder.path}/"
    _never_drop_all(findings, kernels)
    texts: dict[str, str] = {}
    for finding in findings:
        finding.folder, finding.path = target, front + finding.file
        finding.file = (
            finding.file if prefix == "." else os.path.normpath(f"{prefix}/{finding.file}")
        )
        finding.kernel = finding.kernel and short_name(finding.kernel)
        finding.message = texts.setdefault(finding.message, finding.message)
        finding.fix = finding.fix and finding.fix + suffix
    engine = engine_for(settings.profile)
    sim = settings.profile.target.sim
    report.folders.append(Verdict(target, kernels, findings, settings.strict, sim, settings.file))
    report.rules |= engine.summaries(finding.rule for finding in findings)
    report.notices += [notice for notice in settings.notices if notice not in report.notices]


def _never_drop_all(findings: list[Finding], kernels: int) -> None:
    """That would leave nothing to simulate. `missing-kernel` sees to its own cure."""
    read = (each for each in findings if each.rule != "missing-kernel")
    dropping = [each for each in read if DROP_BROKEN in (each.fix or "")]
    if len({each.file for each in dropping}) >= kernels:
        for finding in dropping:
            finding.fix = None


def point_to_plain_repair(folder: Folder, findings: list[Finding], settings: Settings) -> None:
    """A rule sees one file, and cannot know that it ends the list or that its raw file is there."""
    crashed = {names.stem(each.file): {each.rule} for each in findings if each.rule in _CRASH_RULES}
    tail: set[str] = set()
    for listing in folder.lists if crashed else ():
        entries = listing.entries if listing.kernels else folder.launches_after(listing)
        stems = [names.stem(entry.name) for entry in entries if entry.kind == "kernel"]
        tail.update(crash_tail(stems, lambda stem: crashed.get(stem, set())))
    sim = settings.profile.target.sim
    for finding in findings:
        leaves = finding.rule in _CRASH_RULES and names.stem(finding.file) in tail
        regrouped = finding.rule in REGROUPED_FOR and folder.raw_file(finding.file) not in (
            None,
            finding.file,
        )
        if leaves or (regrouped and finding.severity == "error"):
            finding.fix = "tracefix repair" + (f" --sim {sim}" if sim else "")
