"""The result of `diagnose`. It is apart from `results`, whose many classes are slow to load."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from tracefix.findings import Finding

DiagnosisCause = Literal["trace", "unknown", "config", "simulator", "environment", "limit", "none"]
# An unknown cause comes second, since it may be the trace.
CAUSES_BY_SEVERITY: tuple[DiagnosisCause, ...] = get_args(DiagnosisCause)


@dataclass
class Diagnosis:
    """The result of `diagnose`.

    Attributes:
        trace_fault: Whether the trace caused the failure. It is None if that is unknown.
        kernel: The file of the kernel that was running, if that is known.
        failure: The line of the log that reports the failure, if there is one.
        explanation: What went wrong and what to do about it, as sentences.
        findings: The errors in the trace that explain the failure, or that may be related to it.
        cause: What is at fault: "trace", "config", "simulator", "environment" or "limit". It is
            "none" if nothing went wrong, and "unknown" if the evidence does not say.
        summary: The cause in a few words, which are the same for runs that failed alike.
        complete: Whether every listed kernel was simulated with the instruction count of its trace,
            and the trace has no error. It is None if that cannot be told.
        kernels_listed: The number of kernels on the run's list, if that was found.
        kernels_simulated: The number of kernels that ran to their end, if the log tells.
        log: The path of the run's log, if it has one.
        runs: The diagnosis of each run, if there are several or a folder was given. The counts
            above are then totals, `complete` and `findings` cover all runs, and the other
            attributes are those of the first run with the most severe cause.
    """

    trace_fault: bool | None
    kernel: str | None
    failure: str | None
    explanation: str
    findings: list[Finding] = field(default_factory=list)
    cause: DiagnosisCause = "unknown"
    summary: str = ""
    complete: bool | None = None
    kernels_listed: int | None = None
    kernels_simulated: int | None = None
    log: str | None = None
    runs: "list[Diagnosis]" = field(default_factory=list)
