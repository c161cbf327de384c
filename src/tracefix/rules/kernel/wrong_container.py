from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, reading, since
from tracefix.simulators.symptoms import CANNOT_READ_XZ, Cause, fails, harmless
from tracefix.trace import names
from tracefix.trace.containers import CONTAINERS, PLAIN_TEXT, container_of, unsupported_compressor
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile


class WrongContainer(BuiltInRule):
    """A kernel's suffix does not match what the file contains.

    The simulator chooses its reader by the suffix alone.
    """

    name = "wrong-container"
    example = """
        $ file kernel-1.traceg
        kernel-1.traceg: XZ compressed data
    """
    repair = "Writes the kernel under the right name, and lists that. The old file stays."
    causes = (
        Cause(
            "lying-suffix",
            CANNOT_READ_XZ,
            fails(
                reading("xz"),
                messages.NO_FINAL_NEWLINE,
                messages.UNSUPPORTED_VERSION,
                messages.OUTSIDE_THREAD_BLOCK,
            ),
        ),
        Cause(
            "misnamed-text",
            harmless(before("1.3")),
            fails(since("1.3"), messages.UNSUPPORTED_VERSION, messages.UNSUPPORTED_FILE_TYPE),
        ),
        Cause(
            "unknown-suffix",
            harmless(before("1.3")),
            fails(since("1.3"), messages.UNSUPPORTED_FILE_TYPE),
        ),
    )
    policy = Policy.CACHEABLE

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        content = CONTAINERS[source.text.container]
        if compressor := unsupported_compressor(source.head):
            message = f"no release reads a file that is compressed with {compressor}: decompress it"
            yield Problem(message, cause="lying-suffix")
        elif source.is_raw:
            return
        elif content != container_of(source.name):
            message = f"the file contains {content.description}, which does not match its suffix"
            cause = "misnamed-text" if content == PLAIN_TEXT else "lying-suffix"
            yield _misnamed(source, message, cause)
        elif not source.name.endswith(names.EXTENSIONS):
            message = f"the name ends in none of {', '.join(names.EXTENSIONS)}"
            yield _misnamed(source, message, "unknown-suffix")

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        action = Action("wrote {count} kernel{s} under the right suffix")
        yield Edit(0, 0, action=action, container=kernel.text.container)


def _misnamed(file: TraceFile, message: str, cause: str) -> Problem:
    # `repair` takes a file with a raw name for the tracer's, and never renames it.
    if names.is_raw(file.name):
        right_name = names.grouped_name(file.name, file.text.container)
        return Problem(f"{message}. It is grouped, so rename it to {right_name}", cause=cause)
    return Problem(message, fix=REPAIR, cause=cause)
