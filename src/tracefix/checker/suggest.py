"""The one place that decides which command is suggested for a finding, and spells it out."""

import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tracefix.checker.collateral import Collateral
from tracefix.checker.file_finding import FileFinding, Fix, errors
from tracefix.checker.repair_policy import can_drop, crash_tail, is_fixed_by_regrouping
from tracefix.checker.severity import GradedProblem
from tracefix.display import shell_word
from tracefix.findings import Severity
from tracefix.rules.advice import DROP_BROKEN, SALVAGE
from tracefix.rules.base import Rule
from tracefix.rules.policy import Policy
from tracefix.rules.salvageable import NOTHING_COMPLETE
from tracefix.simulators.releases import RELEASES, ReleaseNames
from tracefix.trace import names
from tracefix.trace.folder import Folder

# With more distinct flags than this, dropping the kernel is the more practical suggestion.
_MAX_FLAGS = 32
_ONLY_ERRORS = "--only-errors"
# For the explanations of failures that no finding describes.
REPAIR_COMMAND = "tracefix repair"
PROCESS_COMMAND = "tracefix process"
FEWER_BLOCKS_COMMAND = "tracefix select --blocks"


def fix_for_problems(
    rule: Rule, most_severe: list[GradedProblem], severity: Severity, readers: ReleaseNames
) -> Fix | None:
    """Return one command with the flags that each of a finding's most severe problems needs.

    `severity` is the finding's, after the settings have had their say.
    """
    first = most_severe[0]
    if first.problem.fix is None:
        return None
    # `repair` fixes errors, so it does nothing about one that the settings have lowered.
    if first.severity == "error" and severity != "error":
        return None
    fixes = dict.fromkeys(item.problem.fix for item in most_severe)
    # A plug-in's text may be a subclass of `str` that another process could not unpickle.
    texts = tuple(str.__str__(fix) for fix in fixes if fix)
    flags = texts if len(fixes) <= _MAX_FLAGS else (DROP_BROKEN,)
    # Without --sim, a release is named only if it is the one release that can read the file.
    is_for_only_reader = rule.kind == "fit" and len(readers) == 1 and first.severity == "error"
    return Fix(flags, readers[0] if is_for_only_reader else rule.target.sim)


def for_unsalvageable(finding: FileFinding) -> FileFinding:
    """Return the finding of a kernel of which `--salvage` could keep nothing."""
    assert finding.fix is not None
    return finding._replace(
        message=f"{finding.message}; {NOTHING_COMPLETE}",
        fix=finding.fix._replace(flags=(DROP_BROKEN,)) if finding.is_error else None,
        blockers=tuple(blocker._replace(fix=DROP_BROKEN) for blocker in finding.blockers),
    )


def raw_files_to_read(findings: list[FileFinding], folder: Folder) -> list[str]:
    """Return the raw files from which `repair` would try to restore faulty or missing kernels."""
    raw_files = (_raw_file_for(finding, folder) for finding in findings)
    return list(dict.fromkeys(filter(None, raw_files)))


def _raw_file_for(finding: FileFinding, folder: Folder) -> str | None:
    is_missing = finding.is_error and finding.has(Policy.ABOUT_PRESENCE)
    if not (
        is_fixed_by_regrouping(finding) or (is_missing and not folder.grouped_file(finding.file))
    ):
        return None
    raw = folder.raw_file(finding.file)
    return None if raw == finding.file else raw


def in_folder(
    findings: list[FileFinding],
    folder: Folder,
    sim: str | None,
    raw_findings: Mapping[str, list[FileFinding]],
) -> list[FileFinding]:
    """Return the findings, with the fixes that the rest of the folder calls for.

    A rule sees one file, so it cannot know that the file ends the list or that its raw file is
    complete. `raw_findings` are those of the `raw_files_to_read` that have been read.
    """
    tail = _crash_tails(findings, folder)

    def fix_of(finding: FileFinding) -> Fix | None:
        if finding.has(Policy.CRASH_SYMPTOM) and names.stem(finding.file) in tail:
            return Fix(release=sim)
        raw_errors = errors(raw_findings.get(_raw_file_for(finding, folder) or "", []))
        if errors(raw_errors, Policy.NEEDS_GROUPING):
            return Fix(release=sim)
        # An incomplete raw file is all that there is of a missing kernel.
        return (
            raw_errors[0].fix if raw_errors and finding.has(Policy.ABOUT_PRESENCE) else finding.fix
        )

    return [
        finding._replace(fix=fix_of(finding)) if finding.severity != "note" else finding
        for finding in findings
    ]


def _crash_tails(findings: list[FileFinding], folder: Folder) -> set[str]:
    """Return the stems of the kernels that a plain `repair` would take off the folder's lists."""
    crashed = {
        names.stem(finding.file) for finding in findings if finding.has(Policy.CRASH_SYMPTOM)
    }
    if not crashed:
        return set()
    return {stem for stems in _stems_by_list(folder) for stem in crash_tail(stems, crashed)}


def _stems_by_list(folder: Folder) -> Iterator[list[str]]:
    """Yield the kernels that each list has, or will have once `repair` has written it."""
    for listing in folder.lists:
        entries = listing.kernels or folder.launches_after(listing)
        yield [names.stem(entry.name) for entry in entries if entry.kind == "kernel"]


def for_whole_folder(
    findings: list[FileFinding], folder: Folder, kernels: int, sim: str | None
) -> list[FileFinding]:
    """Return the findings, with fixes that end in a run and harm nothing else in the folder."""
    findings = _with_safe_dropping(_with_shared_fixes(findings), folder)
    findings = _sparing_valid_kernels(findings, kernels)
    if sim:
        return findings
    lossless = [release for release, flags in _flags_by_release(findings).items() if not flags]
    return [_for_unknown_release(finding, lossless) for finding in findings]


