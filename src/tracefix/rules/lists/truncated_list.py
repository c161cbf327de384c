from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.list_rebuilding import ListRebuildingRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import FINISHES_EARLY, UNUSABLE_FILE_NAME, Cause, fails, silently
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place

_CAUSE_BY_KIND = {
    "kernel": "truncated-name",
    "copy": "truncated-memcpy",
    "other": "truncated-keyword",
}


class TruncatedList(ListRebuildingRule):
    """The kernel list ends in the middle of a line.

    The disk filled up, or the post-processor was killed.
    """

    name = "truncated-list"
    example = """
        kernel-1.traceg
        kernel-2.tr                               <- the file ends here
    """
    repair = (
        "Completes the list from the raw list or the file names. If they have nothing to add, "
        "removes the partial line."
    )
    causes = (
        Cause("truncated-keyword", silently(ALL_RELEASES, FINISHES_EARLY)),
        Cause(
            "truncated-memcpy", fails(ALL_RELEASES, messages.MEMCPY_FIELD_COUNT, messages.NO_KERNEL)
        ),
        Cause("truncated-name", *UNUSABLE_FILE_NAME),
    )
    policy = Policy.PROTECTED | Policy.INVALIDATES_COUNTS

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if fragment := listing.fragment:
            message = f"the list is truncated at '{fragment.text[:80]}'"
            yield Problem(
                message, Place(fragment.line), fix=REPAIR, cause=_CAUSE_BY_KIND[fragment.kind]
            )
