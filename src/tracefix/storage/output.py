"""Where a writing command puts each folder's result: in place, under `-o DIR`, or nowhere."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.results import Change, Result
from tracefix.storage.paths import leads_inside
from tracefix.storage.staging import InputFile, Staged, copy_to_temp_file, stage, write_temp_file
from tracefix.storage.transaction import Transaction, changed_meanwhile
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, parse_list


def list_as_read(folder: Folder, listing: KernelList) -> list[InputFile]:
    """Return a list's file, if it has one. Raise if it was edited or made since it was read."""
    path = folder.path_of(listing.name)
    if not listing.exists and os.path.lexists(path) and listing.name not in folder.files:
        raise changed_meanwhile(path)
    if listing.digest is None:
        return []
    if not os.path.exists(path) or (file := InputFile.read(path)).digest != listing.digest:
        raise changed_meanwhile(path)
    return [file]


def lists_as_read(folder: Folder) -> list[InputFile]:
    return [file for listing in folder.lists for file in list_as_read(folder, listing)]


@dataclass
class Destination:
    path: Path
    result: Result
    # None in a dry run.
    transaction: Transaction | None
    # Of names here, within the transaction's folder.
    prefix: str = ""
    is_copy: bool = False
    # Why nothing may be written here.
    refusal: str = ""

    @property
    def staging(self) -> str | None:
        return self.transaction.staging if self.transaction else None

    def allows(self, name: str) -> bool:
        return "/" not in name or leads_inside(str(self.path), name)

    def require_writable(self) -> None:
        if self.refusal:
            raise TracefixError(self.refusal)

    def record_write(self, name: str) -> None:
        """Note that a file is written. A read-only folder is refused only now."""
        self.require_writable()
        self.result.written.append(str(self.path / name))

    def commit(self, files: Iterable[Staged]) -> None:
        if self.transaction and self.staging:
            self.transaction.commit([file._replace(name=self.prefix + file.name) for file in files])

    def write(
        self,
        name: str,
        data: bytes,
        why: list[str],
        sources: Sequence[InputFile],
        like: str | None = None,
    ) -> None:
        """Write a small file that is made from the sources, and from the kernels' names."""
        self.record_write(name)
        if staging := self.staging:
            temp_file = write_temp_file(staging, lambda file: file.write(data))
            self.commit([stage(name, temp_file, why, like)._replace(sources=tuple(sources))])

    def copy_statistics(self, folder: Folder) -> None:
        for name in folder.stats_files if self.is_copy else ():
            if os.path.isfile(path := folder.path_of(name)) and os.access(path, os.R_OK):
                self.record_write(name)
                if staging := self.staging:
                    sources = (InputFile.read(path),)
                    staged = stage(name, copy_to_temp_file(staging, path), ["copied"])
                    self.commit([staged._replace(sources=sources)])

    def record_changes(self, changes: Iterable[Change]) -> None:
        for change in changes:
            change.folder = str(self.path)
            self.result.changes.append(change)


def write_list(
    before: KernelList,
    after: KernelList,
    changes: list[Change],
    folder: Folder,
    destination: Destination,
    raw_source: Folder | None = None,
) -> KernelList:
    """Write a list if it differs, or if the destination lacks it. Returns the list as it now is.

    `before` was read in `folder`. The raw lists are there too, or else in `raw_source`.
    """
    same = _reads_as(before, after)
    is_of_use = after.exists and (after.kernels or before.exists)
    if before.fault or not is_of_use or (same and not destination.is_copy):
        return before
    if not same:
        destination.record_changes(changes)
    why = [f"{change.rule}: {change.what}" for change in changes] or ["copied"]
    like = folder.path_of(before.name) if before.exists and not destination.is_copy else None
    data = after.to_bytes()
    sources = list_as_read(folder, before)
    if raw_list := (raw_source or folder).raw_lists.get(after.context):
        sources += list_as_read(raw_source or folder, raw_list)
    destination.write(after.name, data, why, sources, like)
    return parse_list(after.name, data)


def _reads_as(on_disk: KernelList, wanted: KernelList) -> bool:
    is_plain = on_disk.exists and not on_disk.fragment and on_disk == on_disk.normalised()
    return is_plain and on_disk.to_bytes() == wanted.to_bytes()
