from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules.advice import DROP_BROKEN, SALVAGE
from tracefix.rules.anomalies import has_syntax_errors
from tracefix.rules.base import Problem
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import SalvagedRule
from tracefix.rules.salvageable import NOTHING_COMPLETE, lacks_complete_cluster
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, between, reading, since
from tracefix.simulators.symptoms import (
    CANNOT_READ_RAW,
    CANNOT_READ_TRACEZ,
    CANNOT_READ_XZ,
    FINISHES_EARLY,
    NO_WARP_TO_RUN,
    SKIPS_THE_REST,
    Cause,
    fails,
    may_fail,
)
from tracefix.trace import markers, names
from tracefix.trace.kernel import Kernel
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place
from tracefix.trace.trace_file import TraceFile, Truncation

_TEXT_MESSAGES = (
    messages.SEGFAULT,
    messages.EMPTY_WARP,
    messages.NO_FINAL_NEWLINE,
    messages.LANES_STILL_ACTIVE,
)
_TRUNCATED_TEXT_SINCE_2_0 = may_fail(
    since("2.0"), messages.NO_FINAL_NEWLINE, *NO_WARP_TO_RUN, otherwise=FINISHES_EARLY
)
_TRUNCATED_TEXT_SINCE_1_3 = (
    may_fail(between("1.3", before="2.0"), *_TEXT_MESSAGES, otherwise=FINISHES_EARLY),
    _TRUNCATED_TEXT_SINCE_2_0,
)
_CAUSE_BY_CONTAINER = {"text": "truncated-text", "xz": "truncated-xz", "tracez": "truncated-tracez"}
# Between the header and the first thread block, when the raw file ended in the middle of a line.
_BLANK_LINES_AFTER_TRUNCATED_RAW = 2
# A `.tracez` with an empty header, no dictionary, no thread blocks, and its index at offset 9.
_EMPTY_TRACEZ = lazy_pattern(rb"(?s)\0{5}.{4}\0{4}\x09\0{7}")


class TruncatedKernel(SalvagedRule):
    """The file is truncated, or was grouped from a raw file that is.

    The traced program crashed, the job was killed, or the disk filled up. Upstream's
    post-processor turns a truncated raw file into a well-formed one, and exits with status 0. Such
    a file is recognised by its unfinished warps or missing thread blocks, together with either the
    tracer's statistics row or an empty line that the post-processor then leaves out.

    The tracer also leaves a kernel empty if it has already run in another CUDA context.
    """

    name = "truncated-kernel"
    example = """
        insts = 5
        0000 ffffffff 1 R1 MOV 0 0
        0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x7f    <- the file ends here
    """
    repair = (
        "Groups the kernel again if its raw file is complete. "
        "Otherwise takes truncated and missing kernels off the end of the list, "
        "and leaves their files on disk. "
        "`--salvage` keeps the complete lines and adds what the simulator needs to run them. "
        "Of a kernel with mbarriers, counted barriers or clusters, it keeps only the complete "
        "thread blocks or clusters."
    )
    causes = (
        Cause(
            "truncated-text",
            # Release 1.2 parses the last fragment, and takes the rest from uninitialised memory.
            may_fail(
                before("1.3"),
                messages.SEGFAULT,
                messages.EMPTY_WARP,
                messages.LANES_STILL_ACTIVE,
                messages.TOO_MANY_SOURCES,
                messages.TOO_MANY_DESTINATIONS,
                otherwise=FINISHES_EARLY,
            ),
            *_TRUNCATED_TEXT_SINCE_1_3,
        ),
        Cause("truncated-xz", CANNOT_READ_XZ, *_TRUNCATED_TEXT_SINCE_1_3),
        Cause(
            "truncated-with-clusters",
            # Older releases stop at the binary version or the first `cluster` line.
            fails(before("2.0"), messages.UNSUPPORTED_VERSION, messages.OUT_OF_RANGE),
            _TRUNCATED_TEXT_SINCE_2_0,
        ),
        Cause("truncated-raw", *CANNOT_READ_RAW),
        Cause(
            "empty-file", fails(ALL_RELEASES, messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST)
        ),
        Cause(
            "empty-tracez",
            *CANNOT_READ_TRACEZ,
            fails(reading("tracez"), messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST),
        ),
        Cause(
            "incomplete-tracez",
            *CANNOT_READ_TRACEZ,
            may_fail(
                reading("tracez"), *NO_WARP_TO_RUN, messages.DEADLOCK, otherwise=FINISHES_EARLY
            ),
        ),
        Cause(
            "truncated-tracez",
            *CANNOT_READ_TRACEZ,
            fails(
                reading("tracez"),
                messages.OUT_OF_MEMORY,
                "TracezReader: short read",
                remark="or it crashes",
            ),
        ),
    )
    stands_alone = True
    policy = (
        Policy.PROTECTED
        | Policy.CACHEABLE
        | Policy.INVALIDATES_COUNTS
        | Policy.TRUNCATION
        | Policy.STRUCTURAL
        | Policy.CRASH_SYMPTOM
        | Policy.FIXED_BY_REGROUPING
        | Policy.BLOCKS_LISTING
        | Policy.SALVAGEABLE_RAW
        | Policy.AFFECTS_READER
    )

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if truncation := raw.truncation():
            has_lines = raw.totals is not None and raw.totals.lines > 0
            yield _problem(raw, truncation, has_lines, "truncated-raw")

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        if source.is_raw:
            return
        if source.header.layout is None and _EMPTY_TRACEZ.fullmatch(source.head):
            message = (
                "the kernel is empty: the post-processor made this file from an empty raw file"
            )
            yield Problem(message, fix=DROP_BROKEN, cause="empty-tracez")
            return
        truncation, has_lines = source.container_or_header_truncation(), False
        if isinstance(source, Kernel):
            has_lines = source.body.filled_blocks > 0
            if not source.container_error:
                truncation = _truncation_of_body(source)
        if truncation:
            yield _problem(source, truncation, has_lines, _cause(source))


