"""The workflow of `convert` without an output folder.

A kernel is replaced in three steps: its new file is put beside it, the lists are changed to name
that file, and the original is removed. The lists thus name complete files at every moment.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.file_finding import FileFinding
from tracefix.checker.verdicts import add_verdict
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.display import plural, shell_word
from tracefix.errors import TracefixError
from tracefix.export.conversion import add_sizes, stored_size
from tracefix.export.kernels import ExportContext, kernel_tasks, listed_launches, unwritable
from tracefix.export.replacement import Replacement, refused, replace_batch
from tracefix.parallel.runner import Runner
from tracefix.results import Change
from tracefix.storage.journal import journal_numbers
from tracefix.storage.output import Destination, list_as_read
from tracefix.storage.paths import resolved
from tracefix.storage.staging import InputFile
from tracefix.trace import names
from tracefix.trace.containers import ContainerName
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, read_list
from tracefix.trace.reader import kernel_file_in

# Without backups, the lists are rewritten whenever the kernels that wait for that are this many
# times their size. Doing it for every batch of 70,000 small kernels would take quadratic time.
_KERNEL_BYTES_PER_LIST_BYTE = 16


def link_targets(folders: Iterable[Folder]) -> set[str]:
    """Return every path that a symbolic link in these folders leads to or through."""
    targets: set[str] = set()
    for folder in folders:
        for path in map(folder.path_of, folder.files):
            with suppress(OSError):  # This ends the chain at the first path that is not a link.
                while (path := _follow(path)) not in targets:
                    targets.add(path)
    return targets


def _follow(link: str) -> str:
    return resolved(os.path.join(os.path.dirname(link), os.readlink(link)))


def convert_in_place(
    folder: Folder,
    destination: Destination,
    container: ContainerName,
    runner: Runner,
    root: str,
    linked: set[str],
) -> None:
    """Replace a folder's kernels with files in that container. The paths in `linked` are kept."""
    conversion = _InPlaceConversion(folder, destination, container, linked)
    findings, kernels = conversion.run(runner)
    checked = FolderFindings(folder, BUILT_IN_ONLY, findings, kernels)
    add_verdict(destination.result.report, checked, root)


