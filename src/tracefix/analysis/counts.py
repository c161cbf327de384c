"""Counting the instructions of each launch."""

import os
import sys
from collections import Counter
from dataclasses import replace
from operator import sub

from tracefix.analysis.periodicity import longest_repeat
from tracefix.checker.conclusion import conclude
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.files import FileCheck, check_files
from tracefix.checker.folders import kernels_to_read, with_folder_fixes, with_list_findings
from tracefix.checker.verdicts import add_verdict
from tracefix.config.settings import COUNTING, SettingsFinder
from tracefix.findings import Report
from tracefix.parallel.runner import Runner
from tracefix.results import KernelStats, Repeat, Stats
from tracefix.simulators.instruction_mix import instruction_mix, polling_instructions
from tracefix.trace import names
from tracefix.trace.demangle import short_name
from tracefix.trace.discover import Tree
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_kinds import guess_kind
from tracefix.trace.reader import kernel_file_in
from tracefix.trace.weights import WEIGHTS

# Steps do equal work if their launches differ by no more than this share of a step in all.
_STEP_TOLERANCE = 0.02


def count_tree(tree: Tree, root: str, finder: SettingsFinder, runner: Runner) -> Stats:
    """Return the counts of every launch in a tree. File names are relative to `root`."""
    report, launches = Report(), []
    for folder in tree.folders:
        counted, findings = _count_folder(folder, runner)
        add_verdict(
            report, conclude(folder, COUNTING, findings, len(counted), is_complete=False), root
        )
        user_kinds = finder.for_path(folder.path).kinds
        below_root = os.path.relpath(folder.path, root) if os.path.isdir(root) else "."
        # Set here and not by the workers, so that launches of one kernel share the strings.
        for kernel in counted.values():
            kernel.short_name = short_name(kernel.name)
            kernel.kind = guess_kind(kernel.name, user_kinds)
            kernel.file = kernel.file if below_root == "." else f"{below_root}/{kernel.file}"
        listed = [
            folder.grouped_file(entry.name) for listing in folder.lists for entry in listing.kernels
        ]
        launches += [counted[name] for name in listed or counted if name in counted]
    is_one_list = len(tree.folders) == 1 and len(tree.folders[0].lists) == 1
    repeat = _find_repeat(launches) if is_one_list else None
    has_weights = any(folder.has(WEIGHTS) for folder in tree.folders)
    return Stats(root, launches, repeat, report.findings, list(tree.notices()), has_weights)


def _count_folder(
    folder: Folder, runner: Runner
) -> tuple[dict[str, KernelStats], list[FileFinding]]:
    """Return the counts by file name, and the errors that make them partial."""
    wanted = [name for name, is_needed in kernels_to_read(folder).items() if is_needed]
    checks = [FileCheck(kernel_file_in(folder, name), COUNTING.rule_config) for name in wanted]
    results = dict(zip(wanted, check_files(checks, runner, count_kernel), strict=True))
    by_kernel = {name: result.findings for name, result in results.items()}
    findings = errors(with_list_findings(folder, COUNTING, by_kernel))
    counted = {name: result.description for name, result in results.items() if result.description}
    return counted, with_folder_fixes(findings, folder, COUNTING, runner)


def count_kernel(kernel: Kernel) -> KernelStats:
    """Return the counts of a kernel that has been scanned, without its short name and kind."""
    header, body = kernel.header, kernel.body
    return KernelStats(
        file=kernel.name,
        id=header.id or names.number(kernel.name) or 0,
        name=sys.intern(header.name),
        short_name="",
        kind=None,
        grid=header.grid,
        block=header.block,
        warps=body.warps,
        warp_instructions=body.warp_instructions,
        thread_instructions=body.thread_instructions,
        mix=instruction_mix(kernel),
        polling=polling_instructions(kernel),
    )


def _find_repeat(launches: list[KernelStats]) -> Repeat | None:
    found = longest_repeat([(launch.name, launch.grid, launch.block) for launch in launches])
    if found is None:
        return None
    start, length, times = found
    counts = [launch.thread_instructions for launch in launches[start : start + length * times]]
    if not _steps_do_equal_work(counts, length):
        return None
    ends = [names.launch_number(launches[at].file, at) for at in (start, start + length - 1)]
    return Repeat(length, times, f"{min(ends)}-{max(ends)}")


def _steps_do_equal_work(counts: list[int], length: int) -> bool:
    """Return whether each run of `length` instruction counts is nearly the same as the first."""
    first, *later = (counts[at : at + length] for at in range(0, len(counts), length))
    allowed = _STEP_TOLERANCE * sum(first)
    return all(sum(map(abs, map(sub, step, first))) <= allowed for step in later)


def summarise_launches(
    launches: list[KernelStats], by_name: bool, top: int | None
) -> list[KernelStats]:
    """Return the launches in order or, if they are summed or limited, the largest first."""
    if not (by_name or top):
        return launches
    rows = launches
    if by_name:
        groups: dict[str, list[KernelStats]] = {}
        for launch in launches:
            groups.setdefault(launch.name, []).append(launch)
        rows = list(map(_sum_of, groups.values()))
    return sorted(rows, key=lambda row: -row.thread_instructions)[:top]


def _sum_of(launches: list[KernelStats]) -> KernelStats:
    """Return the totals of some launches, with the file, grid and block of the largest."""
    mix: Counter[str] = Counter()
    for launch in launches:
        mix.update(launch.mix)
    return replace(
        max(launches, key=lambda launch: launch.thread_instructions),
        warps=sum(launch.warps for launch in launches),
        warp_instructions=sum(launch.warp_instructions for launch in launches),
        thread_instructions=sum(launch.thread_instructions for launch in launches),
        mix=dict(mix),
        launches=len(launches),
        polling=sum(launch.polling for launch in launches),
    )
