from collections.abc import Iterable, Iterator
from itertools import groupby

from tracefix.rules.advice import DROP_BROKEN
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import CANNOT_READ_RAW, Cause, fails, may_fail
from tracefix.trace import names
from tracefix.trace.containers.stream import complete_lines
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.raw import RawKernel
from tracefix.trace.reader import read_kernel_start
from tracefix.trace.summaries import Place, decode_warp
from tracefix.trace.trace_file import TraceFile
from tracefix.trace.tracer_stats import TracerStatsRow

_TRACE_AGAIN = (
    "Trace again with CUDA graphs turned off: in PyTorch, run without torch.cuda.graph and "
    'mode="reduce-overhead"'
)
_MERGED_RESULTS = "runs all of the graph's kernels as one, with wrong results"
# A kernel starts at PC 0 by loading the stack pointer. A function that it calls starts at PC 0
# too, but only adjusts that register.
_ENTRY = rb"0000 [0-9a-f]{8} 1 R1 \S+ \d (?!R1 )"
_GROUPED_ENTRY = lazy_pattern(rb"(?:\d+ )*" + _ENTRY)
_RAW_ENTRY_OF_FIRST_WARP = lazy_pattern(rb"\n0 0 0 0 (?:\d+ )*" + _ENTRY)


class CudaGraph(BuiltInRule):
    """Kernels were traced through a CUDA graph, and are empty or merged.

    The tracer opens a file for each kernel while the graph is captured. When the graph is
    launched, it writes the instructions of all of them into the last file. The others keep only
    their header, or nothing, and their statistics rows are never finished. A second launch of the
    graph can hang the tracer.

    Run the program without graphs. In PyTorch, leave out `torch.cuda.graph`, and the
    `reduce-overhead` and `max-autotune` modes of `torch.compile`. In vLLM, set `enforce_eager`.
    """

    name = "cuda-graph"
    example = """
        0100 ffffffff 0 EXIT 0 0
        0000 ffffffff 1 R1 MOV 0 0                <- the next kernel starts in the same warp
    """
    repair = (
        "The kernels cannot be separated again. `--drop-broken` takes them off the list, "
        "and keeps those that were launched outside the graph."
    )
    causes = (
        Cause(
            "graph-merged",
            may_fail(
                before("dev25"),
                messages.LANES_STILL_ACTIVE,
                messages.LANE_NOT_ACTIVE,
                messages.DEADLOCK,
                otherwise=_MERGED_RESULTS,
            ),
            may_fail(since("dev25"), messages.DEADLOCK, otherwise=_MERGED_RESULTS),
        ),
        Cause("graph-raw", *CANNOT_READ_RAW),
        Cause(
            "graph-empty",
            fails(
                ALL_RELEASES, messages.EMPTY_WARP, messages.SEGFAULT, messages.UNSUPPORTED_VERSION
            ),
        ),
    )
    stands_alone = True
    # The policies of a truncation keep other fixes from making a merged kernel look valid.
    policy = (
        Policy.PROTECTED
        | Policy.INVALIDATES_COUNTS
        | Policy.NEEDS_STATISTICS
        | Policy.TRUNCATION
        | Policy.STRUCTURAL
        | Policy.BLOCKS_LISTING
        | Policy.AFFECTS_READER
    )

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        place = None
        if isinstance(source, Kernel):
            place = _second_entry(source)
        elif isinstance(source, RawKernel) and _is_row_of_graph(source.row):
            place = _second_raw_entry(source)
        if place:
            message = (
                "another kernel starts here, because the tracer wrote all kernels of a CUDA graph "
                f"into this file. {_TRACE_AGAIN}"
            )
            cause = "graph-raw" if source.is_raw else "graph-merged"
            yield Problem(message, place, fix=DROP_BROKEN, cause=cause)

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if not (emptied := emptied_by_graphs(folder)):
            return
        for entry in listing.kernels or ([] if listing.fault else folder.launches_after(listing)):
            if problem := emptied.get(names.stem(entry.name)):
                yield problem


def emptied_by_graphs(folder: Folder) -> dict[str, Problem]:
    """Return a problem for each empty kernel of a graph but the last, by the kernel's stem.

    A crash leaves one statistics row unfinished. Only a graph leaves several in succession.
    """
    problems = {}
    for *stems, last in _runs_of_unfinished_rows(folder):
        message = (
            "this kernel was captured into a CUDA graph, so the tracer left it empty, and meant "
            f"its instructions for the file of {last}. {_TRACE_AGAIN}"
        )
        for stem in stems:
            name = stem + names.GROUPED_SUFFIXES[0]
            file = folder.grouped_file(name) or folder.raw_file(name)
            if file and _is_empty(folder.path_of(file)):
                cause = "graph-raw" if names.is_raw(file) else "graph-empty"
                problems[stem] = Problem(message, fix=DROP_BROKEN, cause=cause, file=file)
    return problems


def _is_empty(path: str) -> bool:
    """Return whether no instruction follows a file's header, if it has one."""
    start = read_kernel_start(path)
    return start is None or not start.head[len(start.header.text) :].strip()


def _runs_of_unfinished_rows(folder: Folder) -> Iterator[list[str]]:
    """Yield the stems of consecutive rows of one CUDA context that share their line."""
    rows = folder.rows
    for is_of_graph, run in groupby(rows, key=lambda stem: _is_row_of_graph(rows[stem])):
        if is_of_graph:
            yield from (list(stems) for _, stems in groupby(run, key=names.context))


def _is_row_of_graph(row: TracerStatsRow | None) -> bool:
    """Return whether a row is unfinished and lacks a launch, as one does that shares its line."""
    return row is not None and row.lines is None and row.launch is None


def _second_entry(kernel: Kernel) -> Place | None:
    """Return where a second kernel starts in the first warp, which every kernel has."""
    has_row_of_graph = _is_row_of_graph(kernel.row)
    if not has_row_of_graph and (kernel.agrees_with_row() or not _may_run_after_exit(kernel)):
        return None
    warp = next(kernel.warps(), None)
    if warp is None:
        return None
    after_exits = {exit_line.end for exit_line in warp.exits}
    for line in kernel.instructions(warp, b" 1 R1 "):
        # Kernels on parallel branches of a graph are interleaved, so no EXIT need come between.
        is_later = line.offset > warp.start if has_row_of_graph else line.offset in after_exits
        # The header is the last kernel's, so that kernel starts with all of the warp's lanes.
        is_entry = _GROUPED_ENTRY.match(line.text) and line.is_valid
        if is_later and is_entry and (has_row_of_graph or line.mask == warp.lanes):
            return line.place
    return None


def _may_run_after_exit(kernel: Kernel) -> bool:
    """Return whether the scan's results allow that the first warp has run a second kernel."""
    batches = kernel.known_unusual_warps
    if not batches:
        return batches is None
    # Such a warp is unusual, so it would be the first of those.
    warp = decode_warp(batches[0][0])
    return any(line.after & warp.lanes == warp.lanes for line in warp.exits)


def _second_raw_entry(raw: RawKernel) -> Place | None:
    line, is_first = 1, True
    for piece in complete_lines(raw.text.until_error(raw.text.chunks())):
        for entry in _RAW_ENTRY_OF_FIRST_WARP.finditer(b"\n" + piece):
            if not is_first:
                return Place(line + piece.count(b"\n", 0, entry.start()))
            is_first = False
        line += piece.count(b"\n")
    return None
