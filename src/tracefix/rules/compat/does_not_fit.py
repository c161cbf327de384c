from collections.abc import Iterable
from itertools import dropwhile

from tracefix.rules._shared import release_names
from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.opcodes import HALF_PRECISION, opcode
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import Cause, fails, harmless, may_fail
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place, Shape

_UNIT_NAMES = {1: "branch", 2: "texture", 3: "tensor", 4: "uniform datapath"}
# opcodes.tsv assumes that later architectures use the same units.
_LAST_VERSION_WITH_OWN_UNITS = 86
_HALF_INTERVAL = Cause(
    "half-interval",
    may_fail(
        before("1.3"),
        messages.assertion("dst->empty()"),
        otherwise="runs, if no FP32 instruction follows closely",
    ),
    harmless(since("1.3")),
)
_CONCURRENT_MEMCPY = Cause(
    "concurrent-memcpy", fails(before("1.3"), messages.CANNOT_OPEN), harmless(since("1.3"))
)


class DoesNotFit(BuiltInRule):
    """A kernel needs more threads, registers, shared memory or units than the simulated GPU has.

    This rule runs only with `--gpu-config`. The usual cause is a configuration of an older
    generation than the GPU that was traced, such as QV100 for Turing's uniform instructions. It
    also covers two settings on which only release 1.2 fails. Without `--sim`, those are warnings.
    """

    name = "does-not-fit"
    example = """
        gpgpusim.config: -gpgpu_shmem_size 98304
        kernel-1.traceg: -shmem = 163840
    """
    causes = (
        Cause("block-size", fails(ALL_RELEASES, "Shader kernel CTA (block) size is too large")),
        Cause("resources", fails(ALL_RELEASES, messages.TOO_FEW_RESOURCES)),
        Cause(
            "absent-unit",
            fails(
                ALL_RELEASES,
                messages.assertion("spec_id < m_shader->m_config->m_specialized_unit.size()"),
                messages.SEGFAULT,
            ),
        ),
        Cause("empty-unit", fails(ALL_RELEASES, messages.DEADLOCK)),
        _HALF_INTERVAL,
        _CONCURRENT_MEMCPY,
    )
    policy = Policy.CACHEABLE | Policy.UNSUPPORTED_INPUT | Policy.CONFIGURATION_FAULT

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        gpu, header = self.target.gpu, kernel.header
        if gpu is None:
            return
        if header.threads > gpu.threads:
            message = (
                f"a thread block has {header.threads:,} threads, but an SM holds {gpu.threads:,}"
            )
            yield Problem(message, Place(header.line_of("block dim")), cause="block-size")
            return
        if gpu.ignores_resources:
            return
        # The simulator allocates registers to full warps, four at a time.
        registers = header.warps_per_block * 32 * ((max(header.nregs, 0) + 3) & ~3)
        for key, resource, needed, available in (
            ("nregs", "registers", registers, gpu.registers),
            ("shmem", "bytes of shared memory", header.shmem % 2**32, gpu.shared_memory),
        ):
            if needed > available:
                message = f"a thread block needs {needed:,} {resource}, but an SM has {available:,}"
                yield Problem(message, Place(header.line_of(key)), cause="resources")

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        gpu, entry = self.target.gpu, opcode(shape.base)
        if gpu is None or gpu.units is None or entry is None:
            return
        version, tables = dialect.binary_version, self.target.releases[-1].binary_versions
        unit = entry.units.get(tables.get(version, min(version, _LAST_VERSION_WITH_OWN_UNITS)))
        if unit and (unit > len(gpu.units) or not gpu.units[unit - 1]):
            yield Problem(
                f"{shape.base} needs -specialized_unit_{unit} ({_UNIT_NAMES[unit]}), "
                f"which the configuration lacks: use a configuration for sm_{version}",
                cause="absent-unit" if unit > len(gpu.units) else "empty-unit",
                subject=shape.base,
            )
        is_half_precision = shape.base in HALF_PRECISION
        if (
            is_half_precision
            and gpu.single_precision_interval == 1
            and self._may_fail_on(_HALF_INTERVAL)
        ):
            message = f"{shape.base} gets half of the FP32 initiation interval of 1, which is 0"
            yield Problem(message, severity="warning", cause=_HALF_INTERVAL.name)

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        gpu = self.target.gpu
        if not (gpu and gpu.concurrent_kernels and self._may_fail_on(_CONCURRENT_MEMCPY)):
            return
        message = "with -gpgpu_concurrent_kernel_sm, a memcpy after a kernel is read as a file name"
        for entry in dropwhile(lambda entry: entry.kind != "kernel", listing.entries):
            if entry.kind == "copy":
                yield Problem(
                    message, Place(entry.line), severity="warning", cause=_CONCURRENT_MEMCPY.name
                )

    def _may_fail_on(self, cause: Cause) -> bool:
        return bool(cause.symptoms_on(release_names(self.target.releases)))
