"""Counting the instructions of each launch."""

import sys
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from tracefix.analysis.periodicity import longest_repeat
from tracefix.checker.files import check_files
from tracefix.checker.folders import kernels_of, list_findings
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings
from tracefix.findings import Finding
from tracefix.parallel.runner import Runner
from tracefix.results import KernelStats, Repeat, Stats
from tracefix.simulators.opcodes import INSTRUCTION_CLASSES, instruction_class
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import kernel_file_in
from tracefix.trace.summaries import decode_shape, line_count_of

# The errors that make a count partial or absent.
COUNTING_SETTINGS = Settings(
    RuleConfig(
        selected=frozenset(
            {"truncated-kernel", "bad-structure", "bad-instruction", "bad-addresses"}
            | {"missing-list", "empty-list", "truncated-list", "missing-kernel", "bad-list-line"}
        )
    )
)


def count_folder(folder: Folder, runner: Runner) -> tuple[dict[str, KernelStats], list[Finding]]:
    wanted = [name for name, needed in kernels_of(folder).items() if needed]
    results = dict(
        check_files(
            [(kernel_file_in(folder, name), COUNTING_SETTINGS.rule_config) for name in wanted],
            runner,
            describe,
        )
    )
    examined = {name: results[index].findings for index, name in enumerate(wanted)}
    findings = [
        *list_findings(folder, COUNTING_SETTINGS, examined),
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
        mix[_class_of(key)] += line_count_of(use)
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


def find_repeat(launches: list[KernelStats]) -> Repeat | None:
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
