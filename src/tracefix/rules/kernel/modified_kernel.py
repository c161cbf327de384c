from collections.abc import Iterable

from tracefix.errors import TracefixError
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.trace.folder import Folder
from tracefix.trace.header_notes import CHANGES, read_note
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place
from tracefix.trace.weights import WEIGHTS, read_weights


class ModifiedKernel(BuiltInRule):
    """A repair or `select --blocks` changed what this kernel simulates.

    `repair` notes each such change in a header line that simulators ignore, so the note stays with
    the kernel when it is copied, converted or selected. Say so when you publish results from it.
    The repairs that only restate what the GPU did leave no note.

    `select --blocks` records what it kept in `weights.csv`, and not in the header. That is reported
    once for the list, and only while the file is beside it.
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

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        try:
            rows = read_weights(folder)
        except TracefixError:
            return  # Another program may have written it. The commands that need it say so.
        listed = {entry.name for entry in listing.kernels} if rows else ()
        for row in {row.file: row for row in rows or ()}.values():
            if row.blocks_kept < row.blocks and row.file in listed:
                yield Problem(
                    f"tracefix changed what is simulated: {WEIGHTS} says that select kept "
                    f"{row.blocks_kept:,} of the {row.blocks:,} thread blocks of {row.file}"
                )
