"""Writing one folder's results: in place, under `-o DIR`, or nowhere in a dry run."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.results import Change, Result
from tracefix.storage.paths import is_inside
from tracefix.storage.staging import InputFile, Staged, copy_to_temp_file, stage, write_temp_file
from tracefix.storage.transaction import Transaction, file_changed_error
from tracefix.trace.containers import ContainerName
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, parse_list
from tracefix.trace.weights import WEIGHTS, renamed_weights


@dataclass
class Destination:
    """Where the results for one trace folder go, and the `Result` that records them."""

    path: Path
    result: Result
    # None if nothing is written, as in a dry run.
    transaction: Transaction | None
    # What comes before a file's name to make it relative to the transaction's folder.
    prefix: str = ""
    # Whether this is another folder than the source, so that unchanged files go there too.
    is_copy: bool = False
    # Why nothing may be written here. Empty if writing is allowed.
    refusal: str = ""
    # Given the name and content of each small file that is written, or would be in a dry run.
    on_write: Callable[[str, bytes], None] | None = None
    # Whether the command writes in other folders too, so that a notice has to name this one.
    is_in_tree: bool = False

    @property
    def staging(self) -> str | None:
        """The folder for temporary files, or None if nothing is written."""
        return self.transaction.staging if self.transaction else None

    @property
    def keeps_backups(self) -> bool:
        """Whether a file that is replaced or removed stays on disk, for `undo`."""
        return self.transaction is not None and self.transaction.keeps_journal

    def allows(self, name: str) -> bool:
        """Return whether a name from a list stays inside the folder."""
        return "/" not in name or is_inside(str(self.path), name)

    def require_writable(self) -> None:
        """Raise if nothing may be written here."""
        if self.refusal:
            raise TracefixError(self.refusal)

    def record_write(self, name: str) -> None:
        """Add a file to the result. A read-only folder is refused only now that it matters."""
        self.require_writable()
        path = str(self.path / name) if os.sep in name else self._path_prefix + name
        self.result.written.append(path)

    @cached_property
    def _path_prefix(self) -> str:
        """What `Path` puts before a name. One `Path` for each of many files would be slow."""
        return str(self.path / "_").removesuffix("_")

    def record_changes(self, changes: Iterable[Change]) -> None:
        """Add changes to the result."""
        folder = str(self.path)
        self.result.changes += (replace(change, folder=folder) for change in changes)

    def add_notices(self, notices: Iterable[str]) -> None:
        """Add notices to the result's report."""
        prefix = f"{self.path}: " if self.is_in_tree else ""
        self.result.report.notices += (prefix + notice for notice in notices)

    def commit(self, files: Iterable[Staged]) -> None:
        """Put staged files in place, through the transaction."""
        if self.transaction and self.staging:
            if self.prefix:
                files = (file._replace(name=self.prefix + file.name) for file in files)
            self.transaction.commit(list(files))

    def remove(self, files: Mapping[str, InputFile], why: list[str]) -> None:
        """Remove files, by name, that committed files have made redundant."""
        if self.transaction and self.staging:
            self.transaction.remove({self.prefix + name: file for name, file in files.items()}, why)

    def write(
        self,
        name: str,
        data: bytes,
        why: list[str],
        sources: Sequence[InputFile],
        like: str | None = None,
    ) -> None:
        """Write a small file that is made from `sources`, with the mode and owner of `like`."""
        self.record_write(name)
        if self.on_write:
            self.on_write(name, data)
        if staging := self.staging:
            path = write_temp_file(staging, lambda file: file.write(data))
            self.commit([stage(name, path, why, like)._replace(sources=tuple(sources))])

    def copy_statistics(self, folder: Folder) -> None:
        """Copy the tracer's statistics files, if this is an output."""
        for name in folder.stats_files:
            self._copy(folder, name)

    def carry_weights(self, folder: Folder, lists: Iterable[KernelList]) -> None:
        """Keep a selection's `weights.csv` with its kernels, which now have the lists' names."""
        listed = (entry.name for listing in lists for entry in listing.kernels)
        if data := renamed_weights(folder, listed):
            path = folder.path_of(WEIGHTS)
            like = None if self.is_copy else path
            self.write(WEIGHTS, data, ["weights"], [InputFile.read(path)], like)
        else:
            self._copy(folder, WEIGHTS)

    def _copy(self, folder: Folder, name: str) -> None:
        path = folder.path_of(name)
        if self.is_copy and os.path.isfile(path) and os.access(path, os.R_OK):
            self.record_write(name)
            if staging := self.staging:
                sources = (InputFile.read(path),)
                staged = stage(name, copy_to_temp_file(staging, path), journal_reasons([]))
                self.commit([staged._replace(sources=sources)])

    def write_list(
        self,
        before: KernelList,
        after: KernelList,
        changes: list[Change],
        folder: Folder,
        raw_folder: Folder | None = None,
    ) -> KernelList:
        """Write a list if it has changed or is not here yet, and return the list as it now is.

        `before` was read in `folder`. The raw lists are there too, unless `raw_folder` is given.
        """
        is_unchanged = _is_stored_as(before, after)
        is_of_use = after.exists and (after.kernels or before.exists)
        if before.fault or not is_of_use or (is_unchanged and not self.is_copy):
            return before
        if not is_unchanged:
            self.record_changes(changes)
        raw_folder = raw_folder or folder
        sources = list_as_read(folder, before)
        if raw_list := raw_folder.raw_lists.get(after.context):
            sources += list_as_read(raw_folder, raw_list)
        like = folder.path_of(before.name) if before.exists and not self.is_copy else None
        data = after.to_bytes()
        self.write(after.name, data, journal_reasons(changes), sources, like)
        return parse_list(after.name, data)


def journal_reasons(changes: list[Change]) -> list[str]:
    """Return what the journal says about why a file was written."""
    return [f"{change.rule}: {change.what}" for change in changes] or ["copied"]


def list_as_read(folder: Folder, listing: KernelList) -> list[InputFile]:
    """Return a list's file, if it has one. Raise if it was edited or made since it was read."""
    path = folder.path_of(listing.name)
    if not listing.exists and os.path.lexists(path) and listing.name not in folder.files:
        raise file_changed_error(path)
    if listing.digest is None:
        return []
    if not os.path.exists(path) or (file := InputFile.read(path)).digest != listing.digest:
        raise file_changed_error(path)
    return [file]


def lists_as_read(folder: Folder) -> list[InputFile]:
    """Return the files of all of a folder's lists. See `list_as_read`."""
    return [file for listing in folder.lists for file in list_as_read(folder, listing)]


def _is_stored_as(on_disk: KernelList, wanted: KernelList) -> bool:
    is_clean = on_disk.exists and not on_disk.fragment and on_disk == on_disk.normalised()
    return is_clean and (wanted is on_disk or on_disk.to_bytes() == wanted.to_bytes())


def conversion_change(name: str, container: ContainerName) -> Change:
    """Return the change that reports a kernel's new container."""
    return Change("convert", name, f"wrote {{count}} kernel{{s}} as {container}")
