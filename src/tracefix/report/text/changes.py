"""The text report of `repair`, `process`, `select` and `convert`."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from click import style

from tracefix.display import format_size, plural, printable, shell_word
from tracefix.report.text.findings import (
    ReadExcerpt,
    no_excerpt,
    render_findings,
    render_notices,
)
from tracefix.report.text.layout import FIELD_INDENT, SEE_JSON, field, paragraph, short_list
from tracefix.report.text.verdicts import render_verdicts
from tracefix.results import Change, Conversion, Result

_MAX_GROUPS = 40


def render(
    result: Result, read_excerpt: ReadExcerpt, width: int, *, is_fully_checked: bool
) -> Iterator[str]:
    """Yield what was changed, and then the errors and warnings that remain.

    `is_fully_checked` says whether the command applied every rule to its output. Only then does a
    success end in "ok", which means that the traces will simulate. Otherwise it ends in "done".
    """
    if result.dry_run:
        yield style("Dry run: nothing was written. A real run would report:", bold=True)
    yield from _changes(result.changes, width)
    yield from _cost(result.changes, width)
    if result.written:
        verb = "would be written" if result.dry_run else "written"
        yield f"{plural(len(result.written), 'file')} {verb}."
    elif not result.changes:
        yield "Nothing was changed."
    if result.conversion:
        yield from _sizes(result.conversion)
    if result.undoable:
        folder = os.path.commonpath(result.undoable) or os.curdir
        yield f"To undo this: tracefix undo --last {shell_word(folder)}"
        if result.conversion:
            yield f"To free the space of the originals: tracefix clean {shell_word(folder)}"
    remaining = [finding for finding in result.report.findings if finding.severity != "note"]
    if remaining:
        yield ""
        # A dry run's line numbers are those of files that were never written.
        yield from render_findings(remaining, no_excerpt if result.dry_run else read_excerpt, width)
    yield from render_notices(result.report, width)
    if is_fully_checked:
        yield from render_verdicts(result.report, width)
    elif not result.ok:
        yield from render_verdicts(result.report, width, success="done")
    else:
        for verdict in result.report.folders:
            yield f"{printable(verdict.folder)}: done ({plural(verdict.kernels, 'kernel')})"


def _changes(changes: list[Change], width: int) -> Iterator[str]:
    """Yield one entry for each kind of change, however many files it was made in."""
    groups: dict[tuple[str, str], list[Change]] = {}
    for change in changes:
        groups.setdefault((change.rule, change.template), []).append(change)
    for group in list(groups.values())[:_MAX_GROUPS]:
        total = replace(group[0], count=sum(change.count for change in group))
        yield from paragraph(total.what, width, f"{style(total.rule, fg='green', bold=True)}: ")
        yield from _places(group)
        yield from field("accuracy", total.accuracy, width)
    if len(groups) > _MAX_GROUPS:
        yield f"and {plural(len(groups) - _MAX_GROUPS, 'other change')} {SEE_JSON}"


def _places(changes: list[Change]) -> Iterator[str]:
    """Yield the first files that were changed or, in a tree, every folder with its count."""
    files_by_folder = Counter(change.folder for change in changes)
    if len(files_by_folder) == 1:
        paths = [os.path.normpath(os.path.join(change.folder, change.file)) for change in changes]
        yield from short_list("files" if len(paths) > 1 else "file", paths, shell_word)
        return
    for position, (folder, files) in enumerate(files_by_folder.items()):
        label = "" if position else "  folders:"
        yield f"{label.ljust(FIELD_INDENT)}{shell_word(folder)} ({plural(files, 'file')})"


def _sizes(conversion: Conversion) -> Iterator[str]:
    before, after = format_size(conversion.bytes_before), format_size(conversion.bytes_after)
    yield f"The kernels took {before} before, and take {after} now."
    yield f"Releases that can read these files: {', '.join(conversion.readable_by) or 'none'}."


def _cost(changes: list[Change], width: int) -> Iterator[str]:
    """Yield a sentence on how the traces now differ from what the GPU ran, if they do."""
    costs = []
    if removed := sum(change.removed for change in changes):
        costs.append(f"{plural(removed, 'instruction')} removed")
    if stores := sum(change.stores for change in changes):
        costs.append(f"{plural(stores, 'store')} lost")
    if invented := sum(change.invented for change in changes):
        costs.append(f"{plural(invented, 'instruction')} added that the GPU did not run")
    if costs:
        for line in paragraph(f"Cost: {', '.join(costs)}.", width):
            yield style(line, bold=True)
