import re
from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import Problem, Rule
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

_SHELL_CHARACTER = re.compile(r"""[\s;&|<>()$`\\"'*?\[]""")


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
