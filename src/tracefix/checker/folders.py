"""Joining a folder's kernel findings with those of its lists, for every command that reports."""

import os
import shlex
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from tracefix.checker.engine import engine_for
from tracefix.checker.files import check_files
from tracefix.checker.origins import Origins
from tracefix.checker.suggest import never_drop_all, point_to_plain_repair
from tracefix.config.options import CheckOptions, run_options
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.findings import Finding, Report, Verdict
from tracefix.parallel.runner import Runner
from tracefix.rules.kernel.stale_kernel import StaleKernel
from tracefix.trace import names
from tracefix.trace.demangle import short_name
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.names import stem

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


def list_findings(
    folder: Folder, settings: Settings, examined: Mapping[str, list[Finding]]
) -> list[Finding]:
    engine = engine_for(settings.rule_config)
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
        for finding in _check_list(listing, folder, settings.rule_config, bool(examined))
        if finding.rule not in _ABOUT_ABSENCE or names.stem(finding.file) not in explained
    ]


def _check_list(
    listing: KernelList, folder: Folder, rule_config: RuleConfig, any_kernel_read: bool
) -> list[Finding]:
    """Return a list's findings. If it led to no kernel, no setting can hide the reason."""
    if listing.fault or not any_kernel_read:
        rule_config = rule_config.for_verification()
    return engine_for(rule_config).check_list(listing, folder)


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
    never_drop_all(findings, kernels)
    texts: dict[str, str] = {}
    for finding in findings:
        finding.folder, finding.path = target, front + finding.file
        finding.file = (
            finding.file if prefix == "." else os.path.normpath(f"{prefix}/{finding.file}")
        )
        finding.kernel = finding.kernel and short_name(finding.kernel)
        finding.message = texts.setdefault(finding.message, finding.message)
        finding.fix = finding.fix and finding.fix + suffix
    engine = engine_for(settings.rule_config)
    sim = settings.rule_config.target.sim
    report.folders.append(Verdict(target, kernels, findings, settings.strict, sim, settings.file))
    report.rules |= engine.summaries(finding.rule for finding in findings)
    report.notices += [notice for notice in settings.notices if notice not in report.notices]


def check_folders(
    found: list[tuple[str, Folder]], options: CheckOptions, only: Collection[str] | None = None
) -> Report:
    """Each folder comes with the path that led to it. `only` limits the kernels, by stem."""
    finder = SettingsFinder(options)
    plans = [
        (
            root,
            folder,
            finder.for_folder(folder.path),
            {
                name: needed
                for name, needed in kernels_of(folder).items()
                if only is None or stem(name) in only
            },
        )
        for root, folder in found
    ]
    jobs = [
        (job, settings.rule_config)
        for _, folder, settings, kernels in plans
        for job in map(Origins(folder).job, kernels)
    ]
    results: list[list[Finding]] = [[]] * len(jobs)
    with Runner([folder.absolute for _, folder in found], **run_options(options)) as runner:
        for index, examined in check_files(jobs, runner):
            results[index] = examined.findings
            for finding in examined.findings:
                finding.kernel = finding.kernel and sys.intern(finding.kernel)

    report, in_order = Report(), iter(results)
    for root, folder, settings, kernels in plans:
        by_name = {name: _relevant(next(in_order), wanted) for name, wanted in kernels.items()}
        findings = list_findings(folder, settings, by_name)
        findings += (finding for each in by_name.values() for finding in each)
        point_to_plain_repair(folder, findings, settings)
        add_verdict(report, folder, root, settings, findings, sum(kernels.values()), options)
    return report


def kernels_of(folder: Folder) -> dict[str, bool]:
    """The files to read, and whether a simulation would need each."""
    if folder.only is not None and folder.is_single_kernel:
        return {folder.only: True}
    names: dict[str, bool] = {}
    for listing in folder.lists:
        entries = listing.kernels or ([] if listing.fault else folder.launches_after(listing))
        for entry in entries:
            if entry.kind == "kernel":
                name = folder.grouped_file(entry.name) or (
                    entry.name if folder.has(entry.name) else None
                )
                names |= {name: True} if name else {}
        # Past the end of a list that is there, a cut raw file is one that was rightly left off.
        for name in folder.never_grouped(listing):
            names.setdefault(name, not listing.kernels)
    return names


def _relevant(findings: list[Finding], needed: bool) -> list[Finding]:
    return (
        findings if needed else [finding for finding in findings if finding.rule == "not-grouped"]
    )
