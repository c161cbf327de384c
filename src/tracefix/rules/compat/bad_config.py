from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import Cause, fails, hangs, harmless, may_fail, silently
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Shape

if TYPE_CHECKING:
    from tracefix.rules.compat._config_checks import ConfigChecks


class BadConfig(BuiltInRule):
    """The GPU configuration would stop the simulator, crash on these kernels, or drop some.

    This rule runs only with `--gpu-config`. It reports text that the simulator's option parser
    rejects, values that contradict each other, latencies and unit counts that fail on an opcode
    that a kernel uses, and concurrent kernels that would never run. A fault on which every release
    fails is an error even without `--sim`. So is an option that no release has, unless the settings
    describe a fork. A limit such as `-gpgpu_max_insn` is a warning. So is a missing `trace.config`,
    without which the execution units cannot all be checked.
    """

    name = "bad-config"
    kind = "fit"
    example = """
        trace.config: -trace_opcode_latency_initiation_dp 8,16
        kernel-1.traceg: 0010 ffffffff 1 R2 DADD 2 R4 R6 0
    """
    repair = "There is no repair. Change the option that the message names."
    causes = (
        Cause(
            "rejected-option",
            fails(
                ALL_RELEASES,
                messages.UNKNOWN_OPTION,
                messages.BAD_OPTION_VALUE,
                messages.assertion("value == 0 or value == 1"),
            ),
        ),
        Cause("newer-option", fails(ALL_RELEASES, messages.UNKNOWN_OPTION)),
        Cause("unclosed-quote", silently(ALL_RELEASES, "ignores the options after the quote")),
        Cause("invalid-value", hangs(ALL_RELEASES, "crashes, hangs or simulates nothing")),
        Cause(
            "unknown-scheduler",
            fails(ALL_RELEASES, messages.assertion("scheduler != NUM_CONCRETE_SCHEDULERS")),
        ),
        Cause("no-progress", fails(ALL_RELEASES, messages.DEADLOCK)),
        Cause("partition-count", fails(ALL_RELEASES, "memory_partition_indexing error")),
        Cause("channel-count", fails(ALL_RELEASES, messages.assertion("!gap"))),
        Cause("partition-scheme", fails(ALL_RELEASES, "Undefined set index function")),
        Cause(
            "dropped-kernels",
            harmless(before("1.3")),
            silently(since("1.3"), "skips kernels, and exits with status 0"),
        ),
        Cause(
            "maybe-dropped-kernels",
            harmless(before("1.3")),
            silently(since("1.3"), "may skip kernels, and exit with status 0", "warning"),
        ),
        Cause("waiting-kernel", hangs(before("1.3")), harmless(since("1.3"))),
        Cause(
            "maybe-waiting-kernel",
            silently(before("1.3"), "may never finish", "warning"),
            harmless(since("1.3")),
        ),
        Cause(
            "shared-memory-option",
            fails(ALL_RELEASES, messages.SHARED_MEMORY_OVER_CACHE),
        ),
        Cause(
            "no-l1-cache",
            fails(
                ALL_RELEASES,
                messages.assertion("0 <= l1_ratio && l1_ratio <= 1"),
                messages.DEADLOCK,
            ),
        ),
        Cause(
            "resident-blocks",
            fails(ALL_RELEASES, messages.assertion("result <= MAX_CTA_PER_SHADER")),
        ),
        Cause(
            "pipeline-stage",
            may_fail(
                ALL_RELEASES,
                messages.SEGFAULT,
                messages.DEADLOCK,
                messages.assertion("dst->empty()"),
                otherwise="runs on, with memory overwritten",
            ),
        ),
        Cause(
            "pipeline-depth",
            may_fail(
                ALL_RELEASES,
                messages.SEGFAULT,
                messages.OUT_OF_MEMORY,
                otherwise="runs with an arbitrary depth",
            ),
        ),
        Cause("long-latency", fails(ALL_RELEASES, "bitset::test: __position")),
        Cause(
            "no-interval",
            may_fail(ALL_RELEASES, messages.SEGFAULT, otherwise="runs with an arbitrary value"),
        ),
        Cause("scheduler-without-unit", fails(ALL_RELEASES, messages.DEADLOCK)),
    )
    policy = (
        Policy.CACHEABLE
        | Policy.UNSUPPORTED_INPUT
        | Policy.CONFIGURATION_FAULT
        | Policy.JUDGES_HEADER
    )

    @cached_property
    def _checks(self) -> "ConfigChecks | None":
        if self.target.gpu is None:
            return None
        from tracefix.rules.compat._config_checks import ConfigChecks

        return ConfigChecks(self.target.gpu, self.target)

    def check_config(self) -> Iterable[Problem]:
        return self._checks.of_options() if self._checks else ()

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        return self._checks.of_list(listing, folder) if self._checks else ()

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        return self._checks.of_opcode(shape.base, dialect.binary_version) if self._checks else ()

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return self._checks.of_kernel(kernel) if self._checks else ()
