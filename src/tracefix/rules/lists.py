"""Rules on whether there is a list, and on its lines."""

from collections.abc import Iterable
from dataclasses import replace

from tracefix.display import plural
from tracefix.rules.common import place_of
from tracefix.rules.contract import REPAIR, ListFix, Problem, Rule
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Source
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place

_CUT_CAUSES = {"kernel": "cut-list", "copy": "cut-copy", "other": "cut-word"}


def what_file_names_lack(folder: Folder, context: str) -> str:
    """What a list loses by being rebuilt without a whole raw list."""
    present = set(map(names.stem, folder.kernel_files))
    traced = (stem for stem, row in folder.rows.items() if row.lines != 0)
    gone = [stem for stem in traced if stem not in present and names.context(stem) == context]
    text = (
        "copies from the host could not be recovered, since no whole raw list is there: the L2 "
        "cache will start colder than it would have"
    )
    if gone:
        text += (
            f". The statistics file names {plural(len(gone), 'traced kernel')} with no file, from "
            f"{gone[0]} on"
        )
    return text


class _Rebuilds(Rule):
    """A rule whose cure is to go on with the list from what the tracer left."""

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        later = folder.launches_after(listing)
        kernels = sum(entry.kind == "kernel" for entry in later)
        if not (kernels or listing.fragment):
            return None
        entries = [*(listing.entries if listing.kernels else []), *later]
        rebuilt = replace(listing, entries=entries, exists=True, fragment=None)
        if not later and listing.kernels:
            rebuilt = rebuilt.without_trailing_copies()
        _, copies_known = folder.launches(listing.context)
        lost = (
            ""
            if copies_known or folder.stand_in_for(listing)
            else what_file_names_lack(folder, listing.context)
        )
        what = (
            f"{'completed' if listing.kernels else 'rebuilt'} the list with "
            f"{plural(kernels, 'kernel')}"
        )
        return ListFix(rebuilt, Action(what, lost))


def _why_nothing(folder: Folder) -> str:
    if traced := sum(row.lines != 0 for row in folder.rows.values()):
        return (
            f"the files of the {plural(traced, 'kernel')} that the tracer wrote are not here either"
        )
    if folder.rows:
        return (
            f"the tracer saw {plural(len(folder.rows), 'kernel')} and traced "
            "none: check its kernel range (DYNAMIC_KERNEL_RANGE, or DYNAMIC_KERNEL_LIMIT_START "
            "and _END)"
        )
    return (
        "there are no kernel files here either: is this the right folder, and did the program "
        "launch a kernel under the tracer?"
    )


class MissingList(_Rebuilds):
    """The folder has no `kernelslist.g`.

    If it has no kernels either, the tracer wrote nothing: there was no GPU, the program crashed
    before its first launch, or the kernel range matched none.
    """

    name = "missing-list"
    repair = "Rebuilds the list from the raw list, or else from the file names."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.exists:
            return
        if not folder.kernel_files:
            yield Problem(f"no such file, and {_why_nothing(folder)}", cause="no-list")
        elif not folder.never_grouped(listing):
            yield Problem(
                "no such file, though the kernels are there", cure=REPAIR, cause="no-list"
            )


class EmptyList(_Rebuilds):
    """The list names no kernel.

    An interrupted post-processor of release 2.0 leaves this, and so does a second run of dev25's.
    """

    name = "empty-list"
    repair = MissingList.repair

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.exists and not (listing.kernels or listing.fault or listing.fragment):
            cause = "only-copies" if listing.trailing_copies else "no-kernels"
            if folder.kernel_files:
                other = folder.stand_in_for(listing)
                message = "the list names no kernel" + (
                    f"; they are on {other.name}" if other else ""
                )
                yield Problem(message, cure=REPAIR, cause=cause)
            else:
                yield Problem(f"the list names no kernel, and {_why_nothing(folder)}", cause=cause)


