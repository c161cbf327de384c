"""`repair`: make traces simulate, in place or into another folder."""

import re
from collections.abc import Iterator, Mapping
from typing import Unpack

from tracefix.commands.destination import Destination, Writing
from tracefix.commands.mend import Mended, Order
from tracefix.commands.mending import (
    DEFAULT_MEMORY,
    Budget,
    assign,
    mend_kernels,
    refuse_without_room,
    write_list,
)
from tracefix.commands.options import CheckOptions, PathLike, reject_unknown
from tracefix.commands.settings import Settings, SettingsFinder
from tracefix.commands.verdicts import add_verdict, crash_tail, errors_in, list_findings
from tracefix.commands.workers import Workers
from tracefix.errors import TracefixError
from tracefix.results import Change, Result
from tracefix.rules.contract import ListFix, RepairOptions, Rule
from tracefix.rules.engine import Engine, engine_for, is_plugin, overrides
from tracefix.rules.lists import NotGrouped
from tracefix.rules.plugins import PluginFailure, guarded
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_OPCODE = re.compile(r"[A-Z][A-Z0-9_]*(\.[A-Za-z0-9_]+)*")
_NOT_SIMULATED = "results leave those kernels out; their files stay on disk"


def repair(
    path: PathLike | None = None,
    *,
    output: PathLike | None = None,
    drop_after_exit: bool = False,
    drop_broken: bool = False,
    salvage: bool = False,
    relabel: int | None = None,
    substitute: Mapping[str, str] | None = None,
    dry_run: bool = False,
    backup: bool = True,
    memory: int | str = DEFAULT_MEMORY,
    tmp: PathLike | None = None,
    **options: Unpack[CheckOptions],
) -> Result:
    """Mend every error that can be mended with what the arguments allow."""
    reject_unknown(options, CheckOptions)
    allowed = RepairOptions(drop_after_exit, salvage, relabel, _substitutions(substitute or {}))
    budget, finder = Budget.of(memory, tmp), SettingsFinder(options)
    writing = Writing("repair", path, output, dry_run, backup, (allowed, drop_broken))
    folders = writing.folders()
    for folder in folders:
        _check_relabel(relabel, finder.for_folder(folder.path))
    sorts = any(map(names.is_raw, (name for folder in folders for name in folder.kernel_files)))

    with Workers(
        options, [each.absolute for each in folders], budget.most_jobs if sorts else None
    ) as workers:

        def repair_folder(folder: Folder, destination: Destination) -> None:
            settings = finder.for_folder(folder.path)
            engine = engine_for(settings.profile)
            fixed = [_fixed_list(listing, folder, engine, destination) for listing in folder.lists]
            listed = [entry.name for listing, _ in fixed for entry in listing.kernels]
            wanted = dict.fromkeys(
                [folder.only] if folder.only and folder.is_single_kernel else listed
            )
            work = [each for name in wanted if (each := assign(folder, name, destination.is_copy))]
            order = budget.applied_to(
                Order(settings.profile, allowed, destination.staging, 0), workers, len(work)
            )
            refuse_without_room(work, order)
            mended = mend_kernels(work, order, workers, destination)
            destination.copy_statistics(folder)
            lists = []
            for before, (listing, changes) in zip(folder.lists, fixed, strict=True):
                shorter = _shortened(listing, folder, mended, engine, drop_broken, changes)
                # A list of kernels that could not be grouped would only hide what is wrong.
                of_use = before.kernels or any(each.name for each in mended.values())
                lists.append(
                    write_list(before, shorter if of_use else before, changes, folder, destination)
                )
            _report_what_is_left(folder, lists, mended, destination, writing, settings, options)

        return writing.run(folders, repair_folder)


