"""Rebuilding a kernel list from what the tracer left, which is the fix of several rules."""

from dataclasses import replace

from tracefix.display import plural
from tracefix.rules.base import ListFix
from tracefix.rules.built_in import BuiltInRule
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

REBUILD_TEXT = "Rebuilds the list from the raw list or, without one, from the file names."


class ListRebuildingRule(BuiltInRule):
    """A rule whose fix is to continue the list with the launches that it lacks."""

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        """Return the list with the later launches added, and without a partial last line."""
        later = folder.launches_after(listing)
        added = sum(entry.kind == "kernel" for entry in later)
        if not (added or listing.fragment):
            return None
        entries = [*(listing.entries if listing.kernels else []), *later]
        rebuilt = replace(listing, entries=entries, exists=True, fragment=None)
        if not later and listing.kernels:
            rebuilt = rebuilt.without_trailing_memcpys()

        if not added:
            what = "removed the truncated last line of the list"
        elif listing.kernels:
            what = f"added the {plural(added, 'kernel')} missing from the end of the list"
        else:
            what = f"rebuilt the list with {plural(added, 'kernel')}"
        _, has_all_memcpys = folder.launches(listing.context)
        is_complete = has_all_memcpys or folder.fallback_list(listing)
        caveat = "" if is_complete else rebuild_caveat(folder, listing.context)
        return ListFix(rebuilt, Action(what, caveat))


def rebuild_caveat(folder: Folder, context: str) -> str:
    """Return what a list loses by being rebuilt without a complete raw list."""
    present = set(map(names.stem, folder.kernel_files))
    traced = (stem for stem, row in folder.rows.items() if row.lines != 0)
    lost = [stem for stem in traced if stem not in present and names.context(stem) == context]
    text = (
        "the memcpys could not be recovered without a complete raw list, "
        "so the L2 cache will start colder than it would have"
    )
    if lost:
        text += (
            f". The statistics file names {plural(len(lost), 'traced kernel')} with no file, "
            f"starting with {lost[0]}"
        )
    return text


def why_no_kernels(folder: Folder) -> str:
    """Return what the statistics file says about a folder without kernel files, as a clause."""
    if traced := sum(row.lines != 0 for row in folder.rows.values()):
        return f"the {plural(traced, 'kernel file')} that the tracer wrote cannot be found either"
    if folder.rows:
        return why_none_traced(folder)
    return (
        "there are no kernel files here either. "
        "Is this the right folder, and did the program launch a kernel under the tracer?"
    )


def why_none_traced(folder: Folder) -> str:
    """Return what to check if the tracer saw launches and traced none, as a clause."""
    return (
        f"the tracer saw {plural(len(folder.rows), 'kernel')} and traced none. "
        "Check its kernel range (DYNAMIC_KERNEL_RANGE, or DYNAMIC_KERNEL_LIMIT_START and _END)"
        ". The 2.0 tracer also traces nothing with NVBIT_INSTRUMENTATION_ENABLED=0, until the "
        "program turns it on"
    )
