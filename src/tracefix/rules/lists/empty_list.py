from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.list_rebuilding import REBUILD_TEXT, ListRebuildingRule, why_no_kernels
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, between, since
from tracefix.simulators.symptoms import Cause, fails, silently
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_NOTHING = "simulates nothing, and exits with status 0"


class EmptyList(ListRebuildingRule):
    """The kernel list names no kernel.

    The post-processor of release 2.0 leaves this when it is interrupted, and that of dev25 when it
    is run a second time.
    """

    name = "empty-list"
    example = """
        MemcpyHtoD,0x00007f0000001000,128         <- the only line
    """
    repair = REBUILD_TEXT
    causes = (
        Cause("no-kernels", silently(ALL_RELEASES, _NOTHING)),
        Cause(
            "only-memcpys",
            silently(before("1.3") + since("2.0"), _NOTHING),
            fails(between("1.3", before="2.0"), messages.NO_KERNEL),
        ),
    )
    policy = Policy.PROTECTED | Policy.INVALIDATES_COUNTS

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if not listing.exists or listing.kernels or listing.fault or listing.fragment:
            return
        message = "the list names no kernel"
        cause = "only-memcpys" if listing.trailing_memcpys else "no-kernels"
        if not folder.kernel_files:
            yield Problem(f"{message}, and {why_no_kernels(folder)}", cause=cause)
            return
        if other := folder.fallback_list(listing):
            message += f"; the kernels are listed in {other.name}"
        yield Problem(message, fix=REPAIR, cause=cause)
