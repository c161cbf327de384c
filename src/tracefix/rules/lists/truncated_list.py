from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.lists._rebuild import RebuildsList
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_CUT_CAUSES = {"kernel": "cut-list", "copy": "cut-copy", "other": "cut-word"}


class TruncatedList(RebuildsList):
    """The list ends in the middle of a line.

    The disk filled, or the post-processor was killed.
    """

    name = "truncated-list"
    repair = "Completes the list from the raw list or the file names, or else drops the fragment."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if fragment := listing.fragment:
            message = f"the list is cut short, at '{fragment.text[:80]}'"
            yield Problem(
                message, place_of(fragment), cure=REPAIR, cause=_CUT_CAUSES[fragment.kind]
            )
