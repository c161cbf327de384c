"""Deciding from a log and its traces what caused a failure."""

import os
from dataclasses import replace
from functools import cached_property, partial

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding
from tracefix.config.options import CheckOptions
from tracefix.diagnoses import Diagnosis
from tracefix.diagnosis import predictions
from tracefix.diagnosis.audit import Audit, progress_of
from tracefix.diagnosis.evidence import TRACES_NOT_FOUND, Evidence, cause_of
from tracefix.diagnosis.false_deadlock import advice_on_false_deadlock
from tracefix.diagnosis.known_failures import NEVER_OPENED, KnownFailure, find_known_failure
from tracefix.diagnosis.locate import Candidates
from tracefix.diagnosis.other_programs import (
    DELETED_WAITS_ADVICE,
    explain_post_processing,
    explain_ptx_run,
    explain_tracing,
)
from tracefix.diagnosis.rule_messages import failures_in, rules_causing
from tracefix.diagnosis.trace_checks import Request, TraceChecks
from tracefix.findings import SEVERITIES
from tracefix.rules.policy import Policy
from tracefix.rules.registry import BUILT_IN
from tracefix.simulators import messages
from tracefix.simulators.logs import Log
from tracefix.simulators.releases import ALL_RELEASES, reading
from tracefix.trace import names

# These have causes in the trace and in the configuration alike.
_AMBIGUOUS = (*messages.GENERIC, messages.DEADLOCK)
_UNKNOWN = "The cause is unknown:"
_WRONG_PATH = (
    "The simulator could not open a file that is there and has no errors. Check the path that it "
    "was given, its working directory, and whether its machine can see the folder."
)
_CHANGE_CONFIGURATION = (
    "Change what the finding names, or use the tested configuration for the traced GPU's "
    "generation."
)
_CONFIGURATION_NOT_FOUND = (
    "That message comes from a configuration that is invalid or does not fit the trace. Use the "
    "tested one for the traced GPU's generation. To find the option, give the whole log and the "
    "traces, or --gpu-config."
)
_CONFIGURATION_NOT_CHECKED = (
    "The configuration was not checked, since the log lacks the options: give --gpu-config."
)
_SHARED_STDERR = (
    "An earlier run that also failed has the same stderr file, so the message may be that run's. "
    "If it is this run's:"
)
_AT_FAULT = {"trace": "The trace", "config": "The configuration", "simulator": "The simulator"}
_MAX_NAMED = 8


