"""Rules on the file that holds a kernel."""

from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules.common import DROP_BROKEN
from tracefix.rules.contract import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace import names
from tracefix.trace.containers import other_compressor
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel, Source

_CONTENT = {"text": "plain text", "xz": "an xz stream", "tracez": "a .tracez container"}


class UnreadableFile(Rule):
    """A file or folder cannot be read.

    Permission is denied, the disk fails, a link leads nowhere, or a pipe or device stands in the
    file's place. What could not be read is never called clean, so this rule cannot be turned off.
    """

    name = "unreadable-file"
    repair = "`--drop-broken` takes it off the list."


class BadContainer(Rule):
    """An xz stream or a `.tracez` is corrupt, or demands more than the limits allow.

    The simulator never looks at the status of `xz`, and does not compare a `.tracez`'s index with
    its records.
    """

    name = "bad-container"
    stands_alone = True
    repair = (
        "Writes a `.tracez` anew if all its lines are there: a frame without a content size, or an "
        "index that disagrees. Groups the kernel again if its raw file is whole. Otherwise "
        "`--drop-broken`."
    )

    def check_file(self, source: Source) -> Iterable[Problem]:
        cause = f"corrupt-{source.text.container}"
        if source.damage and not source.damage.cut:
            yield Problem(str(source.damage), cure=DROP_BROKEN, cause=cause)
        elif source.text.flaw and not source.damage:
            yield Problem(source.text.flaw, cure=REPAIR, cause=cause)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if not kernel.damage:
            yield Edit(0, 0, action=Action("wrote {count} container{s} anew"))


class WrongContainer(Rule):
    """A kernel's suffix does not say what the file holds.

    The simulator picks its reader by the suffix alone.
    """

    name = "wrong-container"
    repair = (
        "Writes the kernel under the right name and points the list at that. The old file stays."
    )

    def check_file(self, source: Source) -> Iterable[Problem]:
        held = source.text.container
        if compressor := other_compressor(source.head):
            message = f"the file is compressed with {compressor}, which no release reads: unpack it"
            yield Problem(message, cause="lying-suffix")
        elif not isinstance(source, Kernel):
            return
        elif held != names.container_of(source.name):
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


def _misnamed(kernel: Kernel, message: str, cause: str) -> Problem:
    # `repair` takes a file with a raw name for the tracer's, and groups it or leaves it.
    if names.is_raw(kernel.name):
        right = names.grouped_name(kernel.name, kernel.text.container)
        return Problem(f"{message}: it is grouped, so rename it to {right}", cause=cause)
    return Problem(message, cure=REPAIR, cause=cause)
