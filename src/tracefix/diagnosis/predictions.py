"""Choosing the findings that predict how a run failed, if it was on a given release."""

from collections.abc import Callable

from tracefix.checker.file_finding import FileFinding, errors
from tracefix.diagnosis.evidence import Evidence
from tracefix.diagnosis.rule_messages import rules_causing
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.trace import names

# Any of the functions below, with its message if it takes one.
Predictor = Callable[[Evidence, str], list[FileFinding]]


def giving(message: str, evidence: Evidence, release: str) -> list[FileFinding]:
    """Return the findings that make a release print a message."""
    found = evidence.checked(release).findings
    # A release that cannot read the kernel would have stopped sooner, and said so.
    is_unreadable = any(
        _predicts(finding, messages.UNSUPPORTED_VERSION)
        for finding in errors(found, Policy.UNSUPPORTED_INPUT)
    )
    if is_unreadable and not evidence.release and message != messages.UNSUPPORTED_VERSION:
        return []
    predicting = [finding for finding in found if _predicts(finding, message)]
    if errors(predicting):
        return predicting
    # A finding has the symptoms of only one of its problems, and damage can end in many ways.
    rules = {rule.name for rule in rules_causing(message, [release])}
    damage = [
        finding
        for finding in errors(found)
        if finding.rule in rules and not finding.has(Policy.UNSUPPORTED_INPUT)
    ]
    return damage + predicting


def giving_unseen(message: str, evidence: Evidence, release: str) -> list[FileFinding]:
    """Return the errors that give a message which the log lacks. No lesser finding is enough."""
    return errors(giving(message, evidence, release))


def hanging(evidence: Evidence, release: str) -> list[FileFinding]:
    """Return the errors that make a release run for ever."""
    is_in_kernel = bool(evidence.log.run.in_state("running"))
    return [
        finding
        for finding in errors(evidence.checked(release).findings)
        if _fails_without_message(finding)
        # The simulator is not stuck at a line of the list while it is running a kernel.
        if names.has_kernel_suffix(finding.file)
        or finding.has(Policy.CONFIGURATION_FAULT)
        or not is_in_kernel
    ]


def exhausting_memory(evidence: Evidence, release: str) -> list[FileFinding]:
    """Return the errors that can make a release ask for any amount of memory."""
    return [
        finding
        for finding in errors(evidence.checked(release).findings)
        if _predicts(finding, messages.OUT_OF_MEMORY)
        if finding.has(Policy.CONFIGURATION_FAULT) or not evidence.log.has_stopped_at_start_up
    ]


def invalid_header(evidence: Evidence, release: str) -> list[FileFinding]:
    """Return the errors that give a kernel needs which no configuration could meet."""
    return errors(evidence.checked(release).findings, Policy.INVALIDATES_HEADER)


def invalid_configuration(evidence: Evidence, release: str) -> list[FileFinding]:
    """Return the errors in the configuration that stop a release in no particular way."""
    found = errors(evidence.checked(release).findings, Policy.CONFIGURATION_FAULT)
    return list(filter(_fails_without_message, found))


def _predicts(finding: FileFinding, message: str) -> bool:
    return any(message in symptom.messages for symptom in finding.symptoms)


def _fails_without_message(finding: FileFinding) -> bool:
    return any(not (symptom.messages or symptom.may_finish) for symptom in finding.symptoms)
