"""Finding out, before anything is written, whether a folder was traced again after grouping.

Two runs of a kernel can look alike. So once any file shows a later run, every kernel of that CUDA
context is grouped again unless a recorded digest ties it to its raw file.
"""

import os
from collections.abc import Iterable

from tracefix.checker.engine import engine_for
from tracefix.checker.files import check_files
from tracefix.checker.folders import differs_from_raw, stale_findings
from tracefix.config.rule_config import RuleConfig
from tracefix.parallel.runner import Runner
from tracefix.repair.kernel import KernelInputs
from tracefix.rules.kernel.stale_kernel import StaleKernel
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.provenance import LaterRun
from tracefix.trace.reader import KernelFile, read_kernel_start


def later_runs(
    folder: Folder,
    lists: list[KernelList],
    work: list[KernelInputs],
    rule_config: RuleConfig,
    runner: Runner,
) -> dict[str, LaterRun]:
    """Return the CUDA contexts whose grouped list or kernels are older than the tracer's files."""
    engine = engine_for(rule_config)
    rule = engine.rules.get(StaleKernel.name)
    if rule is None or folder.is_single_kernel:
        return {}
    runs = {
        listing.context: LaterRun()
        for listing in lists
        if stale_findings(engine.check_list(listing, folder, rule))
    }
    # A stale kernel that an earlier command took off the list has been dealt with.
    listed = {names.stem(entry.name) for listing in lists for entry in listing.kernels}
    candidates = [
        (each.grouped, each.raw)
        for each in work
        if each.grouped and each.raw and not _raw_is_untouched(each.grouped)
        if names.stem(each.name) in listed or not listed
    ]
    stale = [
        index
        for index, examined in check_files([(job, rule_config) for job, _ in candidates], runner)
        if differs_from_raw(examined.findings)
    ]
    for index in sorted(stale):
        _, raw = candidates[index]
        context = names.context(raw.name)
        if context not in runs or runs[context].base_addresses is None:
            start = read_kernel_start(raw.path)
            runs[context] = LaterRun(True, start.header.base_addresses if start else None)
    return runs


def _raw_is_untouched(job: KernelFile) -> bool:
    """Return whether the raw file has not changed since it was grouped, without reading it."""
    origin = job.origin
    if not (origin and origin.raw_path and origin.recorded and os.path.exists(origin.raw_path)):
        return False
    return origin.recorded.is_untouched(os.stat(origin.raw_path))


def with_later_runs(work: Iterable[KernelInputs], runs: dict[str, LaterRun]) -> list[KernelInputs]:
    """Return the assignments, with each grouped kernel told of a later run in its context."""

    def told(each: KernelInputs) -> KernelInputs:
        job = each.grouped
        if not (job and job.origin and (run := runs.get(names.context(job.name)))):
            return each
        return each._replace(grouped=job._replace(origin=job.origin._replace(later_run=run)))

    return list(map(told, work))
