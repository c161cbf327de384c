from collections.abc import Iterable

from tracefix.display import plural
from tracefix.findings import Severity
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile


class TrailingBytes(BuiltInRule):
    """An xz file has other bytes after its last complete stream.

    An editor, a transfer tool or a shell's `>>` may have added them. `xz` complains only after it
    has written all the text, and the simulator ignores its exit status, so the kernel runs.
    """

    name = "trailing-bytes"
    kind = "warning"
    example = """
        $ echo >> kernel-1.traceg.xz; xz -t kernel-1.traceg.xz
        xz: kernel-1.traceg.xz: Unexpected end of input
    """
    repair = "Writes a grouped kernel again without them. A raw file is left as it is."
    policy = Policy.CACHEABLE

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        if count := source.text.trailing_bytes:
            message = f"the file has {plural(count, 'trailing byte')} after its complete xz stream"
            yield Problem(message, fix=REPAIR if isinstance(source, Kernel) else None)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return severity is not None

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        # Any edit makes the writer store the text again.
        yield Edit(0, 0, action=Action("removed the trailing bytes of {count} xz file{s}"))
