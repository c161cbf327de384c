from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import REPAIR, ListFix, Problem, Rule
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Place


class BadListLine(Rule):
    """The simulator would skip a line of the list, or die on it.

    It tests only whether a line starts with `kernel` or `MemcpyHtoD`, and trims nothing. So
    `./kernel-1.traceg` is silently skipped, and a trailing space is part of the name. Empty lines,
    comments and other kinds of copy are skipped too, as people mean them to be.
    """

    name = "bad-list-line"
    repair = "Rewrites a line where its meaning is plain."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.fault and not listing.unreadable:
            yield Problem(f"the file {listing.fault}", cause="skipped-line")
        raw_list = folder.raw_lists.get(listing.context)
        if raw_list and raw_list.fault and not listing.kernels:
            yield Problem(f"the file {raw_list.fault}", severity="warning", file=raw_list.name)
        for entry in listing.entries:
            if entry.kind == "other" and not _is_meant_to_be_skipped(entry):
                message = f"'{entry.text[:80]}' starts with neither 'kernel' nor 'MemcpyHtoD'"
                if ".trace" in entry.text.lower():
                    yield Problem(message, place_of(entry), cause="skipped-line")
                else:
                    yield Problem(message, place_of(entry), severity="warning")
            elif entry.kind == "kernel" and entry.corrected not in (None, entry.text):
                yield Problem(
                    f"'{entry.text[:200]}' should read '{entry.corrected}'",
                    Place(entry.line),
                    cure=REPAIR if _is_plain(entry, folder) else None,
                    cause="odd-ending" if entry.text.startswith("kernel") else "skipped-line",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        wrong = {
            e for e in listing.kernels if e.corrected not in (None, e.text) and _is_plain(e, folder)
        }
        entries = (
            entry.rewritten(entry.name) if entry in wrong else entry for entry in listing.entries
        )
        action = Action("rewrote {count} kernel line{s}")
        return ListFix(listing.with_entries(entries), action, len(wrong)) if wrong else None


def _is_meant_to_be_skipped(entry: Entry) -> bool:
    text = entry.text.strip()
    return not text.strip(",;\t ") or text.startswith(("#", "//", "Memcpy"))


def _is_plain(entry: Entry, folder: Folder) -> bool:
    """A path to another folder's kernel does not mean the kernel of that name in this one."""
    return folder.is_here(entry.text) and bool(
        folder.grouped_file(entry.name) or folder.raw_file(entry.name)
    )
