"""What a check finds."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(slots=True)
class Finding:
    """One rule's verdict on one file: how often, and the first place."""

    rule: str
    severity: Severity
    # Relative to the folder given.
    file: str
    message: str
    count: int = 1
    line: int | None = None
    block: tuple[int, int, int] | None = None
    warp: int | None = None
    # The command that cures it, less the path.
    fix: str | None = None
    # What the user would see from the simulator.
    simulator: str | None = None
    # The demangled name, without its types.
    kernel: str | None = None
    # The trace folder, and the file, as paths that open from the working directory.
    folder: str = ""
    path: str = ""
    # Bytes of text before the line, where known.
    offset: int | None = None
    # The parts of `simulator`: one for each group of releases that behave alike.
    symptoms: tuple[str, ...] = ()


@dataclass
class Verdict:
    """One trace folder's findings."""

    folder: str
    kernels: int
    findings: list[Finding]
    strict: bool = False
    # The release that it was checked for, and the settings file that was used.
    sim: str | None = None
    settings: str | None = None

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def fails_on(self, finding: Finding) -> bool:
        return finding.severity == "error" or (self.strict and finding.severity == "warning")

    @property
    def ok(self) -> bool:
        return not any(map(self.fails_on, self.findings))


@dataclass
class Report:
    folders: list[Verdict] = field(default_factory=list)
    # One sentence on each rule that ran.
    rules: dict[str, str] = field(default_factory=dict)
    # What the user should know of the run itself.
    notices: list[str] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return [finding for verdict in self.folders for finding in verdict.findings]

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.folders)

    @property
    def summary(self) -> dict[str, int]:
        counts = Counter(finding.severity for finding in self.findings)
        kernels = sum(verdict.kernels for verdict in self.folders)
        return {"kernels": kernels} | {f"{level}s": counts[level] for level in SEVERITIES}
