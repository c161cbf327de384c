from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import REPAIR, ListFix, Problem, Rule
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class BadMemcpy(Rule):
    """A copy is not `MemcpyHtoD,ADDRESS,SIZE`.

    Some forks add a fourth field, on which upstream's simulator asserts. It does not check the
    numbers at all. With a fork that reads such lines, ignore this rule.
    """

    name = "bad-memcpy"
    repair = "Rewrites the line where its address and size are plain."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.entries:
            if entry.kind == "copy" and entry.corrected != entry.text:
                cause = "copy-fields" if entry.text.count(",") != 2 else "copy-numbers"
                yield Problem(
                    f"'{entry.text[:80]}' is not MemcpyHtoD,ADDRESS,SIZE",
                    place_of(entry),
                    cure=REPAIR if entry.corrected else None,
                    cause=cause if entry.text.startswith("MemcpyHtoD") else "skipped-line",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        wrong = {
            e for e in listing.entries if e.kind == "copy" and e.corrected not in (None, e.text)
        }
        entries = (
            entry.rewritten(entry.name) if entry in wrong else entry for entry in listing.entries
        )
        action = Action("rewrote {count} copy line{s}")
        return ListFix(listing.with_entries(entries), action, len(wrong)) if wrong else None
