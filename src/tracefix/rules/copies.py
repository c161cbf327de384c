"""Rules on the list's `MemcpyHtoD` lines."""

from collections.abc import Iterable, Iterator

from tracefix.rules.common import place_of
from tracefix.rules.contract import REPAIR, ListFix, Problem, Rule
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList

_ENDLESS = 2**32 - 32
_PIECE = 2**31
_LARGEST_SPLIT = 2**40


class BadMemcpy(Rule):
    """A copy is not `MemcpyHtoD,ADDRESS,SIZE`.

    Some forks add a fourth field, on which upstream's simulator asserts. It does not check the
    numbers at all. With a fork that reads such lines, ignore this rule.
    """

    name = "bad-memcpy"
    repair = "Rewrites the line where its address and size are plain."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.entries:
            if entry.kind == "copy" and entry.meant != entry.text:
                cause = "copy-fields" if entry.text.count(",") != 2 else "copy-numbers"
                yield Problem(
                    f"'{entry.text[:80]}' is not MemcpyHtoD,ADDRESS,SIZE",
                    place_of(entry),
                    cure=REPAIR if entry.meant else None,
                    cause=cause if entry.text.startswith("MemcpyHtoD") else "skipped-line",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        wrong = {e for e in listing.entries if e.kind == "copy" and e.meant not in (None, e.text)}
        entries = (
            entry.rewritten(entry.name) if entry in wrong else entry for entry in listing.entries
        )
        action = Action("rewrote {count} copy line{s}")
        return ListFix(listing.with_entries(entries), action, len(wrong)) if wrong else None


class HugeMemcpy(Rule):
    """A copy has 4 GiB or more.

    Releases 1.3 and dev25 step through it with a 32-bit counter, which never gets there.
    """

    name = "huge-memcpy"
    kind = "fit"
    repair = "Splits it into copies of 2 GiB."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.entries:
            if entry.copy and entry.copy[1] > _ENDLESS:
                cure = REPAIR if entry.copy[1] <= _LARGEST_SPLIT else None
                yield Problem(
                    f"a copy of {entry.copy[1]:,} bytes",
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
    address, size = entry.copy or (0, 0)
    if not _ENDLESS < size <= _LARGEST_SPLIT:
        yield entry
        return
    for done in range(0, size, _PIECE):
        yield entry.rewritten(
            f"MemcpyHtoD,0x{(address + done) % 2**64:016x},{min(_PIECE, size - done)}"
        )


class UnalignedMemcpy(Rule):
    """A copy does not start on a multiple of 32 bytes.

    Older GPGPU-Sim cores assert `dst_start_addr % 32 == 0` there. Those of Accel-Sim 1.2 and later
    do not.
    """

    name = "unaligned-memcpy"
    kind = "note"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.entries:
            if entry.copy and entry.copy[0] % 32:
                yield Problem("a copy that is not aligned to 32 bytes", place_of(entry))


class TrailingMemcpy(Rule):
    """Copies follow the last kernel.

    The program really made them, or the kernel after them was lost. They cannot affect any result.
    """

    name = "trailing-memcpy"
    kind = "fit"
    repair = "Drops them."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.kernels and not listing.fragment and (copies := listing.trailing_copies):
            message = "the list ends in a copy, with no kernel after it"
            yield Problem(message, place_of(copies[0]), len(copies), REPAIR, cause="trailing-copy")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix:
        action = Action("dropped {count} copy line{s} after the last kernel")
        return ListFix(listing.without_trailing_copies(), action, len(listing.trailing_copies))
