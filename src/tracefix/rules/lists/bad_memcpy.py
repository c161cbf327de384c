from collections.abc import Iterable, Iterator

from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lists._entries import corrected_lines
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails, silently
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Place


class BadMemcpy(BuiltInRule):
    """A memcpy line is not of the form `MemcpyHtoD,ADDRESS,SIZE`.

    Some forks add a fourth field, on which upstream's simulator fails an assertion. It does not
    check the numbers at all. If your fork reads such lines, ignore this rule.

    One trailing comma and text after a number are valid, since the simulator ignores them. A letter
    right after a number, as in `4K`, is a warning.
    """

    name = "bad-memcpy"
    example = """
        MemcpyHtoD,0x00007f0000001000,128,0       <- a fourth field
    """
    repair = "Rewrites the line if its address and size are unambiguous."
    causes = (
        Cause("memcpy-fields", fails(ALL_RELEASES, messages.MEMCPY_FIELD_COUNT)),
        Cause("memcpy-numbers", silently(ALL_RELEASES, "runs, and copies the wrong bytes")),
    )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in _malformed(listing):
            yield Problem(
                f"'{entry.text[:80]}' is not of the form MemcpyHtoD,ADDRESS,SIZE",
                Place(entry.line),
                fix=REPAIR if entry.corrected else None,
                cause=_cause(entry.text),
            )
        for entry in listing.notable_entries:
            if entry.has_ignored_unit:
                message = f"the simulator ignores what follows a number in '{entry.text[:80]}'"
                yield Problem(message, Place(entry.line), severity="warning")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        wrong = {entry for entry in _malformed(listing) if entry.corrected}
        return corrected_lines(listing, wrong, Action("rewrote {count} memcpy line{s}"))


def _malformed(listing: KernelList) -> Iterator[Entry]:
    return (
        entry
        for entry in listing.notable_entries
        if entry.kind == "copy" and entry.corrected != entry.text
    )


def _cause(line: str) -> str:
    if not line.startswith("MemcpyHtoD"):
        return "skipped-line"  # This cause belongs to `bad-list-line`.
    return "memcpy-numbers" if line.removesuffix(",").count(",") == 2 else "memcpy-fields"
