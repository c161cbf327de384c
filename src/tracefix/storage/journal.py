"""The record of one writing command, under `.tracefix/NNNN/`. docs/backups.md has the format."""

import json
import os
import re
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tracefix.errors import TracefixError
from tracefix.storage.paths import backup_path
from tracefix.storage.records import Record, field_of, parse_record, record_fields
from tracefix.storage.snapshot import Snapshot
from tracefix.storage.staging import Staged, make_shared_folder, share_like, sync, write_temp_file
from tracefix.trace.files import read_small

FORMAT = 2
_READABLE_FORMATS = (1, 2)
_FINISHED, _UNFINISHED = "journal.jsonl", "unfinished.jsonl"
ORIGINALS = "files"
_MAX_BYTES = 1 << 30


class Run(NamedTuple):
    """One run of a writing command. Its journals in all the folders of a tree share the id."""

    command: str
    # Empty in format 1.
    id: str = ""
    # Empty in place. For an output, a digest of the sources and flags.
    key: str = ""

    @property
    def label(self) -> str:
        """The command's name for a report. A journal without a heading has none."""
        return self.command or "an interrupted command"


def journal_name(number: int) -> str:
    return f"{number:04d}"


def journal_numbers(folder: str) -> list[int]:
    backups = backup_path(folder)
    names = os.listdir(backups) if os.path.isdir(backups) else []
    return sorted(int(name) for name in names if re.fullmatch(r"[0-9]{4}|[1-9][0-9]{4,17}", name))


def readable_records(folder: str) -> list[Record]:
    """Return a folder's records, the oldest first, for use as evidence. A journal that cannot be
    read ends them, and is reported by the commands that need it."""
    records: list[Record] = []
    with suppress(OSError, TracefixError):
        for number in journal_numbers(folder):
            records += Journal(folder, number).records
    return records


class Journal:
    def __init__(self, folder: str, number: int) -> None:
        self.folder, self.number = folder, number
        name = journal_name(number)
        self.path, self.originals = backup_path(folder, name), backup_path(folder, name, ORIGINALS)
        self.is_finished = os.path.lexists(backup_path(folder, name, _FINISHED))
        self.file = backup_path(folder, name, _FINISHED if self.is_finished else _UNFINISHED)
        # The command is empty until something is recorded.
        self.run = Run("")
        self.started: datetime | None = None
        self.snapshot: Snapshot | None = None
        self.records: list[Record] = []
        # The heading and the records as they were read, with any fields that we do not know.
        self._lines: list[bytes] = []
        self._is_open = False
        self._last_number = 0
        if os.path.lexists(self.file):
            self._read()

    @classmethod
    def latest(cls, folder: str) -> "Journal | None":
        numbers = journal_numbers(folder)
        return cls(folder, numbers[-1]) if numbers else None

    def _read(self) -> None:
        # A line without its newline was being written at a crash, and nothing was done on it.
        *self._lines, torn = read_small(self.file, _MAX_BYTES).split(b"\n")
        for number, line in enumerate(self._lines, 1):
            try:
                if number == 1:
                    self._read_heading(json.loads(line))
                else:
                    self._add(json.loads(line))
            except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
                raise TracefixError(
                    f"{self.file}:{number}: the record is damaged ({error}); the originals are in "
                    f"{self.originals}"
                ) from error
        if self.is_finished and (torn or not self._lines):
            raise TracefixError(f"{self.file} is cut short; the originals are in {self.originals}")

    def _read_heading(self, fields: dict[str, Any]) -> None:
        if (version := fields["format"]) not in _READABLE_FORMATS:
            raise TracefixError(f"{self.file} has format {version}: it needs a newer tracefix")
        self.run = Run(str(fields["command"]), str(fields.get("run", "")), str(fields["key"]))
        if "started" in fields:
            self.started = datetime.fromisoformat(field_of(fields, "started", str)).astimezone(UTC)
        if fields.get("snapshot") is not None:
            self.snapshot = Snapshot.from_fields(fields["snapshot"])

    def _add(self, fields: dict[str, Any]) -> Record:
        record = parse_record(fields, self.folder, self.originals)
        self.records.append(record)
        if record.backup:
            self._last_number = max(self._last_number, int(fields["backup"].partition("-")[0]))
        return record

    def open(self, run: Run, staging: str) -> None:
        """Start the journal for this run, or let the run take over an unfinished one."""
        if self._is_open:
            return
        if not self.records:
            self.snapshot = Snapshot.of_folder(self.folder)
        self.run, self.started = run, datetime.now(UTC)
        heading = {
            "format": FORMAT,
            "command": run.command,
            "key": run.key,
            "run": run.id,
            "started": self.started.isoformat(timespec="microseconds"),
            "snapshot": self.snapshot and self.snapshot._asdict(),
        }
        self._replace_file([json.dumps(heading).encode(), *self._lines[1:]], staging)
        self._is_open = True

    def _replace_file(self, lines: list[bytes], staging: str) -> None:
        """The old file may end in a torn line, or be a hard link into a copy of the folder."""
        temp_file = write_temp_file(
            staging, lambda file: file.writelines(line + b"\n" for line in lines)
        )
        share_like(temp_file, self.folder)
        sync(temp_file)
        for path in (self.path, self.originals):
            make_shared_folder(path, self.folder)
        os.rename(temp_file, self.file)
        for path in (self.path, os.path.dirname(self.path), self.folder):
            sync(path)

    def append(self, files: list[Staged]) -> list[Record]:
        """Record what is about to be done, durably."""
        assert self._is_open
        numbered = enumerate(files, max(len(self.records), self._last_number) + 1)
        lines = [record_fields(file, self.folder, number) for number, file in numbered]
        with open(self.file, "ab") as journal:
            journal.write("".join(f"{json.dumps(fields)}\n" for fields in lines).encode())
        sync(self.file)
        return list(map(self._add, lines))

    def roll_back_half_steps(self) -> None:
        for record in reversed(self.records):
            record.roll_back_half_step()

    def finish(self, staging: str) -> None:
        """Mark the command as ended, so that no later run adds to its journal."""
        if self.run.command:
            if not self._is_open:
                self._replace_file(self._lines, staging)
            os.rename(self.file, os.path.join(self.path, _FINISHED))

    def forget(self, names: Container[str], staging: str) -> None:
        """Remove the records of these files, whose changes have been undone."""
        pairs = zip(self._lines[1:], self.records, strict=True)
        kept = [line for line, record in pairs if record.name not in names]
        self._replace_file([self._lines[0], *kept], staging)
