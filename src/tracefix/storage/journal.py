"""The record of one writing command, under `.tracefix/NNNN/`. docs/backups.md has the format."""

import json
import os
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tracefix.errors import TracefixError
from tracefix.storage.paths import BatchPaths, backup_path
from tracefix.storage.records import Record, field_of, parse_record, record_fields
from tracefix.storage.snapshot import Snapshot
from tracefix.storage.staging import Staged, make_shared_folder, share_like, sync, write_temp_file
from tracefix.trace.files import read_small

# The version of the journal format that is written.
FORMAT = 2
_READABLE_FORMATS = (1, 2)
_FINISHED = "journal.jsonl"
_UNFINISHED = "unfinished.jsonl"
_SUPERSEDED = "superseded"
# The subfolder that holds a journal's backups.
ORIGINALS = "files"
_MAX_BYTES = 1 << 30
_encode = json.JSONEncoder(check_circular=False).encode


class Run(NamedTuple):
    """One run of a command that writes. Its journals in all folders of a tree share the id."""

    # Such as "repair".
    command: str
    # Empty in journals of format 1.
    id: str = ""
    # For a command that writes an output folder, a digest of its sources and flags. Else empty.
    key: str = ""

    @property
    def label(self) -> str:
        """The command's name for a report. A journal without a heading has none."""
        return self.command or "an interrupted command"


def journal_name(number: int) -> str:
    """Return the name of a journal's folder in `.tracefix/`."""
    return f"{number:04d}"


def journal_numbers(folder: str) -> list[int]:
    """Return the numbers of a folder's journals, oldest first."""
    backups = backup_path(folder)
    names = os.listdir(backups) if os.path.isdir(backups) else []
    return sorted(int(name) for name in names if re.fullmatch(r"[0-9]{4}|[1-9][0-9]{4,17}", name))


def readable_records(folder: str) -> list[Record]:
    """Return the records of a folder's journals, oldest first, for use as evidence.

    They stop at the first journal that cannot be read. The commands that need it report that.
    """
    records: list[Record] = []
    with suppress(OSError, TracefixError):
        for number in journal_numbers(folder):
            records += Journal(folder, number).records
    return records


