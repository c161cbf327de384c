"""Deciding from a log and its traces what caused a failure."""

from functools import cache

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.folders import check_folders
from tracefix.checker.verdicts import public_findings
from tracefix.config.options import CheckOptions
from tracefix.config.settings import BUILT_IN_ONLY, SettingsFinder
from tracefix.diagnosis.known_failures import KnownFailure, find_known_failure
from tracefix.diagnosis.locate import Candidates
from tracefix.diagnosis.rule_messages import failures_in, rules_causing
from tracefix.findings import Finding
from tracefix.results import Diagnosis
from tracefix.rules.policy import Policy
from tracefix.rules.registry import BUILT_IN
from tracefix.simulators import messages
from tracefix.simulators.logs import Log
from tracefix.simulators.releases import RELEASES
from tracefix.trace import names

_FINISHED = "*** exit detected ***"
_ABORTS = ("Assertion `", "terminate called")
# These have causes in the trace and in the configuration alike.
_AMBIGUOUS = (*messages.GENERIC, messages.DEADLOCK)
_UNKNOWN = "The cause is unknown: "
_LOOK_ELSEWHERE = (
    "That points at the configuration or the simulator. "
    "Try the tested configuration for the traced GPU's generation, "
    "and check that no latency in trace.config is below its initiation interval. "
    "The dev branch between April and November 2025 can also deadlock on a valid trace."
)
_WRONG_PATH = (
    "The simulator could not open it, so check the path that it was given, "
    "its working directory, and whether its machine can see the folder."
)
_DOES_NOT_FIT = (
    "The configuration does not fit the trace: use one for the traced GPU's generation. "
    "`tracefix check --gpu-config FILE` says what is lacking."
)
_TRACES_NOT_FOUND = "The traces of this run were not found: give their folder as a second argument."


