"""`process`: group raw traces, in place of upstream's `post-traces-processing`."""

import os
from dataclasses import replace
from typing import Unpack

from tracefix.commands.destination import Destination, Writing
from tracefix.commands.mend import Assignment, Mended, Order
from tracefix.commands.mending import (
    DEFAULT_MEMORY,
    Budget,
    assign,
    mend_kernels,
    refuse_without_room,
    write_list,
)
from tracefix.commands.options import PathLike, RunOptions, container_named, reject_unknown
from tracefix.commands.settings import BUILT_IN_ONLY
from tracefix.commands.survey import job_for
from tracefix.commands.verdicts import add_verdict, errors_in, errors_notice
from tracefix.commands.workers import Workers
from tracefix.errors import TracefixError
from tracefix.findings import Finding
from tracefix.repair.lock import refuse_if_being_written
from tracefix.repair.staging import Fingerprint, fingerprint
from tracefix.results import Change, Result
from tracefix.rules.contract import RepairOptions
from tracefix.rules.lists import NO_COPIES
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.names import Container

_SALVAGEABLE = {"truncated-kernel", "block-id", "bad-instruction"}
_UNUSABLE = {"truncated-kernel", "bad-container", "unreadable-file"}


def process(
    path: PathLike | None = None,
    *,
    output: PathLike | None = None,
    to: Container | None = None,
    salvage: bool = False,
    delete_raw: bool = False,
    memory: int | str = DEFAULT_MEMORY,
    tmp: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Group the raw kernels of a folder, a raw list or a tree, and list those that are whole.

    The result's findings are those of the kernels that were left off the list.
    """
    reject_unknown(options, RunOptions)
    budget, writing = Budget.of(memory, tmp), Writing("process", path, output)
    folders = [folder for folder in writing.folders() if folder.kernel_files or folder.raw_lists]
    if not folders:
        raise TracefixError(
            f"{writing.root}: there are no raw traces here (kernel-N.trace, kernelslist)"
        )
    order = Order(
        BUILT_IN_ONLY.profile,
        RepairOptions(salvage=salvage),
        None,
        0,
        grouping_only=True,
        container=to and container_named(to),
        verify_raw=delete_raw,
    )
    with Workers(options, [folder.absolute for folder in folders], budget.most_jobs) as workers:

        def process_folder(folder: Folder, destination: Destination) -> None:
            _Processor(folder, destination).run(
                replace(order, staging=destination.staging), budget, workers, writing
            )

        return writing.run(folders, process_folder)


class _Processor:
    def __init__(self, folder: Folder, destination: Destination) -> None:
        self._folder, self._destination = folder, destination
        self._target = Folder(destination.path) if destination.is_copy else folder
        self._report = destination.result.report
        self._deleted: list[Change] = []
        self._kept_raw = 0
        self._raw_read_as: dict[str, Fingerprint] = {}

    def run(self, order: Order, budget: Budget, workers: Workers, writing: Writing) -> None:
        folder, destination = self._folder, self._destination
        refuse_if_being_written(folder.absolute)
        plans = [(listing, *self._launches(listing)) for listing in self._lists()]
        listed = [
            entry.name for _, entries, _ in plans for entry in entries if entry.kind == "kernel"
        ]
        wanted = dict.fromkeys([folder.only] if folder.only and folder.is_single_kernel else listed)
        work = [each for name in wanted if (each := self._assign(name))]
        order = budget.applied_to(order, workers, len(work))
        refuse_without_room(work, order, frees_raw=order.verify_raw and not destination.is_copy)
        self._raw_read_as = {
            each.name: fingerprint(each.raw.path)
            for each in work
            if each.raw and each.raw.size and order.verify_raw
        }
        mended = mend_kernels(
            work, order, workers, destination, self._delete_raw if order.verify_raw else None
        )
        destination.record(self._deleted)
        destination.copy_statistics(folder)

        left_off = {name: why for name in wanted if (why := _why_left_off(name, mended.get(name)))}
        new_names = {name: each.name for name, each in mended.items() if each.name}
        for before, entries, copies_known in plans:
            after = (
                replace(before, entries=entries, exists=True, fragment=None)
                .without(left_off)
                .renamed(new_names)
            )
            change = Change(
                "process",
                after.name,
                "listed {count} kernel{s}",
                len(after.kernels),
                accuracy="" if copies_known else NO_COPIES,
            )
            if after.kernels:
                write_list(
                    before, after, [change], self._target, replace(destination, is_copy=False)
                )
        findings = [
            finding for why in left_off.values() for finding in why
        ] + self._unreadable_lists()
        if not wanted and not findings:
            findings.append(
                Finding(
                    "empty-list",
                    "error",
                    min(each.name for each in folder.raw_lists.values()),
                    "the raw list names no kernel",
                )
            )
        add_verdict(
            self._report,
            folder,
            writing.root,
            BUILT_IN_ONLY,
            findings,
            len(wanted) - len(left_off),
            {},
        )
        for finding in findings:
            finding.fix = "tracefix process --salvage" if finding.rule in _SALVAGEABLE else None
        self._tell_of_the_rest([each for name, each in mended.items() if name not in left_off])

    def _lists(self) -> list[KernelList]:
        """The grouped list of each context, as it is in the destination."""
        folder = self._folder
        if folder.is_single_kernel:
            return []
        lists = dict(folder.lists_by_context)
        for context, raw_list in folder.raw_lists.items():
            if raw_list.kernels and context not in lists:
                lists[context] = KernelList(f"{raw_list.name}.g", exists=False, context=context)
        if folder.only is not None:
            given = folder.named_list
            lists = {
                given.context: lists.get(given.context, KernelList(names.MAIN_LIST, exists=False))
            }
        there = {
            listing.name: listing for listing in self._target.grouped_lists if not listing.fault
        }
        return [
            replace(
                there.get(listing.name, KernelList(listing.name, exists=False)), context=context
            )
            for context, listing in lists.items()
        ]

    def _launches(self, listing: KernelList) -> tuple[list[Entry], bool]:
        folder = self._folder
        if (
            folder.only is not None
            and not names.is_raw_list(folder.only)
            and not folder.named_list.fragment
        ):
            return [
                folder.on_disk(entry)
                for entry in folder.named_list.entries
                if entry.kind != "other"
            ], True
        entries, copies_known = folder.launches(listing.context)
        if not copies_known and any(entry.kind == "copy" for entry in listing.entries):
            return [
                *map(folder.on_disk, listing.entries),
                *folder.launches_after(listing),
            ], not listing.fragment
        # Kernels that an earlier run grouped into the output, and whose raw files it deleted.
        if self._target is not folder and not copies_known:
            stems = {names.stem(entry.name) for entry in entries}
            earlier = [
                e
                for e in self._target.launches(listing.context)[0]
                if names.stem(e.name) not in stems
            ]
            entries = (
                sorted([*earlier, *entries], key=lambda entry: names.launch_order(entry.name))
                if earlier
                else entries
            )
        return entries, copies_known

    def _assign(self, name: str) -> Assignment | None:
        work = assign(self._folder, name, self._destination.is_copy)
        if self._target is not self._folder and (done := self._target.grouped_file(name)):
            grouped = job_for(self._target, done)._replace(
                row=self._folder.rows.get(names.stem(name))
            )
            return Assignment(name, grouped, work and work.raw)
        return work

    def _delete_raw(self, work: Assignment, mended: Mended) -> None:
        """Its output has been checked, synced and renamed by now."""
        if work.raw is None or work.name not in self._raw_read_as:
            return
        if mended.raw_is_spare and fingerprint(work.raw.path) == self._raw_read_as[work.name]:
            os.unlink(work.raw.path)
            self._deleted.append(Change("process", work.raw.name, "deleted {count} raw file{s}"))
        else:
            self._kept_raw += 1

    def _unreadable_lists(self) -> list[Finding]:
        lists = (
            [self._folder.named_list]
            if self._folder.only and not self._folder.is_single_kernel
            else self._folder.raw_lists.values()
        )
        return [
            Finding("bad-list-line", "error", each.name, f"the file {each.fault}")
            for each in lists
            if each.fault
        ]

    def _tell_of_the_rest(self, listed: list[Mended]) -> None:
        skipped = sum(not each.changes and not each.staged for each in listed)
        if skipped:
            self._report.notices.append(
                f"already grouped and whole: {skipped:,} of {len(listed):,} kernels"
            )
        if self._kept_raw:
            self._report.notices.append(
                "raw files kept, since they are cut or hold more than their output: "
                f"{self._kept_raw:,}"
            )
        self._report.notices += errors_notice(each.findings for each in listed)


def _why_left_off(name: str, mended: Mended | None) -> list[Finding]:
    if mended is None:
        raw_name = names.stem(name) + ".trace"
        return [
            Finding(
                "missing-kernel",
                "error",
                raw_name,
                "the tracer listed this kernel, but its file is not there",
            )
        ]
    errors = [finding for finding in mended.findings if finding.severity == "error"]
    if mended.name is not None and _UNUSABLE.isdisjoint(errors_in(errors)):
        return []
    return [replace(each, message=f"{each.message}; it is left off the list") for each in errors]
