"""The simulator that traces are checked for."""

from dataclasses import dataclass, field
from functools import cached_property

from tracefix.simulators.gpu_config import GpuConfig
from tracefix.simulators.releases import RELEASES, Fork, Release
from tracefix.simulators.symptoms import symptom_on
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile


@dataclass(frozen=True)
class Target:
    # None stands for any release that reads the trace.
    sim: str | None = None
    fork: Fork = field(default_factory=Fork)
    gpu: GpuConfig | None = None

    @cached_property
    def releases(self) -> list[Release]:
        """The chosen release, or all of them."""
        chosen = [RELEASES[self.sim]] if self.sim else RELEASES.values()
        return [release.extended(self.fork) for release in chosen]

    def trips_on(self, cause: str) -> bool:
        return any(symptom_on(cause, release.name) for release in self.releases)

    def readers(self, kernel: TraceFile) -> list[Release]:
        """The releases that read this kernel. If none does, those that come nearest."""
        causes = format_causes(kernel)
        fitting = [
            release
            for release in self.releases
            if not any(symptom_on(cause, release.name) for cause in causes)
        ]
        version = kernel.header.binary_version
        return (
            [each for each in fitting if version in each.binary_versions]
            or fitting
            or self.releases
        )


def format_causes(kernel: TraceFile) -> list[str]:
    """What a whole file has that some release cannot read."""
    causes: list[str] = [] if kernel.text.container == "text" else [kernel.text.container]
    if kernel.header.layout and kernel.header.layout.lineinfo:
        causes.append("lineinfo")
    if isinstance(kernel, Kernel) and "cluster" in kernel.body.anomalies:
        causes.append("cluster-lines")
    return causes
