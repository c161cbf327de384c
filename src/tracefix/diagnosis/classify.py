"""Deciding from a log and its traces what caused a failure."""

from collections.abc import Collection
from functools import cache

from tracefix.checker.folders import check_folders
from tracefix.config.options import CheckOptions
from tracefix.config.settings import SettingsFinder
from tracefix.diagnosis.known_failures import OtherFailure, other_failure
from tracefix.diagnosis.locate import Candidates
from tracefix.findings import Finding
from tracefix.results import Diagnosis
from tracefix.rules.compat.does_not_fit import DoesNotFit
from tracefix.rules.registry import BUILT_IN
from tracefix.simulators.logs import GENERIC, Log
from tracefix.simulators.symptoms import ALL, CAUSES, DEADLOCK, NO_VERSION, SEGFAULT
from tracefix.trace import names

_DAMAGE = {rule.name for rule in BUILT_IN if rule.kind != "fit"}
_FINISHED = "*** exit detected ***"
_ABORTS = ("Assertion `", "terminate called")
_UNKNOWN = "The cause is unknown: "
_ELSEWHERE = (
    "That points at the configuration or the simulator: try the tested configuration of the traced "
    "GPU's generation, see that no latency in trace.config is below its initiation interval, and "
    "note that dev between April and November 2025 can deadlock on a sound trace."
)
_WRONG_PATH = (
    "The simulator could not open it, so look at the path that it was given, its working "
    "directory, "
    "and whether its machine sees the folder."
)
_NO_FIT = (
    "The configuration does not fit the trace: use one of the traced GPU's generation. "
    "`tracefix check --gpu-config FILE` says what is lacking."
)
_NAME_THEM = "The traces of this run were not found: name their folder after the log."