def _substitutions(pairs: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    def opcode(text: str) -> str:
        text = text.strip().upper() if text.islower() else text.strip()
        if not _OPCODE.fullmatch(text) or len(text) > 60 or text.partition(".")[0] == "EXIT":
            raise TracefixError(
                f"--substitute: '{text}' is not an opcode that can be replaced, as in F2FP=F2F"
            )
        return text

    return tuple((opcode(old), opcode(new)) for old, new in pairs.items())


def _check_relabel(version: int | None, settings: Settings) -> None:
    known = {
        number for release in settings.profile.target.releases for number in release.binary_versions
    }
    if version is not None and version not in known:
        raise TracefixError(
            f"--relabel {version}: the tables are those of {', '.join(map(str, sorted(known)))}"
        )


def _fixed_list(
    listing: KernelList, folder: Folder, engine: Engine, destination: Destination
) -> tuple[KernelList, list[Change]]:
    changes = []
    # Twice, since the lines that a rebuilt list gains may need mending too.
    for rule in [*engine.rules.values()] * 2:
        if listing.fault or not overrides(rule, "fix_list"):
            continue
        # Raw kernels that the list should go on with are findings of their own files.
        if isinstance(rule, NotGrouped) or rule.name in errors_in(
            engine.check_list(listing, folder, rule)
        ):

            def ask(rule: Rule = rule, listing: KernelList = listing) -> Iterator[ListFix]:
                yield from filter(None, [rule.fix_list(listing, folder)])

            try:
                for fix in guarded(rule, ask, ListFix)() if is_plugin(rule) else ask():
                    listing = fix.listing
                    changes.append(
                        Change(
                            rule.name,
                            listing.name,
                            fix.action.what,
                            fix.times,
                            accuracy=fix.action.accuracy,
                        )
                    )
            except PluginFailure as failure:
                destination.result.report.notices.append(str(failure))
    return listing, changes


def _shortened(
    listing: KernelList,
    folder: Folder,
    mended: dict[str, Mended],
    engine: Engine,
    drop_broken: bool,
    changes: list[Change],
) -> KernelList:
    """With the names that the kernels now have, and without those that leave it."""

    def errors_of(name: str) -> set[str]:
        if name in mended:
            return errors_in(mended[name].findings)
        return {"missing-kernel"} & engine.rules.keys()

    kernels = [entry.name for entry in listing.kernels]
    leaving = dict.fromkeys(
        crash_tail(kernels, errors_of),
        "took {count} cut or missing kernel{s} off the end of the list",
    )
    if drop_broken:
        broken = {
            name: "took {count} broken kernel{s} off the list"
            for name in kernels
            if errors_of(name)
        }
        leaving = broken | leaving
    for name, template in leaving.items():
        changes.append(Change(min(errors_of(name)), name, template, accuracy=_NOT_SIMULATED))
    shorter = listing.without(leaving)
    if (
        copies := len(listing.entries)
        - len(shorter.entries)
        - sum(name in leaving for name in kernels)
    ):
        changes.append(
            Change(
                "trailing-memcpy",
                listing.name,
                "dropped {count} copy line{s} after the last kernel",
                copies,
            )
        )
    return shorter.renamed(
        {
            name: each.name
            for name, each in mended.items()
            if each.name not in (None, name) and each.name
        }
    )


def _report_what_is_left(
    folder: Folder,
    lists: list[KernelList],
    mended: dict[str, Mended],
    destination: Destination,
    writing: Writing,
    settings: Settings,
    options: CheckOptions,
) -> None:
    present = {each.name for each in mended.values() if each.name}
    later = folder.imagined(
        destination.path, present | (set() if destination.is_copy else folder.files), lists
    )
    later.fault = folder.fault
    listed = {entry.name for listing in lists for entry in listing.kernels}
    # Where no list could be written, every kernel's findings say why.
    examined = {
        name: each.findings
        for name, each in mended.items()
        if not listed or (each.name or name) in listed
    }
    findings = list_findings(later, settings, examined)
    findings += (finding for each in examined.values() for finding in each)
    root = writing.root if writing.output is None else str(writing.output)
    add_verdict(destination.result.report, later, root, settings, findings, len(examined), options)
