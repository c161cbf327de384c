"""`stats`: what is in a folder, and what it will cost."""

import os
import sys
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Unpack

from tracefix.commands.check import kernels_of
from tracefix.commands.kinds import guess_kind
from tracefix.commands.options import PathLike, RunOptions, reject_unknown
from tracefix.commands.repeats import longest_repeat
from tracefix.commands.settings import Settings, SettingsFinder
from tracefix.commands.survey import job_for, survey
from tracefix.commands.verdicts import add_verdict, list_findings, point_to_plain_repair
from tracefix.commands.workers import Workers
from tracefix.findings import Finding, Report
from tracefix.results import KernelStats, Repeat, Stats
from tracefix.rules.engine import Profile
from tracefix.simulators.opcodes import INSTRUCTION_CLASSES, instruction_class
from tracefix.trace import names
from tracefix.trace.demangle import short_name
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import decode_shape, lines_of_use
from tracefix.trace.tree import default_path, find_tree

# The errors that make a count partial or absent.
_COUNTING = Settings(
    Profile(
        selected=frozenset(
            {"truncated-kernel", "bad-structure", "bad-instruction", "bad-addresses"}
            | {"missing-list", "empty-list", "truncated-list", "missing-kernel", "bad-list-line"}
        )
    )
)


def stats(
    path: PathLike | None = None, *, config: PathLike | None = None, **options: Unpack[RunOptions]
) -> Stats:
    """Count the instructions of every launch."""
    reject_unknown(options, RunOptions)
    root = os.fspath(default_path() if path is None else path)
    tree, finder = find_tree(root), SettingsFinder({"config": config})
    folders = tree.folders
    report, launches = Report(), []
    with Workers(options, [folder.absolute for folder in folders]) as workers:
        for folder in folders:
            counted, findings = _count(folder, workers)
            point_to_plain_repair(folder, findings, _COUNTING)
            add_verdict(report, folder, root, _COUNTING, findings, len(counted), {})
            own_kinds = finder.for_folder(folder.path).kinds
            prefix = os.path.relpath(folder.path, root) if os.path.isdir(root) else "."
            for kernel in counted.values():
                kernel.short_name, kernel.kind = (
                    short_name(kernel.name),
                    guess_kind(kernel.name, own_kinds),
                )
                kernel.file = kernel.file if prefix == "." else f"{prefix}/{kernel.file}"
            listed = [
                folder.grouped_file(entry.name) for each in folder.lists for entry in each.kernels
            ]
            launches += [counted[name] for name in listed or counted if name in counted]
    one_list = len(folders) == 1 and len(folders[0].lists) == 1
    repeat = _repeat(launches) if one_list else None
    return Stats(root, launches, repeat, report.findings, list(tree.notices()))


def _count(folder: Folder, workers: Workers) -> tuple[dict[str, KernelStats], list[Finding]]:
    wanted = [name for name, needed in kernels_of(folder).items() if needed]
    results = dict(
        survey([(job_for(folder, name), _COUNTING.profile) for name in wanted], workers, describe)
    )
    examined = {name: results[index].findings for index, name in enumerate(wanted)}
    findings = [
        *list_findings(folder, _COUNTING, examined),
        *(one for each in examined.values() for one in each),
    ]
    described = (results[index].description for index in range(len(wanted)))
    return {each.file: each for each in described if each}, [
        each for each in findings if each.severity == "error"
    ]


@lru_cache(maxsize=1 << 15)
def _class_of(shape_key: bytes) -> str:
    return instruction_class(decode_shape(shape_key).base)


def describe(kernel: Kernel) -> KernelStats:
    header, body = kernel.header, kernel.body
    assert body is not None
    mix = dict.fromkeys(INSTRUCTION_CLASSES, 0)
    for key, use in body.shapes.items():
        mix[_class_of(key)] += lines_of_use(use)
    return KernelStats(
        kernel.name,
        header.id or names.number(kernel.name) or 0,
        sys.intern(header.name),
        "",
        None,
        header.grid,
        header.block,
        body.warps,
        body.warp_instructions,
        body.thread_instructions,
        mix,
    )


def _repeat(launches: list[KernelStats]) -> Repeat | None:
    found = longest_repeat([(each.name, each.grid, each.block) for each in launches])
    if found is None:
        return None
    start, length, times = found
    first, last = (names.launch_number(launches[at].file, at) for at in (start, start + length - 1))
    return Repeat(length, times, f"{min(first, last)}-{max(first, last)}")


def rows_of(found: Stats, by_name: bool, top: int | None) -> list[KernelStats]:
    """The launches in order; or, summed by name or cut to the top, the largest first."""
    rows = found.kernels
    if by_name:
        groups: dict[str, list[KernelStats]] = {}
        for kernel in rows:
            groups.setdefault(kernel.name, []).append(kernel)
        rows = list(map(_summed, groups.values()))
    return sorted(rows, key=lambda row: -row.thread_instructions)[:top] if by_name or top else rows


def _summed(launches: list[KernelStats]) -> KernelStats:
    """With the file, grid and block of the largest launch."""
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
    )
