"""Explaining the logs of PTX mode, the tracer and the post-processor, if no known failure does."""

import re
from dataclasses import replace

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding
from tracefix.diagnosis.evidence import TRACES_NOT_FOUND, Evidence
from tracefix.diagnosis.known_failures import PTX_MODE
from tracefix.display import plural
from tracefix.results import Diagnosis
from tracefix.rules.policy import Policy

# The tracer prints its variables at its start. These values of them make a trace fail later.
_RISKY_SETTINGS = {
    "ALLOW_REG_VAL_TRACING = 0": "release 2.0 stops at any kernel that uses an mbarrier",
    "SKIP_TMA_MEM = 1": "release 2.0 deadlocks in any kernel that waits for a TMA load",
    "TOOL_TRACE_CORE = 1": "upstream's post-processor shifts the columns of each line",
    "TRACE_LINEINFO = 1": "upstream's post-processor keeps each LDGSTS twice",
}
# And these leave kernels out.
_SELECTING_SETTINGS = (
    r"(?m)^ *(NVBIT_INSTRUMENTATION_ENABLED = 0|ACTIVE_FROM_START = 0"
    r"|DYNAMIC_KERNEL_RANGE = \S.{0,200}?|DYNAMIC_KERNEL_LIMIT_START = [1-9]\d*) - "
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
        settings = " and ".join(dict.fromkeys(re.findall(_SELECTING_SETTINGS, log.text)))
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
    # The tracer's files are meant to be raw.
    found = [finding for finding in evidence.errors if not finding.has(Policy.NEEDS_GROUPING)]
    return _explain_files(evidence, "tracer", found, " ".join(risks))


def explain_post_processing(evidence: Evidence) -> Diagnosis:
    """Explain the log of upstream's post-processor, which does not report most damage."""
    doubt = ""
    if evidence.log.says(_DELETED_WAITS):
        doubt = (
            f"It deleted waits on mbarriers, and a run may deadlock without them. {_GROUP_AGAIN}"
        )
    diagnosis = _explain_files(evidence, "post-processor", evidence.errors, doubt)
    if doubt and not diagnosis.failure:
        return replace(diagnosis, failure=evidence.log.line_with(_DELETED_WAITS))
    return diagnosis


def _explain_files(
    evidence: Evidence, program: str, found: list[FileFinding], doubt: str
) -> Diagnosis:
    """Explain a log by the errors in the files that were written. `doubt` is about those files."""
    log, start = evidence.log, f"This is the {program}'s log."
    failure = log.crash or (log.unopened and log.line_with(log.unopened))
    if found:
        why = f"What it wrote has errors: {found[0].rule} in {found[0].file}."
        diagnosis = evidence.diagnosis(
            "trace", found[0].rule, start, why, doubt, failure=failure, findings=found
        )
        kernel = found[0].file if found[0].kernel_name else diagnosis.kernel
        return replace(diagnosis, kernel=kernel, complete=False)
    state = "No error was found in its files." if evidence.folder else TRACES_NOT_FOUND
    if failure:
        why = "The cause of its failure is unknown."
        diagnosis = evidence.diagnosis(
            "unknown", f"the {program} failed", start, why, state, doubt, failure=failure
        )
        return replace(diagnosis, complete=False)
    is_clear = evidence.folder is not None and not doubt
    diagnosis = evidence.diagnosis(
        "none" if is_clear else "unknown",
        f"the {program} reports no failure",
        start,
        "It reports no failure, and never prints that it has finished.",
        state,
        doubt,
    )
    return replace(diagnosis, kernel=None)
