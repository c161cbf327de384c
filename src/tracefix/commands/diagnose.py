"""`diagnose`: from a failed run's output to the guilty kernel, line and cure."""

import os
from collections.abc import Collection
from functools import partial
from itertools import takewhile
from operator import eq
from typing import BinaryIO, Unpack

from tracefix.commands.check import check_folders
from tracefix.commands.options import CheckOptions, PathLike, reject_unknown
from tracefix.commands.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.findings import Finding
from tracefix.results import Diagnosis
from tracefix.simulators.logs import GENERIC, Log, read_log
from tracefix.simulators.other_failures import OTHER_FAILURES, OtherFailure
from tracefix.simulators.symptoms import ALL, CAUSES, DEADLOCK, NO_VERSION, SEGFAULT
from tracefix.trace import names, text
from tracefix.trace.folder import Folder, default_path, find_folders

_FINISHED = "*** exit detected ***"
_UNKNOWN = "The cause is unknown: "
_ELSEWHERE = (
    "That points at the configuration or the simulator: try the tested configuration of the traced "
    "GPU's generation, see that no latency in trace.config is below its initiation interval, and "
    "note that dev between April and November 2025 can deadlock on a sound trace."
)
_NO_FIT = (
    "The configuration does not fit the trace, which is itself sound: use one of the traced GPU's "
    "generation. `tracefix check --gpu-config FILE` says what is lacking."
)
_NAME_THEM = "The traces are not where the log says: name their folder after the log."


def diagnose(
    log: PathLike | BinaryIO, path: PathLike | None = None, **options: Unpack[CheckOptions]
) -> Diagnosis:
    """`path` is needed only if the traces are not where the log says."""
    reject_unknown(options, CheckOptions)
    try:
        if isinstance(log, str | os.PathLike):
            with open(log, "rb") as file:
                return diagnose(file, path, **options)
        read = read_log(iter(partial(log.read, text.CHUNK), b""))
    except OSError as error:
        raise TracefixError(f"{error.filename or 'the log'}: {error.strerror}") from error
    return _Case(read, path, options).diagnosis()


class _Case:
    def __init__(self, log: Log, path: PathLike | None, options: CheckOptions) -> None:
        self._log, self._options = log, options
        self._folder = _folder_of(log, path)
        self._suspects = _suspects(log, self._folder)
        self._kernel = self._suspects[0] if self._suspects else None

    def diagnosis(self) -> Diagnosis:
        log = self._log
        failures = [each for each in log.failures() if log.is_accel_sim or each not in GENERIC]
        telling = [each for each in failures if each not in GENERIC]
        for other in OTHER_FAILURES:
            if (
                all(map(log.says, other.signs))
                and (log.is_accel_sim or not other.generic)
                and not (other.leaves and telling)
            ):
                return self._other(other)
        if failures:
            return self._failed(failures[0])
        if not log.is_accel_sim:
            return Diagnosis(
                None, None, None, _UNKNOWN + "this is not the output of Accel-Sim or its tracer."
            )
        return self._finished() if log.says(_FINISHED) else self._stopped()

    def _other(self, other: OtherFailure) -> Diagnosis:
        line = self._log.line_with(other.signs[0])
        if not other.leaves:
            return Diagnosis(False, self._kernel, line, other.explanation)
        findings = [each for each in self._errors(None) if each.rule in other.leaves]
        return Diagnosis(bool(findings), self._kernel, line, other.explanation, findings)

    def _failed(self, message: str) -> Diagnosis:
        line, rules = self._log.line_with(message), _rules_for(message, ALL)
        if found := self._explained(message):
            return self._guilty(line, *found)
        if rules == {"does-not-fit"} or message.startswith("Assertion `spec_id"):
            return Diagnosis(False, self._kernel, line, _NO_FIT)
        if self._folder is None:
            certain = message not in (*GENERIC, DEADLOCK)
            which = ", ".join(sorted(rules))
            lead = (
                "That message comes from a fault in the trace"
                if certain
                else "A trace or a configuration can cause that"
            )
            return Diagnosis(certain or None, self._kernel, line, f"{lead} ({which}). {_NAME_THEM}")
        if errors := self._errors(self._release()):
            explanation = (
                f"{_UNKNOWN}the trace has errors, but none that is known to give this message. "
                "Mend them first."
            )
            return Diagnosis(None, self._kernel, line, explanation, errors)
        return Diagnosis(
            False, self._kernel, line, f"{self._kernel or 'The trace'} is clean. {_ELSEWHERE}"
        )

    def _stopped(self) -> Diagnosis:
        """A segmentation fault leaves no message, unless the shell's is in the log too."""
        unknown_failure = self._log.says("Assertion") or self._log.says("terminate called")
        if not unknown_failure and self._kernel and (found := self._explained(SEGFAULT)):
            return self._guilty(None, *found)
        errors = self._errors(self._release())
        state = (
            _NAME_THEM
            if self._folder is None
            else "The trace has errors, which may or may not be it."
            if errors
            else "The trace is clean."
        )
        if unknown_failure:
            line = self._log.line_with(
                "Assertion" if self._log.says("Assertion") else "terminate called"
            )
            if self._folder and not errors:
                return Diagnosis(False, self._kernel, line, f"{state} {_ELSEWHERE}")
            return Diagnosis(
                None,
                self._kernel,
                line,
                f"{_UNKNOWN}no trace fault is known to give this message. {state}",
                errors,
            )
        explanation = (
            f"{_UNKNOWN}the log stops without a message, as after a crash or a time limit. {state}"
        )
        return Diagnosis(None, self._kernel, None, explanation, errors)

    def _finished(self) -> Diagnosis:
        self._suspects = []
        # Only the later releases run to the end of a faulty trace.
        errors = [
            each
            for each in self._errors(self._release())
            if self._release() or each.rule != "post-exit"
        ]
        if errors:
            return Diagnosis(
                True,
                None,
                None,
                "The run finished, but errors in the trace make its numbers doubtful.",
                errors,
            )
        return Diagnosis(False, None, None, "The run finished, and the log shows no failure.")

    def _guilty(self, line: str | None, release: str, findings: list[Finding]) -> Diagnosis:
        first = findings[0]
        kernel = first.file if ".trace" in first.file else self._kernel
        on = "" if self._release() else f" (as release {release} reads it; --sim names another)"
        return Diagnosis(
            True,
            kernel,
            line,
            f"The trace is at fault: {first.rule} in {first.file}{on}.",
            findings,
        )

    def _release(self) -> str | None:
        settings = (
            SettingsFinder(self._options).for_folder(self._folder.path) if self._folder else None
        )
        return (settings.profile.target.sim if settings else None) or self._log.release

    def _explained(self, message: str) -> tuple[str, list[Finding]] | None:
        """The first release on which the trace has an error that gives this message."""
        for release in [known] if (known := self._release()) else ALL:
            if rules := _rules_for(message, [release]):
                errors = self._errors(release)
                # A release that cannot read the kernel would have stopped sooner, and said so.
                unread = any(
                    NO_VERSION in (each.simulator or "") and each.rule.startswith("unsupported")
                    for each in errors
                )
                matching = [
                    each for each in errors if each.rule in rules and _may_print(each, message)
                ]
                if matching and (known or message == NO_VERSION or not unread):
                    return release, matching
        return None

    def _errors(self, release: str | None) -> list[Finding]:
        if self._folder is None:
            return []
        stems = {names.stem(name) for name in self._suspects} or None
        options: CheckOptions = {**self._options, "sim": release or self._options.get("sim")}
        report = check_folders([(str(self._folder.path), self._folder)], options, stems)
        return [
            each
            for each in report.findings
            if each.severity == "error"
            and (not stems or ".trace" not in each.file or names.stem(each.file) in stems)
        ]