class Diagnoser:
    """Explains one run, and checks its traces only as far as that needs."""

    def __init__(
        self,
        log: Log,
        candidates: Candidates,
        options: CheckOptions,
        checks: TraceChecks | None = None,
    ) -> None:
        self._log = log
        self._evidence = evidence = Evidence(
            log, candidates, options, checks or TraceChecks(options)
        )
        self._is_finished = log.program == "simulator" and log.has_ended
        self._known = None if self._is_finished else find_known_failure(log)
        if self._is_finished or log.program in ("tracer", "post-processor"):
            evidence.stems = None
        elif not evidence.kernels and not self._may_concern_any_kernel():
            evidence.stems = frozenset()

    def _may_concern_any_kernel(self) -> bool:
        """Return whether a log that names no kernel is still worth reading all the kernels for."""
        if self._known:
            return bool(self._known.leaves)
        return bool(self._messages) or not self._log.has_stopped_at_start_up

    @cached_property
    def _messages(self) -> list[str]:
        return failures_in(self._log)

    def requests(self) -> list[Request]:
        """Return the checks of the traces that `diagnosis` is likely to ask for."""
        evidence = self._evidence
        if self._is_finished:
            return evidence.requests([evidence.release])
        known = self._known
        if self._log.program != "simulator" or (
            known and not (known.may_result_from or known.leaves)
        ):
            return []
        return evidence.requests([evidence.release, *evidence.releases])

    def diagnosis(self) -> Diagnosis:
        """Return the cause, as far as the log and the traces show it."""
        if self._is_finished:
            return Audit(self._evidence).diagnosis()
        diagnosis = self._explain()
        if self._log.program != "simulator":
            return diagnosis
        diagnosis = self._with_doubts(diagnosis)
        listed, simulated = progress_of(self._evidence)
        return replace(
            diagnosis, complete=False, kernels_listed=listed, kernels_simulated=simulated
        )

    def _with_doubts(self, diagnosis: Diagnosis) -> Diagnosis:
        """Add the reasons for which the log's message may not mean what it says."""
        log = self._log
        rests_on_message = diagnosis.cause != "trace" and not diagnosis.findings
        if log.may_have_earlier_errors and diagnosis.failure and rests_on_message:
            why = f"{_SHARED_STDERR} {diagnosis.explanation}"
            diagnosis = replace(diagnosis, cause="unknown", trace_fault=None, explanation=why)
        if diagnosis.cause == "unknown" and (advice := advice_on_false_deadlock(log)):
            diagnosis = replace(diagnosis, explanation=f"{diagnosis.explanation} {advice}")
        return diagnosis

    def _explain(self) -> Diagnosis:
        log, evidence = self._log, self._evidence
        if self._known:
            return self._explain_known_failure(self._known)
        if log.program == "ptx":
            return explain_ptx_run(evidence)
        if log.program == "tracer":
            return explain_tracing(evidence)
        if log.program == "post-processor":
            return explain_post_processing(evidence)
        if self._messages:
            return self._explain_message(self._messages[0])
        if log.program == "simulator":
            return self._explain_unknown_stop()
        fact = "this is not the output of Accel-Sim or its tracer."
        if not log.text.strip():
            fact = "the log is empty. The job may not have started, or may write elsewhere."
        summary = "not Accel-Sim's output" if log.text.strip() else "the log is empty"
        return evidence.diagnosis("unknown", summary, _UNKNOWN, fact, failure=log.last_error)

    def _explain_known_failure(self, known: KnownFailure) -> Diagnosis:
        log, evidence = self._log, self._evidence
        sign = next(filter(log.says, known.signs))
        line = log.line_with(sign)
        predictor = known.may_result_from if log.program == "simulator" else None
        if predictor and (diagnosis := self._blame(predictor, line)):
            return diagnosis
        rules = {rule.name for rule in known.leaves}
        if known.cause == "config":
            rules = {rule.name for rule in rules_causing(sign, evidence.releases)}
        found = [finding for finding in evidence.errors if finding.rule in rules] if rules else []
        cause = cause_of(found[0]) if found else known.cause
        diagnosis = evidence.diagnosis(
            cause, known.summary, known.explanation, failure=line, findings=found
        )
        return replace(diagnosis, complete=False)

    def _explain_message(self, message: str) -> Diagnosis:
        evidence, line = self._evidence, self._log.line_with(message)
        if diagnosis := self._blame(partial(predictions.giving, message), line):
            return diagnosis
        rules = rules_causing(message, evidence.releases)
        of_config = [rule for rule in rules if Policy.CONFIGURATION_FAULT in rule.policy]
        if of_config and message not in _AMBIGUOUS:
            if diagnosis := self._blame(predictions.invalid_header, line):
                return diagnosis
            if not evidence.errors and (evidence.folder or of_config == rules):
                summary = of_config[0].name
                return evidence.diagnosis("config", summary, _CONFIGURATION_NOT_FOUND, failure=line)
        if evidence.folder or not rules:
            return self._unexplained(line, message)
        rule_names = ", ".join(sorted(rule.name for rule in rules))
        if of_config or message in _AMBIGUOUS:
            why = f"{_UNKNOWN} a trace or a configuration can give this message ({rule_names})."
            return evidence.diagnosis("unknown", message, why, TRACES_NOT_FOUND, failure=line)
        why = f"That message comes from a fault in the trace ({rule_names})."
        return evidence.diagnosis("trace", rule_names, why, TRACES_NOT_FOUND, failure=line)

    def _explain_unknown_stop(self) -> Diagnosis:
        """Explain a log that has none of the messages that the rules predict."""
        log, evidence = self._log, self._evidence
        is_assertion = log.says("Assertion `") or log.says("terminate called")
        if evidence.kernel and not is_assertion and not log.says("Killed"):
            # The shell's report of an abort rules out the other signals.
            signals = () if log.says("Aborted") else messages.FROM_THE_SHELL
            for message in (*messages.LOST_IN_THE_BUFFER, *signals):
                lost = f'The log lacks the message "{message}", as a log file often does.'
                predictor = partial(predictions.giving_unseen, message)
                if diagnosis := self._blame(predictor, log.crash, lost):
                    return diagnosis
        if not log.crash and (diagnosis := self._blame(predictions.hanging, None)):
            return diagnosis
        return self._unexplained(log.last_error, None)

    def _unexplained(self, line: str | None, message: str | None) -> Diagnosis:
        """Explain a failure that no finding predicts. A clean trace proves no other cause."""
        log, evidence = self._log, self._evidence
        if diagnosis := self._blame(predictions.invalid_configuration, line):
            return diagnosis
        found = evidence.errors
        unopened = os.path.basename(log.unopened or "")
        if unopened and evidence.folder and evidence.folder.has(unopened) and not found:
            return evidence.diagnosis("environment", "a wrong path", _WRONG_PATH, failure=line)
        summary = message or ("an unknown error" if line else "the log stops")
        fact = "nothing that was found is known to give this message."
        if not line:
            fact = (
                "the log stops without a message, as after a crash or while a run is still going. "
                "If the simulator's stderr went to another file, give that too."
            )
        state = self._state_of_trace()
        if log.has_stopped_at_start_up and not message:
            summary = "stopped at start-up"
            state = NEVER_OPENED if line else "No kernel had been opened."
        return evidence.diagnosis(
            "unknown",
            summary,
            f"{_UNKNOWN} {fact}",
            state,
            self._advice_on_deadlock(evidence.likely_release),
            f"To narrow it down, run `{suggest.smoke_command(evidence.folder)}`.",
            failure=line,
            findings=found,
        )

    def _advice_on_deadlock(self, release: str) -> str:
        has_mbarriers = release in reading("replay-markers")
        return DELETED_WAITS_ADVICE if has_mbarriers and messages.DEADLOCK in self._messages else ""

    def _state_of_trace(self) -> str:
        evidence = self._evidence
        if evidence.folder is None:
            return TRACES_NOT_FOUND
        if evidence.errors:
            return "There are other errors: fix them first."
        checked = ", ".join(evidence.kernels[:_MAX_NAMED]) or "the trace"
        state = f"No error was found in {checked}, which does not rule the trace out."
        return state if evidence.gpu else f"{state} {_CONFIGURATION_NOT_CHECKED}"

    def _blame(
        self, predictor: predictions.Predictor, line: str | None, remark: str = ""
    ) -> Diagnosis | None:
        """Return the most severe findings that explain the failure on a possible release."""
        evidence = self._evidence
        evidence.prepare([evidence.release, *evidence.releases])
        by_release = {release: predictor(evidence, release) for release in evidence.releases}
        # A note is in most kernels, so it means nothing unless the log points to its release.
        for severity in SEVERITIES if evidence.releases != ALL_RELEASES else ("error", "warning"):
            for release, findings in by_release.items():
                if most_severe := [each for each in findings if each.severity == severity]:
                    return self._blamed(most_severe, release, line, remark)
        return None

    def _blamed(
        self, findings: list[FileFinding], release: str, line: str | None, remark: str
    ) -> Diagnosis:
        evidence, first = self._evidence, findings[0]
        cause, place = cause_of(first), f"{first.rule} in {first.file}"
        if len(evidence.releases) > 1:
            place += f" (as release {release} reads it; name another with --sim)"
            findings = list(map(_without_guessed_release, findings))
        verb = "is" if first.is_error else "is probably"
        why = f"{_AT_FAULT[cause]} {verb} at fault: {place}."
        if first.severity == "note":
            # Many runs get past what a note describes, so it proves nothing.
            cause = "unknown"
            why = (
                f"The cause is not certain. The one known fault that can give this failure is "
                f"{place}. Try its fix, or run `{suggest.smoke_command(evidence.folder)}`."
            )
        diagnosis = evidence.diagnosis(
            cause,
            first.rule,
            why,
            remark,
            _CHANGE_CONFIGURATION if cause == "config" else self._advice_on_deadlock(release),
            failure=line,
            findings=list(map(suggest.after_failure, findings)),
        )
        is_in_kernel = names.has_kernel_suffix(first.file)
        return replace(diagnosis, kernel=first.file) if is_in_kernel else diagnosis


def _without_guessed_release(finding: FileFinding) -> FileFinding:
    """Return a finding whose fix has no `--sim`, unless it needs one.

    A guessed release would bring repairs that the user did not ask for.
    """
    is_damage = any(rule.name == finding.rule and rule.kind != "fit" for rule in BUILT_IN)
    return suggest.for_any_release(finding) if is_damage else finding
