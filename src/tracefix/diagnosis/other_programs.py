"""Explaining the logs of PTX mode, the tracer and the post-processor, if no known failure does."""

from dataclasses import replace

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding
from tracefix.diagnoses import Diagnosis
from tracefix.diagnosis.evidence import TRACES_NOT_FOUND, Evidence
from tracefix.diagnosis.known_failures import PTX_MODE
from tracefix.display import plural
from tracefix.rules.policy import Policy
from tracefix.trace import names
from tracefix.trace.patterns import lazy_pattern

# The tracer prints its variables at its start. These values of them make a trace fail later.
_RISKY_SETTINGS = {
    "ALLOW_REG_VAL_TRACING = 0": "release 2.0 stops at any kernel that uses an mbarrier",
    "SKIP_TMA_MEM = 1": "release 2.0 deadlocks in any kernel that waits for a TMA load",
    "TOOL_TRACE_CORE = 1": "upstream's post-processor shifts the columns of each line",
    "TRACE_LINEINFO = 1": "upstream's post-processor keeps each LDGSTS twice",
}
# And these leave kernels out.
_SELECTING_SETTINGS = lazy_pattern(
    r"(?m)^ *(NVBIT_INSTRUMENTATION_ENABLED = 0|ACTIVE_FROM_START = 0"
    r"|DYNAMIC_KERNEL_RANGE = \S.{0,200}?|DYNAMIC_KERNEL_LIMIT_START = [1-9]\d*) - "
)
_MARKS_SPIN_LOOPS = "SPINLOCK_HANDLING_MODE = 2"
_NO_SPIN_LIST = (
    "With SPINLOCK_HANDLING_MODE=2, the tracer crashes in its first kernel unless the spin loops "
    "have been detected first."
)
_DELETED_WAITS = "TRYWAIT(s) on mbarrier"
_GROUP_AGAIN = (
    f"Group the raw files with `{suggest.PROCESS_COMMAND}`, which keeps the waits that are needed."
)
DELETED_WAITS_ADVICE = (
    "Upstream's post-processor deletes some waits on mbarriers, which can also cause a deadlock, "
    f'and prints "Dropped N {_DELETED_WAITS}" when it does. {_GROUP_AGAIN}'
)


def explain_ptx_run(evidence: Evidence) -> Diagnosis:
    """Explain a run of GPGPU-Sim in PTX mode."""
    log = evidence.log
    simulated = log.run.reports
    if not log.has_ended:
        fact = "The simulator crashed." if log.crash else "The log stops without a message."
        diagnosis = evidence.diagnosis(
            "simulator" if log.crash else "unknown",
            "a failure in PTX mode",
            PTX_MODE,
            fact,
            "Run it under gdb, or trace the program and simulate its SASS.",
            failure=log.crash or log.last_error,
        )
        # Whatever the cause is, there is no trace that could be at fault.
        return replace(diagnosis, trace_fault=False, complete=False, kernels_simulated=simulated)
    if log.run.ending == "limit":
        why = "A -gpgpu_max_* option stopped it."
        diagnosis = evidence.diagnosis("limit", "stopped by -gpgpu_max_*", PTX_MODE, why)
    elif simulated:
        why = f"It simulated {plural(simulated, 'kernel')}. There is no list to compare that with."
        diagnosis = evidence.diagnosis("none", "finished in PTX mode", PTX_MODE, why)
    else:
        why = "The program exited, and no kernel was launched. Check its own output and arguments."
        if log.says("cudaLaunch"):
            why = "The program exited before its first kernel had been simulated."
        diagnosis = evidence.diagnosis(
            "environment", "no kernel ran in PTX mode", PTX_MODE, why, failure=log.last_error
        )
    complete = None if diagnosis.cause == "none" else False
    return replace(diagnosis, complete=complete, kernels_simulated=simulated)


