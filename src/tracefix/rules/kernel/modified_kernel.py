from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.trace.header_notes import CHANGES, read_note
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place


class ModifiedKernel(BuiltInRule):
    """A repair changed what this kernel simulates.

    `repair` notes each such change in a header line that simulators ignore, so the note stays with
    the kernel when it is copied, converted or selected. Say so when you publish results from it.
    The repairs that only restate what the GPU did leave no note.
    """

    name = "modified-kernel"
    kind = "note"
    example = """
        -tracefix changes = relabelled binary version 90 as 86; salvaged
    """
    repair = (
        "There is nothing to repair. `tracefix undo` restores the original, if it has a backup."
    )
    policy = Policy.CACHEABLE

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if changes := read_note(kernel.header, CHANGES):
            message = f"tracefix changed what is simulated: {'; '.join(changes)[:1000]}"
            yield Problem(message, Place(kernel.header.line_of(CHANGES)))
