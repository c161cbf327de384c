"""Reading and correcting the entries of kernel lists."""

from tracefix.rules.base import ListFix
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList


def stems_on_all_lists(listing: KernelList, folder: Folder) -> set[str] | None:
    """Return every listed kernel's stem, for a rule that reports once for the folder.

    The result is None for all lists but the first, and if that is empty or was chosen by name.
    """
    if folder.named_file or listing.name != folder.lists[0].name or not listing.kernels:
        return None
    lists = [listing, *folder.lists[1:]]
    return {names.stem(entry.name) for other in lists for entry in other.kernels}


def corrected_lines(listing: KernelList, wrong: set[Entry], action: Action) -> ListFix | None:
    """Return the fix that rewrites these lines of a list as they were meant, if there are any."""
    entries = (
        entry.rewritten(entry.name) if entry in wrong else entry for entry in listing.entries
    )
    return ListFix(listing.with_entries(entries), action, len(wrong)) if wrong else None
