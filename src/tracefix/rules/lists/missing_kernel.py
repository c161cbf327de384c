from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN
from tracefix.rules.base import REPAIR, ListFix, Problem, Rule
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class MissingKernel(Rule):
    """A listed kernel file is not there.

    From release 1.3 on the simulator then stops with exit status 0, after the kernels before it.
    """

    name = "missing-kernel"
    repair = (
        "Points the list at the file that is there under another suffix, or groups the raw file. "
        "Missing kernels at the end of the list leave it; others need `--drop-broken`."
    )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        absent = [entry for entry in listing.kernels if not folder.has(entry.name)]
        # To drop them all would leave nothing to simulate.
        last_resort = DROP_BROKEN if len(absent) < len(listing.kernels) else None
        for entry in absent:
            other = folder.grouped_file(entry.name) or folder.raw_file(entry.name)
            message = f"listed in {listing.name}, but not there"
            message += f"; {other} is" if other else _elsewhere(entry.name, folder)
            cure = REPAIR if other else last_resort
            yield Problem(message, cure=cure, cause="no-kernel-file", file=entry.name)

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        found = {
            entry.name: other
            for entry in listing.kernels
            if not folder.has(entry.name) and (other := folder.grouped_file(entry.name))
        }
        action = Action("pointed {count} line{s} at the file that is there")
        return ListFix(listing.renamed(found), action, len(found)) if found else None


def _elsewhere(name: str, folder: Folder) -> str:
    """The tracer for several GPUs leaves a list above the folders that hold the kernels."""
    below = (each for each in folder.subfolders[:16] if folder.has(f"{each}/{name}"))
    return next((f"; it is in {each}/, so simulate that folder" for each in below), "")
