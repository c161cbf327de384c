"""The lists that `process` will write, before it is known which kernels are complete."""

from dataclasses import replace
from typing import NamedTuple

from tracefix.rules.kernel.stale_kernel import list_of_later_run
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList


class ListPlan(NamedTuple):
    """The list of one CUDA context."""

    # The list as it is in the destination.
    before: KernelList
    # The list with every launch.
    complete: KernelList
    has_all_memcpys: bool


def plan_lists(folder: Folder, target: Folder) -> list[ListPlan]:
    """Return a plan for each context. `target` is the folder to write, which may be `folder`."""
    existing = {listing.name: listing for listing in target.grouped_lists if not listing.fault}
    plans = []
    for context, name in _list_names(folder, target).items():
        before = replace(existing.get(name, KernelList(name, exists=False)), context=context)
        # If the raw list is gone, the source's grouped list may still have the memcpys.
        known = before if before.kernels else folder.lists_by_context.get(context, before)
        entries, has_all_memcpys = _launches(folder, target, known)
        complete = replace(before, entries=entries, exists=True, fragment=None)
        plans.append(ListPlan(before, complete, has_all_memcpys))
    return plans


def _list_names(folder: Folder, target: Folder) -> dict[str, str]:
    """Return the name of the grouped list for each CUDA context that the user asked for."""
    if folder.is_single_kernel:
        return {}
    # `--delete-raw` may have left a context's kernels only in the output, and it keeps its name.
    moved = {name for name in target.kernel_files if names.context(name) in folder.raw_lists}
    whole = folder.with_files(folder.path, folder.files | moved, folder.grouped_lists)
    found = {context: listing.name for context, listing in whole.lists_by_context.items()}
    for context, raw_list in folder.raw_lists.items():
        if raw_list.kernels:
            found.setdefault(context, f"{raw_list.name}.g")
    if folder.named_file is None:
        return found
    context = folder.named_list.context
    return {context: found.get(context, names.MAIN_LIST)}


def _launches(folder: Folder, target: Folder, listing: KernelList) -> tuple[list[Entry], bool]:
    """Return the lines of a context's complete list, and whether it has all the memcpys."""
    if (
        folder.named_file
        and not names.is_raw_list(folder.named_file)
        and not folder.named_list.fragment
    ):
        named = folder.named_list
        if named.context in folder.retraced and (fix := list_of_later_run(named, folder)):
            named = fix.listing
        return [
            folder.grouped_entry(entry) for entry in named.entries if entry.kind != "other"
        ], True
    entries, has_all_memcpys = folder.launches(listing.context)
    # After a later tracing run, the grouped list and the output have only the earlier one's lines.
    if has_all_memcpys or listing.context in folder.retraced:
        return entries, has_all_memcpys
    if any(entry.kind == "copy" for entry in listing.entries):
        listed = map(folder.grouped_entry, listing.entries)
        return [*listed, *folder.launches_after(listing)], not listing.fragment
    if target is folder:
        return entries, False
    # An earlier command may have grouped kernels into the output, and deleted their raw files.
    stems = {names.stem(entry.name) for entry in entries}
    grouped, _ = target.launches(listing.context)
    if earlier := [entry for entry in grouped if names.stem(entry.name) not in stems]:
        entries = sorted([*earlier, *entries], key=lambda entry: names.launch_order(entry.name))
    return entries, False
