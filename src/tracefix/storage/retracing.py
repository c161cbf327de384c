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
    """Yield each piece of evidence that the folder was traced again, as a clause."""
    files, snapshot = Directory(Path(journal.folder)), journal.snapshot
    written = {record.name: record for record in journal.records}
    # The kernels that the command did not write.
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
        yield from (f"{name} is newer than the journal" for name in statistics if has_changed(name))
        yield from _other_contexts(list(written), files.kernel_files)

    known_digests: set[str | None] = {None}  # An unreadable file is no evidence.
    for record in journal.records:
        known_digests.update((record.digest, record.backup_digest))
    rewritten = [
        record
        for record in written.values()
        if record.is_saved and digest_of(record.target) not in known_digests
    ]
    # One rewritten file is most likely an edit. It takes more to show another tracing run.
    yield from _other_launches(rewritten)
    kernels = [record.name for record in rewritten if names.has_kernel_suffix(record.name)]
    written_kernels = list(filter(names.has_kernel_suffix, written))
    if kernels and (changed := _first_if_half_changed(sampled, has_changed)):
        yield f"{kernels[0]}, {changed} and most other kernels have changed"
    elif not others and len(kernels) > 1 and len(kernels) == len(written_kernels):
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
    if changed := _first_if_half_changed(raw, partial(_sample_differs, snapshot, files)):
        yield f"{changed} has been changed"


def _other_contexts(written: list[str], kernels: list[str]) -> Iterator[str]:
    """Yield evidence if no kernel has a CUDA context of those that the command wrote.

    A journal of format 1 has no snapshot, so these are the only contexts that it knows.
    """
    contexts = {names.context(name) for name in written if names.has_kernel_suffix(name)} - {""}
    present = set(map(names.context, kernels))
    if contexts and present and contexts.isdisjoint(present):
        yield f"{kernels[0]} has a different CUDA context"


def _sample_differs(snapshot: Snapshot, files: Directory, name: str) -> bool:
    """Return whether a sampled kernel is readable, and has changed since the snapshot."""
    return sample_digest(files.path_of(name)) not in (None, snapshot.samples[name])


def _first_if_half_changed(kernels: list[str], has_changed: Callable[[str], bool]) -> str | None:
    """Return the first changed kernel if at least half of them have changed."""
    changed = list(filter(has_changed, kernels))
    return changed[0] if changed and 2 * len(changed) >= len(kernels) else None


def _other_launches(rewritten: list[Record]) -> Iterator[str]:
    """Yield evidence for each rewritten file that is from a different launch than its backup."""
    for record in rewritten:
        assert record.backup is not None
        if names.is_grouped_list(record.name):
            old_context = read_list(record.backup).context
            new_context = read_list(record.target).context
            if old_context and new_context and old_context != new_context:
                yield f"{record.name} now lists a different CUDA context"
            continue
        old, new = read_kernel_start(record.backup), read_kernel_start(record.target)
        if old is None or new is None:
            continue
        if difference := launch_difference(old.header, new.header):
            yield f"{record.name} now has a different {difference.key}"
        elif have_other_addresses(old, new):
            yield f"{record.name} now has different addresses"


def _newer_than(journal: Journal) -> Callable[[str], bool]:
    """Return a test of whether a file was modified after a journal of format 1 ended.

    That format has no snapshot, so modification times stand in for one. The test is always false if
    copying the folder has reset them.
    """
    backups = [record.backup for record in journal.records if record.backup and record.is_saved]
    started = journal.started.timestamp() if journal.started else 0
    times_are_preserved = all(
        os.lstat(backup).st_mtime <= started + _CLOCK_SLACK_SECONDS for backup in backups
    )
    ended = os.stat(journal.file).st_mtime

    def is_newer(name: str) -> bool:
        return times_are_preserved and os.lstat(os.path.join(journal.folder, name)).st_mtime > ended

    return is_newer
