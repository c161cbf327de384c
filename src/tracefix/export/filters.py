"""Choosing the launches that `select` keeps."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from tracefix.config.settings import Settings
from tracefix.errors import TracefixError
from tracefix.export.kernels import (
    listed_kernels,
)
from tracefix.trace import names
from tracefix.trace.demangle import demangle, short_name
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_kinds import guess_kind
from tracefix.trace.kernel_list import KernelList, kernel_entry
from tracefix.trace.reader import kernel_file_in, open_kernel_file

_RANGE = re.compile(r"(\d{1,18})(?: *(-) *(\d{1,18})?)?")


class ListedLaunch(NamedTuple):
    """A line of the list, with what its kernel's header says."""

    file: str
    name: str = ""
    grid: tuple[int, int, int] = (0, 0, 0)
    block: tuple[int, int, int] = (0, 0, 0)
    stands_for: int = 1


@dataclass(frozen=True)
class Filters:
    kernels: str | None
    names: tuple[str, ...]
    excluded: tuple[str, ...]
    unique: bool
    blocks: int | None


# The resume key of `select` has this name in it.
Filters.__qualname__ = "_Filters"


def choose_launches(
    folder: Folder, filters: Filters, settings: Settings
) -> dict[int, ListedLaunch]:
    """By position among the list's kernels."""
    launches = dict(enumerate(map(ListedLaunch, listed_kernels(folder))))
    if filters.kernels is not None:
        launches = _numbered(launches, filters.kernels)
    if filters.names or filters.excluded or filters.unique or filters.blocks:
        launches = {position: _with_header(folder, launch) for position, launch in launches.items()}
    present = {launch.name for launch in launches.values()}
    wanted = _matching(filters.names, present, settings, "--name") if filters.names else present
    wanted = wanted - _matching(filters.excluded, present, settings, "--exclude")
    launches = {position: launch for position, launch in launches.items() if launch.name in wanted}
    if not launches:
        raise TracefixError("--exclude leaves no kernel")
    return _one_of_each(launches) if filters.unique else launches


def _numbered(launches: dict[int, ListedLaunch], ranges: str) -> dict[int, ListedLaunch]:
    numbers = {
        position: names.launch_number(launch.file, position)
        for position, launch in launches.items()
    }
    kept: set[int] = set()
    for part in map(str.strip, ranges.split(",")):
        match = _RANGE.fullmatch(part)
        if not match or int(match[3] or match[1]) < int(match[1]):
            raise TracefixError(
                f"--kernels: '{part}' is not a number or a rising range, as in 1-20,31"
            )
        low = int(match[1])
        high = int(match[3]) if match[3] else max(numbers.values()) if match[2] else low
        within = [position for position, number in numbers.items() if low <= number <= high]
        if not within:
            span = f"{min(numbers.values())} to {max(numbers.values())}"
            raise TracefixError(
                f"--kernels: the list has no kernel {part}; its numbers run from {span}"
            )
        kept.update(within)
    return {position: launches[position] for position in sorted(kept)}


def _with_header(folder: Folder, launch: ListedLaunch) -> ListedLaunch:
    # One that cannot be read is reported when it is to be written.
    with (
        suppress(OSError),
        open_kernel_file(
            kernel_file_in(folder, folder.grouped_file(launch.file) or launch.file)
        ) as source,
    ):
        return launch._replace(
            name=source.header.name, grid=source.header.grid, block=source.header.block
        )
    return launch


def _matching(
    patterns: tuple[str, ...], present: set[str], settings: Settings, flag: str
) -> set[str]:
    matched: set[str] = set()
    for pattern in patterns:
        try:
            search = re.compile(pattern, re.IGNORECASE).search
        except re.error as error:
            raise TracefixError(
                f"{flag}: '{pattern}' is not a regular expression: {error}"
            ) from error
        found = {
            name
            for name in present
            if search(name)
            or search(demangle(name))
            or pattern in short_name(name)
            or pattern.lower() == guess_kind(name, settings.kinds)
        }
        if not found:
            raise TracefixError(
                f"{flag}: '{pattern}' matches no kernel; tracefix stats --by-name lists them"
            )
        matched |= found
    return matched


def _one_of_each(launches: dict[int, ListedLaunch]) -> dict[int, ListedLaunch]:
    def shape(launch: ListedLaunch) -> object:
        return (launch.name or launch.file, launch.grid, launch.block)

    counts = Counter(map(shape, launches.values()))
    return {
        position: launch._replace(stands_for=times)
        for position, launch in launches.items()
        if (times := counts.pop(shape(launch), 0))
    }


def selected_list(
    folder: Folder, kept: dict[int, ListedLaunch], written: dict[str, str]
) -> KernelList:
    """Any copy before a kept kernel may have filled what it reads, so all of those stay."""
    listing = (
        folder.lists[0]
        if folder.lists
        else KernelList(names.MAIN_LIST, [kernel_entry(folder.only or "")])
    )
    positions = count()
    entries = (
        entry.rewritten(written.get(entry.name, entry.name))
        for entry in listing.entries
        if entry.kind == "copy" or (entry.kind == "kernel" and next(positions) in kept)
    )
    return listing.with_entries(entries).without_trailing_memcpys()
