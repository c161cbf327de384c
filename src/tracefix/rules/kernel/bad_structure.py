from collections.abc import Iterable, Iterator

from tracefix.findings import Severity
from tracefix.rules._copied_warps import drop_copies, has_only_copies
from tracefix.rules._line_edits import substitute_in_body
from tracefix.rules.advice import DROP_BROKEN, DROP_BROKEN_TEXT
from tracefix.rules.anomalies import Wording, has_structure_errors, problems_from_anomalies
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import WRONG_RESULTS, Cause, fails, may_fail
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel

# The scanner finds these in scanner.c, as it follows the markers.
_BROKEN = {
    "marker": Wording("{} is not a valid marker here", "bad-marker"),
    "outside": Wording("{} is outside any thread block or warp", "outside-block"),
    "nested": Wording("a thread block begins before the previous one has ended", "nested-block"),
    "no-count": Wording("a warp has no 'insts' line", "outside-block"),
}
_REPAIRABLE = {
    "doubled-edge": Wording("this #BEGIN_TB or #END_TB is repeated", "doubled-delimiter"),
    "indented": Wording("{} is indented, so the simulator ignores its value", "indented-marker"),
}
_HARMLESS = {
    "doubled": Wording("{} repeats a marker, which the simulator allows"),
    "trailing": Wording("the simulator does not read the text after the last thread block"),
    "no-block-id": Wording(
        "the thread block that ends here has no 'thread block' line, which is only a label"
    ),
}
_COPIED = {
    "warp-repeated": Wording(
        "this warp is an exact copy of an earlier one. The simulator runs it once, but other "
        "commands count it twice"
    )
}
_NESTED = "thread block start before the previous one"
_UNINDENTED = Action("removed the indent of {count} marker{s}")
_DROPPED_MARKERS = Action("dropped {count} repeated marker{s}")
_DROPPED_TEXT = Action("dropped the text after the last thread block")


class BadStructure(BuiltInRule):
    """Thread block or warp markers are missing, misspelt or out of order.

    The check resumes at the next marker. It does not count the lines or lanes of the warp around
    the fault, so one fault gives one finding.

    What the simulator gets past is only a note: a repeated `thread block`, `warp` or `insts` line,
    a thread block without an id, and text after the last thread block. An exact copy of a warp is a
    warning.
    """

    name = "bad-structure"
    example = """
        0040 ffffffff 0 EXIT 0 0
        #BEGIN_TB                                 <- no #END_TB before it
    """
    repair = (
        "Drops repeated markers, exact copies of a warp and the text after the last thread block, "
        f"and removes indents. Otherwise {DROP_BROKEN_TEXT}"
    )
    causes = (
        Cause(
            "outside-block",
            fails(ALL_RELEASES, messages.OUTSIDE_THREAD_BLOCK, messages.OUT_OF_RANGE),
        ),
        Cause(
            "bad-marker",
            fails(
                ALL_RELEASES,
                messages.OUT_OF_RANGE,
                messages.OUTSIDE_THREAD_BLOCK,
                messages.SEGFAULT,
                messages.LANES_STILL_ACTIVE,
                messages.OUT_OF_MEMORY,
            ),
        ),
        Cause("nested-block", fails(ALL_RELEASES, _NESTED, messages.OUT_OF_RANGE)),
        Cause("doubled-delimiter", fails(ALL_RELEASES, _NESTED, messages.OUTSIDE_THREAD_BLOCK)),
        Cause(
            "indented-marker",
            may_fail(
                ALL_RELEASES,
                messages.OUT_OF_RANGE,
                messages.EMPTY_WARP,
                messages.SEGFAULT,
                otherwise=WRONG_RESULTS,
            ),
        ),
    )
    policy = (
        Policy.CACHEABLE
        | Policy.INVALIDATES_COUNTS
        | Policy.REPORTED_AT_BLOCK_END
        | Policy.STRUCTURAL
        | Policy.AFFECTS_READER
    )

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        yield from problems_from_anomalies(kernel, _BROKEN, DROP_BROKEN)
        is_broken = has_structure_errors(kernel)
        yield from problems_from_anomalies(
            kernel, _REPAIRABLE, DROP_BROKEN if is_broken else REPAIR
        )
        if not is_broken:
            for problem in problems_from_anomalies(kernel, _HARMLESS, None):
                yield problem._replace(severity="note")
        if has_only_copies(kernel):
            for problem in problems_from_anomalies(kernel, _COPIED, REPAIR):
                yield problem._replace(severity="warning")

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return severity is not None and not has_structure_errors(kernel)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        # Their edits could overlap, so each kind has a pass of its own.
        body = kernel.body
        if body.times("trailing"):
            return [Edit(body.blocks_end, None, b"", _DROPPED_TEXT)]
        if body.times("doubled") or body.times("doubled-edge"):
            return _drop_repeated_markers(kernel)
        if body.times("indented"):
            return substitute_in_body(kernel, markers.MARKER_INDENT, b"", _UNINDENTED)
        return drop_copies(kernel) if has_only_copies(kernel) else ()


def _marker_lines(kernel: Kernel) -> Iterator[tuple[markers.Marker, Edit] | None]:
    """Yield each marker with the edit that would drop it, and None for each run of instructions."""
    for offset, piece in kernel.text.line_chunks(len(kernel.header.text)):
        for item in markers.split_at_markers(piece):
            if isinstance(item, markers.Marker):
                yield item, Edit(offset, offset + item.size, b"", _DROPPED_MARKERS)
                offset += item.size
            else:
                if item.strip():
                    yield None
                offset += len(item)


def _drop_repeated_markers(kernel: Kernel) -> Iterator[Edit]:
    """Yield the edits that keep the first of each repeated marker, but a warp's last `insts`."""
    in_block = has_id = False
    # The id of a warp that has had no instruction yet, and its `insts` line.
    new_warp: int | None = None
    count: Edit | None = None
    # These follow `count`, so they wait until it is known whether that is dropped too.
    held: list[Edit] = []
    for item in _marker_lines(kernel):
        if item is None:
            new_warp = count = None
        else:
            (key, (number, *_), _), drop = item
            if key == b"insts":
                yield from [count, *held] if count else held
                count, held = drop, []
                # A block's first warp needs no `warp` line.
                new_warp = new_warp or 0
            elif key == b"warp" and number != new_warp:
                new_warp, count = number, None
            elif key == b"warp" or (key == b"thread block" and has_id):
                held.append(drop)
            elif key == b"thread block":
                has_id = True
            elif key.startswith(b"#"):
                if in_block == (key == b"#BEGIN_TB"):
                    held.append(drop)
                in_block, has_id, new_warp, count = key == b"#BEGIN_TB", False, None, None
        if count is None:
            yield from held
            held = []
    yield from held
