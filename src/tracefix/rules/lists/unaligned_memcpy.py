from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place


class UnalignedMemcpy(BuiltInRule):
    """A memcpy does not start at a multiple of 32 bytes.

    Older GPGPU-Sim cores fail the assertion `dst_start_addr % 32 == 0` there. The cores of
    Accel-Sim 1.2 and later accept it.
    """

    name = "unaligned-memcpy"
    kind = "note"
    example = """
        MemcpyHtoD,0x00007f0000001004,128
    """

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for line, address, _ in listing.memcpys():
            if address % 32:
                yield Problem("this memcpy is not aligned to 32 bytes", Place(line))