def explain_tracing(evidence: Evidence) -> Diagnosis:
    """Explain the tracer's log. The tracer prints nothing at its end, so its files must tell."""
    log = evidence.log
    if not log.traced_path and not log.crash:
        settings = " and ".join(dict.fromkeys(_SELECTING_SETTINGS.findall(log.text)))
        why = f"It ran with {settings}: change that, and trace again."
        if not settings:
            why = "Check that the program launches one, and that NVBit supports the GPU."
        diagnosis = evidence.diagnosis(
            "environment" if settings else "unknown",
            "no kernel was traced",
            "This is the tracer's log, and it traced no kernel.",
            why,
            failure=log.last_error,
        )
        return replace(diagnosis, complete=False)
    risks = [
        f"It ran with {setting.replace(' ', '')}, with which {effect}."
        for setting, effect in _RISKY_SETTINGS.items()
        if log.says(setting)
    ]
    found = _not_only_raw(evidence.errors)
    if found and log.says(_MARKS_SPIN_LOOPS) and names.number(evidence.kernel or "") == 1:
        risks.append(_NO_SPIN_LIST)
    state = (
        "No raw file is truncated. Their instructions are checked when they are grouped, as by "
        f"`{suggest.PROCESS_COMMAND}`."
    )
    return _explain_files(evidence, "tracer", found, state, " ".join(risks))


def explain_post_processing(evidence: Evidence) -> Diagnosis:
    """Explain the log of upstream's post-processor, which does not report most damage."""
    log, found = evidence.log, _not_only_raw(evidence.errors)
    state, doubts = "No error was found in the grouped files.", []
    if evidence.errors and not found:
        state = ""
        doubts.append("Some kernels are not grouped: it was interrupted, or wrote somewhere else.")
    if log.says(_DELETED_WAITS):
        doubts.append(
            f"It deleted waits on mbarriers, and a run may deadlock without them. {_GROUP_AGAIN}"
        )
    diagnosis = _explain_files(evidence, "post-processor", found, state, " ".join(doubts))
    if log.says(_DELETED_WAITS) and not diagnosis.failure:
        return replace(diagnosis, failure=log.line_with(_DELETED_WAITS))
    return diagnosis


def _not_only_raw(found: list[FileFinding]) -> list[FileFinding]:
    return [finding for finding in found if not finding.has(Policy.NEEDS_GROUPING)]


def _explain_files(
    evidence: Evidence, program: str, found: list[FileFinding], state: str, doubt: str
) -> Diagnosis:
    """Explain a log by the errors that were found in the files, or else by their `state`.

    `doubt` says what else may be wrong with those files.
    """
    log, start = evidence.log, f"This is the {program}'s log."
    failure = log.crash or (log.unopened and log.line_with(log.unopened))
    if found:
        first = found[0]
        why = f"What it wrote has errors: {first.rule} in {first.file}."
        diagnosis = evidence.diagnosis(
            "trace", first.rule, start, why, doubt, failure=failure, findings=found
        )
        kernel = first.file if names.has_kernel_suffix(first.file) else diagnosis.kernel
        return replace(diagnosis, kernel=kernel, complete=False)
    if evidence.folder is None:
        state = TRACES_NOT_FOUND
    if failure:
        why = "The cause of its failure is unknown."
        diagnosis = evidence.diagnosis(
            "unknown", f"the {program} failed", start, why, state, doubt, failure=failure
        )
        return replace(diagnosis, complete=False)
    # The other warnings say only that some release could not run the traces.
    warnings = [
        finding
        for finding in evidence.checked(evidence.release).findings
        if finding.severity == "warning" and not finding.blockers
    ]
    diagnosis = evidence.diagnosis(
        "none" if evidence.folder and not (doubt or warnings) else "unknown",
        f"the {program} reports no failure",
        start,
        "It reports no failure, but it never prints that it has finished.",
        state,
        doubt,
        "See the warnings." if warnings else "",
        findings=warnings,
    )
    return replace(diagnosis, kernel=None)
