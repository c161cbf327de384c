from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Place

SHELL_CHARACTER = lazy_pattern(r"""[\s;&|<>()$`\\"'*?\[]""")


class UnsafeName(BuiltInRule):
    """The simulator's shell would split or execute the name of a kernel or of its folder.

    From release 1.3 on, the simulator puts the path into a shell command without quotes. A space
    breaks the run, and a downloaded list can run any command. Rename the file or the folder. For
    a folder, it is enough to give the simulator a path without such characters, such as a link.
    """

    name = "unsafe-name"
    example = """
        kernel-1 copy.traceg
    """
    causes = (
        Cause(
            "shell",
            harmless(before("1.3")),
            fails(
                since("1.3"),
                messages.UNSUPPORTED_VERSION,
                remark="after its shell has split or executed the name",
            ),
        ),
    )
    policy = Policy.HARMLESS_IF_FINISHED | Policy.NEEDS_UNSAFE_PATH

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.kernels:
            if found := SHELL_CHARACTER.search(entry.name):
                message = (
                    f"'{entry.name[:200]}' has the shell character {found[0]!r}: rename the file"
                )
                yield Problem(message, Place(entry.line), cause="shell")
        if listing.kernels and (found := SHELL_CHARACTER.search(str(folder.path))):
            message = f"the folder's path has the shell character {found[0]!r}: rename the folder"
            yield Problem(message, cause="shell")
