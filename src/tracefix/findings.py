"""What a check finds."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(slots=True)
class Finding:
    """What one rule found in one file: how often, and where first.

    tracefix makes a finding once, from an immutable record, and never changes or parses it. Its
    fields can be assigned only because programs written for release 1.0.0 may do that.
    """

    rule: str
    severity: Severity
    # The file's name, relative to the path that was given.
    file: str
    # What is wrong, for people to read.
    message: str
    # The number of instances in this file. The rule's text says what it counts.
    count: int = 1
    # The place of the first instance, as far as it is known. Lines count from 1.
    line: int | None = None
    block: tuple[int, int, int] | None = None
    warp: int | None = None
    # The command that fixes it, without the path.
    fix: str | None = None
    # What the user would see from the simulator.
    simulator: str | None = None
    # The kernel's demangled name, without its types.
    kernel: str | None = None
    # The trace folder and the file, as paths that open from the working directory.
    folder: str = ""
    path: str = ""
    # A position in the line, in bytes of decompressed text, if it is known.
    offset: int | None = None
    # The parts of `simulator`: one for each group of releases that behave alike.
    symptoms: tuple[str, ...] = ()
    # Whether the GPU configuration has to change, and not the trace.
    config_fault: bool = False


@dataclass
class Verdict:
    """The findings of one trace folder."""

    folder: str
    # The number of kernel files that a simulation would read.
    kernels: int
    findings: list[Finding]
    # Whether warnings make the folder fail too.
    strict: bool = False
    # The release that it was checked for, and the settings file that was used.
    sim: str | None = None
    settings: str | None = None
    # The releases that would run the whole folder correctly. None if that was not established,
    # because a rule on which a release can fail was off or lowered, a kernel was not checked, or
    # a plug-in's "fit" problem names no releases.
    runs_on: list[str] | None = None
    # For each other release, the names of the rules whose findings it fails on.
    blocked_by: dict[str, list[str]] = field(default_factory=dict)
    # Whether `sim` follows from the tracer that wrote the folder, and was not asked for.
    is_sim_implied: bool = False

    def count(self, severity: Severity) -> int:
        """Return the number of findings with this severity."""
        return sum(finding.severity == severity for finding in self.findings)

    def fails_on(self, finding: Finding) -> bool:
        """Return whether this finding makes the folder fail."""
        return finding.severity == "error" or (self.strict and finding.severity == "warning")

    @property
    def ok(self) -> bool:
        """Whether no finding makes the folder fail."""
        return not any(map(self.fails_on, self.findings))


@dataclass
class Report:
    """The verdicts of one command, on one or more trace folders."""

    folders: list[Verdict] = field(default_factory=list)
    # One sentence on each rule that ran.
    rules: dict[str, str] = field(default_factory=dict)
    # What the user should know about the command itself, and not about one file.
    notices: list[str] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        """The findings of all folders."""
        return [finding for verdict in self.folders for finding in verdict.findings]

    @property
    def ok(self) -> bool:
        """Whether every folder is ok."""
        return all(verdict.ok for verdict in self.folders)

    @property
    def summary(self) -> dict[str, int]:
        """The total numbers of `kernels`, `errors`, `warnings` and `notes`."""
        counts = Counter(finding.severity for finding in self.findings)
        kernels = sum(verdict.kernels for verdict in self.folders)
        return {"kernels": kernels} | {f"{level}s": counts[level] for level in SEVERITIES}


def distinct_findings(runs: Iterable[list[Finding]]) -> list[Finding]:
    """Return the findings of some runs, and only once if the runs share a trace, even by links."""
    distinct: dict[tuple[str, str, str], Finding] = {}
    for findings in runs:
        for finding in findings:
            key = os.path.realpath(finding.path), finding.rule, finding.message
            distinct.setdefault(key, finding)
    return list(distinct.values())
