from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN
from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel, Source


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