class _InPlaceConversion:
    """The conversion of one folder."""

    def __init__(
        self, folder: Folder, destination: Destination, container: ContainerName, linked: set[str]
    ) -> None:
        self._folder, self._destination = folder, destination
        self._container, self._linked = container, linked
        files = {name: folder.grouped_file(name) or name for name in listed_launches(folder)}
        self._wanted = list(dict.fromkeys(files.values()))
        # A list may name a kernel with another suffix than its file has.
        self._misnamed = {name: file for name, file in files.items() if name != file}
        self._lists = _all_lists(folder)
        self._list_bytes = sum(len(listing.to_bytes()) for listing in self._lists)
        # By the original's name.
        self._results: dict[str, Replacement] = {}
        # The originals whose new files are in place, but not yet listed, and the size of both.
        self._waiting: list[str] = []
        self._waiting_bytes = 0
        self._kept: list[str] = []

    def run(self, runner: Runner) -> tuple[list[FileFinding], int]:
        """Convert the kernels. Return the errors, and the number of kernels."""
        folder, destination, wanted = self._folder, self._destination, self._wanted
        first_written = len(destination.result.written)
        size_before = stored_size(folder.absolute, wanted)
        originals = self._convertible([*wanted, *self._left_behind(wanted)])
        if any(self._new_name(name) != name for name in originals):
            destination.require_writable()
        if destination.staging:
            self._convert(originals, destination.staging, runner)
        self._switch_lists()
        destination.carry_weights(folder, self._lists)

        for name in originals:
            destination.record_changes(self._result(name).changes)
        written = destination.result.written
        written[first_written:] = sorted(set(written[first_written:]), key=_by_launch)
        destination.add_notices(self._notices())
        results = list(map(self._result, wanted))
        final = [result.name for result in results]
        add_sizes(destination, size_before, final)
        return [result.error for result in results if result.error], len(set(final))

    def _new_name(self, name: str) -> str:
        return names.grouped_name(name, self._container)

    def _result(self, name: str) -> Replacement:
        return self._results.get(name) or Replacement(name)

    def _left_behind(self, wanted: list[str]) -> list[str]:
        """Return other files of the converted kernels, such as an interrupted run leaves."""
        converted = (name for name in wanted if name == self._new_name(name))
        others = (
            names.stem(name) + suffix
            for name in filter(self._folder.has, converted)
            for suffix in names.GROUPED_SUFFIXES
        )
        return sorted(set(filter(self._folder.has, others)) - set(wanted), key=names.launch_order)

    def _convertible(self, originals: list[str]) -> list[str]:
        """Return the originals that workers may convert, and record why the others may not be."""
        claims = Counter(self._new_name(name) for name in originals if self._new_name(name) != name)
        for name in originals:
            new_name = self._new_name(name)
            if error := unwritable(self._folder, name, self._destination):
                self._results[name] = Replacement(name, error=error)
            elif claims[new_name] > 1 and not self._folder.has(new_name):
                self._results[name] = refused(name, f"another file would become {new_name} too")
        return [name for name in originals if name not in self._results]

    def _convert(self, originals: list[str], staging: str, runner: Runner) -> None:
        destination = self._destination
        context = ExportContext(BUILT_IN_ONLY.rule_config, staging, self._container)
        files = [kernel_file_in(self._folder, name) for name in originals]
        for task, batch in runner.run(kernel_tasks(replace_batch, files, context, runner)):
            destination.commit(result.staged for result in batch if result.staged)
            for file, result in zip(task.tag, batch, strict=True):
                self._results[file.name] = result
                if result.staged:
                    destination.record_write(result.name)
                if result.name != file.name:
                    self._waiting.append(file.name)
                    self._waiting_bytes += file.size
                    self._waiting_bytes += stored_size(self._folder.absolute, [result.name])
            # With backups no space would be freed, and each version of a list would be saved.
            is_worth_it = self._waiting_bytes >= _KERNEL_BYTES_PER_LIST_BYTE * self._list_bytes
            if is_worth_it and not destination.keeps_backups:
                self._switch_lists()

    def _switch_lists(self) -> None:
        """Make the lists name the new files that are in place, and then remove their originals."""
        new_names = {name: self._results[name].name for name in self._waiting}
        new_names |= {name: self._result(file).name for name, file in self._misnamed.items()}
        self._lists = [self._write_list(listing, new_names) for listing in self._lists]
        redundant: dict[str, InputFile] = {}
        for name in self._waiting:
            original = self._results[name].redundant
            if original and resolved(original.path) not in self._linked:
                redundant[name] = original
            else:
                self._kept.append(name)
        if redundant:
            self._destination.remove(redundant, [f"convert: replaced with {self._container}"])
        for name in redundant:
            if not (result := self._results[name]).staged:
                change = Change("convert", name, "removed {count} file{s} already converted")
                self._results[name] = result._replace(changes=[change])
        self._waiting, self._waiting_bytes = [], 0

    def _write_list(self, listing: KernelList, new_names: dict[str, str]) -> KernelList:
        # This raises if the list has been edited, since it may then name any original.
        sources = list_as_read(self._folder, listing)
        if (renamed := listing.renamed(new_names)) == listing:
            return listing
        data, path = renamed.to_bytes(), self._folder.path_of(listing.name)
        self._destination.write(listing.name, data, ["convert: renamed kernels"], sources, path)
        return replace(renamed, digest=digest_of_chunks([data]))

    def _notices(self) -> Iterator[str]:
        folder = self._folder
        listed = set(self._wanted)
        differing = [
            name for name, result in self._results.items() if result.error and name not in listed
        ]
        if kept := sorted([*self._kept, *differing], key=names.launch_order):
            yield (
                f"kept {plural(len(kept), 'original')} beside the converted kernels, starting with "
                f"{folder.path / kept[0]}. An original is kept if the new file does not give back "
                "every byte of it, or if a symbolic link leads to it"
            )
        is_changed = any(result.redundant for result in self._results.values())
        if is_changed and not self._destination.keeps_backups and journal_numbers(folder.absolute):
            yield (
                "the backups of earlier commands have the kernels' old names, so those commands "
                "can no longer be undone. To delete them, run: "
                f"tracefix clean {shell_word(str(folder.path))}"
            )


def _by_launch(path: str) -> tuple[bool, tuple[int, str]]:
    """Return a key that sorts kernels by launch and before other files, for any `--jobs`."""
    name = os.path.basename(path)
    return not names.has_kernel_suffix(name), names.launch_order(name)


def _all_lists(folder: Folder) -> list[KernelList]:
    """Return every list that may name a kernel: those being converted, and any other `*.g`.

    Links come first, because writing a link's target would look like an edit of the link.
    """
    lists = {listing.name: listing for listing in folder.lists}
    for name in sorted(folder.files - lists.keys()):
        if name.endswith(".g") and os.path.isfile(folder.path_of(name)):
            listing = lists[name] = read_list(folder.path_of(name))
            if listing.fragment or listing.unreadable:
                raise TracefixError(
                    f"{folder.path / name} {listing.fault or 'is truncated'}, so it cannot be "
                    "given the kernels' new names. Repair it or move it away, or use -o DIR"
                )
    return sorted(lists.values(), key=lambda each: not os.path.islink(folder.path_of(each.name)))