def _may_print(finding: Finding, message: str) -> bool:
    """A rule with many causes has many messages. Damage that was misread can end in any way."""
    return not finding.rule.startswith(("unsupported", "does-not")) or message in (
        finding.simulator or ""
    )


def _rules_for(message: str, releases: Collection[str]) -> set[str]:
    return {
        cause.rule
        for cause in CAUSES.values()
        for symptom in cause.symptoms
        if message in symptom.messages and not set(symptom.releases).isdisjoint(releases)
    }


def _folder_of(log: Log, path: PathLike | None) -> Folder | None:
    logged = log.kernel_path or log.unopened or ""
    if path is None:
        name = os.path.basename(logged)
        if logged and os.path.isdir(os.path.dirname(logged) or "."):
            path = os.path.dirname(logged) or "."
        elif os.path.exists(default_path() / (name or names.MAIN_LIST)):
            path = default_path()
        else:
            return None
    folders = find_folders(path, nested=True)
    parts = os.path.dirname(logged).split("/")[::-1]

    def likeness(folder: Folder) -> tuple[int, bool]:
        """In a tree, the folder whose path ends most like the logged one."""
        same = list(takewhile(bool, map(eq, parts, reversed(folder.absolute.split("/")))))
        return len(same) if folder.lists and folder.lists[0].exists else 0, folder.has(
            os.path.basename(logged)
        )

    return max(folders, key=likeness) if logged else folders[0]


def _suspects(log: Log, folder: Folder | None) -> list[str]:
    """The kernel that was being read, and the one that was running if the simulator read ahead."""
    listed = (
        [entry.name for listing in folder.lists[:1] for entry in listing.kernels] if folder else []
    )
    read = (
        [os.path.basename(log.kernel_path)]
        if log.kernel_path
        else [name for name in listed if log.kernel_id and names.number(name) == log.kernel_id]
    )
    running = listed[log.launch - 1 : log.launch] if log.launch else []
    if log.unopened and ".trace" in log.unopened:
        read = [os.path.basename(log.unopened)]
    return list(dict.fromkeys([*read, *running]))
