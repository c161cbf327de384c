"""Checking trace folders: their kernels, their lists, and how the two fit together."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from tracefix.checker import suggest
from tracefix.checker.conclusion import FolderFindings, conclude
from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding
from tracefix.checker.files import FileCheck, FileResult, check_files
from tracefix.checker.origins import Origins
from tracefix.config.options import CheckOptions, run_options
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.parallel.runner import Runner
from tracefix.rules.kernel.unreadable_file import UnreadableFile
from tracefix.rules.policy import Policy
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.reader import kernel_file_in


def check_folders(
    folders: Sequence[Folder], options: CheckOptions, only: Collection[str] | None = None
) -> list[FolderFindings]:
    """Check the folders, and return their results in order. `only` limits the kernels, by stem."""
    finder = SettingsFinder(options)
    settings = [finder.for_folder(folder) for folder in folders]
    kernels = [kernels_to_read(folder, only) for folder in folders]
    checks = [
        FileCheck(file, folder_settings.rule_config)
        for folder, folder_settings, wanted in zip(folders, settings, kernels, strict=True)
        for file in map(Origins(folder).kernel_file, wanted)
    ]
    with Runner([folder.absolute for folder in folders], **run_options(options)) as runner:
        results = iter(check_files(checks, runner))
        return [
            conclude_folder(
                folder, folder_settings, wanted, islice(results, len(wanted)), runner, only is None
            )
            for folder, folder_settings, wanted in zip(folders, settings, kernels, strict=True)
        ]


def conclude_folder(
    folder: Folder,
    settings: Settings,
    wanted: Mapping[str, bool],
    results: Iterable[FileResult],
    runner: Runner,
    is_complete: bool,
) -> FolderFindings:
    """Return a folder's findings, given a result for each of its `kernels_to_read`."""
    by_kernel = {
        name: _relevant(result.findings, wanted[name])
        for name, result in zip(wanted, results, strict=True)
    }
    findings = with_list_findings(folder, settings, by_kernel)
    findings = with_folder_fixes(findings, folder, settings, runner)
    return conclude(folder, settings, findings, sum(wanted.values()), is_complete)


def with_folder_fixes(
    findings: list[FileFinding], folder: Folder, settings: Settings, runner: Runner
) -> list[FileFinding]:
    """Return the findings with the fixes of `suggest.in_folder`, reading raw files for it."""
    raw_files, rule_config = suggest.raw_files_to_read(findings, folder), settings.rule_config
    results = check_files(
        [FileCheck(kernel_file_in(folder, name), rule_config) for name in raw_files], runner
    )
    raw_findings = {name: result.findings for name, result in zip(raw_files, results, strict=True)}
    return suggest.in_folder(findings, folder, rule_config.target.sim, raw_findings)


def kernels_to_read(folder: Folder, only: Collection[str] | None = None) -> dict[str, bool]:
    """Return the files to check, and whether a simulation would need each of them."""
    files: dict[str, bool] = {}
    if folder.named_file is not None and folder.is_single_kernel:
        files[folder.named_file] = True
    for listing in folder.lists:
        entries = listing.kernels or ([] if listing.fault else folder.launches_after(listing))
        for entry in entries:
            if entry.kind == "kernel":
                name = folder.grouped_file(entry.name) or entry.name
                if folder.has(name):
                    files[name] = True
        for name in folder.ungrouped_raw_files(listing):
            files.setdefault(name, not listing.kernels)
    return {
        name: is_needed
        for name, is_needed in files.items()
        if only is None or names.stem(name) in only
    }


def _relevant(findings: list[FileFinding], is_needed: bool) -> list[FileFinding]:
    """Return the findings that count. Past the end of a list, a truncated raw file is one that
    was rightly left off, so only a complete one is reported."""
    if is_needed:
        return findings
    return [finding for finding in findings if finding.has(Policy.NEEDS_GROUPING)]


def with_list_findings(
    folder: Folder, settings: Settings, by_kernel: Mapping[str, list[FileFinding]]
) -> list[FileFinding]:
    """Return the findings of a folder's lists, followed by those of the kernels that were read."""
    kernel_findings = [finding for findings in by_kernel.values() for finding in findings]
    if folder.fault:
        message = f"the folder cannot be read: {folder.fault}"
        return [FileFinding.error(UnreadableFile, ".", message), *kernel_findings]
    if folder.named_file and folder.is_single_kernel:
        return [*engine_for(settings.rule_config).check_config(folder.named_file), *kernel_findings]
    # What is wrong with a kernel's raw file says more than that its grouped file is missing.
    explained = {
        names.stem(name)
        for name, findings in by_kernel.items()
        if any(names.is_raw(finding.file) for finding in findings)
    }
    list_findings = [
        finding
        for listing in folder.lists
        for finding in _check_list(listing, folder, settings.rule_config, bool(by_kernel))
        if not (finding.has(Policy.ABOUT_PRESENCE) and names.stem(finding.file) in explained)
    ]
    return [*list_findings, *kernel_findings]


def _check_list(
    listing: KernelList, folder: Folder, rule_config: RuleConfig, any_kernel_read: bool
) -> list[FileFinding]:
    """Return a list's findings. If it led to no kernel, no setting can hide the reason."""
    if listing.fault or not any_kernel_read:
        rule_config = rule_config.for_verification()
    return engine_for(rule_config).check_list(listing, folder)
