from collections.abc import Iterable
from itertools import dropwhile

from tracefix.rules._shared import place_of
from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.simulators.opcodes import HALF_PRECISION, opcode
from tracefix.simulators.symptoms import ONLY_12
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place, Shape

_UNIT_NAMES = {1: "branch", 2: "texture", 3: "tensor", 4: "uniform datapath"}


class DoesNotFit(Rule):
    """A kernel needs threads, registers, shared memory or a unit that the modelled GPU lacks.

    It runs only with `--gpu-config`. The usual cause is a configuration of an older generation than
    the GPU that was traced, such as QV100 for Turing's uniform instructions. Two settings that trip
    only release 1.2 are covered too, and without `--sim` they are warnings.
    """

    name = "does-not-fit"

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        gpu, header = self.target.gpu, kernel.header
        if gpu is None:
            return
        if header.threads > gpu.threads:
            message = f"a block has {header.threads:,} threads and a core holds {gpu.threads:,}"
            yield Problem(message, Place(header.line_of("block dim")), cause="block-size")
            return
        # The simulator gives whole warps their registers, in fours.
        registers = header.warps_per_block * 32 * ((max(header.nregs, 0) + 3) & ~3)
        for key, noun, needed, held in (
            ("nregs", "registers", registers, gpu.registers),
            ("shmem", "bytes of shared memory", header.shmem % 2**32, gpu.shared_memory),
        ):
            if needed > held and not gpu.ignores_resources:
                message = f"a block needs {needed:,} {noun} and a core has {held:,}"
                yield Problem(message, Place(header.line_of(key)), cause="resources")

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        gpu, entry = self.target.gpu, opcode(shape.base)
        if gpu is None or gpu.units is None or entry is None:
            return
        version = dialect.binary_version
        unit = entry.units.get(
            self.target.releases[-1].binary_versions.get(version, min(version, 86))
        )
        if unit and (unit > len(gpu.units) or not gpu.units[unit - 1]):
            yield Problem(
                f"{shape.base} needs -specialized_unit_{unit} ({_UNIT_NAMES[unit]}), which the "
                f"configuration lacks: use one of the generation of sm_{version}",
                cause="absent-unit" if unit > len(gpu.units) else "empty-unit",
                subject=shape.base,
            )
        if shape.base in HALF_PRECISION and gpu.single_precision_interval == 1:
            message = f"{shape.base} gets half of the single-precision initiation interval of 1"
            yield from self._on_release_12(Problem(message, cause="half-interval"))

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if self.target.gpu and self.target.gpu.concurrent_kernels:
            for entry in dropwhile(lambda entry: entry.kind != "kernel", listing.entries):
                if entry.kind == "copy":
                    message = (
                        "with -gpgpu_concurrent_kernel_sm, a copy after a kernel is taken for a "
                        "file"
                    )
                    yield from self._on_release_12(
                        Problem(message, place_of(entry), cause="concurrent-copy")
                    )

    def _on_release_12(self, problem: Problem) -> Iterable[Problem]:
        if self.target.sim in (None, *ONLY_12):
            yield problem._replace(severity="warning")