def _with_shared_fixes(findings: list[FileFinding]) -> list[FileFinding]:
    """Return the findings, with one command for the errors whose fixes depend on each other."""
    sharing = [
        finding for finding in errors(findings, Policy.SHARES_FIX) if not _drops_kernel(finding)
    ]
    fixes = {finding.fix for finding in sharing if finding.fix}
    flags = tuple(sorted({flag for fix in fixes for flag in fix.flags}))
    if len(fixes) < 2 or len(flags) > _MAX_FLAGS:
        return findings
    return [
        finding._replace(fix=finding.fix._replace(flags=flags))
        if finding.fix in fixes and finding.fix and finding.has(Policy.SHARES_FIX)
        else finding
        for finding in findings
    ]


def _sparing_valid_kernels(findings: list[FileFinding], kernels: int) -> list[FileFinding]:
    """Return the findings, with `--only-errors` in each error's command that needs it."""
    fixes = {finding.fix for finding in errors(findings) if finding.fix and finding.fix.flags}
    if not fixes:
        return findings
    too_wide = set(filter(Collateral(findings, kernels).is_possible, fixes))
    return [
        finding._replace(fix=finding.fix._replace(flags=(*finding.fix.flags, _ONLY_ERRORS)))
        if finding.is_error and finding.fix and finding.fix in too_wide
        else finding
        for finding in findings
    ]


def _for_unknown_release(finding: FileFinding, lossless: list[str]) -> FileFinding:
    """Return a warning with a fix only if that loses nothing and makes some release run.

    The user's release may not need the fix at all. `lossless` are the releases for which a repair
    of the whole folder needs no flag.
    """
    names_releases = any(blocker.releases for blocker in finding.blockers)
    if finding.severity != "warning" or not names_releases or finding.fix is None:
        return finding
    helped = (
        name for name in lossless if any(name in blocker.releases for blocker in finding.blockers)
    )
    release = next(helped, None)
    return finding._replace(fix=Fix(release=release) if release else None)


def for_easiest_release(findings: list[FileFinding]) -> Fix | None:
    """Return the repair for the newest release of those that need the fewest flags, if any."""
    flags_by_release = _flags_by_release(findings)
    release = min(
        reversed(flags_by_release), key=lambda name: len(flags_by_release[name]), default=None
    )
    return Fix(flags_by_release[release], release) if release else None


def _flags_by_release(findings: list[FileFinding]) -> dict[str, tuple[str, ...]]:
    """Return the flags that make every kernel run, for each release where some flags do."""
    blockers = dict.fromkeys(blocker for finding in findings for blocker in finding.blockers)
    flags_by_release = {}
    for release in RELEASES:
        fixes = dict.fromkeys(blocker.fix for blocker in blockers if release in blocker.releases)
        if None not in fixes and DROP_BROKEN not in fixes and len(fixes) <= _MAX_FLAGS:
            flags_by_release[release] = tuple(filter(None, fixes))
    return flags_by_release


def _with_safe_dropping(findings: list[FileFinding], folder: Folder) -> list[FileFinding]:
    """Return the findings, with a `--drop-broken` that drops only what cannot be repaired.

    It drops every kernel that has an error left, so it comes with the flags of the other errors. It
    is not suggested for the kernels of a list that it would leave empty.
    """
    if not any(map(_drops_kernel, findings)):
        return findings
    kernel_errors = [
        finding for finding in errors(findings) if names.has_kernel_suffix(finding.file)
    ]
    lost = {
        names.stem(finding.file)
        for finding in kernel_errors
        if finding.fix is None or _drops_kernel(finding)
    }
    droppable = {
        stem
        for stems in map(set, _stems_by_list(folder))
        if can_drop(len(lost & stems), len(stems))
        for stem in stems
    }
    other_flags = dict.fromkeys(
        flag
        for finding in kernel_errors
        if finding.fix and names.stem(finding.file) not in lost
        for flag in finding.fix.flags
    )

    def safe_fix(finding: FileFinding) -> Fix | None:
        if finding.fix is None or not _drops_kernel(finding):
            return finding.fix
        if names.stem(finding.file) not in droppable:
            return None
        return finding.fix._replace(flags=tuple(dict.fromkeys([*finding.fix.flags, *other_flags])))

    return [finding._replace(fix=safe_fix(finding)) for finding in findings]


def _drops_kernel(finding: FileFinding) -> bool:
    fix = finding.fix
    return fix is not None and any(DROP_BROKEN in flags.split() for flags in fix.flags)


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


def after_failure(finding: FileFinding) -> FileFinding:
    """Return a finding whose symptom a run has shown. A note is then a warning with a fix."""
    if finding.severity != "note":
        return finding
    return finding._replace(severity="warning", fix=finding.fix_after_failure)


def smoke_command(folder: Folder | None) -> str:
    """Return the command that tries the user's simulator on a sample of a folder."""
    return f"tracefix smoke {shell_word(folder.target) if folder else 'TRACES'} -- SIMULATOR..."


def for_any_release(finding: FileFinding) -> FileFinding:
    """Return a finding without the `--sim` of its fix, for a release that was only guessed."""
    return finding._replace(fix=finding.fix and finding.fix._replace(release=None))


@lru_cache(maxsize=256)
def command_line(fix: Fix, repeated_flags: tuple[str, ...]) -> str:
    """Return the command as text, without its path."""
    sim = ["--sim", fix.release] if fix.release else []
    return " ".join(["tracefix", fix.command, *sim, *fix.flags, *map(shlex.quote, repeated_flags)])
