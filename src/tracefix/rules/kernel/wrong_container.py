from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace import names
from tracefix.trace.containers import container_of, unsupported_compressor
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile

_CONTENT = {"text": "plain text", "xz": "an xz stream", "tracez": "a .tracez container"}


class WrongContainer(Rule):
    """A kernel's suffix does not say what the file holds.

    The simulator picks its reader by the suffix alone.
    """

    name = "wrong-container"
    repair = (
        "Writes the kernel under the right name and points the list at that. The old file stays."
    )

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        held = source.text.container
        if compressor := unsupported_compressor(source.head):
            message = f"the file is compressed with {compressor}, which no release reads: unpack it"
            yield Problem(message, cause="lying-suffix")
        elif source.is_raw:
            return
        elif held != container_of(source.name).name:
            message = f"the file holds {_CONTENT[held]}, which its suffix does not say"
            cause = "misnamed-text" if held == "text" else "lying-suffix"
            yield _misnamed(source, message, cause)
        elif not source.name.endswith((".traceg", ".xz", ".tracez")):
            message = "the name does not end in .traceg, .xz or .tracez"
            yield _misnamed(source, message, "unknown-suffix")

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return severity == "error" and kernel.body is not None

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        action = Action("wrote {count} kernel{s} under the right suffix")
        yield Edit(0, 0, action=action, container=kernel.text.container)


def _misnamed(kernel: TraceFile, message: str, cause: str) -> Problem:
    # `repair` takes a file with a raw name for the tracer's, and groups it or leaves it.
    if names.is_raw(kernel.name):
        right = names.grouped_name(kernel.name, kernel.text.container)
        return Problem(f"{message}: it is grouped, so rename it to {right}", cause=cause)
    return Problem(message, cure=REPAIR, cause=cause)
