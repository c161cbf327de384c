from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules.base import Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.header_values import (
    BINARY_VERSION,
    POSSIBLE_VALUES,
    driver_values,
    header_edit,
    impossible_keys,
    is_header_repair,
    unset_keys,
)
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, known_binary_versions
from tracefix.simulators.symptoms import SKIPS_THE_REST, Cause, fails, may_fail
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.resource_use import measure_resource_use
from tracefix.trace.summaries import Place
from tracefix.trace.trace_file import TraceFile

_CAUSE = (
    "The tracer left 'shmem', 'nregs' and 'binary version' uninitialised, "
    "as tracers from before 2026 do with a CUDA 13 program"
)
_OCCUPANCY = (
    "the inferred values are lower bounds, so more thread blocks may share an SM than on the GPU, "
    "and occupancy may be too high. --set-header gives the true values"
)
_INFERRED_KEYS = ("shmem", "nregs")


class ImplausibleHeader(BuiltInRule):
    """`shmem`, `nregs` or `binary version` has a value that no GPU has, so all three are unset.

    The tracer gets the three from the driver, and does not check that its query worked. With a
    CUDA 13 program it fails in every tracer from before 2026, which includes 1.3 and most of dev25.
    A value that happens to be small is no more true than the impossible one.

    The simulator stops at an invalid binary version. With only that corrected, it finds that the
    kernel does not fit, or puts the wrong number of thread blocks on an SM. The instructions
    themselves are not affected. A newer tracer writes the true values, and `cuobjdump -res-usage`
    prints those of a compiled kernel, without its dynamic shared memory.
    """

    name = "implausible-header"
    example = """
        -shmem = 1117701216
        -nregs = 0
        -binary version = 0
    """
    repair = (
        "`--infer-header SM` sets the binary version to SM, which should be the traced GPU's, "
        "and `nregs` and `shmem` to what the kernel's instructions use. Those are lower bounds, so "
        "occupancy may be too high. `--set-header KEY=VALUE` sets a value that you know."
    )
    causes = (
        Cause(
            "unset-version",
            fails(ALL_RELEASES, messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST),
        ),
        Cause(
            "unset-resources",
            may_fail(
                ALL_RELEASES,
                messages.TOO_FEW_RESOURCES,
                messages.SHARED_MEMORY_OVER_CACHE,
                otherwise="runs with the wrong occupancy",
            ),
        ),
    )
    policy = Policy.CACHEABLE | Policy.INVALIDATES_HEADER

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        header = source.header
        unset = unset_keys(header, self.target) if header.layout else []
        if not unset:
            return
        impossible = impossible_keys(header, self.target)
        key = impossible[0] if impossible else unset[0]
        state = "is not possible on any GPU" if impossible else "has not been set"
        message = f"'{key} = {driver_values(header)[key]}' {state}. {_CAUSE}"
        version = header.binary_version
        if BINARY_VERSION in unset:
            version = self._guess_version(version)
            message += f". The trace does not say which GPU ran it: replace {version} with its SM"
        yield Problem(
            message,
            Place(header.line_of(key)),
            fix=f"--infer-header {version}",
            cause="unset-version" if BINARY_VERSION in impossible else "unset-resources",
        )

    def _guess_version(self, unset_version: int) -> int:
        """Return the binary version to suggest in place of one that cannot be trusted."""
        known = set(known_binary_versions(self.target.releases))
        known.intersection_update(POSSIBLE_VALUES[BINARY_VERSION])
        # Someone may have corrected that value alone. If not, the newest table has most opcodes.
        return unset_version if unset_version in known else max(known)

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        return is_header_repair(options)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return is_header_repair(options)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        header, unset = kernel.header, unset_keys(kernel.header, self.target)
        current = driver_values(header)
        known = {
            key: value
            for key, value in options.set_header
            if key in unset or value != current[key] or header.line_of(key) is None
        }
        inferred = {}
        if options.infer_header is not None:
            wanted = [key for key in unset if key not in known]
            inferred = _infer(kernel, wanted, options.infer_header)
        if known or inferred:
            yield header_edit(header, known | inferred, self.target, _action(known, inferred))


def _infer(kernel: Kernel, keys: list[str], binary_version: int) -> dict[str, int]:
    values = {BINARY_VERSION: binary_version}
    if any(key in _INFERRED_KEYS for key in keys):
        use = measure_resource_use(kernel)
        values |= {
            "shmem": min(use.shared_bytes, POSSIBLE_VALUES["shmem"][-1]),
            "nregs": max(use.registers, 1),
        }
    return {key: values[key] for key in keys}


def _action(known: dict[str, int], inferred: dict[str, int]) -> Action:
    estimated = [key for key in _INFERRED_KEYS if key in inferred]
    parts = [
        f"set {key} to {value}" for key, value in (known | inferred).items() if key not in estimated
    ]
    if estimated:
        parts.append(f"inferred {' and '.join(estimated)}")
    accuracy = _OCCUPANCY if estimated else "results are right only if these values are true"
    return Action(f"{', '.join(parts)} in the header", accuracy)
