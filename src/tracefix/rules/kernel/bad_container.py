from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN
from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile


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

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        cause = f"corrupt-{source.text.container}"
        if source.container_error and not source.container_error.is_truncated:
            yield Problem(str(source.container_error), cure=DROP_BROKEN, cause=cause)
        elif source.text.container_warning and not source.container_error:
            yield Problem(source.text.container_warning, cure=REPAIR, cause=cause)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if not kernel.container_error:
            yield Edit(0, 0, action=Action("wrote {count} container{s} anew"))
