"""What a `tracefix.yaml` says."""

from dataclasses import dataclass, field
from pathlib import Path

from tracefix.config.located_value import Word
from tracefix.findings import Severity
from tracefix.simulators.releases import Fork


@dataclass
class FileSettings:
    sim: Word | None = None
    gpu_config: list[Path] = field(default_factory=list)
    select: list[Word] = field(default_factory=list)
    ignore: list[Word] = field(default_factory=list)
    severity: list[tuple[Word, Severity]] = field(default_factory=list)
    strict: bool = False
    plugins: list[Path] = field(default_factory=list)
    fork: Fork = field(default_factory=Fork)
    kinds: list[tuple[str, str]] = field(default_factory=list)
