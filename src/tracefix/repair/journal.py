"""The record of one writing command, under `.tracefix/NNNN/`. docs/backups.md has the format."""

import json
import os
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tracefix.errors import TracefixError
from tracefix.repair.places import inside, numbered, own, resolved
from tracefix.repair.staging import Staged, make_folder, sync, write_draft
from tracefix.trace.files import read_small

FORMAT = 1
_FINISHED, _UNFINISHED = "journal.jsonl", "unfinished.jsonl"
_LARGEST = 1 << 30


class Record(NamedTuple):
    """Written before the change that it tells of, which may therefore never have been made."""

    folder: str
    name: str
    # Where the original is, if there was one.
    backup: str | None
    digest: str
    # The other file that this one was made from, and its size then.
    needs: str | None
    needs_size: int | None

    @property
    def target(self) -> str:
        """Looked up each time, since putting one backup in place may add a link on the way."""
        return inside(self.folder, self.name)

    @property
    def is_saved(self) -> bool:
        return self.backup is not None and os.path.lexists(self.backup)

    def why_only_copy(self) -> str | None:
        """Why undoing this would delete what exists nowhere else."""
        if self.needs is None:
            return None
        is_gone = not os.path.exists(self.needs)
        if not is_gone and self.needs_size in (None, os.path.getsize(self.needs)):
            return None
        if not os.path.lexists(self.target) or (self.backup and not self.is_saved):
            return None
        return f"{os.path.normpath(self.needs)} has been {'deleted' if is_gone else 'changed'}"

    def roll_back_half_step(self) -> None:
        """A stop between saving an original and replacing it leaves it twice, or only saved."""
        if self.backup is None or not self.is_saved:
            return
        target = self.target
        if not os.path.lexists(target):
            make_folder(os.path.dirname(target))
            os.rename(self.backup, target)
        elif os.path.samestat(os.lstat(self.backup), os.lstat(target)):
            os.unlink(self.backup)


def journal_numbers(folder: str) -> list[int]:
    backups = own(folder)
    names = os.listdir(backups) if os.path.isdir(backups) else []
    return sorted(int(name) for name in names if re.fullmatch(r"[0-9]{4}|[1-9][0-9]{4,17}", name))


class Journal:
    def __init__(self, folder: str, number: int) -> None:
        self.folder, self.number = folder, number
        name = f"{number:04d}"
        self.path, self.originals = own(folder, name), own(folder, name, "files")
        self.is_finished = os.path.lexists(own(folder, name, _FINISHED))
        self.file = own(folder, name, _FINISHED if self.is_finished else _UNFINISHED)
        # Both are empty until something is recorded.
        self.command = self.key = ""
        self.records: list[Record] = []
        self._whole_lines = b""
        self._is_open = False
        if os.path.lexists(self.file):
            self._read()

    @classmethod
    def latest(cls, folder: str) -> "Journal | None":
        numbers = journal_numbers(folder)
        return cls(folder, numbers[-1]) if numbers else None

    def _read(self) -> None:
        # A line without its newline was being written at a crash, and nothing was done on it.
        lines, newline, torn = read_small(self.file, _LARGEST).rpartition(b"\n")
        self._whole_lines = lines + newline
        for number, line in enumerate(self._whole_lines.splitlines(), 1):
            try:
                if number == 1:
                    self._read_heading(json.loads(line))
                else:
                    self.records.append(self._record(json.loads(line)))
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise TracefixError(
                    f"{self.file}:{number}: the record is damaged ({error}); the originals are in "
                    f"{self.originals}"
                ) from error
        if self.is_finished and (torn or not lines):
            raise TracefixError(f"{self.file} is cut short; the originals are in {self.originals}")

    def _read_heading(self, fields: dict[str, Any]) -> None:
        if (version := fields["format"]) != FORMAT:
            raise TracefixError(f"{self.file} has format {version}: it needs a newer tracefix")
        self.command, self.key = str(fields["command"]), str(fields["key"])

    def _record(self, fields: dict[str, Any]) -> Record:
        name, backup, needs = fields["file"], fields["backup"], fields["needs"]
        if backup is not None and not re.fullmatch(r"[0-9]+-[^/\0]*", backup):
            raise ValueError(f"{backup!r} is not the name of a backup")
        inside(self.folder, name)
        return Record(
            self.folder,
            name,
            backup and os.path.join(self.originals, backup),
            fields["xxh3_128"],
            None if needs is None else os.path.join(self.folder, needs),
            fields.get("needs_size"),
        )

    def open(self, command: str, key: str, staging: str) -> None:
        """Put the whole lines so far, or else a heading, in a new file. The old one may end in a
        torn line, or be a hard link into another copy of the folder."""
        if self._is_open:
            return
        started = datetime.now(UTC).isoformat(timespec="seconds")
        heading = {"format": FORMAT, "command": command, "key": key, "started": started}
        data = self._whole_lines or _line(heading)
        draft = write_draft(staging, lambda file: file.write(data))
        sync(draft)
        os.makedirs(self.originals, exist_ok=True)
        os.rename(draft, self.file)
        for path in (self.path, os.path.dirname(self.path), self.folder):
            sync(path)
        self.command, self.key = self.command or command, self.key or key
        self._is_open = True

    def append(self, files: list[Staged]) -> list[Record]:
        """Record what is about to be done, durably."""
        assert self._is_open
        lines = [self._fields(*each) for each in enumerate(files, len(self.records) + 1)]
        with open(self.file, "ab") as journal:
            journal.write(b"".join(map(_line, lines)))
        sync(self.file)
        records = list(map(self._record, lines))
        self.records += records
        return records

    def _fields(self, number: int, file: Staged) -> dict[str, Any]:
        target = inside(self.folder, file.name)
        needs, needs_size = None, None
        if file.source and (source := resolved(file.source[0])) != target:
            needs = os.path.relpath(source, os.path.realpath(self.folder))
            needs_size = file.source[1][0]
        return {
            "file": file.name,
            "backup": numbered(number, file.name) if os.path.lexists(target) else None,
            "xxh3_128": file.digest,
            "needs": needs,
            "needs_size": needs_size,
            "why": file.why,
        }

    def roll_back_half_steps(self) -> None:
        for record in reversed(self.records):
            record.roll_back_half_step()

    def finish(self, staging: str) -> None:
        if self.command:
            self.open(self.command, self.key, staging)
            os.rename(self.file, os.path.join(self.path, _FINISHED))


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"
