"""The one place that decides which command is suggested for a finding, and spells it out."""

import shlex
from functools import lru_cache

from tracefix.checker.file_finding import FileFinding, Fix
from tracefix.checker.repair_policy import can_drop, crash_tail, is_fixed_by_regrouping
from tracefix.checker.severity import GradedProblem
from tracefix.findings import Severity
from tracefix.rules._shared import DROP_BROKEN, SALVAGE
from tracefix.rules.base import REPAIR, Rule
from tracefix.rules.policy import Policy
from tracefix.rules.registry import CAUSES
from tracefix.trace import names
from tracefix.trace.folder import Folder

# With more distinct flags than this, dropping the kernel is the more practical suggestion.
_MAX_FLAGS = 32


def fix_for_problems(
    rule: Rule, most_severe: list[GradedProblem], severity: Severity
) -> Fix | None:
    """Return one command with the flags that each of a finding's most severe problems needs.

    `severity` is the finding's, after the settings have had their say.
    """
    first = most_severe[0]
    if first.problem.fix is None or first.severity == "note":
        return None
    # `repair` fixes errors, so it does nothing about one that the settings have lowered.
    if first.severity == "error" and severity != "error":
        return None
    fixes = dict.fromkeys(item.problem.fix for item in most_severe)
    # A plug-in's text may be a subclass of `str` that another process could not unpickle.
    texts = tuple(str.__str__(fix) for fix in fixes if fix)
    flags = texts if len(fixes) <= _MAX_FLAGS else (DROP_BROKEN,)
    releases = (_release_to_repair_for(rule, item) for item in most_severe)
    return Fix(flags, next(filter(None, releases), None))


def _release_to_repair_for(rule: Rule, item: GradedProblem) -> str | None:
    """Return the `--sim` under which `repair` acts on a problem, if it needs one."""
    if rule.target.sim or rule.kind != "fit" or item.problem.cause is None:
        return rule.target.sim
    if item.problem.fix not in (REPAIR, SALVAGE, DROP_BROKEN):
        return None  # A flag such as --relabel acts whatever the severity.
    symptoms = (*item.symptoms, *CAUSES[item.problem.cause].symptoms)
    return next((symptom.releases[0] for symptom in symptoms if symptom.severity == "error"), None)


def in_folder(findings: list[FileFinding], folder: Folder, sim: str | None) -> list[FileFinding]:
    """Return the findings, with a plain `repair` wherever the rest of the folder allows one.

    A rule sees one file, so it cannot know that the file ends the list or has a raw file beside it.
    """
    tail = _crash_tails(findings, folder)

    def needs_no_flag(finding: FileFinding) -> bool:
        if finding.has(Policy.CRASH_SYMPTOM) and names.stem(finding.file) in tail:
            return True
        return is_fixed_by_regrouping(finding) and folder.raw_file(finding.file) not in (
            None,
            finding.file,
        )

    return [
        finding._replace(fix=Fix(release=sim)) if needs_no_flag(finding) else finding
        for finding in findings
    ]


def _crash_tails(findings: list[FileFinding], folder: Folder) -> set[str]:
    """Return the stems of the kernels that a plain `repair` would take off the folder's lists."""
    crashed = {
        names.stem(finding.file) for finding in findings if finding.has(Policy.CRASH_SYMPTOM)
    }
    if not crashed:
        return set()
    tails: set[str] = set()
    for listing in folder.lists:
        entries = listing.entries if listing.kernels else folder.launches_after(listing)
        stems = [names.stem(entry.name) for entry in entries if entry.kind == "kernel"]
        tails.update(crash_tail(stems, crashed))
    return tails


def without_dropping_all(findings: list[FileFinding], kernels: int) -> list[FileFinding]:
    """Return the findings without `--drop-broken`, if it would drop all of the kernels read."""

    def drops_kernel(finding: FileFinding) -> bool:
        # A missing kernel is not among those that were read, and its rule makes this test itself.
        return (
            finding.fix is not None
            and any(DROP_BROKEN in flags.split() for flags in finding.fix.flags)
            and not finding.has(Policy.ABOUT_PRESENCE)
        )

    if can_drop(len({finding.file for finding in findings if drops_kernel(finding)}), kernels):
        return findings
    return [
        finding._replace(fix=None) if drops_kernel(finding) else finding for finding in findings
    ]


def after_repair(finding: FileFinding) -> FileFinding:
    """Return a finding that `repair` left, without suggesting the repair that has just failed."""
    has_failed = finding.is_error and finding.has(Policy.OTHER_TRACING_RUN)
    return finding._replace(fix=None) if has_failed else finding


def after_process(finding: FileFinding) -> FileFinding:
    """Return the finding of a kernel that `process` did not list, with what `process` can do."""
    can_salvage = finding.has(Policy.SALVAGEABLE_RAW)
    return finding._replace(fix=Fix((SALVAGE,), command="process") if can_salvage else None)


def after_export(finding: FileFinding) -> FileFinding:
    """Return the finding of a kernel that could not be rewritten until it has been repaired."""
    return finding._replace(fix=Fix())


def for_any_release(finding: FileFinding) -> FileFinding:
    """Return a finding without the `--sim` of its fix, for a release that was only guessed."""
    return finding._replace(fix=finding.fix and finding.fix._replace(release=None))


@lru_cache(maxsize=256)
def command_line(fix: Fix, repeated_flags: tuple[str, ...]) -> str:
    """Return the command as text, without its path."""
    sim = ["--sim", fix.release] if fix.release else []
    return " ".join(["tracefix", fix.command, *sim, *fix.flags, *map(shlex.quote, repeated_flags)])
