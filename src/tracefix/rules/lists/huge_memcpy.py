from collections.abc import Iterable, Iterator

from tracefix.rules._shared import place_of
from tracefix.rules.base import REPAIR, ListFix, Problem, Rule
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList

_ENDLESS = 2**32 - 32
_PIECE = 2**31
_LARGEST_SPLIT = 2**40


class HugeMemcpy(Rule):
    """A copy has 4 GiB or more.

    Releases 1.3 and dev25 step through it with a 32-bit counter, which never gets there.
    """

    name = "huge-memcpy"
    kind = "fit"
    repair = "Splits it into copies of 2 GiB."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.entries:
            if entry.memcpy and entry.memcpy[1] > _ENDLESS:
                cure = REPAIR if entry.memcpy[1] <= _LARGEST_SPLIT else None
                yield Problem(
                    f"a copy of {entry.memcpy[1]:,} bytes",
                    place_of(entry),
                    cure=cure,
                    cause="huge-copy",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        entries = [piece for entry in listing.entries for piece in _split(entry)]
        action = Action("split copies into pieces of 2 GiB")
        return (
            ListFix(listing.with_entries(entries), action) if entries != listing.entries else None
        )


def _split(entry: Entry) -> Iterator[Entry]:
    address, size = entry.memcpy or (0, 0)
    if not _ENDLESS < size <= _LARGEST_SPLIT:
        yield entry
        return
    for done in range(0, size, _PIECE):
        yield entry.rewritten(
            f"MemcpyHtoD,0x{(address + done) % 2**64:016x},{min(_PIECE, size - done)}"
        )
