"""Finding the messages of the rules' causes in a log, and the rules behind each message."""

from collections.abc import Collection

from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.registry import BUILT_IN
from tracefix.simulators import messages
from tracefix.simulators.logs import Log

# A scheduler names the signal where a shell would describe it.
_ALIASES = {"SIGSEGV": messages.SEGFAULT, "SIGFPE": messages.FLOATING_POINT_EXCEPTION}
# With -gpgpu_ignore_resources_limitation, the simulator prints this after the error and goes on.
_IGNORED = "ignore the ERROR"


def failures_in(log: Log) -> list[str]:
    """Return the known failure messages that a log has, the most specific first."""
    known = {
        message: message
        for rule in BUILT_IN
        for cause in rule.causes
        for symptom in cause.symptoms
        for message in symptom.messages
    }
    found = {message for text, message in (known | _ALIASES).items() if log.says(text)}
    if log.says(_IGNORED):
        found.discard(messages.TOO_FEW_RESOURCES)
    if log.run.launches:
        found.difference_update(messages.REJECTED_OPTION)  # They are from another start.
    return sorted(
        (message for message in found if log.program or message not in messages.GENERIC),
        key=lambda message: (
            message in messages.GENERIC,
            message == messages.SEGFAULT,
            -len(message),
            message,
        ),
    )


def rules_causing(message: str, releases: Collection[str]) -> list[type[BuiltInRule]]:
    """Return the rules whose faults can make any of these releases print the message."""
    return [
        rule
        for rule in BUILT_IN
        if any(
            message in symptom.messages
            for cause in rule.causes
            for symptom in cause.symptoms_on(releases)
        )
    ]
