from collections.abc import Iterable

from tracefix.rules.advice import DROP_BROKEN
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import reading
from tracefix.simulators.symptoms import CANNOT_READ_TRACEZ, CANNOT_READ_XZ, Cause, fails
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile

_CAUSE_BY_CONTAINER = {"xz": "corrupt-xz", "tracez": "corrupt-tracez"}


class BadContainer(BuiltInRule):
    """An xz stream or a `.tracez` file is corrupt, or needs more memory than the limits allow.

    The simulator ignores the exit status of `xz`, and does not compare the index of a `.tracez`
    with its records.
    """

    name = "bad-container"
    example = """
        $ xz -t kernel-1.traceg.xz
        xz: kernel-1.traceg.xz: Compressed data is corrupt
    """
    repair = (
        "Rewrites a `.tracez` whose lines are all there, but which has a frame without a content "
        "size or an index that disagrees. Groups the kernel again if its raw file is complete. "
        "Otherwise `--drop-broken` takes the kernel off the list."
    )
    causes = (
        Cause(
            "corrupt-xz",
            CANNOT_READ_XZ,
            fails(
                reading("xz"),
                messages.CORRUPT_XZ,
                messages.NO_FINAL_NEWLINE,
                remark="or the same as for a truncated kernel",
            ),
        ),
        Cause(
            "corrupt-tracez",
            *CANNOT_READ_TRACEZ,
            fails(
                reading("tracez"),
                "FATAL: zstd decompression error",
                "FATAL: zstd frame missing content size",
                "FATAL: pread failed at offset",
                messages.assertion("local < buf_[active_].insts.size()"),
            ),
        ),
    )
    stands_alone = True
    policy = (
        Policy.CACHEABLE
        | Policy.CONTAINER_FAULT
        | Policy.FIXED_BY_REGROUPING
        | Policy.BLOCKS_LISTING
        | Policy.AFFECTS_READER
    )

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        error, cause = source.container_error, _CAUSE_BY_CONTAINER.get(source.text.container)
        if error and not error.is_truncated:
            yield Problem(str(error), fix=DROP_BROKEN, cause=cause)
        elif source.text.container_warning and not error:
            yield Problem(source.text.container_warning, fix=REPAIR, cause=cause)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if not kernel.container_error:
            # Any edit makes the writer store the text again.
            yield Edit(0, 0, action=Action("rewrote {count} container{s}"))
