"""Rules on whether there is a list, and on its lines."""

from dataclasses import replace

from tracefix.display import plural
from tracefix.rules.base import ListFix, Rule
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


def rebuild_caveat(folder: Folder, context: str) -> str:
    """What a list loses by being rebuilt without a whole raw list."""
    present = set(map(names.stem, folder.kernel_files))
    traced = (stem for stem, row in folder.rows.items() if row.lines != 0)
    gone = [stem for stem in traced if stem not in present and names.context(stem) == context]
    text = (
        "copies from the host could not be recovered, since no whole raw list is there: the L2 "
        "cache will start colder than it would have"
    )
    if gone:
        text += (
            f". The statistics file names {plural(len(gone), 'traced kernel')} with no file, from "
            f"{gone[0]} on"
        )
    return text


class RebuildsList(Rule):
    """A rule whose cure is to go on with the list from what the tracer left."""

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        later = folder.launches_after(listing)
        kernels = sum(entry.kind == "kernel" for entry in later)
        if not (kernels or listing.fragment):
            return None
        entries = [*(listing.entries if listing.kernels else []), *later]
        rebuilt = replace(listing, entries=entries, exists=True, fragment=None)
        if not later and listing.kernels:
            rebuilt = rebuilt.without_trailing_memcpys()
        _, has_all_memcpys = folder.launches(listing.context)
        lost = (
            ""
            if has_all_memcpys or folder.fallback_list(listing)
            else rebuild_caveat(folder, listing.context)
        )
        what = (
            f"{'completed' if listing.kernels else 'rebuilt'} the list with "
            f"{plural(kernels, 'kernel')}"
        )
        return ListFix(rebuilt, Action(what, lost))


def why_no_kernels(folder: Folder) -> str:
    if traced := sum(row.lines != 0 for row in folder.rows.values()):
        return (
            f"the files of the {plural(traced, 'kernel')} that the tracer wrote are not here either"
        )
    if folder.rows:
        return (
            f"the tracer saw {plural(len(folder.rows), 'kernel')} and traced "
            "none: check its kernel range (DYNAMIC_KERNEL_RANGE, or DYNAMIC_KERNEL_LIMIT_START "
            "and _END)"
        )
    return (
        "there are no kernel files here either: is this the right folder, and did the program "
        "launch a kernel under the tracer?"
    )
