"""The simulator that traces are checked for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from tracefix.simulators.releases import RELEASES, Fork, LineFeature, Release
from tracefix.trace.containers import ContainerName
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile

if TYPE_CHECKING:
    from tracefix.simulators.gpu_config import GpuConfig


@dataclass(frozen=True)
class Target:
    """A release, with the user's fork and GPU configuration."""

    # None stands for any release that reads the trace.
    sim: str | None = None
    fork: Fork = field(default_factory=Fork)
    gpu: "GpuConfig | None" = None

    @cached_property
    def releases(self) -> list[Release]:
        """The chosen release, or all of them."""
        return [release for release in self.all_releases if self.sim in (None, release.name)]

    @cached_property
    def all_releases(self) -> list[Release]:
        """Every release, as the fork extends it. The verdict covers those that were not chosen."""
        return [release.extended(self.fork) for release in RELEASES.values()]

    def all_read(self, feature: ContainerName | LineFeature) -> bool:
        """Return whether each of `releases` can read this container or feature of a line."""
        return all(release.reads(feature) for release in self.releases)

    def readers(self, file: TraceFile) -> list[Release]:
        """Return the releases that can read this kernel or, if none can, the nearest ones."""
        features = [file.text.container, *layout_features(file)]
        readers = [release for release in self.releases if all(map(release.reads, features))]
        version = file.header.binary_version
        decoders = [release for release in readers if version in release.binary_versions]
        return decoders or readers or self.releases


def layout_features(file: TraceFile) -> list[LineFeature]:
    """Return the features that all lines or all thread blocks of a kernel have."""
    features: list[LineFeature] = []
    if isinstance(file, Kernel):
        if file.layout.lineinfo:
            features.append("lineinfo")
        if "cluster" in file.body.anomalies:
            features.append("cluster-lines")
    return features
