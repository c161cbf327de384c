"""A trace folder and its kernel lists."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from tracefix.trace import names
from tracefix.trace.directory import Directory
from tracefix.trace.files import BOM, first_bytes
from tracefix.trace.kernel_list import Entry, KernelList, read_list
from tracefix.trace.launches import (
    grouped_entry,
    kernel_files_after,
    launches_not_reached,
    traced_launches,
)
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.provenance import LaterRun

# The subfolder in which tracefix keeps journals and backups.
BACKUPS = ".tracefix"
# Any comments and blank space, and then a memcpy or the name of a kernel file.
_LIST_START = lazy_pattern(rb"(#.*\n|\s)*+(MemcpyHtoD,|kernel[^,\s]*\.trace\S*\s*(\n|$))")


class Folder(Directory):
    """A trace folder, with its kernel lists. Each list is read once, when it is first needed.

    `Directory` provides `path`, `files`, `has`, `path_of` and the other facts about file names.
    """

    def __init__(self, path: Path, named_file: str | None = None) -> None:
        super().__init__(path)
        # The name of the one kernel list or kernel that the user gave in place of the folder.
        self.named_file = named_file
        # The CUDA contexts that a command has found to be traced again. Files of the earlier run
        # may still be there.
        self.retraced: dict[str, LaterRun] = {}

    def with_files(self, path: Path, files: set[str], lists: list[KernelList]) -> "Folder":
        """Return the folder as it will be at `path`, once it has these files and lists."""
        later = Folder(path, self.named_file)
        later.fault = None
        later.files = files
        later.lists = later.grouped_lists = lists
        later.rows = self.rows
        return later

    @property
    def target(self) -> str:
        """The path to give a command: that of the folder, or of the file that the user named."""
        return str(self.path / self.named_file if self.named_file else self.path)

    @cached_property
    def named_kind(self) -> Literal["list", "kernel"] | None:
        """The kind of file that the user named, going by its name or else by its content."""
        name = self.named_file
        if not name:
            return None
        if name.startswith("kernelslist") or name.endswith(".g"):
            return "list"
        if names.has_kernel_suffix(name) or name.endswith(names.APPENDED_EXTENSIONS):
            return "kernel"
        start = first_bytes(self.path_of(name)).removeprefix(BOM)
        if start.startswith(b"-kernel name"):
            return "kernel"
        return "list" if _LIST_START.match(start) else None

    @property
    def is_single_kernel(self) -> bool:
        """Whether the user named one kernel file."""
        return self.named_kind == "kernel"

    @cached_property
    def raw_lists(self) -> dict[str, KernelList]:
        """The lists that the tracer wrote, by CUDA context."""
        found = sorted(filter(names.is_raw_list, self.files))
        return {names.context(name): self._read_list(name) for name in found}

    @cached_property
    def grouped_lists(self) -> list[KernelList]:
        """The lists of grouped kernels that exist, in order of name."""
        return [self._read_list(name) for name in sorted(filter(names.is_grouped_list, self.files))]

    @cached_property
    def named_list(self) -> KernelList:
        """The list that the user named. `named_file` must be set."""
        assert self.named_file is not None
        return self._read_list(self.named_file)

    def _read_list(self, name: str) -> KernelList:
        """Read a list, and use the folder's files to tell whether its last line is truncated."""
        listing = read_list(self.path_of(name))
        may_be_truncated = listing.entries and not listing.final_newline and not listing.fragment
        if may_be_truncated and self._last_line_is_truncated(listing):
            return replace(listing, entries=listing.entries[:-1], fragment=listing.entries[-1])
        return listing

    def _last_line_is_truncated(self, listing: KernelList) -> bool:
        """Return whether a last line that looks valid, but has no newline, is truncated.

        A line still looks valid if it ends inside a memcpy's size or a kernel's suffix.
        """
        # A line without a newline is never part of a run of memcpys.
        last = listing.notable_entries[-1]
        if last.kind == "copy":
            return bool(kernel_files_after(self, listing.kernels, listing.context))
        if last.kind != "kernel":
            return False
        if names.is_raw(last.text) and listing.name.endswith(".g"):
            return True  # A grouped suffix starts with the raw one.
        longer_names = (last.text + extension for extension in names.APPENDED_EXTENSIONS)
        return not self.has(last.text) and any(map(self.has, longer_names))

    @cached_property
    def lists_by_context(self) -> dict[str, KernelList]:
        """The grouped list of each CUDA context that has kernels, whether or not it exists.

        The first context without a list gets the name `kernelslist.g`, unless that is taken.
        """
        lists = {
            listing.context: listing for listing in reversed(self.grouped_lists) if listing.kernels
        }
        empty = {listing.name: listing for listing in self.grouped_lists if not listing.kernels}
        for context in sorted({names.context(name) for name in self.kernel_files} - set(lists)):
            name = names.MAIN_LIST
            if any(listing.name == name for listing in lists.values()):
                name = f"kernelslist_{context or 'ctx_0x0'}.g"
            listing = empty.get(name, KernelList(name, exists=False))
            lists[context] = replace(listing, context=context)
        return lists

    @cached_property
    def lists(self) -> list[KernelList]:
        """The grouped lists that a simulation of the folder, or of the named file, would read."""
        if self.is_single_kernel:
            return []
        if self.named_file is not None and not names.is_raw_list(self.named_file):
            named = self.named_list
            return [named if named.kernels else self._with_inferred_context(named)]
        if self.named_file is not None and names.context(self.named_file) in self.lists_by_context:
            return [self.lists_by_context[names.context(self.named_file)]]
        return self._lists_of_all_contexts()

    def _lists_of_all_contexts(self) -> list[KernelList]:
        existing = {listing.name: listing for listing in self.grouped_lists}
        # Upstream also writes a list for a context with only memcpys, which nobody would simulate.
        lists = {
            name: listing for name, listing in existing.items() if listing.kernels or listing.fault
        }
        if names.MAIN_LIST not in lists or len(lists) < len(self.grouped_lists):
            lists = {listing.name: listing for listing in self.lists_by_context.values()} | lists
        if names.MAIN_LIST not in lists:
            # Everybody simulates this list, so it is checked even if the kernels are on another.
            main = existing.get(names.MAIN_LIST, KernelList(names.MAIN_LIST, exists=False))
            lists[main.name] = self._with_inferred_context(main)
        return [lists[name] for name in sorted(lists)]

    def _with_inferred_context(self, listing: KernelList) -> KernelList:
        """Return a list that names no kernel, with the CUDA context whose kernels belong on it."""
        for context, assigned in self.lists_by_context.items():
            if assigned.name == listing.name:
                return replace(listing, context=context)
        return replace(listing, context=listing.context or min(self.lists_by_context, default=""))

    def fallback_list(self, listing: KernelList) -> KernelList | None:
        """Return, for a list without kernels, another list that has its context's kernels."""
        other = self.lists_by_context.get(listing.context)
        return other if other and other.kernels and not listing.kernels else None

    def launches(self, context: str) -> tuple[list[Entry], bool]:
        """Return the entries that a context's grouped list should have, and whether that is sure.

        The second item is False if the raw list is missing or truncated. The entries then come
        partly from the names of the kernel files, and may lack memcpys.
        """
        raw_list, later_run = self.raw_lists.get(context), self.retraced.get(context)
        return traced_launches(self, context, raw_list, later_run)

    def grouped_entry(self, entry: Entry) -> Entry:
        """Return a kernel's entry with the name that its grouped file has, or would be given."""
        return grouped_entry(self, entry)

    def launches_after(self, listing: KernelList) -> list[Entry]:
        """Return the kernels and memcpys that the tracer recorded after the end of this list."""
        if other := self.fallback_list(listing):
            return list(other.entries)
        launches, _ = self.launches(listing.context)
        return launches_not_reached(listing, launches)

    def _kernels_after(self, listing: KernelList) -> list[Entry]:
        """Return the kernels of `launches_after`, without going through the memcpys."""
        if other := self.fallback_list(listing):
            return other.kernels
        context = listing.context
        raw_list = self.raw_lists.get(context)
        only_kernels = raw_list.with_entries(raw_list.kernels) if raw_list else None
        launches, _ = traced_launches(self, context, only_kernels, self.retraced.get(context))
        return launches_not_reached(listing, launches)

    def ungrouped_raw_files(self, listing: KernelList) -> list[str]:
        """Return the raw files that would continue this list, had grouping not been interrupted."""
        if listing.kernels and not listing.fragment and listing.context not in self.raw_lists:
            return []
        later = (entry.name for entry in self._kernels_after(listing))
        return [raw for name in later if not self.has(name) and (raw := self.raw_file(name))]
