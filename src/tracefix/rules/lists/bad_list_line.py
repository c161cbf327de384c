from collections.abc import Iterable

from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lists._entries import corrected_lines
from tracefix.rules.policy import Policy
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import UNUSABLE_FILE_NAME, Cause, silently
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Place


class BadListLine(BuiltInRule):
    """The simulator would skip a line of the kernel list, or fail on it.

    The simulator tests only whether a line starts with `kernel` or `MemcpyHtoD`, and does not trim
    lines. So `./kernel-1.traceg` is skipped without a message, and a trailing space is part of the
    name. Empty lines, comments and other kinds of memcpy are skipped too, but are not reported.
    """

    name = "bad-list-line"
    example = """
        ./kernel-1.traceg                         <- never simulated
    """
    repair = "Rewrites the line if its meaning is unambiguous."
    causes = (
        Cause("skipped-line", silently(ALL_RELEASES, "skips the line without an error")),
        Cause("odd-ending", *UNUSABLE_FILE_NAME),
    )
    policy = Policy.INVALIDATES_COUNTS

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.fault and not listing.unreadable:
            yield Problem(f"the file {listing.fault}", cause="skipped-line")
        raw_list = folder.raw_lists.get(listing.context)
        if raw_list and raw_list.fault and not listing.kernels:
            yield Problem(f"the file {raw_list.fault}", severity="warning", file=raw_list.name)
        for entry in listing.notable_entries:
            if entry.kind == "other" and not _is_meant_to_be_skipped(entry):
                yield _skipped(entry)
            elif entry.kind == "kernel" and _is_miswritten(entry):
                yield Problem(
                    f"'{entry.text[:200]}' should be '{entry.corrected}'",
                    Place(entry.line),
                    fix=REPAIR if _is_unambiguous(entry, folder) else None,
                    cause="odd-ending" if entry.text.startswith("kernel") else "skipped-line",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        wrong = {
            entry
            for entry in listing.kernels
            if _is_miswritten(entry) and _is_unambiguous(entry, folder)
        }
        return corrected_lines(listing, wrong, Action("rewrote {count} kernel line{s}"))


def _skipped(entry: Entry) -> Problem:
    message = f"'{entry.text[:80]}' starts with neither 'kernel' nor 'MemcpyHtoD'"
    if names.has_kernel_suffix(entry.text.lower()):
        return Problem(message, Place(entry.line), cause="skipped-line")
    return Problem(message, Place(entry.line), severity="warning")


def _is_miswritten(entry: Entry) -> bool:
    return entry.corrected not in (None, entry.text)


def _is_meant_to_be_skipped(entry: Entry) -> bool:
    text = entry.text.strip()
    return not text.strip(",;\t ") or text.startswith(("#", "//", "Memcpy"))


def _is_unambiguous(entry: Entry, folder: Folder) -> bool:
    """Return whether a line can only mean a kernel of this folder, and not one of another."""
    return folder.is_local_path(entry.text) and bool(
        folder.grouped_file(entry.name) or folder.raw_file(entry.name)
    )
