"""Trace folders: which lists belong to one, and which launches belong on those."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from tracefix.trace import names
from tracefix.trace.containers import container_of
from tracefix.trace.directory import Directory
from tracefix.trace.files import first_bytes
from tracefix.trace.header import BOM
from tracefix.trace.kernel_list import Entry, KernelList, kernel_entry, read_list
from tracefix.trace.provenance import LaterRun
from tracefix.trace.reader import read_kernel_start

BACKUPS = ".tracefix"
_LIST_START = re.compile(rb"(#.*\n|\s)*+(MemcpyHtoD,|kernel[^,\s]*\.trace\S*\s*(\n|$))")


class Folder(Directory):
    """With `only`, the user named one list or one kernel in it."""

    def __init__(self, path: Path, only: str | None = None) -> None:
        super().__init__(path)
        self.only = only
        # The CUDA contexts that a command has found to be traced again. Files of the earlier run
        # may still be there.
        self.retraced: dict[str, LaterRun] = {}

    def with_files(self, path: Path, files: set[str], lists: list[KernelList]) -> "Folder":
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

    @cached_property
    def named_kind(self) -> Literal["list", "kernel"] | None:
        """Of the file that the user named: by its name where that tells, else by its start."""
        name = self.only or ""
        if name.startswith("kernelslist") or name.endswith(".g"):
            return "list"
        if ".trace" in name or name.endswith(".xz"):
            return "kernel"
        start = first_bytes(self.path_of(name)).removeprefix(BOM) if name else b""
        if start.startswith(b"-kernel name"):
            return "kernel"
        return "list" if _LIST_START.match(start) else None

    @property
    def is_single_kernel(self) -> bool:
        return self.named_kind == "kernel"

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
        if last and not listing.fragment and self._is_cut_at(last, listing):
            return replace(listing, entries=listing.entries[:-1], fragment=last)
        return listing

    def _is_cut_at(self, last: Entry, listing: KernelList) -> bool:
        """A line cut inside a copy's size, or between two suffixes, still looks whole."""
        if last.kind == "copy":
            return bool(self._files_after(listing.entries, listing.context))
        return last.kind == "kernel" and last.text != self._completed(last.text, listing.name)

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
            named = self.named_list
            return [named if named.kernels else replace(named, context=self._context_of(named))]
        if self.only is not None and names.context(self.only) in self.lists_by_context:
            return [self.lists_by_context[names.context(self.only)]]
        # Upstream writes a list for a context that only copied, which nobody would simulate.
        lists = {each.name: each for each in self.grouped_lists if each.kernels or each.fault}
        if names.MAIN_LIST not in lists or len(lists) < len(self.grouped_lists):
            lists = {each.name: each for each in self.lists_by_context.values()} | lists
        if names.MAIN_LIST not in lists:
            # Everybody simulates this one, so it is judged even where the kernels are on another.
            spare = (each for each in self.grouped_lists if each.name == names.MAIN_LIST)
            main = next(spare, KernelList(names.MAIN_LIST, exists=False))
            lists[main.name] = replace(main, context=self._context_of(main))
        return [lists[name] for name in sorted(lists)]

    def _context_of(self, listing: KernelList) -> str:
        """Of a list that names no kernel."""
        own = (
            context for context, each in self.lists_by_context.items() if each.name == listing.name
        )
        return next(own, listing.context or min(self.lists_by_context, default=""))

    def fallback_list(self, listing: KernelList) -> KernelList | None:
        """For a list without kernels, the other one that has its context's."""
        other = self.lists_by_context.get(listing.context)
        return other if other and other.kernels and not listing.kernels else None

    def launches(self, context: str) -> tuple[list[Entry], bool]:
        """All that the tracer listed, under the names of the files that are there, and whether
        the copies are among them. Where the raw list is absent or cut, file names stand in."""
        raw_list = self.raw_lists.get(context)
        entries = list(raw_list.entries) if raw_list else []
        whole = bool(raw_list and raw_list.kernels and not raw_list.fragment)
        if not whole:
            files = self._files_after(entries, context)
            entries += map(kernel_entry, self._of_latest_run(files, context))
        return [self.on_disk(entry) for entry in entries if entry.kind != "other"], whole

    def _of_latest_run(self, files: list[str], context: str) -> list[str]:
        """Return the kernel files less those that an earlier tracing run evidently left."""
        later_run, raw_list = self.retraced.get(context), self.raw_lists.get(context)
        if later_run is None:
            return files
        if not (later_run.has_kernels or (raw_list and raw_list.kernels)):
            return []  # It died before its first launch.
        if names.stats_name(context) in self.files:
            return list(filter(self.was_traced, files))
        starts = (read_kernel_start(self.path_of(self.raw_file(name) or name)) for name in files)
        return [
            name
            for name, start in zip(files, starts, strict=True)
            if not (start and later_run.excludes(start.header))
        ]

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
        name = self.grouped_file(raw) or names.grouped_name(raw, container_of(raw).name)
        return kernel_entry(name)

    def launches_after(self, listing: KernelList) -> list[Entry]:
        """What the tracer launched after the end of this list."""
        if other := self.fallback_list(listing):
            return other.entries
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
        copied = len(listing.trailing_memcpys)
        return [entry for i, entry in enumerate(later) if i >= copied or entry.kind == "kernel"]

    def never_grouped(self, listing: KernelList) -> list[str]:
        """Raw files that a list would go on with, had grouping not been interrupted."""
        if listing.kernels and not listing.fragment and listing.context not in self.raw_lists:
            return []
        later = (entry.name for entry in self.launches_after(listing) if entry.kind == "kernel")
        return [raw for name in later if not self.has(name) and (raw := self.raw_file(name))]
