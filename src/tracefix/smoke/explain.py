"""Saying why a part did not pass, in terms of the original folder."""

import re
from dataclasses import replace

from tracefix.config.options import CheckOptions
from tracefix.diagnoses import Diagnosis
from tracefix.diagnosis.classify import Diagnoser
from tracefix.diagnosis.evidence import Evidence
from tracefix.diagnosis.locate import Candidates
from tracefix.diagnosis.trace_checks import TraceChecks
from tracefix.display import plural, shell_word
from tracefix.results import SmokePart
from tracefix.simulators import messages
from tracefix.simulators.logs import Log
from tracefix.smoke.parts import Part
from tracefix.smoke.shrink import Shrunk
from tracefix.smoke.simulation import Outcome
from tracefix.trace.files import as_text
from tracefix.trace.folder import Folder

_MAX_QUOTED = 300
_CHECK_COMMAND = (
    "Check that the command starts Accel-Sim, passes the kernel list on to it, and does not filter "
    "its output or send it to a file."
)
_SCRATCH_FOLDER = (
    "It ran in a scratch folder, which has only the files that the command names. If it works by "
    "hand, make the paths in its script absolute."
)
_NOT_THE_TRACES = (
    "The kernel is tracefix's own and only exits, so the fault is in the command, the "
    "configuration or the simulator, and not in the traces."
)


def quote(outcome: Outcome) -> str | None:
    """Return the line in which the simulator reports a part's failure, if there is one."""
    log = outcome.log
    if log is None or log.has_ended:
        return None
    # This line names the opcode, and the assertion after it does not.
    if log.says(undefined := messages.UNDEFINED_INSTRUCTION[0]):
        return log.line_with(undefined)
    return log.last_error


def _last_words(outcome: Outcome) -> str:
    """Return a sentence with the end of a log that has no line which looks like an error."""
    log = outcome.log
    if log is None or log.has_ended or quote(outcome) not in (None, outcome.signal_name):
        return ""
    text = log.text.strip().removesuffix(outcome.signal_name or "").strip()
    line = text.rpartition("\n")[2].replace(f"{outcome.part.folder}/", "")[-_MAX_QUOTED:]
    return f'Its last line was "{line}".' if line else "It printed nothing."


def signature(outcome: Outcome) -> str:
    """Return a text that is equal for runs that failed in the same way."""
    return re.sub(r"\b\d[\d,a-fx]*", "", f"{outcome.problem}: {quote(outcome)}")


class Explainer:
    """Describes the outcomes of a folder's parts. It checks each original kernel at most once."""

    def __init__(self, folder: Folder, options: CheckOptions) -> None:
        self._folder, self._options = folder, options
        self._checks = TraceChecks(options)

    def describe(self, outcome: Outcome) -> SmokePart:
        """Return the result for a part, with the rule and the fix if `diagnose` knows them."""
        part = outcome.part
        kernel = (part.kernel or outcome.unsimulated) if part.kind == "list" else part.source
        result = SmokePart(part.kind, outcome.status, part.source, kernel, part.block, part.line)
        if outcome.status == "passed":
            return result
        fact = f"The simulator {outcome.problem}."
        result.failure = quote(outcome) or f"the simulator {outcome.problem}"
        if outcome.status == "not tested":
            result.cause = "limit" if outcome.is_limited else "unknown"
            result.failure = f"the simulator {outcome.problem}"
            result.explanation = self._advice_on_untested(outcome)
            return result

        assert outcome.log is not None
        if part.kind == "trivial":
            result.cause, why = self._blame_command(outcome.log, part)
            where = "" if outcome.log.run.launches else _SCRATCH_FOLDER
            sentences = fact, _last_words(outcome), _NOT_THE_TRACES, why, where
            result.explanation = " ".join(filter(None, sentences))
            return result
        diagnosis = self._diagnose(outcome.log, part, kernel)
        result.cause, why = diagnosis.cause, diagnosis.explanation
        result.findings = diagnosis.findings
        if diagnosis.cause in ("none", "unknown"):
            result.cause = "unknown"
            why = f"No rule is known to explain that. {_last_words(outcome)}".strip()
            if result.findings:
                why += " The findings may be related."
        result.explanation = f"{fact} {why}" if quote(outcome) else why
        return result

    def _advice_on_untested(self, outcome: Outcome) -> str:
        if outcome.part.kind == "trivial" and not outcome.is_limited:
            return _CHECK_COMMAND
        if not outcome.is_limited:
            return f"Run `tracefix check {shell_word(self._folder.target)}` to see what is wrong."
        return "Raise the limit to test this part. If it never ends, the simulator hangs on it."

    def _diagnose_sample(self, log: Log, part: Part) -> Diagnosis:
        candidates = Candidates(Folder(part.folder), list(part.launches))
        return Diagnoser(log, candidates, self._options, self._checks).diagnosis()

    def _blame_command(self, log: Log, part: Part) -> tuple[str, str]:
        """Return the cause of a failure of the trivial kernel, and what is known about it."""
        if log.run.build is None and not log.run.launches:
            return "environment", _CHECK_COMMAND
        diagnosis = self._diagnose_sample(log, part)
        if diagnosis.cause in ("none", "unknown", "trace"):
            # Before it opens a kernel, the simulator has read nothing but its options.
            return "simulator" if log.run.launches else "config", ""
        # The findings' files are in the scratch folder, so only their messages are of use.
        found = (f"{finding.rule}: {finding.message}." for finding in diagnosis.findings)
        return diagnosis.cause, " ".join(found) or diagnosis.explanation

    def _diagnose(self, log: Log, part: Part, kernel: str | None) -> Diagnosis:
        """Return the cause of a failure, with findings that are about the original."""
        original = Candidates(self._folder, [kernel or part.source or ""])
        if not log.has_ended:
            return Diagnoser(log, original, self._options, self._checks).diagnosis()
        # A run that ended is compared with its list and its counts, which are the sample's.
        diagnosis = self._diagnose_sample(log, part)
        rules = {finding.rule for finding in diagnosis.findings}
        evidence = Evidence(log, original, self._options, self._checks)
        found = [each for each in evidence.checked(evidence.release).findings if each.rule in rules]
        cause = "unknown" if diagnosis.cause == "trace" and not found else diagnosis.cause
        return replace(
            evidence.diagnosis(cause, "", findings=found), explanation=diagnosis.explanation
        )


def with_shrunk(result: SmokePart, shrunk: Shrunk) -> SmokePart:
    """Return a result with what shrinking its part has shown."""
    line = shrunk.instruction
    if line is None:
        why = (
            "It fails in the same way with no instruction but EXIT, so the cause is in the "
            "kernel's header, the structure of this thread block, or its EXITs."
        )
        return replace(result, explanation=f"{result.explanation} {why}")
    others = f"and {plural(shrunk.others, 'other instruction')}" if shrunk.others else "alone"
    what = line.opcode if line.is_valid else "malformed line"
    why = f"The thread block fails in the same way with this {what} {others}, and not without it."
    return replace(
        result,
        explanation=f"{result.explanation} {why}",
        instruction=as_text(line.text).strip()[:_MAX_QUOTED],
        line=shrunk.part.original_line(line.place.line or 1),
    )