class Journal:
    """One command's journal in one folder: a heading, and a record for each file written."""

    def __init__(self, folder: str, number: int) -> None:
        """Read the journal with this number, if it exists. Raise TracefixError if it is damaged."""
        self.folder = folder
        self.number = number
        name = journal_name(number)
        # The journal's own folder, and its subfolder of backups.
        self.path = backup_path(folder, name)
        self.originals = backup_path(folder, name, ORIGINALS)
        self.is_finished = os.path.lexists(backup_path(folder, name, _FINISHED))
        self.file = backup_path(folder, name, _FINISHED if self.is_finished else _UNFINISHED)
        # The command is empty until something is recorded.
        self.run = Run("")
        self.started: datetime | None = None
        self.snapshot: Snapshot | None = None
        self._records: list[Record] = []
        # The heading and the records as they are stored, with any fields that we do not know.
        self._lines: list[bytes] = []
        self._is_open = False
        # The next backup's name starts with a higher number than this.
        self._last_number = 0
        if os.path.lexists(self.file):
            self._read()

    @classmethod
    def latest(cls, folder: str) -> "Journal | None":
        """Return a folder's newest journal, or None if it has none."""
        numbers = journal_numbers(folder)
        return cls(folder, numbers[-1]) if numbers else None

    @property
    def records(self) -> list[Record]:
        """The records, oldest first. Those that this command added are parsed only now."""
        for line in self._lines[1 + len(self._records) :]:
            self._add_record(json.loads(line))
        return self._records

    def _read(self) -> None:
        # A line without its newline was being written at a crash, so its change was never made.
        *self._lines, partial_line = read_small(self.file, _MAX_BYTES).split(b"\n")
        for number, line in enumerate(self._lines, 1):
            try:
                if number == 1:
                    self._read_heading(json.loads(line))
                else:
                    self._add_record(json.loads(line))
            except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
                raise TracefixError(
                    f"{self.file}:{number}: this journal line is damaged ({error}). "
                    f"The original files are in {self.originals}"
                ) from error
        if self.is_finished and (partial_line or not self._lines):
            raise TracefixError(
                f"{self.file} is truncated. The original files are in {self.originals}"
            )

    def _read_heading(self, fields: dict[str, Any]) -> None:
        if (version := fields["format"]) not in _READABLE_FORMATS:
            raise TracefixError(
                f"{self.file} has journal format {version}, which needs a newer tracefix"
            )
        self.run = Run(str(fields["command"]), str(fields.get("run", "")), str(fields["key"]))
        if "started" in fields:
            self.started = datetime.fromisoformat(field_of(fields, "started", str)).astimezone(UTC)
        if fields.get("snapshot") is not None:
            self.snapshot = Snapshot.from_fields(fields["snapshot"])

    def _add_record(self, fields: dict[str, Any]) -> None:
        self._records.append(parse_record(fields, self.folder, self.originals))
        backup_number = int((fields["backup"] or "0").partition("-")[0])
        self._last_number = max(self._last_number, len(self._records), backup_number)

    def open(self, run: Run, staging: str) -> None:
        """Start the journal for this run, or let the run take over an unfinished one."""
        if self._is_open:
            return
        if not self.records:
            self.snapshot = Snapshot.of_folder(self.folder)
        self.run = run
        self._write_heading(staging)
        self._is_open = True

    def renew_snapshot(self, staging: str) -> None:
        """Describe the folder as it is now, if the journal has been started."""
        if self._is_open:
            self.snapshot = Snapshot.of_folder(self.folder)
            self._write_heading(staging)

    def _write_heading(self, staging: str) -> None:
        self.started = datetime.now(UTC)
        heading = {
            "format": FORMAT,
            "command": self.run.command,
            "key": self.run.key,
            "run": self.run.id,
            "started": self.started.isoformat(timespec="microseconds"),
            "snapshot": self.snapshot and self.snapshot._asdict(),
        }
        self._lines[:1] = [json.dumps(heading).encode()]
        self._replace_file(self._lines, staging)

    def _replace_file(self, lines: list[bytes], staging: str) -> None:
        """Replace the journal's file with these lines, atomically and durably.

        The old file is not appended to, because it may end in a partial line, or be a hard link
        that a copy of the folder shares.
        """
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

    def append(self, files: Mapping[str, Staged], paths: BatchPaths) -> dict[str, str]:
        """Durably record that these files are about to be put at these resolved paths.

        Return the path for the backup of each of those that exists.
        """
        assert self._is_open
        lines, backups = [], {}
        for number, (target, file) in enumerate(files.items(), self._last_number + 1):
            fields = record_fields(file, target, paths, number)
            lines.append(_encode(fields).encode())
            if fields["backup"]:
                backups[target] = os.path.join(self.originals, fields["backup"])
        with open(self.file, "ab") as journal:
            journal.write(b"\n".join([*lines, b""]))
        sync(self.file)
        self._lines += lines
        self._last_number += len(lines)
        return backups

    def roll_back_half_steps(self) -> None:
        """Roll back each replacement that stopped after its backup was made, newest first."""
        for record in reversed(self.records):
            record.roll_back_half_step()

    def finish(self, staging: str) -> None:
        """Mark the command as ended, so that no later run adds to its journal."""
        if self.run.command:
            if not self._is_open:
                self._replace_file(self._lines, staging)
            os.rename(self.file, os.path.join(self.path, _FINISHED))

    @property
    def is_superseded(self) -> bool:
        """Whether a later command has deleted kernels without recording that."""
        return os.path.lexists(os.path.join(self.path, _SUPERSEDED))

    def mark_superseded(self, staging: str) -> None:
        """Durably make `is_superseded` true."""
        if not self.is_superseded:
            empty_file = write_temp_file(staging, lambda _: None)
            os.rename(empty_file, os.path.join(self.path, _SUPERSEDED))
        sync(self.path)

    def forget(self, names: Container[str], staging: str) -> None:
        """Remove the records of these files, whose changes have been undone."""
        pairs = zip(self._lines[1:], self.records, strict=True)
        kept = [line for line, record in pairs if record.name not in names]
        self._replace_file([self._lines[0], *kept], staging)