class Diagnoser:
    """Explains one log, and checks its traces only as far as that needs."""

    def __init__(self, log: Log, candidates: Candidates, options: CheckOptions) -> None:
        self._log, self._options = log, options
        self._folder, self._candidates = candidates
        self._kernel = next(iter(self._candidates), None)
        self._settings = BUILT_IN_ONLY
        if self._folder:
            self._settings = SettingsFinder(options).for_path(self._folder.path)
        self._release = self._settings.rule_config.target.sim or log.release
        self._errors = cache(self._check)

    def diagnosis(self) -> Diagnosis:
        """Return the cause, as far as the log and the traces show it."""
        log = self._log
        if known := find_known_failure(log):
            return self._explain_known_failure(known)
        if failures := failures_in(log):
            return self._explain_message(failures[0])
        if not log.is_accel_sim:
            return Diagnosis(
                None, None, None, f"{_UNKNOWN}this is not the output of Accel-Sim or its tracer."
            )
        if abort := next(filter(log.says, _ABORTS), None):
            return self._unexplained(log.line_with(abort))
        return self._explain_finished_run() if log.says(_FINISHED) else self._explain_silent_stop()

    def _explain_known_failure(self, known: KnownFailure) -> Diagnosis:
        left_behind = {rule.name for rule in known.leaves}
        findings = (
            [finding for finding in self._errors(None) if finding.rule in left_behind]
            if left_behind
            else []
        )
        line = self._log.line_with(known.signs[0])
        return Diagnosis(
            bool(findings), self._kernel, line, known.explanation, self._worded(findings)
        )

    def _explain_message(self, message: str) -> Diagnosis:
        line, rules = self._log.line_with(message), rules_causing(message, RELEASES)
        if diagnosis := self._blame_trace(message, line):
            return diagnosis
        if message not in _AMBIGUOUS and any(
            Policy.CONFIGURATION_FAULT in rule.policy for rule in rules
        ):
            return Diagnosis(False, self._kernel, line, _DOES_NOT_FIT)
        if self._folder:
            return self._unexplained(line)
        rule_names = ", ".join(sorted(rule.name for rule in rules))
        if message in _AMBIGUOUS:
            why = f"A trace or a configuration can cause that ({rule_names}). {_TRACES_NOT_FOUND}"
            return Diagnosis(None, self._kernel, line, why)
        why = f"That message comes from a fault in the trace ({rule_names}). {_TRACES_NOT_FOUND}"
        return Diagnosis(True, self._kernel, line, why)

    def _unexplained(self, line: str) -> Diagnosis:
        found = self._errors(self._release)
        if self._folder and not found:
            advice = _WRONG_PATH if self._log.unopened else _LOOK_ELSEWHERE
            return Diagnosis(
                False, self._kernel, line, f"{self._kernel or 'The trace'} has no errors. {advice}"
            )
        why = f"{_UNKNOWN}no fault in this trace is known to give this message. "
        why += self._state_of_trace()
        return Diagnosis(None, self._kernel, line, why, self._worded(found))

    def _explain_silent_stop(self) -> Diagnosis:
        # A segmentation fault leaves no message, unless the shell's is in the log too.
        if self._kernel and (diagnosis := self._blame_trace(messages.SEGFAULT, None)):
            return diagnosis
        why = (
            f"{_UNKNOWN}the log stops without a message, as after a crash or a time limit. "
            f"{self._state_of_trace()}"
        )
        return Diagnosis(None, self._kernel, None, why, self._worded(self._errors(self._release)))

    def _state_of_trace(self) -> str:
        if self._folder is None:
            return _TRACES_NOT_FOUND
        if self._errors(self._release):
            return "The trace has errors: fix them first."
        return "The trace has no errors."

    def _explain_finished_run(self) -> Diagnosis:
        found = self._check(self._release, all_kernels=True)
        if not self._release:
            found = [finding for finding in found if not finding.has(Policy.HARMLESS_IF_FINISHED)]
        if found:
            why = "The run finished, but errors in the trace make its numbers doubtful."
            return Diagnosis(True, None, None, why, self._worded(found))
        return Diagnosis(False, None, None, "The run finished, and the log shows no failure.")

    def _blame_trace(self, message: str, line: str | None) -> Diagnosis | None:
        """Return the errors that give this message, on the first release that has any."""
        for release in [self._release] if self._release else RELEASES:
            findings = self._errors_causing(message, release)
            if not findings:
                continue
            first = findings[0]
            kernel = first.file if names.has_kernel_suffix(first.file) else self._kernel
            if first.has(Policy.CONFIGURATION_FAULT):
                return Diagnosis(False, kernel, line, _DOES_NOT_FIT, self._worded(findings))
            why = f"The trace is at fault: {first.rule} in {first.file}"
            if not self._release:
                why += f" (as release {release} reads it; name another with --sim)"
                findings = list(map(_without_guessed_release, findings))
            return Diagnosis(True, kernel, line, f"{why}.", self._worded(findings))
        return None

    def _errors_causing(self, message: str, release: str) -> list[FileFinding]:
        rules = {rule.name for rule in rules_causing(message, [release])}
        found = self._errors(release) if rules else []
        # A release that cannot read the kernel would have stopped sooner, and said so.
        is_unreadable = any(
            _predicts(finding, messages.UNSUPPORTED_VERSION)
            for finding in errors(found, Policy.UNSUPPORTED_INPUT)
        )
        if is_unreadable and not (self._release or message == messages.UNSUPPORTED_VERSION):
            return []
        if predicting := [finding for finding in found if _predicts(finding, message)]:
            return predicting
        # A finding has the symptoms of only one of its problems, and damage can end in many ways.
        return [
            finding
            for finding in found
            if finding.rule in rules and not finding.has(Policy.UNSUPPORTED_INPUT)
        ]

    def _check(self, release: str | None, all_kernels: bool = False) -> list[FileFinding]:
        """Return the errors of the lists and the candidate kernels, or of all if there are none."""
        if self._folder is None:
            return []
        stems = set() if all_kernels else {names.stem(name) for name in self._candidates}
        options: CheckOptions = {**self._options, "sim": release or self._options.get("sim")}
        (checked,) = check_folders([self._folder], options, stems or None)
        return [
            finding
            for finding in errors(checked.findings)
            if not stems
            or not names.has_kernel_suffix(finding.file)
            or names.stem(finding.file) in stems
        ]

    def _worded(self, findings: list[FileFinding]) -> list[Finding]:
        if self._folder is None:
            return []
        return public_findings(findings, self._folder, self._settings, str(self._folder.path))


def _without_guessed_release(finding: FileFinding) -> FileFinding:
    """Return a finding whose fix has no `--sim`, unless it needs one.

    A guessed release would bring repairs that the user did not ask for.
    """
    is_damage = any(rule.name == finding.rule and rule.kind != "fit" for rule in BUILT_IN)
    return suggest.for_any_release(finding) if is_damage else finding


def _predicts(finding: FileFinding, message: str) -> bool:
    return any(message in symptom.messages for symptom in finding.symptoms)
