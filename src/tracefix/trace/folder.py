"""Trace folders: which lists belong to one, and which launches belong on those."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.trace import names
from tracefix.trace.directory import Directory
from tracefix.trace.kernel_list import Entry, KernelList, kernel_entry, read_list

BACKUPS = ".tracefix"


class Folder(Directory):
    """With `only`, the user named one list or one kernel in it."""

    def __init__(self, path: Path, only: str | None = None) -> None:
        super().__init__(path)
        self.only = only

    def imagined(self, path: Path, files: set[str], lists: list[KernelList]) -> "Folder":
        """The folder as it is, or would be, after a command has written those."""
        later = Folder(path, self.only)
        later.fault, later.files = None, files
        later.lists = later.grouped_lists = lists
        later.rows = self.rows
        return later

    @property
    def target(self) -> str:
        """The path that a command would be given for it."""
        return str(self.path / self.only if self.only else self.path)

    @property
    def is_single_kernel(self) -> bool:
        return self.only is not None and (".trace" in self.only or self.only.endswith(".xz"))

    @cached_property
    def raw_lists(self) -> dict[str, KernelList]:
        """By CUDA context."""
        found = sorted(name for name in self.files if names.is_raw_list(name))
        return {names.context(name): self._read(name) for name in found}

    @cached_property
    def grouped_lists(self) -> list[KernelList]:
        found = (name for name in self.files if names.is_grouped_list(name))
        return [self._read(name) for name in sorted(found)]

    @cached_property
    def named_list(self) -> KernelList:
        assert self.only is not None
        return self._read(self.only)

    def _read(self, name: str) -> KernelList:
        listing = read_list(self.path_of(name))
        last = listing.entries[-1] if listing.entries and not listing.final_newline else None
        # Cut between two suffixes, as in `.trace` for `.traceg`, a name still looks whole.
        if last and last.kind == "kernel" and last.text != self._completed(last.text, name):
            return replace(listing, entries=listing.entries[:-1], fragment=last)
        return listing

    def _completed(self, name: str, list_name: str) -> str:
        if names.is_raw(name) and list_name.endswith(".g"):
            return name + "g"
        return name + ".xz" if not self.has(name) and self.has(name + ".xz") else name

    @cached_property
    def lists_by_context(self) -> dict[str, KernelList]:
        """Each context's grouped list, there or not. The first gets the name `kernelslist.g`."""
        lists = {
            listing.context: listing for listing in reversed(self.grouped_lists) if listing.kernels
        }
        spare = {listing.name: listing for listing in self.grouped_lists if not listing.kernels}
        for context in sorted({names.context(name) for name in self.kernel_files} - set(lists)):
            name = names.MAIN_LIST
            if any(listing.name == name for listing in lists.values()):
                name = f"kernelslist_{context or 'ctx_0x0'}.g"
            lists[context] = replace(
                spare.get(name, KernelList(name, exists=False)), context=context
            )
        return lists

    @cached_property
    def lists(self) -> list[KernelList]:
        """The lists that a simulation of what the user named would take."""
        if self.is_single_kernel:
            return []
        if self.only is not None and not names.is_raw_list(self.only):
            return [self.named_list]
        if (
            self.grouped_lists
            and all(listing.kernels for listing in self.grouped_lists)
            and not self.only
        ):
            return self.grouped_lists
        by_context = self.lists_by_context
        if self.only is not None and names.context(self.only) in by_context:
            return [by_context[names.context(self.only)]]
        lists = {listing.name: listing for listing in [*self.grouped_lists, *by_context.values()]}
        # Upstream writes a list for a context that only copied, which nobody would simulate.
        used = {listing.name for listing in by_context.values()} or {names.MAIN_LIST}
        wanted = [
            item for item in lists.values() if item.kernels or item.fault or item.name in used
        ]
        return wanted or [KernelList(names.MAIN_LIST, exists=False)]

    def launches(self, context: str) -> tuple[list[Entry], bool]:
        """All that the tracer listed, under the names of the files that are there, and whether
        the copies are among them. Where the raw list is absent or cut, file names stand in."""
        raw_list = self.raw_lists.get(context)
        entries = list(raw_list.entries) if raw_list else []
        whole = bool(raw_list and raw_list.kernels and not raw_list.fragment)
        if not whole:
            entries += map(kernel_entry, self._files_after(entries, context))
        return [self.on_disk(entry) for entry in entries if entry.kind != "other"], whole

    def _files_after(self, entries: list[Entry], context: str) -> list[str]:
        last = max((names.number(e.name) or 0 for e in entries if e.kind == "kernel"), default=-1)
        later = (
            name
            for name in self.kernel_files
            if names.context(name) == context and (names.number(name) or 0) > last
        )
        return list({names.stem(name): name for name in later}.values())

    def on_disk(self, entry: Entry) -> Entry:
        if entry.kind != "kernel":
            return entry
        raw = self.raw_file(entry.name) or entry.name
        name = self.grouped_file(raw) or names.grouped_name(raw, names.container_of(raw))
        return kernel_entry(name)

    def launches_after(self, listing: KernelList) -> list[Entry]:
        """What the tracer launched after the end of this list."""
        entries, _ = self.launches(listing.context)
        if not listing.kernels:
            return entries
        last = max(names.number(entry.name) or 0 for entry in listing.kernels)
        done = [
            i
            for i, e in enumerate(entries)
            if e.kind == "kernel" and (names.number(e.name) or 0) <= last
        ]
        later = entries[done[-1] + 1 :] if done else entries
        copied = len(listing.trailing_copies)
        return [entry for i, entry in enumerate(later) if i >= copied or entry.kind == "kernel"]

    def never_grouped(self, listing: KernelList) -> list[str]:
        """Raw files that a list would go on with, had grouping not been interrupted."""
        if listing.kernels and not listing.fragment and listing.context not in self.raw_lists:
            return []
        later = (entry.name for entry in self.launches_after(listing) if entry.kind == "kernel")
        return [raw for name in later if not self.has(name) and (raw := self.raw_file(name))]


def default_path() -> Path:
    return Path("traces" if os.path.isdir("traces") else ".")


def find_folders(given: str | os.PathLike[str] | None, nested: bool = False) -> list[Folder]:
    """The trace folders at or below a path. `nested` also looks inside those that it finds."""
    path = default_path() if given is None else Path(given)
    try:
        os.stat(path)
    except OSError as error:
        raise TracefixError(f"{path}: {error.strerror}") from error
    if not path.is_dir():
        return [Folder(path.parent, path.name)]
    return list(_walk(path, nested)) or [Folder(path)]


def _walk(path: Path, nested: bool) -> Iterator[Folder]:
    pending, seen = [path], set()
    while pending:
        folder = Folder(pending.pop())
        identity = os.path.realpath(folder.path)
        if identity in seen:
            continue
        seen.add(identity)
        if _holds_traces(folder):
            yield folder
            if not nested:
                continue
        pending += (folder.path / name for name in reversed(folder.subfolders))


def _holds_traces(folder: Folder) -> bool:
    """One that cannot be listed may, so it is reported and not passed over."""
    return folder.fault is not None or any(
        (name.startswith("kernel") and (names.is_grouped(name) or names.is_raw(name)))
        or names.is_grouped_list(name)
        or names.is_raw_list(name)
        for name in folder.files
    )
