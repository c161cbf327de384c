from collections.abc import Iterable

from tracefix.rules.base import Problem, Rule
from tracefix.trace import limits
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place

_MAX_REGISTERS = 256
_MAX_SHARED = limits.MIB


class ImplausibleHeader(Rule):
    """`nregs` or `shmem` is more than any GPU has.

    The tracer does not check its query of the driver, and where that fails it prints whatever was
    in memory for `shmem`, `nregs` and `binary version`. The simulator then finds that the kernel
    does not fit, or puts the wrong number of blocks on a core. Trace again with a tracer that
    matches the driver, or copy the true values from `cuobjdump -res-usage`. While the binary
    version is wrong too, `unsupported-arch` speaks for all three.
    """

    name = "implausible-header"
    kind = "warning"

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header = kernel.header
        for key, value, most in (
            ("shmem", header.shmem, _MAX_SHARED),
            ("nregs", header.nregs, _MAX_REGISTERS),
        ):
            if not 0 <= value <= most and header.has_valid_binary_version:
                yield Problem(f"no GPU has '{key} = {value}'", Place(header.line_of(key)))
