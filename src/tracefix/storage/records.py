"""One line of a journal: a file that was written, its original, and what it was made from."""

import os
import re
from typing import Any, NamedTuple, TypeVar

from tracefix.storage.paths import BatchPaths, inside, numbered, require_inside
from tracefix.storage.staging import InputFile, Staged, make_folder
from tracefix.trace.digests import digest_if_readable

Value = TypeVar("Value")
# In place of a written file's digest, this says that the command only removed the original.
REMOVED = ""


class RecordedSource(NamedTuple):
    """A file that an output was made from. Format 1 recorded only its path and size."""

    # Relative to the journal's folder.
    path: str
    size: int | None
    digest: str | None = None
    # These two are recorded only for a raw kernel. See `InputFile`.
    ctime_ns: int | None = None
    lines_digest: int | None = None


class Record(NamedTuple):
    """The record of one file that a command wrote.

    A record is written before its change is made, so the change may never have happened.
    """

    # The journal's trace folder.
    folder: str
    # The name of the file that was written, relative to that folder.
    name: str
    # The path of the original's backup, or None if the file is new.
    backup: str | None
    # The digest of the file that was written, or REMOVED.
    digest: str
    # Whether the digests of the original and the sources were recorded, as format 2 does.
    has_digests: bool
    # The original's digest, or None if it could not be read, as with a dangling link.
    backup_digest: str | None
    sources: tuple[RecordedSource, ...]
    is_kernel: bool
    # What was changed, in words.
    why: tuple[str, ...]

    @property
    def target(self) -> str:
        """The resolved path of the file that was written.

        It is resolved each time, because restoring a backup may add a link to the path.
        """
        return inside(self.folder, self.name)

    @property
    def is_saved(self) -> bool:
        """Whether the original's backup exists."""
        return self.backup is not None and os.path.lexists(self.backup)

    @property
    def is_removal(self) -> bool:
        """Whether the original was moved to its backup, and nothing took its place."""
        return self.digest == REMOVED

    def path_of(self, source: RecordedSource) -> str:
        """Return the path of one of the sources."""
        return os.path.join(self.folder, source.path)

    def roll_back_half_step(self) -> None:
        """Roll back a replacement that stopped between the backup and the rename.

        The original was then either moved to its backup, and is moved back, or hard-linked to it,
        and the link is removed. A removal is one rename, so it cannot stop halfway.
        """
        if self.backup is None or not self.is_saved or self.is_removal:
            return
        target = self.target
        if not os.path.lexists(target):
            make_folder(os.path.dirname(target))
            os.rename(self.backup, target)
        elif os.path.samestat(os.lstat(self.backup), os.lstat(target)):
            os.unlink(self.backup)


def field_of(fields: dict[str, Any], key: str, kind: type[Value]) -> Value:
    """Return a field that must exist and have that type. Journals are untrusted input."""
    value = fields[key]
    if not isinstance(value, kind):
        raise TypeError(f"'{key}' has the wrong type")
    return value


def optional_field_of(fields: dict[str, Any], key: str, kind: type[Value]) -> Value | None:
    """Return a field that must have that type, or None if it is absent or null."""
    return field_of(fields, key, kind) if key in fields and fields[key] is not None else None


def parse_record(fields: dict[str, Any], folder: str, originals: str) -> Record:
    """Return the record in a journal line. `originals` is the journal's folder of backups.

    Raise ValueError, KeyError or TypeError if the fields are not those of a record.
    """
    name, backup = field_of(fields, "file", str), fields["backup"]
    if backup is not None and not re.fullmatch(r"[0-9]{1,18}-[^/\0]*", backup):
        raise ValueError(f"{backup!r} is not the name of a backup")
    require_inside(folder, name)
    has_digests = "sources" in fields
    sources: tuple[RecordedSource, ...] = ()
    if has_digests:
        sources = tuple(map(_parse_source, field_of(fields, "sources", list)))
        is_kernel = field_of(fields, "kernel", bool)
    else:
        # Format 1 has a source only for a kernel that was made from another file.
        is_kernel = fields["needs"] is not None
        if is_kernel:
            size = optional_field_of(fields, "needs_size", int)
            sources = (RecordedSource(_path_in(fields, "needs"), size),)
    return Record(
        folder=folder,
        name=name,
        backup=backup and os.path.join(originals, backup),
        digest=field_of(fields, "xxh3_128", str),
        has_digests=has_digests,
        backup_digest=optional_field_of(fields, "backup_xxh3_128", str),
        sources=sources,
        is_kernel=is_kernel,
        why=tuple(map(str, optional_field_of(fields, "why", list) or ())),
    )


def _parse_source(fields: dict[str, Any]) -> RecordedSource:
    lines_digest = optional_field_of(fields, "lines_digest", str)
    return RecordedSource(
        path=_path_in(fields, "path"),
        size=field_of(fields, "size", int),
        digest=field_of(fields, "xxh3_128", str),
        ctime_ns=optional_field_of(fields, "ctime_ns", int),
        lines_digest=None if lines_digest is None else int(lines_digest, 16),
    )


def _path_in(fields: dict[str, Any], key: str) -> str:
    """Return a field that must be a valid path."""
    path = field_of(fields, key, str)
    if b"\0" in os.fsencode(path):
        raise ValueError(f"{path!r} is not a path")
    return path


def record_fields(file: Staged, target: str, paths: BatchPaths, number: int) -> dict[str, Any]:
    """Return the journal line of a file about to be put at `target`. `number` names its backup."""
    sources = {paths.resolved(source.path): source for source in file.sources}
    backup = backup_digest = None
    if os.path.lexists(target):
        backup = numbered(number, file.name)
        backup_digest = sources[target].digest if target in sources else digest_if_readable(target)
    return {
        "file": file.name,
        "kernel": file.is_kernel,
        "xxh3_128": file.digest,
        "backup": backup,
        "backup_xxh3_128": backup_digest,
        "sources": [
            _source_fields(paths.relative(path), source) for path, source in sources.items()
        ],
        "why": file.why,
    }


def _source_fields(path: str, source: InputFile) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "path": path,
        "size": source.fingerprint[0],
        "xxh3_128": source.digest,
    }
    if source.lines_digest is not None:
        fields |= {"lines_digest": f"{source.lines_digest:016x}", "ctime_ns": source.ctime_ns}
    return fields
