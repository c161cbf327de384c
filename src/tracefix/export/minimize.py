"""`select --reproduce`: the smallest folder that still has a finding, fit for a bug report."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tracefix.checker.files import check_batch
from tracefix.checker.folders import check_folders, errors_in
from tracefix.config.located_value import LocatedValue
from tracefix.config.options import CheckOptions
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.export import subset
from tracefix.findings import Finding
from tracefix.results import Change, Result
from tracefix.rules.registry import rule_classes
from tracefix.storage.output import Destination, lists_as_read
from tracefix.storage.output_plan import OutputPlan
from tracefix.storage.staging import InputFile, copy_to_temp_file, stage, write_temp_file
from tracefix.trace import limits, names
from tracefix.trace.containers import write_container
from tracefix.trace.containers.stream import CorruptContainerError, EncodeError
from tracefix.trace.files import read_small
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, kernel_file_in, open_kernel_file

_KERNELS_TRIED = 5
# A real warp convinces more than an excerpt, so one of this length is kept whole.
_LONG_WARP = 300


class _Draft(NamedTuple):
    name: str
    path: str
    # Whether it has no error but the one to reproduce.
    is_alone: bool
    size: int
    what: str


def write_reproducer(
    rule: str, folder: Folder, output_plan: OutputPlan, options: CheckOptions
) -> Result:
    rule_config = SettingsFinder(options).for_folder(folder.path).rule_config
    rule = LocatedValue(rule, "--reproduce").one_of(
        rule_classes(rule_config.plugins, rule_config.plugin_times), "a rule"
    )
    report = check_folders([(output_plan.root, folder)], options)
    findings = [finding for finding in report.findings if finding.rule == rule]
    if not findings:
        raise TracefixError(f"--reproduce: {folder.target} has no {rule} finding")
    lists = {listing.name for listing in folder.lists if listing.exists}
    in_list = next((each for each in findings if each.file in lists and each.line), None)
    in_kernels = [
        each
        for each in findings
        if ".trace" in each.file and "/" not in each.file and folder.has(each.file)
    ]
    if not (in_list or in_kernels):
        raise TracefixError(
            f"--reproduce: {rule} is about the folder as a whole, which cannot be cut down"
        )

    def write(folder: Folder, destination: Destination) -> None:
        assert destination.staging is not None
        if in_kernels:
            in_kernels.sort(
                key=lambda each: (each.severity != "error", kernel_file_in(folder, each.file).size)
            )
            tried = (
                _smallest(
                    kernel_file_in(folder, each.file), each, rule_config, destination.staging or ""
                )
                for each in in_kernels[:_KERNELS_TRIED]
            )
            temp_file = min(tried, key=lambda each: (not each.is_alone, each.size))
            listing = os.fsencode(temp_file.name) + b"\n"
        else:
            assert in_list is not None
            temp_file, listing = _for_list(folder, in_list, rule_config, destination.staging)
        destination.record_write(temp_file.name)
        why, source = [f"reproduces {rule}"], InputFile.read(folder.path_of(temp_file.name))
        destination.commit([stage(temp_file.name, temp_file.path, why).kernel_from(source)])
        destination.write(names.MAIN_LIST, listing, why, lists_as_read(folder))
        destination.record_changes(
            [
                Change(
                    "select",
                    temp_file.name,
                    f"reproduced {rule} with {temp_file.what}, in "
                    f"{temp_file.size + len(listing):,} bytes",
                )
            ]
        )

    return output_plan.run([folder], write)


def _candidates(
    kernel: Kernel, finding: Finding | None
) -> Iterator[tuple[str, Callable[[], Iterator[bytes]]]]:
    """From the smallest up."""
    line = (finding and finding.line) or 0
    # A fault at a block's end comes after the last of its warps.
    block = finding.block if finding and finding.rule in ("warp-id", "bad-structure") else None
    warps = (
        each for each in kernel.warps() if each.last_line >= line or (block and each.block == block)
    )
    if (warp := next(warps, None)) is None:
        return
    if warp.found > _LONG_WARP:
        yield (
            "part of one warp",
            partial(subset.lines_around, kernel, warp, max(line, warp.count_line + 1)),
        )
    yield "one warp", partial(subset.warp_alone, kernel, warp)
    yield "one block", partial(subset.block_of, kernel, warp)
    if kernel.header.blocks > 1:
        yield "one block", partial(subset.first_blocks, kernel, 1)


def _smallest(
    job: KernelFile, finding: Finding | None, rule_config: RuleConfig, staging: str
) -> _Draft:
    """With no finding, the smallest sound piece."""
    wanted = {finding.rule} if finding else set()

    def judged(name: str, path: str, what: str) -> _Draft | None:
        found = check_batch([KernelFile(name, path, 0, None)], rule_config, None)[0].findings
        if finding and (finding.rule, finding.severity) not in {
            (each.rule, each.severity) for each in found
        }:
            return None
        return _Draft(name, path, errors_in(found) <= wanted, os.path.getsize(path), what)

    workspace = []
    with open_kernel_file(job) as kernel, suppress(CorruptContainerError, EncodeError):
        for what, chunks in _candidates(kernel, finding) if isinstance(kernel, Kernel) else ():
            path = write_temp_file(
                staging, partial(write_container, container=kernel.text.container, chunks=chunks())
            )
            if temp_file := judged(job.name, path, what):
                if temp_file.is_alone:
                    return temp_file
                workspace.append(temp_file)
    if workspace:
        return workspace[0]
    path = copy_to_temp_file(staging, job.path)
    return judged(job.name, path, "one kernel") or _Draft(
        job.name, path, False, job.size, "one kernel"
    )


def _for_list(
    folder: Folder, finding: Finding, rule_config: RuleConfig, staging: str
) -> tuple[_Draft, bytes]:
    """The guilty line as it is, and a piece of one kernel to go with it."""
    listing = next(each for each in folder.lists if each.name == finding.file)
    lines = read_small(folder.path_of(listing.name), limits.LIST_BYTES).splitlines(keepends=True)
    present = [entry for entry in listing.kernels if entry.name in folder.files]
    if not present:
        raise TracefixError(f"--reproduce: {listing.name} names no kernel that is there")
    later = [entry for entry in present if (entry.line or 0) >= (finding.line or 0)]
    entry = later[0] if later else present[-1]
    kept = sorted({entry.line or 1, min(finding.line or 1, len(lines))})
    temp_file = _smallest(kernel_file_in(folder, entry.name), None, rule_config, staging)
    return temp_file._replace(what=f"one line of the list and {temp_file.what}"), b"".join(
        lines[at - 1] for at in kept
    )
