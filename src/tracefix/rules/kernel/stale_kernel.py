from collections.abc import Iterable, Iterator

from tracefix.display import plural
from tracefix.rules.anomalies import has_syntax_errors
from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.list_rebuilding import rebuild_caveat
from tracefix.rules.policy import Policy
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, silently
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.origin import evidence_of_other_run
from tracefix.trace.summaries import Place
from tracefix.trace.tracer_stats import has_title_row

_OTHER_RUN = "this kernel is from another tracing run"


class StaleKernel(BuiltInRule):
    """A grouped kernel does not come from the raw file or statistics row beside it.

    The program was traced again into a folder that had been processed, or files of two runs were
    copied together. The simulator would run the old kernel without a message. Content is compared,
    never file times: the headers, the first addresses, the statistics row, the number of
    instructions, and the digest that tracefix recorded when it grouped the kernel. A kernel list is
    reported too if its kernels, or all of its memcpys, are not those of the raw list.

    If you edited a kernel on purpose, move its raw file away. If you changed its name or its
    dimensions, move the statistics file away too.
    """

    name = "stale-kernel"
    example = """
        kernel-1.trace:  -block dim = (256,1,1)   <- traced today
        kernel-1.traceg: -block dim = (128,1,1)   <- grouped last week
    """
    repair = (
        "Groups every kernel again unless a digest proves that it comes from its raw file, and "
        "rebuilds the list from the raw list. The old files go into the backup."
    )
    causes = (
        Cause(
            "other-run", silently(ALL_RELEASES, "runs, with the results of the other tracing run")
        ),
    )
    policy = Policy.OTHER_TRACING_RUN | Policy.BLOCKS_LISTING

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if kernel.origin is None:
            return
        is_counted = not has_syntax_errors(kernel)
        if evidence := evidence_of_other_run(kernel, kernel.origin, is_counted):
            fix = REPAIR if evidence.is_from_raw else None
            yield Problem(f"{_OTHER_RUN}: {evidence.text}", fix=fix, cause="other-run")

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        raw_list = folder.raw_lists.get(listing.context)
        if raw_list is None or raw_list.fault or not listing.kernels:
            return
        others = list(_never_launched(listing, raw_list, folder))
        # A list that would be left without kernels is not rebuilt.
        fix = REPAIR if len(others) < len(listing.kernels) else None
        for entry in others:
            message = f"{_OTHER_RUN}: neither {raw_list.name} nor the statistics file names it"
            yield Problem(message, fix=fix, cause="other-run", file=entry.name)
        first, raw_first = next(listing.memcpys(), None), next(raw_list.memcpys(), None)
        # Lists of one run nearly always start alike, which spares sorting all their memcpys.
        if first is None or raw_first is None or first[1:] == raw_first[1:]:
            return
        if not _any_overlap(_memcpys(listing), _memcpys(raw_list)):
            message = (
                f"this list is from another tracing run: none of its memcpys is in {raw_list.name}"
            )
            yield Problem(message, Place(first[0]), fix=fix, cause="other-run")


def list_of_later_run(listing: KernelList, folder: Folder) -> ListFix | None:
    """Return the list with the later run's memcpys and kernels.

    A list that the user named gets no kernel that it did not have. The result is None if nothing
    changes, or if no kernel is left.
    """
    entries, has_all_memcpys = folder.launches(listing.context)
    listed = {names.stem(entry.name): entry for entry in listing.kernels}
    kept = []
    for entry in entries:
        if (stem := names.stem(entry.name)) in listed:
            kept.append(listed[stem])
        elif entry.kind != "kernel" or not folder.named_file:
            kept.append(entry)
    rebuilt = listing.with_entries(kept).without_trailing_memcpys()
    stems = {names.stem(entry.name) for entry in rebuilt.kernels}
    if not stems or (stems == listed.keys() and _memcpys(rebuilt) == _memcpys(listing)):
        return None
    what = "rebuilt the list for the later tracing run"
    if dropped := len(listed.keys() - stems):
        what += f", without {plural(dropped, 'kernel')} that only the earlier run has"
    caveat = "" if has_all_memcpys else rebuild_caveat(folder, listing.context)
    return ListFix(rebuilt, Action(what, caveat))


def _never_launched(listing: KernelList, raw_list: KernelList, folder: Folder) -> Iterator[Entry]:
    """Yield the listed kernels that the run of the raw list did not launch."""
    launched = {names.stem(entry.name) for entry in raw_list.kernels}
    # A raw list may have been shortened on purpose, so the statistics file must agree with it.
    if launched:
        has_statistics = launched <= folder.rows.keys()
    else:
        has_statistics = has_title_row(folder.path_of(names.stats_name(listing.context)))
    if not has_statistics:
        return
    for entry in listing.kernels:
        stem = names.stem(entry.name)
        is_named_by_tracer = names.is_tracer_stem(stem) and names.context(stem) == listing.context
        is_of_this_run = stem in launched or folder.was_traced(entry.name)
        if is_named_by_tracer and not is_of_this_run and folder.has(entry.name):
            yield entry


def _memcpys(listing: KernelList) -> list[tuple[int, int]]:
    """Return the address and size of each memcpy."""
    return [(address, size) for _, address, size in listing.memcpys()]


def _any_overlap(first: list[tuple[int, int]], second: list[tuple[int, int]]) -> bool:
    """Return whether any two memcpys overlap. A repair may have aligned or split one."""
    ranges = sorted([*((memcpy, 0) for memcpy in first), *((memcpy, 1) for memcpy in second)])
    ends = [0, 0]
    for (address, size), side in ranges:
        if address < ends[1 - side]:
            return True
        ends[side] = max(ends[side], address + max(size, 1))
    return False
