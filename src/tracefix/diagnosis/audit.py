"""Auditing a run that reached its end: was every kernel simulated, and all of each?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.diagnoses import Diagnosis, DiagnosisCause
from tracefix.diagnosis.evidence import TRACES_NOT_FOUND, Evidence, cause_of
from tracefix.diagnosis.locate import listed_kernels
from tracefix.display import plural
from tracefix.rules.policy import Policy
from tracefix.simulators.gpu_config import BLOCKS_PER_LAUNCH, CONCURRENT_KERNELS, RUN_LIMITS
from tracefix.simulators.instruction_counts import ExpectedCount
from tracefix.simulators.runs import INSTRUCTIONS, TOTAL_INSTRUCTIONS, Launch
from tracefix.trace import names

_MAX_NAMED = 5


class _Comparison(NamedTuple):
    """What the simulator counted for one kernel, or for a whole run, and what it should have."""

    # None for a whole run.
    file: str | None
    simulated: float | None
    expected: ExpectedCount | None

    @property
    def agrees(self) -> bool | None:
        """Whether the two counts agree. None if either is unknown."""
        if self.simulated is None or self.expected is None:
            return None
        return self.expected.agrees_with(self.simulated)

    def __str__(self) -> str:
        assert self.expected is not None
        return (
            f"{self.simulated:,} thread instructions were simulated where "
            f"{self.file or 'the run'} has {self.expected.traced:,}"
        )


def progress_of(evidence: Evidence) -> tuple[int | None, int | None]:
    """Return how many kernels a run's list has, and how many finished. None where unknown."""
    finished = len(evidence.log.run.in_state("finished")) if _is_whole(evidence) else None
    return _listed_count(evidence, listed_kernels(evidence.folder)), finished


def _listed_count(evidence: Evidence, listed: list[str]) -> int | None:
    lists = evidence.folder.lists if evidence.folder else []
    return len(listed) if lists and lists[0].exists else None


def _is_whole(evidence: Evidence) -> bool:
    """Return whether the log has every launch from the first on, in their order."""
    log = evidence.log
    if log.is_backwards or (log.has_ended and log.run.ending == "interrupted"):
        return False
    if not log.run.launches:
        return log.run.build is not None
    return all(launch.uid == uid for uid, launch in enumerate(log.run.launches, 1))


