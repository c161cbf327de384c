from collections.abc import Iterable, Iterator

from tracefix.display import plural
from tracefix.rules._shared import GRAMMAR_MARKS, body_of, place_of
from tracefix.rules.base import REPAIR, ListFix, Problem, Rule
from tracefix.rules.lists._rebuild import rebuild_caveat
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
        is_counted = GRAMMAR_MARKS.isdisjoint(body_of(kernel).anomalies)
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
            first = next(entry for entry in listing.entries if entry.memcpy)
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
    rebuilt = listing.with_entries(kept).without_trailing_memcpys()
    stems = {names.stem(entry.name) for entry in rebuilt.kernels}
    if not stems or (stems == listed.keys() and _memcpys(rebuilt) == _memcpys(listing)):
        return None
    dropped = len(listed.keys() - stems)
    what = "rebuilt the list for the later tracing run"
    what += (
        f", without {plural(dropped, 'kernel')} that only the earlier run has" if dropped else ""
    )
    lost = "" if has_all_memcpys else rebuild_caveat(folder, listing.context)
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
    return [memcpy for entry in listing.entries if (memcpy := entry.memcpy)]


def _any_overlap(first: list[tuple[int, int]], second: list[tuple[int, int]]) -> bool:
    """Ranges are compared, because a repair may have aligned or split a memcpy."""
    ranges = sorted((memcpy, side) for side, each in enumerate((first, second)) for memcpy in each)
    ends = [0, 0]
    for (address, size), side in ranges:
        if address < ends[1 - side]:
            return True
        ends[side] = max(ends[side], address + max(size, 1))
    return False