def _problem(
    file: TraceFile, truncation: Truncation, has_lines: bool, cause: str | None
) -> Problem:
    message, fix = f"the kernel is truncated: {truncation.reason}", SALVAGE
    if not has_lines:
        fix = DROP_BROKEN
        if _is_of_second_context(file):
            message = (
                "the kernel is empty, and the tracer counted no instructions for it. That happens "
                "when a kernel has already run in another CUDA context: trace one context at a time"
            )
    elif isinstance(file, Kernel | RawKernel) and lacks_complete_cluster(file):
        message, fix = f"{message}; {NOTHING_COMPLETE}", DROP_BROKEN
    return Problem(message, truncation.place, fix=fix, cause=cause)


def _is_of_second_context(file: TraceFile) -> bool:
    """Return whether the tracer finished a file that has no lines, which it names by context."""
    is_finished = file.row is not None and file.row.lines == 0 and not file.container_error
    return is_finished and bool(file.header.layout and names.context(file.name))


def _cause(file: TraceFile) -> str | None:
    # The reader of a `.tracez` starts at the footer, so it fails before it sees the header.
    if file.header.is_truncated and file.text.container != "tracez":
        return "empty-file"
    # An intact container with truncated text gets past the reader.
    if file.text.container == "tracez" and not file.container_error:
        return "incomplete-tracez"
    if file.text.container != "tracez" and markers.CLUSTER_LINE.search(file.head):
        return "truncated-with-clusters"
    return _CAUSE_BY_CONTAINER.get(file.text.container)


def _truncation_of_body(kernel: Kernel) -> Truncation | None:
    """Return the evidence in a kernel's thread blocks that it is truncated, if there is any."""
    header, body, row = kernel.header, kernel.body, kernel.row
    lacks_blocks = body.blocks < header.blocks
    if not (body.ends_in_block or lacks_blocks or body.unfinished_warps):
        return None
    ends_inside_line = "no-newline" in body.anomalies
    end = Place(body.end_line - 1, body.end_offset - 1)
    blocks = f"{body.blocks:,} of its {header.blocks:,} thread blocks"
    if body.ends_in_block:
        if ends_inside_line:
            # The scanner does not count a partial line inside a thread block.
            end = Place(body.end_line, body.end_offset)
        return Truncation(f"it ends inside a thread block, and has {blocks}", end)
    if not body.blocks and not has_syntax_errors(kernel):
        return Truncation("it has a header but no instructions", end)
    if kernel.agrees_with_row():
        return None  # Everything that the tracer wrote is here.

    state = f"{blocks} and {plural(body.unfinished_warps, 'unfinished warp')}"
    if row and row.lines is None:
        return Truncation(f"the tracer never finished its statistics row, and it has {state}", end)
    if not row and _lacks_blank_line(kernel):
        return Truncation(f"it was grouped from a truncated raw file, and has {state}", end)
    if not lacks_blocks or has_syntax_errors(kernel):
        return None
    if body.unfinished_warps:
        return Truncation(f"it has {state}", end)
    is_in_order = body.span == (0, body.blocks - 1) and "block-repeated" not in body.anomalies
    if is_in_order or ends_inside_line:
        return Truncation(f"it has only the first {blocks}", end)
    return None


def _lacks_blank_line(kernel: Kernel) -> bool:
    """Return whether the post-processor left out the empty line that follows a complete read."""
    return (
        kernel.header.tracer.adds_blank_line
        and kernel.header.blank_lines == _BLANK_LINES_AFTER_TRUNCATED_RAW
        and "cluster" not in kernel.body.anomalies
    )
