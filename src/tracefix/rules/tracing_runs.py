"""Rules on folders that hold parts of several tracing runs, or lack part of one."""

from collections.abc import Iterable, Iterator

from tracefix.display import plural
from tracefix.rules.common import GRAMMAR_MARKS, body_of, place_of, stems_on_all_lists
from tracefix.rules.contract import REPAIR, ListFix, Problem, Rule
from tracefix.rules.lists import what_file_names_lack
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.origin import evidence_of_other_run
from tracefix.trace.tracer_stats import has_title_row


class StaleKernel(Rule):
    """A grouped kernel does not come from the raw file or statistics row beside it.

    The program was traced again into a folder that had been processed, or files of two runs were
    copied together. The simulator would run the old kernel without a word. Content is compared,
    never times: the headers, the first addresses, the statistics row, the number of instructions,
    and the digest that tracefix recorded when it grouped the kernel. A list is reported too if its
    kernels or all of its memcpys are not those of the raw list. If you edited a kernel on purpose,
    move its raw file away, and the statistics file too if you changed its name or shape.
    """

    name = "stale-kernel"
    repair = (
        "Groups again every kernel that no digest ties to its raw file, and rebuilds the list from "
        "the raw list. The old files go into the backup."
    )

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if kernel.origin is None:
            return
        is_counted = GRAMMAR_MARKS.isdisjoint(body_of(kernel).marks)
        if evidence := evidence_of_other_run(kernel, kernel.origin, is_counted):
            yield Problem(
                f"this kernel is from another tracing run: {evidence.text}",
                cure=REPAIR if evidence.is_from_raw else None,
                cause="other-run",
            )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        raw_list = folder.raw_lists.get(listing.context)
        if raw_list is None or raw_list.fault or not listing.kernels:
            return
        others = list(_never_launched(listing, raw_list, folder))
        # A list that would be left without kernels is not rebuilt.
        cure = REPAIR if len(others) < len(listing.kernels) else None
        for entry in others:
            message = (
                f"this kernel is from another tracing run: neither {raw_list.name} nor the "
                "statistics file names it"
            )
            yield Problem(message, cure=cure, cause="other-run", file=entry.name)
        memcpys, raw_memcpys = _memcpys(listing), _memcpys(raw_list)
        if memcpys and raw_memcpys and not _any_overlap(memcpys, raw_memcpys):
            message = (
                f"this list is from another tracing run: none of its memcpys is on {raw_list.name}"
            )
            first = next(entry for entry in listing.entries if entry.copy)
            yield Problem(message, place_of(first), cure=cure, cause="other-run")


def list_of_later_run(listing: KernelList, folder: Folder) -> ListFix | None:
    """Return the list with the later run's memcpys and kernels. A list that the user named gets no
    kernel that it did not have. The result is None if nothing changes, or no kernel is left."""
    entries, has_all_memcpys = folder.launches(listing.context)
    listed = {names.stem(entry.name): entry for entry in listing.kernels}
    kept = []
    for entry in entries:
        if (stem := names.stem(entry.name)) in listed:
            kept.append(listed[stem])
        elif entry.kind != "kernel" or not folder.only:
            kept.append(entry)
    rebuilt = listing.with_entries(kept).without_trailing_copies()
    stems = {names.stem(entry.name) for entry in rebuilt.kernels}
    if not stems or (stems == listed.keys() and _memcpys(rebuilt) == _memcpys(listing)):
        return None
    dropped = len(listed.keys() - stems)
    what = "rebuilt the list for the later tracing run"
    what += (
        f", without {plural(dropped, 'kernel')} that only the earlier run has" if dropped else ""
    )
    lost = "" if has_all_memcpys else what_file_names_lack(folder, listing.context)
    return ListFix(rebuilt, Action(what, lost))


def _never_launched(listing: KernelList, raw_list: KernelList, folder: Folder) -> Iterator[Entry]:
    """A raw list may have been shortened on purpose, so the statistics file must agree with it."""
    launched = {names.stem(entry.name) for entry in raw_list.kernels}
    if launched:
        has_statistics = launched <= folder.rows.keys()
    else:
        has_statistics = has_title_row(folder.path_of(names.stats_name(listing.context)))
    for entry in listing.kernels if has_statistics else ():
        stem = names.stem(entry.name)
        is_named_by_tracer = names.is_tracer_stem(stem) and names.context(stem) == listing.context
        is_of_this_run = stem in launched or folder.was_traced(entry.name)
        if is_named_by_tracer and not is_of_this_run and folder.has(entry.name):
            yield entry


def _memcpys(listing: KernelList) -> list[tuple[int, int]]:
    """Return the address and size of each memcpy."""
    return [memcpy for entry in listing.entries if (memcpy := entry.copy)]


def _any_overlap(first: list[tuple[int, int]], second: list[tuple[int, int]]) -> bool:
    """Ranges are compared, because a repair may have aligned or split a memcpy."""
    ranges = sorted((memcpy, side) for side, each in enumerate((first, second)) for memcpy in each)
    ends = [0, 0]
    for (address, size), side in ranges:
        if address < ends[1 - side]:
            return True
        ends[side] = max(ends[side], address + max(size, 1))
    return False


class SeveralRuns(Rule):
    """The folder holds several tracing runs, and `kernelslist.g` has only one of them.

    From dev25 on, file names contain the CUDA context, which differs from run to run. A second run
    into one folder therefore adds to the first, and the post-processor gives the name
    `kernelslist.g` to either. Simulate the list that you mean, or trace into an empty folder.
    """

    name = "several-runs"
    kind = "warning"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        is_main_list = listing.name == names.MAIN_LIST and listing.kernels
        if is_main_list and (message := describe_other_runs(listing, folder)):
            yield Problem(message)


def describe_other_runs(listing: KernelList, folder: Folder) -> str | None:
    """Return a sentence on the runs with kernels in the folder that are not on this list."""
    listed = {names.context(entry.name) for entry in listing.kernels}
    runs = [
        context
        for context in sorted(set(map(names.context, folder.kernel_files)))
        if has_title_row(folder.path_of(names.stats_name(context)))
    ]
    others = [context for context in runs if context not in listed]
    if len(runs) < 2 or not others:
        return None
    other_list = folder.lists_by_context.get(others[0])
    place = other_list.name if other_list and other_list.kernels else "no list yet"
    return (
        f"the folder holds {len(runs)} tracing runs, and {listing.name} has the kernels of "
        f"{_run_name(listing.context)} only; those of {_run_name(others[0])} are on {place}"
    )


def _run_name(context: str) -> str:
    return context or "the run without a context in its names"


class LostKernel(Rule):
    """The statistics file has traced kernels that are neither listed nor present.

    The folder is an incomplete copy, or files were deleted together with their lines in the list.
    A simulation covers only part of what was traced, which may be what you want.
    """

    name = "lost-kernel"
    kind = "warning"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        listed = stems_on_all_lists(listing, folder)
        if listed is None:
            return
        known = listed | set(map(names.stem, folder.kernel_files))
        if lost := [stem for stem, row in folder.rows.items() if row.lines and stem not in known]:
            yield Problem(
                f"the statistics file has {plural(len(lost), 'traced kernel')} with neither a file "
                f"nor a line in a list, from {lost[0]} on",
                times=len(lost),
            )
