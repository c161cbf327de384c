"""`check`: say whether traces will simulate, and where not."""

import os
import sys
from collections.abc import Collection
from typing import Unpack

from tracefix.commands.options import CheckOptions, PathLike, reject_unknown
from tracefix.commands.origins import Origins
from tracefix.commands.settings import SettingsFinder
from tracefix.commands.survey import survey
from tracefix.commands.verdicts import add_verdict, list_findings, point_to_plain_repair
from tracefix.commands.workers import Workers
from tracefix.findings import Finding, Report
from tracefix.trace.folder import Folder
from tracefix.trace.names import stem
from tracefix.trace.tree import default_path, find_tree


def check(*paths: PathLike, **options: Unpack[CheckOptions]) -> Report:
    """Check trace folders, lists, kernel files or whole trees. By default `./traces`, else `.`."""
    reject_unknown(options, CheckOptions)
    trees = {os.fspath(path): find_tree(path, nested=True) for path in paths or [default_path()]}
    found = {
        os.path.realpath(folder.path) + f"/{folder.only}": (path, folder)
        for path, tree in trees.items()
        for folder in tree.folders
    }
    report = check_folders(list(found.values()), options)
    report.notices += (notice for tree in trees.values() for notice in tree.notices())
    return report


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
        (job, settings.profile)
        for _, folder, settings, names in plans
        for job in map(Origins(folder).job, names)
    ]
    results: list[list[Finding]] = [[]] * len(jobs)
    with Workers(options, [folder.absolute for _, folder in found]) as workers:
        for index, examined in survey(jobs, workers):
            results[index] = examined.findings
            for finding in examined.findings:
                finding.kernel = finding.kernel and sys.intern(finding.kernel)

    report, in_order = Report(), iter(results)
    for root, folder, settings, names in plans:
        by_name = {name: _relevant(next(in_order), wanted) for name, wanted in names.items()}
        findings = list_findings(folder, settings, by_name)
        findings += (finding for each in by_name.values() for finding in each)
        point_to_plain_repair(folder, findings, settings)
        add_verdict(report, folder, root, settings, findings, sum(names.values()), options)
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
