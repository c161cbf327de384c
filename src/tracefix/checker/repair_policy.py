"""What `repair` does about findings. The repair and the suggested command both decide here."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from tracefix.checker.file_finding import FileFinding, errors
from tracefix.rules.advice import SALVAGE
from tracefix.rules.base import RepairOptions
from tracefix.rules.policy import Policy


def is_fixed_by_regrouping(finding: FileFinding) -> bool:
    """Return whether `repair` groups a kernel with this finding again, if it has a raw file."""
    return finding.is_error and finding.has(Policy.FIXED_BY_REGROUPING)


def differs_from_raw(findings: Iterable[FileFinding]) -> bool:
    """Return whether a kernel is from another run than its raw file, so that grouping fixes it."""
    return any(finding.fix for finding in errors(findings, Policy.OTHER_TRACING_RUN))


def can_drop(dropped: int, kernels: int) -> bool:
    """Return whether that many kernels may leave a list. An empty list would fix nothing."""
    return dropped < kernels


def crash_tail(kernels: Sequence[str], crashed: Collection[str]) -> list[str]:
    """Return the kernels at the end of a list that a plain `repair` takes off it.

    `crashed` are those with an error whose rule has `Policy.CRASH_SYMPTOM`.
    """
    tail = list(takewhile(crashed.__contains__, reversed(kernels)))
    return tail[::-1] if can_drop(len(tail), len(kernels)) else []


def is_salvageable(finding: FileFinding) -> bool:
    """Return whether the rule that made a finding expects `--salvage` to fix it."""
    return finding.fix is not None and SALVAGE in finding.fix.flags


def options_for(findings: list[FileFinding], options: RepairOptions) -> RepairOptions:
    """Return the options that apply to a kernel with these findings, under `--only-errors`."""
    if not options.only_errors:
        return options
    faulty = errors(findings)
    bases = {subject.partition(".")[0] for finding in faulty for subject in finding.subjects}
    return replace(
        options,
        salvage=options.salvage and any(finding.responds_to_salvage for finding in faulty),
        substitute=tuple(pair for pair in options.substitute if pair[0].partition(".")[0] in bases),
    )
