"""The text report of the commands that write."""

import os
from collections.abc import Iterator
from dataclasses import replace

from click import style

from tracefix.display import plural, printable, shell_word
from tracefix.report.text import findings as text
from tracefix.results import Change, Result

_MAX_NAMED = 3
_MAX_KINDS = 40


def render(result: Result, excerpt: text.Excerpt, width: int, mends: bool) -> Iterator[str]:
    """Only a command that `mends` has said of its output that it will simulate."""
    groups: dict[tuple[str, str], list[Change]] = {}
    for change in result.changes:
        groups.setdefault((change.rule, change.template), []).append(change)
    if result.dry_run:
        yield style("Dry run: nothing was written. A real run would report:", bold=True)
    for group in list(groups.values())[:_MAX_KINDS]:
        yield from _group(group, width)
    if len(groups) > _MAX_KINDS:
        yield f"and {plural(len(groups) - _MAX_KINDS, 'other change')} (--format json lists all)"
    yield from _cost(result.changes)
    if result.written:
        yield f"{plural(len(result.written), 'file')} {'would be ' * result.dry_run}written."
    elif not result.changes:
        yield "Nothing was changed."
    if result.undoable:
        folder = os.path.commonpath(result.undoable) or os.curdir
        yield f"To go back: tracefix undo --last {shell_word(folder)}"
    left = [finding for finding in result.report.findings if finding.severity != "note"]
    if left:
        yield ""
    # A dry run's line numbers are those of files that were never written.
    yield from text.entries(left, (lambda _: []) if result.dry_run else excerpt, width)
    yield from text.notices(result.report)
    if mends or not result.ok:
        yield from text.verdicts(result.report)
    else:
        yield from (
            f"{printable(each.folder)}: done ({plural(each.kernels, 'kernel')})"
            for each in result.report.folders
        )


def _group(group: list[Change], width: int) -> Iterator[str]:
    total = replace(group[0], count=sum(change.count for change in group))
    yield f"{style(total.rule, fg='green', bold=True)}: {printable(total.what)}"
    files = " ".join(change.file for change in group[:_MAX_NAMED])
    more = f" and {len(group) - _MAX_NAMED:,} more" if len(group) > _MAX_NAMED else ""
    yield from text.field("files" if group[1:] else "file", files + more, width)
    yield from text.field("accuracy", total.accuracy, width)


def _cost(changes: list[Change]) -> Iterator[str]:
    removed, invented = (
        sum(getattr(each, key) for each in changes) for key in ("removed", "invented")
    )
    stores = sum(change.stores for change in changes)
    costs = [f"{plural(removed, 'instruction')} removed"] if removed else []
    costs += [f"{plural(stores, 'store')} lost"] if stores else []
    costs += [f"{plural(invented, 'instruction')} invented"] if invented else []
    if costs:
        yield style(f"Cost: {', '.join(costs)}.", bold=True)