class TruncatedList(_Rebuilds):
    """The list ends in the middle of a line.

    The disk filled, or the post-processor was killed.
    """

    name = "truncated-list"
    repair = "Completes the list from the raw list or the file names, or else drops the fragment."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if fragment := listing.fragment:
            message = f"the list is cut short, at '{fragment.text[:80]}'"
            yield Problem(
                message, place_of(fragment), cure=REPAIR, cause=_CUT_CAUSES[fragment.kind]
            )


class NotGrouped(_Rebuilds):
    """Raw traces were never grouped, or grouping stopped part of the way.

    The tracer writes the warps' lines interleaved, and the simulator needs them warp by warp.
    """

    name = "not-grouped"
    repair = "Groups them, as `tracefix process` does, and lists them."

    def check_file(self, source: Source) -> Iterable[Problem]:
        if isinstance(source, RawKernel) and source.survey and not source.survey.misplaced:
            yield Problem(
                "this raw kernel is whole, and has not been grouped", cure=REPAIR, cause="raw"
            )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.kernels:
            if names.is_raw(entry.name) and folder.grouped_file(entry.name):
                message = f"the list names the raw file {entry.name}, not the grouped one"
                yield Problem(message, place_of(entry), cure=REPAIR, cause="raw")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        grouped = {
            entry.name: name
            for entry in listing.kernels
            if names.is_raw(entry.name) and (name := folder.grouped_file(entry.name))
        }
        if grouped:
            action = Action("listed {count} grouped file{s} in place of the raw")
            return ListFix(listing.renamed(grouped), action, len(grouped))
        return super().fix_list(listing, folder) if folder.never_grouped(listing) else None


class BadListLine(Rule):
    """The simulator would skip a line of the list, or die on it.

    It tests only whether a line starts with `kernel` or `MemcpyHtoD`, and trims nothing. So
    `./kernel-1.traceg` is silently skipped, and a trailing space is part of the name. Empty lines,
    comments and other kinds of copy are skipped too, as people mean them to be.
    """

    name = "bad-list-line"
    repair = "Rewrites a line where its meaning is plain."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.fault and not listing.unreadable:
            yield Problem(f"the file {listing.fault}", cause="skipped-line")
        raw_list = folder.raw_lists.get(listing.context)
        if raw_list and raw_list.fault and not listing.kernels:
            yield Problem(f"the file {raw_list.fault}", severity="warning", file=raw_list.name)
        for entry in listing.entries:
            if entry.kind == "other" and not _is_meant_to_be_skipped(entry):
                message = f"'{entry.text[:80]}' starts with neither 'kernel' nor 'MemcpyHtoD'"
                if ".trace" in entry.text.lower():
                    yield Problem(message, place_of(entry), cause="skipped-line")
                else:
                    yield Problem(message, place_of(entry), severity="warning")
            elif entry.kind == "kernel" and entry.meant not in (None, entry.text):
                yield Problem(
                    f"'{entry.text[:200]}' should read '{entry.meant}'",
                    Place(entry.line),
                    cure=REPAIR if _is_plain(entry, folder) else None,
                    cause="odd-ending" if entry.text.startswith("kernel") else "skipped-line",
                )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        wrong = {
            e for e in listing.kernels if e.meant not in (None, e.text) and _is_plain(e, folder)
        }
        entries = (
            entry.rewritten(entry.name) if entry in wrong else entry for entry in listing.entries
        )
        action = Action("rewrote {count} kernel line{s}")
        return ListFix(listing.with_entries(entries), action, len(wrong)) if wrong else None


def _is_meant_to_be_skipped(entry: Entry) -> bool:
    text = entry.text.strip()
    return not text.strip(",;\t ") or text.startswith(("#", "//", "Memcpy"))


def _is_plain(entry: Entry, folder: Folder) -> bool:
    """A path to another folder's kernel does not mean the kernel of that name in this one."""
    return folder.is_here(entry.text) and bool(
        folder.grouped_file(entry.name) or folder.raw_file(entry.name)
    )
