"""What a `tracefix.yaml` says."""

from dataclasses import dataclass, field
from pathlib import Path

from tracefix.config.located_value import LocatedValue
from tracefix.findings import Severity
from tracefix.simulators.releases import Fork


@dataclass
class FileSettings:
    """One field for each key of the file. Names of rules and releases are not yet checked."""

    sim: LocatedValue | None = None
    gpu_config: list[Path] = field(default_factory=list)
    select: list[LocatedValue] = field(default_factory=list)
    ignore: list[LocatedValue] = field(default_factory=list)
    severity: list[tuple[LocatedValue, Severity]] = field(default_factory=list)
    strict: bool = False
    plugins: list[Path] = field(default_factory=list)
    fork: Fork = field(default_factory=Fork)
    # Pairs of a pattern for kernel names and the kind that it stands for.
    kinds: list[tuple[str, str]] = field(default_factory=list)
