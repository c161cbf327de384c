from collections.abc import Iterable
from itertools import dropwhile

from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.opcodes import HALF_PRECISION
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import Cause, fails, harmless, may_fail
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place, Shape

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
    generation than the GPU that was traced, such as QV100 for Turing's uniform instructions. Every
    release fails on that, so it is an error even without `--sim`. The rule also covers two settings
    on which only release 1.2 fails.
    """

    name = "does-not-fit"
    kind = "fit"
    example = """
        gpgpusim.config: -gpgpu_shmem_size 98304
        kernel-1.traceg: -shmem = 163840
    """
    causes = (
        Cause("block-size", fails(ALL_RELEASES, messages.BLOCK_TOO_LARGE)),
        Cause("resources", fails(ALL_RELEASES, messages.TOO_FEW_RESOURCES)),
        Cause("never-resident", fails(ALL_RELEASES, messages.DEADLOCK, messages.TOO_FEW_RESOURCES)),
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
    policy = (
        Policy.CACHEABLE
        | Policy.UNSUPPORTED_INPUT
        | Policy.CONFIGURATION_FAULT
        | Policy.JUDGES_HEADER
    )

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        gpu, header = self.target.gpu, kernel.header
        if not (gpu and gpu.is_readable):
            return
        from tracefix.simulators.gpu_config import registers_per_block, shared_memory_per_block

        if header.threads > gpu.threads:
            message = (
                f"a thread block has {header.threads:,} threads, but an SM holds {gpu.threads:,}"
            )
            yield Problem(message, Place(header.line_of("block dim")), cause="block-size")
            return
        ignores_resources = gpu.number("-gpgpu_ignore_resources_limitation")
        # With concurrent kernels, a thread block still waits for resources that it can never get.
        if ignores_resources and not gpu.concurrent_kernels:
            return
        cause = "never-resident" if ignores_resources else "resources"
        registers, shared_memory = registers_per_block(header), shared_memory_per_block(header)
        for key, resource, needed, option in (
            ("nregs", "registers", registers, "-gpgpu_shader_registers"),
            ("shmem", "bytes of shared memory", shared_memory, "-gpgpu_shmem_size"),
        ):
            if needed > gpu.number(option):
                message = (
                    f"a thread block needs {needed:,} {resource}, but an SM has "
                    f"{gpu.number(option):,}: raise {gpu.cite(option)}"
                )
                yield Problem(message, Place(header.line_of(key)), cause=cause)

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        gpu, version = self.target.gpu, dialect.binary_version
        if not (gpu and gpu.is_readable):
            return
        from tracefix.simulators.execution_units import unit_for

        unit = unit_for(shape.base, version, self.target.all_releases[-1].binary_versions, gpu)
        if unit is None:
            return
        if unit.instances is None:
            message = (
                f"{shape.base} needs {unit.option} ({unit.name}), "
                f"which the configuration lacks: use a configuration for sm_{version}"
            )
            yield Problem(message, cause="absent-unit", subject=shape.base)
        elif unit.instances == 0:
            message = (
                f"{shape.base} runs on the {unit.name} unit, but {gpu.cite(unit.option)} "
                "gives an SM none: raise the number of units"
            )
            yield Problem(message, cause="empty-unit", subject=shape.base)
        if (
            shape.base in HALF_PRECISION
            and unit.latency_option
            and gpu.numbers(unit.latency_option)[1:2] == [1]
        ):
            message = f"{shape.base} gets half of the FP32 initiation interval of 1, which is 0"
            yield Problem(message, severity="warning", cause=_HALF_INTERVAL.name)

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        gpu = self.target.gpu
        if not (gpu and gpu.concurrent_kernels):
            return
        message = "with -gpgpu_concurrent_kernel_sm, a memcpy after a kernel is read as a file name"
        for entry in dropwhile(lambda entry: entry.kind != "kernel", listing.entries):
            if entry.kind == "copy":
                yield Problem(
                    message, Place(entry.line), severity="warning", cause=_CONCURRENT_MEMCPY.name
                )
