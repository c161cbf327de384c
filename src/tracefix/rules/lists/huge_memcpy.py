from collections.abc import Iterable, Iterator

from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators.releases import before, between, since
from tracefix.simulators.symptoms import Cause, hangs, harmless
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Place

# The simulator adds 32 to a 32-bit counter until it reaches the size.
_MAX_COPY_BYTES = 2**32 - 32
_PIECE_BYTES = 2**31
# A larger size is more likely to be corrupt than real.
_MAX_SPLIT_BYTES = 2**40


class HugeMemcpy(BuiltInRule):
    """A memcpy is 4 GiB or larger.

    Releases 1.3 and dev25 step through a memcpy with a 32-bit counter, which never reaches its end.
    """

    name = "huge-memcpy"
    kind = "fit"
    example = """
        MemcpyHtoD,0x00007f0000000000,4294967296
    """
    repair = "Splits it into memcpys of 2 GiB."
    causes = (
        Cause(
            "endless-memcpy",
            harmless(before("1.3") + since("2.0")),
            hangs(between("1.3", before="2.0"), "hangs, if it simulates memcpys"),
        ),
    )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for line, _, size in listing.memcpys():
            if size > _MAX_COPY_BYTES:
                yield Problem(
                    f"this memcpy has {size:,} bytes, which is too many for a 32-bit counter",
                    Place(line),
                    fix=REPAIR if size <= _MAX_SPLIT_BYTES else None,
                    cause="endless-memcpy",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        entries = [piece for entry in listing.entries for piece in _split(entry)]
        if entries == listing.entries:
            return None
        return ListFix(listing.with_entries(entries), Action("split memcpys into pieces of 2 GiB"))


def _split(entry: Entry) -> Iterator[Entry]:
    address, size = entry.memcpy or (0, 0)
    if not _MAX_COPY_BYTES < size <= _MAX_SPLIT_BYTES:
        yield entry
        return
    for done in range(0, size, _PIECE_BYTES):
        start, length = (address + done) % 2**64, min(_PIECE_BYTES, size - done)
        yield entry.rewritten(f"MemcpyHtoD,0x{start:016x},{length}")