class Diagnoser:
    def __init__(self, log: Log, suspects: Candidates, options: CheckOptions) -> None:
        self._log, self._options = log, options
        self._folder, self._suspects = suspects
        self._kernel = next(iter(self._suspects), None)
        chosen = self._folder and SettingsFinder(options).for_folder(self._folder.path)
        self._release = (chosen.rule_config.target.sim if chosen else None) or log.release
        self._errors = cache(self._check)

    def diagnosis(self) -> Diagnosis:
        log = self._log
        if other := other_failure(log):
            return self._other(other)
        if failures := log.failures():
            return self._failed(failures[0])
        if not log.is_accel_sim:
            why = f"{_UNKNOWN}this is not the output of Accel-Sim or its tracer."
            return Diagnosis(None, None, None, why)
        if abort := next(filter(log.says, _ABORTS), None):
            return self._unexplained(log.line_with(abort))
        return self._finished() if log.says(_FINISHED) else self._stopped()

    def _other(self, other: OtherFailure) -> Diagnosis:
        line = self._log.line_with(other.signs[0])
        errors = self._errors(None) if other.leaves else []
        findings = [each for each in errors if each.rule in other.leaves]
        return Diagnosis(bool(findings), self._kernel, line, other.explanation, findings)

    def _failed(self, message: str) -> Diagnosis:
        line, rules = self._log.line_with(message), _rules_for(message, ALL)
        if guilty := self._guilty(message, line):
            return guilty
        if DoesNotFit.name in rules and message not in (*GENERIC, DEADLOCK):
            return Diagnosis(False, self._kernel, line, _NO_FIT)
        if self._folder:
            return self._unexplained(line)
        which = f"({', '.join(sorted(rules))}). {_NAME_THEM}"
        if message in (*GENERIC, DEADLOCK):
            why = f"A trace or a configuration can cause that {which}"
            return Diagnosis(None, self._kernel, line, why)
        why = f"That message comes from a fault in the trace {which}"
        return Diagnosis(True, self._kernel, line, why)

    def _unexplained(self, line: str) -> Diagnosis:
        errors = self._errors(self._release)
        if self._folder and not errors:
            advice = _WRONG_PATH if self._log.unopened else _ELSEWHERE
            why = f"{self._kernel or 'The trace'} is clean. {advice}"
            return Diagnosis(False, self._kernel, line, why)
        why = f"{_UNKNOWN}no fault in this trace is known to give this message. {self._state()}"
        return Diagnosis(None, self._kernel, line, why, errors)

    def _stopped(self) -> Diagnosis:
        """A segmentation fault leaves no message, unless the shell's is in the log too."""
        if self._kernel and (guilty := self._guilty(SEGFAULT, None)):
            return guilty
        why = f"{_UNKNOWN}the log stops without a message, as after a crash or a time limit. "
        return Diagnosis(None, self._kernel, None, why + self._state(), self._errors(self._release))

    def _state(self) -> str:
        if self._folder is None:
            return _NAME_THEM
        has_errors = self._errors(self._release)
        return "The trace has errors: mend them first." if has_errors else "The trace is clean."

    def _finished(self) -> Diagnosis:
        # A release that got to the end is one that does not mind `post-exit`.
        errors = [
            each
            for each in self._check(self._release, everywhere=True)
            if self._release or each.rule != "post-exit"
        ]
        if errors:
            why = "The run finished, but errors in the trace make its numbers doubtful."
            return Diagnosis(True, None, None, why, errors)
        return Diagnosis(False, None, None, "The run finished, and the log shows no failure.")

    def _guilty(self, message: str, line: str | None) -> Diagnosis | None:
        """By the first release on which the trace has an error that gives this message."""
        for release in [self._release] if self._release else ALL:
            findings = self._causes(message, release)
            if not findings:
                continue
            first = findings[0]
            kernel = first.file if ".trace" in first.file else self._kernel
            if first.rule == DoesNotFit.name:
                return Diagnosis(False, kernel, line, _NO_FIT, findings)
            for finding in () if self._release else findings:
                # A guessed release would bring repairs that the user did not ask for.
                if finding.fix and finding.rule in _DAMAGE:
                    finding.fix = finding.fix.replace(f" --sim {release}", "")
            on = "" if self._release else f" (as release {release} reads it; --sim names another)"
            why = f"The trace is at fault: {first.rule} in {first.file}{on}."
            return Diagnosis(True, kernel, line, why, findings)
        return None

    def _causes(self, message: str, release: str) -> list[Finding]:
        rules = _rules_for(message, [release])
        errors = self._errors(release) if rules else []
        # A release that cannot read the kernel would have stopped sooner, and said so.
        unread = any(_is_fit(each) and _predicts(each, NO_VERSION) for each in errors)
        if unread and not (self._release or message == NO_VERSION):
            return []
        # A finding has the words of its first problem only, and damage can end in many ways.
        return [each for each in errors if _predicts(each, message)] or [
            each for each in errors if each.rule in rules and not _is_fit(each)
        ]

    def _check(self, release: str | None, everywhere: bool = False) -> list[Finding]:
        """The errors of the lists and the suspects, or of every kernel if there are none."""
        if self._folder is None:
            return []
        stems = None if everywhere else {names.stem(name) for name in self._suspects} or None
        options: CheckOptions = {**self._options, "sim": release or self._options.get("sim")}
        report = check_folders([(str(self._folder.path), self._folder)], options, stems)
        return [
            each
            for each in report.findings
            if each.severity == "error"
            and (not stems or ".trace" not in each.file or names.stem(each.file) in stems)
        ]


def _is_fit(finding: Finding) -> bool:
    return finding.rule.startswith(("unsupported", DoesNotFit.name))


def _predicts(finding: Finding, message: str) -> bool:
    return message in (finding.simulator or "")


def _rules_for(message: str, releases: Collection[str]) -> set[str]:
    return {
        cause.rule
        for cause in CAUSES.values()
        for symptom in cause.symptoms
        if message in symptom.messages and not set(symptom.releases).isdisjoint(releases)
    }
