from collections.abc import Iterable

from tracefix.rules.advice import DROP_BROKEN
from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators.symptoms import MISSING_FILE, Cause
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_MAX_SEARCHED_SUBFOLDERS = 16


class MissingKernel(BuiltInRule):
    """A kernel file that the list names does not exist.

    From release 1.3 on, the simulator runs the kernels before it and then exits with status 0.
    """

    name = "missing-kernel"
    example = """
        $ cat kernelslist.g
        kernel-1.traceg
        $ ls kernel-*
        kernel-1.traceg.xz
    """
    repair = (
        "Lists the file that exists under another suffix, or groups the raw file. "
        "Takes missing kernels off the end of the list. "
        "Those elsewhere in the list need `--drop-broken`."
    )
    causes = (Cause("no-kernel-file", *MISSING_FILE),)
    policy = (
        Policy.PROTECTED | Policy.ABOUT_PRESENCE | Policy.INVALIDATES_COUNTS | Policy.CRASH_SYMPTOM
    )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        missing = [entry for entry in listing.kernels if not folder.has(entry.name)]
        # Dropping all of them would leave nothing to simulate.
        last_resort = DROP_BROKEN if len(missing) < len(listing.kernels) else None
        for entry in missing:
            message, fix = f"{listing.name} names this file, but it does not exist", last_resort
            if other := folder.grouped_file(entry.name) or folder.raw_file(entry.name):
                message, fix = f"{message}. The folder has {other} instead", REPAIR
            elif subfolder := _subfolder_with(entry.name, folder):
                message += f". It is in {subfolder}/, so simulate that folder"
            yield Problem(message, fix=fix, cause="no-kernel-file", file=entry.name)

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        new_names = {
            entry.name: other
            for entry in listing.kernels
            if not folder.has(entry.name) and (other := folder.grouped_file(entry.name))
        }
        action = Action("changed {count} line{s} of the list to name the file that exists")
        return ListFix(listing.renamed(new_names), action, len(new_names)) if new_names else None


def _subfolder_with(name: str, folder: Folder) -> str | None:
    """Return the subfolder that has the kernel. The multi-GPU tracer leaves a list above those."""
    subfolders = folder.subfolders[:_MAX_SEARCHED_SUBFOLDERS]
    return next((subfolder for subfolder in subfolders if folder.has(f"{subfolder}/{name}")), None)
