from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.trace import limits
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place

_MAX_REGISTERS = 256
_MAX_SHARED_BYTES = limits.MIB


class ImplausibleHeader(BuiltInRule):
    """`nregs` or `shmem` is larger than any GPU allows.

    The tracer does not check its query of the driver. If that fails, it prints uninitialised
    values for `shmem`, `nregs` and `binary version`. The simulator then finds that the kernel does
    not fit, or puts the wrong number of thread blocks on an SM. Trace again with a tracer that
    matches the driver, or copy the true values from `cuobjdump -res-usage`. If the binary version
    is invalid too, `unsupported-arch` reports all three.
    """

    name = "implausible-header"
    kind = "warning"
    example = """
        -nregs = 32767
    """
    policy = Policy.CACHEABLE

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header = kernel.header
        if not header.has_valid_binary_version:
            return
        for key, value, maximum in (
            ("shmem", header.shmem, _MAX_SHARED_BYTES),
            ("nregs", header.nregs, _MAX_REGISTERS),
        ):
            if not 0 <= value <= maximum:
                message = f"'{key} = {value}' is not possible on any GPU"
                yield Problem(message, Place(header.line_of(key)))