class Audit:
    """Compares a run that ended with its kernel list and its traces."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._run = evidence, evidence.log.run
        self._listed = listed_kernels(evidence.folder)
        self._checked = evidence.checked(evidence.release)
        self._is_whole = _is_whole(evidence)
        self._listed_count = _listed_count(evidence, self._listed)
        self._stopped = self._find_stopped()
        self._finished = [
            launch
            for launch in self._run.in_state("finished", "stopped")
            if launch.uid not in self._stopped or self._ran_every_instruction(launch)
        ]
        self._differences = self._find_differences()

    def diagnosis(self) -> Diagnosis:
        """Return what is wrong with the run, or that it is complete."""
        diagnosis = (
            self._faulty_input()
            or self._dropped_kernels()
            or self._stopped_early()
            or self._cannot_compare()
            or self._missing_kernels()
            or self._wrong_counts()
            or self._result("none", "complete", True, self._progress(), self._counts_agree())
        )
        simulated = len(self._finished) if self._is_whole else None
        return replace(diagnosis, kernels_listed=self._listed_count, kernels_simulated=simulated)

    def _expected(self, launch: Launch) -> ExpectedCount | None:
        name, folder = self._name_of(launch), self._evidence.folder
        # The file may have been compressed since the run, without a change to the list.
        file = name and folder and folder.grouped_file(name)
        return self._checked.counts.get(file) if file else None

    def _find_stopped(self) -> set[int]:
        """Return the numbers of the launches that a `-gpgpu_max_*` option ended."""
        stopped = {launch.uid for launch in self._run.in_state("stopped")}
        limit = self._evidence.option_values([BLOCKS_PER_LAUNCH]).get(BLOCKS_PER_LAUNCH, "")
        if limit.isdecimal() and int(limit):
            for launch in self._run.in_state("finished"):
                if (expected := self._expected(launch)) and expected.blocks >= int(limit):
                    stopped.add(launch.uid)
        return stopped

    def _ran_every_instruction(self, launch: Launch) -> bool:
        comparison = self._compare(launch)
        return bool(comparison.expected and comparison.expected.is_exact and comparison.agrees)

    def _compare(self, launch: Launch) -> _Comparison:
        return _Comparison(launch.file, launch.counters.get(INSTRUCTIONS), self._expected(launch))

    def _name_of(self, launch: Launch) -> str | None:
        """Return the file that a launch now has, which may have been converted since the run."""
        name = self._listed[launch.uid - 1] if 0 < launch.uid <= len(self._listed) else None
        if name is None or launch.path is None or launch.path.endswith(f"/{name}"):
            return name
        return name if _stem(name) == _stem(launch.path) else None

    def _find_differences(self) -> list[_Comparison]:
        """Return the comparisons in which the counts differ, or one of them is unknown."""
        if any(launch.is_concurrent for launch in self._finished):
            total = self._compare_totals()
            return [] if total.agrees else [total]
        return [each for each in map(self._compare, self._finished) if not each.agrees]

    def _compare_totals(self) -> _Comparison:
        # The simulator does not count the instructions of concurrent kernels apart.
        counts = list(filter(None, map(self._expected, self._finished)))
        expected = (
            reduce(ExpectedCount.plus, counts) if len(counts) == len(self._finished) else None
        )
        return _Comparison(None, self._run.counters.get(TOTAL_INSTRUCTIONS), expected)

    def _result(
        self,
        cause: DiagnosisCause,
        summary: str,
        complete: bool | None,
        *sentences: str,
        kernel: str | None = None,
        findings: Sequence[FileFinding] = (),
    ) -> Diagnosis:
        diagnosis = self._evidence.diagnosis(cause, summary, *sentences, findings=findings)
        return replace(diagnosis, kernel=kernel, complete=complete)

    def _progress(self) -> str:
        if not self._is_whole:
            return ""
        simulated = len(self._finished)
        total = self._listed_count
        if total is None and self._run.ending == "exit":
            total = len(self._run.launches)
        if total is None:
            return f"The run simulated {plural(simulated, 'kernel')}."
        verb = "was" if total == 1 else "were"
        return f"{simulated:,} of {plural(total, 'kernel')} {verb} simulated."

    def _counts_agree(self) -> str:
        if any(launch.is_concurrent for launch in self._finished):
            return (
                "Some ran concurrently, and their total instruction count agrees with the traces."
            )
        return "Each instruction count agrees with the trace."

    def _faulty_input(self) -> Diagnosis | None:
        """Report the errors that a run can get past without a message."""
        found = [finding for finding in errors(self._checked.findings) if _spoils_run(finding)]
        found = self._without_those_not_met(found) if found else []
        if not found:
            return None
        first = min(found, key=lambda finding: cause_of(finding) != "trace")
        what = "trace" if cause_of(first) == "trace" else "configuration"
        why = f"The run finished, but errors in the {what} make its numbers doubtful."
        kernel = first.file if names.has_kernel_suffix(first.file) else None
        return self._result(
            cause_of(first), first.rule, False, why, self._progress(), kernel=kernel, findings=found
        )

    def _without_those_not_met(self, found: list[FileFinding]) -> list[FileFinding]:
        """Return the errors except those which the log shows that the run cannot have met."""
        ran = {launch.file for launch in self._finished}
        found = [
            each for each in found if not (each.has(Policy.ABOUT_PRESENCE) and each.file in ran)
        ]
        if self._run.ending != "limit" or not self._is_whole:
            return found
        unopened = set(map(_stem, self._listed))
        unopened -= set(map(_stem, self._listed[: len(self._run.launches)]))
        return [each for each in found if _stem(each.file) not in unopened]

    def _dropped_kernels(self) -> Diagnosis | None:
        dropped = [launch.file or "?" for launch in self._run.in_state("dropped")]
        if not dropped or self._run.ending == "limit" or self._evidence.log.is_backwards:
            return None
        found = [
            finding
            for finding in self._checked.findings
            if finding.has(Policy.CONFIGURATION_FAULT) and _may_be_silent(finding)
        ]
        fact = f"The simulator dropped {_some_of(dropped)} without a message."
        if self._has_concurrent_kernels():
            cause: DiagnosisCause = "config"
            summary = f"kernels dropped by {CONCURRENT_KERNELS}"
            why = (
                f"It does that to kernels that wait for their stream under {CONCURRENT_KERNELS} 1: "
                "set the option to 0."
            )
        elif found := errors(self._checked.findings, Policy.CONFIGURATION_FAULT):
            cause, summary, why = "config", found[0].rule, "Change what the finding names."
        else:
            return None
        return self._result(
            cause, summary, False, self._progress(), fact, why, kernel=dropped[0], findings=found
        )

    def _has_concurrent_kernels(self) -> bool:
        """Return whether the option for that was on, or else whether the log behaves so."""
        value = self._run.options.get(CONCURRENT_KERNELS)
        return value != "0" if value else bool(self._finished)

    def _stopped_early(self) -> Diagnosis | None:
        # Even after the last instruction, a limit cuts off the stores that are still in flight.
        if self._run.ending != "limit" and not self._stopped:
            return None
        options = self._evidence.option_values(RUN_LIMITS)
        named = " or ".join(f"{name} {value}" for name, value in options.items() if value != "0")
        why = (
            f"The run was stopped by {named or 'a -gpgpu_max_* option'}, and its numbers cover "
            "only the work up to there. Set that to 0 to simulate everything."
        )
        unfinished = self._stopped - {launch.uid for launch in self._finished}
        stopped = (launch.file for launch in self._run.launches if launch.uid in unfinished)
        summary = "stopped by -gpgpu_max_*"
        return self._result(
            "limit", summary, False, self._progress(), why, kernel=next(stopped, None)
        )

    def _cannot_compare(self) -> Diagnosis | None:
        start = "The run reached its end, but it may not be complete."
        if self._is_whole and not self._run.launches:
            why = "The run ended without simulating any kernel. Check the list given to -trace."
            return self._result("unknown", "no kernel was simulated", False, why)
        if not self._is_whole:
            why = "This is only a part of its log: give the whole log."
        elif self._listed_count is None:
            why = f"{self._progress()} {TRACES_NOT_FOUND}"
        elif other := next((each for each in self._run.launches if not self._name_of(each)), None):
            why = (
                f"Its launch {other.uid:,} was of {other.file}, which is not at that place on the "
                "kernel list. Give the traces as they were when it ran."
            )
        else:
            return None
        return self._result("none", "finished, but not audited", None, start, why)

    def _missing_kernels(self) -> Diagnosis | None:
        finished = {launch.uid for launch in self._finished}
        missing = [name for uid, name in enumerate(self._listed, 1) if uid not in finished]
        if not missing:
            return None
        why = (
            f"The run ended without {_some_of(missing)}, and the log does not say why. "
            f"If the list has not changed since, run `{self._smoke_command}`."
        )
        summary = "kernels were not simulated"
        return self._result("unknown", summary, False, self._progress(), why, kernel=missing[0])

    def _wrong_counts(self) -> Diagnosis | None:
        if not self._differences:
            return None
        wrong = [each for each in self._differences if each.agrees is False]
        if not wrong:
            first = self._differences[0]
            source = "log" if first.simulated is None else "trace"
            why = f"The {source} gives no instruction count for {first.file or 'the run'}."
            return self._result("none", "finished, but not audited", None, self._progress(), why)
        files = {each.file for each in wrong}
        found = [
            finding
            for finding in self._checked.findings
            if finding.file in files and finding.severity != "note" and _may_be_silent(finding)
        ]
        others = f" The counts of {len(wrong) - 1:,} more differ too." if len(wrong) > 1 else ""
        why = (
            f"Every kernel was launched, but {wrong[0]}.{others} "
            f"If the traces have not changed since, run `{self._smoke_command}`."
        )
        summary = "instruction counts differ"
        return self._result("unknown", summary, False, why, kernel=wrong[0].file, findings=found)

    @property
    def _smoke_command(self) -> str:
        return suggest.smoke_command(self._evidence.folder)


def _spoils_run(error: FileFinding) -> bool:
    """Return whether an error can have changed the numbers of a run that reached its end."""
    if error.has(Policy.HARMLESS_IF_FINISHED):
        return False
    # What a configuration does to the list shows in the kernels that were simulated.
    if error.has(Policy.CONFIGURATION_FAULT) and not names.has_kernel_suffix(error.file):
        return False
    # A simulator that got past what its release lacks is a fork that has it.
    return _may_be_silent(error) or not error.has(Policy.UNSUPPORTED_INPUT)


def _may_be_silent(finding: FileFinding) -> bool:
    return any(symptom.may_finish for symptom in finding.symptoms)


def _stem(path: str) -> str:
    return names.stem(path.rpartition("/")[2])


def _some_of(files: list[str]) -> str:
    others = len(files) - _MAX_NAMED
    return ", ".join(files[:_MAX_NAMED]) + (f" and {others:,} more" if others > 0 else "")
