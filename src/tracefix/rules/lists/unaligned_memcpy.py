from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import Problem, Rule
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class UnalignedMemcpy(Rule):
    """A copy does not start on a multiple of 32 bytes.

    Older GPGPU-Sim cores assert `dst_start_addr % 32 == 0` there. Those of Accel-Sim 1.2 and later
    do not.
    """

    name = "unaligned-memcpy"
    kind = "note"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.entries:
            if entry.memcpy and entry.memcpy[0] % 32:
                yield Problem("a copy that is not aligned to 32 bytes", place_of(entry))
