"""Recognising that a folder was traced again after a command wrote in it.

Restoring that command's backups would put kernels of the old run among those of the new one.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tracefix.storage.journal import Journal
from tracefix.storage.records import Record
from tracefix.storage.snapshot import Snapshot, sample_digest
from tracefix.trace import names
from tracefix.trace.digests import digest_if_readable
from tracefix.trace.directory import Directory
from tracefix.trace.first_block import have_other_addresses
from tracefix.trace.kernel_list import read_list
from tracefix.trace.origin import launch_difference
from tracefix.trace.reader import read_kernel_start
from tracefix.trace.tracer_stats import is_from_tracer

# Format 1 has whole seconds, and the clocks of a file server and its clients differ a little.
_CLOCK_SLACK_SECONDS = 2


def sign_of_retracing(
    journal: Journal, digest_of: Callable[[str], str | None] = digest_if_readable
) -> str | None:
    """Return the first evidence that the folder was traced again, as a clause, or None."""
    return next(_signs(journal, digest_of), None) if journal.records else None


def _signs(journal: Journal, digest_of: Callable[[str], str | None]) -> Iterator[str]:
    files, snapshot = Directory(Path(journal.folder)), journal.snapshot
    written = {record.name: record for record in journal.records}
    others = [name for name in files.kernel_files if name not in written]
    statistics = [
        name
        for name in files.stats_files
        if name not in written and is_from_tracer(files.path_of(name))
    ]
    has_changed: Callable[[str], bool]
    if snapshot:
        has_changed = partial(_sample_differs, snapshot, files)
        yield from _new_tracer_output(snapshot, files, statistics, others)
        sampled = [name for name in others if name in snapshot.samples]
    else:
        has_changed, sampled = _newer_than(journal), others
        yield from (f"{name} is newer" for name in statistics if has_changed(name))
        yield from _other_contexts(list(written), files.kernel_files)

    known = {each for record in journal.records for each in (record.digest, record.backup_digest)}
    known.add(None)
    rewritten = [
        record
        for record in written.values()
        if record.is_saved and digest_of(record.target) not in known
    ]
    # One rewritten file is most likely an edit. It takes more to show another tracing run.
    yield from _other_launches(rewritten)
    kernels = [record.name for record in rewritten if ".trace" in record.name]
    if kernels and (changed := _most_changed(sampled, has_changed)):
        yield f"{kernels[0]}, {changed} and most other kernels have changed"
    elif not others and len(kernels) == sum(".trace" in name for name in written) > 1:
        yield "every kernel has changed"


def _new_tracer_output(
    snapshot: Snapshot, files: Directory, statistics: list[str], kernels: list[str]
) -> Iterator[str]:
    """Yield the changes that only a run of the tracer brings."""
    for name in statistics:
        before = snapshot.statistics.get(name)
        if name not in snapshot.statistics:
            yield f"{name} is new"
        elif before and digest_if_readable(files.path_of(name)) not in (None, before):
            yield f"{name} has changed"
    for name in kernels:
        if names.context(name) and names.context(name) not in snapshot.contexts:
            yield f"{name} is new"
    raw = [name for name in kernels if names.is_raw(name) and name in snapshot.samples]
    if changed := _most_changed(raw, partial(_sample_differs, snapshot, files)):
        yield f"{changed} has been changed"


def _other_contexts(written: list[str], kernels: list[str]) -> Iterator[str]:
    """Format 1 knows only the CUDA contexts of the kernels that were written."""
    contexts = {names.context(name) for name in written if ".trace" in name} - {""}
    present = set(map(names.context, kernels))
    if contexts and present and contexts.isdisjoint(present):
        yield f"{kernels[0]} has another CUDA context"


def _sample_differs(snapshot: Snapshot, files: Directory, name: str) -> bool:
    return sample_digest(files.path_of(name)) not in (None, snapshot.samples[name])


def _most_changed(kernels: list[str], has_changed: Callable[[str], bool]) -> str | None:
    """Return the first changed kernel if at least half of them have changed."""
    changed = list(filter(has_changed, kernels))
    return changed[0] if changed and 2 * len(changed) >= len(kernels) else None


def _other_launches(rewritten: list[Record]) -> Iterator[str]:
    for record in rewritten:
        assert record.backup is not None
        if names.is_grouped_list(record.name):
            old_context, new_context = (
                read_list(at).context for at in (record.backup, record.target)
            )
            if old_context and new_context and old_context != new_context:
                yield f"{record.name} now lists another CUDA context"
            continue
        old, new = read_kernel_start(record.backup), read_kernel_start(record.target)
        if old and new and (difference := launch_difference(old.header, new.header)):
            yield f"{record.name} now has another {difference.key}"
        elif old and new and have_other_addresses(old, new):
            yield f"{record.name} now has other addresses"


def _newer_than(journal: Journal) -> Callable[[str], bool]:
    """Format 1 has no snapshot, so times stand in for it unless a copy has reset them."""
    backups = [record.backup for record in journal.records if record.backup and record.is_saved]
    started = journal.started.timestamp() if journal.started else 0
    are_preserved = all(
        os.lstat(backup).st_mtime <= started + _CLOCK_SLACK_SECONDS for backup in backups
    )
    ended = os.stat(journal.file).st_mtime

    def is_newer(name: str) -> bool:
        return are_preserved and os.lstat(os.path.join(journal.folder, name)).st_mtime > ended

    return is_newer
