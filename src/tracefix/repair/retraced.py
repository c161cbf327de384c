"""Finding out, before anything is written, whether a folder was traced again after grouping.

Two runs of a kernel can look alike. So once any file shows a later run, every kernel of that CUDA
context is grouped again unless a recorded digest ties it to its raw file.
"""

import os
from collections.abc import Iterable

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import errors
from tracefix.checker.files import FileCheck, check_files
from tracefix.checker.repair_policy import differs_from_raw
from tracefix.config.rule_config import RuleConfig
from tracefix.parallel.runner import Runner
from tracefix.repair.context import KernelInputs
from tracefix.rules.policy import Policy
from tracefix.rules.registry import policy_of
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.provenance import LaterRun
from tracefix.trace.reader import KernelFile, read_kernel_start


def later_runs(
    folder: Folder,
    lists: list[KernelList],
    kernels: list[KernelInputs],
    rule_config: RuleConfig,
    runner: Runner,
) -> dict[str, LaterRun]:
    """Return the CUDA contexts whose grouped list or kernels are older than the tracer's files."""
    engine = engine_for(rule_config)
    rules = [rule for rule in engine.rules.values() if Policy.OTHER_TRACING_RUN in policy_of(rule)]
    if not rules or folder.is_single_kernel:
        return {}
    runs = {
        listing.context: LaterRun()
        for listing in lists
        for rule in rules
        if errors(engine.check_list(listing, folder, rule), Policy.OTHER_TRACING_RUN)
    }
    # A stale kernel that an earlier command took off the list has been dealt with.
    listed = {names.stem(entry.name) for listing in lists for entry in listing.kernels}
    candidates = [
        (inputs.grouped, inputs.raw)
        for inputs in kernels
        if inputs.grouped and inputs.raw and not _raw_is_untouched(inputs.grouped)
        if names.stem(inputs.name) in listed or not listed
    ]
    results = check_files([FileCheck(grouped, rule_config) for grouped, _ in candidates], runner)
    for (_, raw), result in zip(candidates, results, strict=True):
        context = names.context(raw.name)
        is_known = context in runs and runs[context].base_addresses is not None
        if differs_from_raw(result.findings) and not is_known:
            start = read_kernel_start(raw.path)
            runs[context] = LaterRun(True, start.header.base_addresses if start else None)
    return runs


def _raw_is_untouched(grouped: KernelFile) -> bool:
    """Return whether the raw file has not changed since it was grouped, without reading it."""
    origin = grouped.origin
    if not (origin and origin.raw_path and origin.recorded and os.path.exists(origin.raw_path)):
        return False
    return origin.recorded.is_untouched(os.stat(origin.raw_path))


def with_later_runs(
    kernels: Iterable[KernelInputs], runs: dict[str, LaterRun]
) -> list[KernelInputs]:
    """Return the kernels, with any later run of its context in each grouped file's origin."""
    if not runs:
        return list(kernels)
    marked = []
    for inputs in kernels:
        file = inputs.grouped
        if file and file.origin and (run := runs.get(names.context(file.name))):
            file = file._replace(origin=file.origin._replace(later_run=run))
            inputs = inputs._replace(grouped=file)
        marked.append(inputs)
    return marked
