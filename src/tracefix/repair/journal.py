"""The record of one writing command, under `.tracefix/NNNN/`. docs/backups.md has the format."""

import json
import os
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tracefix.errors import TracefixError
from tracefix.repair.staging import Staged, sync
from tracefix.trace.files import read_small
from tracefix.trace.folder import BACKUPS

FORMAT = 1
_FINISHED, _UNFINISHED = "journal.jsonl", "unfinished.jsonl"
_LARGEST = 1 << 30


class Record(NamedTuple):
    """Written before the change that it tells of, which may therefore never have been made."""

    target: str
    # Where the original is, if there was one.
    backup: str | None
    digest: str
    needs: str | None


def inside(folder: str, name: str) -> str:
    """The path of a name that leads nowhere but into the folder, and not into its backups."""
    root = os.path.realpath(folder)
    parent, base = os.path.split(os.path.join(root, name))
    parent = os.path.realpath(parent) if "\0" not in name else ""
    path = os.path.join(parent, base)
    relative = os.path.relpath(path, root).split(os.sep)[0] if parent else ".."
    if base in ("", ".", "..") or relative in ("..", BACKUPS):
        raise TracefixError(f"{name!r} leads outside {folder}, so it is not written")
    return path


def real_folder(path: str) -> str:
    """One of our own folders, which a downloaded trace could have made a link to anywhere."""
    if os.path.islink(path):
        raise TracefixError(f"{path} is a symbolic link, and backups are not kept through one")
    return path


class Journal:
    def __init__(self, folder: str, number: int) -> None:
        self.folder, self.number = folder, number
        self.path = real_folder(os.path.join(folder, BACKUPS, f"{number:04d}"))
        self.originals = real_folder(os.path.join(self.path, "files"))
        self.is_finished = os.path.lexists(os.path.join(self.path, _FINISHED))
        self.file = os.path.join(self.path, _FINISHED if self.is_finished else _UNFINISHED)
        self.heading: dict[str, Any] = {}
        self.records: list[Record] = []
        self._size = 0
        if os.path.lexists(real_folder(self.file)):
            self._read()

    @classmethod
    def latest(cls, folder: str) -> "Journal | None":
        backups = real_folder(os.path.join(folder, BACKUPS))
        names = os.listdir(backups) if os.path.isdir(backups) else []
        numbers = [int(name) for name in names if re.fullmatch(r"[0-9]{4,9}", name)]
        return cls(folder, max(numbers)) if numbers else None

    def _read(self) -> None:
        # A line without its newline was being written at a crash, and nothing was done on it.
        *lines, torn = read_small(self.file, _LARGEST).split(b"\n")
        self._size = sum(map(len, lines)) + len(lines)
        for number, line in enumerate(lines, 1):
            try:
                fields = json.loads(line)
                if number > 1:
                    self.records.append(self._record(fields))
                elif (version := fields["format"]) == FORMAT:
                    self.heading = fields
                else:
                    raise TracefixError(
                        f"{self.file} has format {version}: it needs a newer tracefix"
                    )
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise TracefixError(
                    f"{self.file}:{number}: the record is damaged ({error}); the originals are in "
                    f"{self.originals}"
                ) from error
        if torn and self.is_finished:
            raise TracefixError(f"{self.file} is cut short; the originals are in {self.originals}")

    def _record(self, fields: dict[str, Any]) -> Record:
        backup, needs = fields["backup"], fields["needs"]
        if backup is not None and not re.fullmatch(r"[0-9]+-[^/\0]*", backup):
            raise ValueError(f"{backup!r} is not the name of a backup")
        return Record(
            inside(self.folder, fields["file"]),
            backup and os.path.join(self.originals, backup),
            fields["xxh3_128"],
            needs and os.path.join(self.folder, needs),
        )

    def append(self, command: str, key: str, files: list[Staged]) -> list[Record]:
        """Record what is about to be done, durably."""
        lines: list[dict[str, Any]] = []
        if not self.heading:
            started = datetime.now(UTC).isoformat(timespec="seconds")
            self.heading = {"format": FORMAT, "command": command, "key": key, "started": started}
            lines.append(self.heading)
        records = []
        for number, file in enumerate(files, len(self.records) + 1):
            exists = os.path.lexists(inside(self.folder, file.name))
            backup = f"{number}-{os.path.basename(file.name)[:200]}" if exists else None
            needs = file.needs and os.path.relpath(
                os.path.join(
                    os.path.realpath(os.path.dirname(file.needs)), os.path.basename(file.needs)
                ),
                os.path.realpath(self.folder),
            )
            lines.append(
                {
                    "file": file.name,
                    "backup": backup,
                    "xxh3_128": file.digest,
                    "needs": needs,
                    "why": file.why,
                }
            )
            records.append(self._record(lines[-1]))
        data = "".join(json.dumps(line) + "\n" for line in lines).encode()
        os.makedirs(self.originals, exist_ok=True)
        with open(self.file, "ab") as journal:
            journal.truncate(self._size)
            journal.write(data)
        for path in (self.file, self.path, os.path.dirname(self.path), self.folder)[
            : 1 if self._size else 4
        ]:
            sync(path)
        self._size += len(data)
        self.records += records
        return records

    def finish(self) -> None:
        os.rename(self.file, os.path.join(self.path, _FINISHED))


def roll_back_half_step(record: Record) -> None:
    """A crash between saving an original and replacing it leaves it saved twice, or only saved."""
    if record.backup is None or not os.path.lexists(record.backup):
        return
    if not os.path.lexists(record.target):
        os.rename(record.backup, record.target)
    elif os.path.samestat(os.lstat(record.backup), os.lstat(record.target)):
        os.unlink(record.backup)
