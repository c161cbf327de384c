"""Rules on whether the list and the folder's files agree."""

import re
from collections.abc import Iterable

from tracefix.rules.common import DROP_BROKEN, place_of, stems_on_all_lists
from tracefix.rules.contract import REPAIR, ListFix, Problem, Rule
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_SHELL_CHARACTER = re.compile(r"""[\s;&|<>()$`\\"'*?\[]""")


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


class UnlistedKernel(Rule):
    """A kernel file is on no list, so it will not be simulated.

    That may be what you want. It is also what a kernel that `repair` took off the list looks like,
    and what a list cut at the end of a line leaves.
    """

    name = "unlisted-kernel"
    kind = "warning"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        listed = stems_on_all_lists(listing, folder)
        if listed is None or listing.fragment:
            return
        unlisted = (name for name in folder.kernel_files if names.stem(name) not in listed)
        for name in {names.stem(name): name for name in unlisted}.values():
            yield Problem("this kernel is on no list, and will not be simulated", file=name)


class UnsafeName(Rule):
    """The simulator's shell would split or execute a kernel's name or its folder's.

    From release 1.3 on the simulator puts the path into a shell command without quotes. A space
    breaks the run, and a downloaded list can run any command. Rename the file or the folder. For
    a folder it is enough to give the simulator a path without those characters, such as a link.
    """

    name = "unsafe-name"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.kernels:
            if found := _SHELL_CHARACTER.search(entry.name):
                message = (
                    f"'{entry.name[:200]}' has the shell character {found[0]!r}: rename the file"
                )
                yield Problem(message, place_of(entry), cause="shell")
        if listing.kernels and (found := _SHELL_CHARACTER.search(str(folder.path))):
            yield Problem(
                f"the folder's path has the shell character {found[0]!r}: rename it", cause="shell"
            )
