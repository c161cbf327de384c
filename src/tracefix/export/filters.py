"""Choosing the launches that `select` keeps."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tracefix.config.settings import Settings
from tracefix.errors import TracefixError
from tracefix.export.kernels import listed_launches
from tracefix.trace import names
from tracefix.trace.demangle import demangle, short_name
from tracefix.trace.folder import Folder
from tracefix.trace.header import Dims
from tracefix.trace.kernel_kinds import guess_kind
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.reader import kernel_file_in, open_kernel_file
from tracefix.trace.weights import Evidence

_RANGE = lazy_pattern(r"(?P<low>\d{1,18})(?: *(?P<dash>-) *(?P<high>\d{1,18})?)?")
# For each flag and value that matches no launch of a folder, the message that says so.
Unmatched = dict[str, str]


class ListedLaunch(NamedTuple):
    """A kernel line of the list, with what its header says if that has been read."""

    file: str
    name: str = ""
    grid: Dims = (0, 0, 0)
    block: Dims = (0, 0, 0)
    # The positions of the launches that it stands for, and how it differs from them.
    stands_for: tuple[int, ...] = ()
    evidence: Evidence | None = None


@dataclass(frozen=True)
class Filters:
    """The flags of `select` that say what to keep."""

    kernels: str | None = None
    names: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    unique: bool = False
    blocks: int | None = None
    sample: bool = False

    @property
    def scales(self) -> bool:
        """Whether the kept launches stand for more than themselves, and so need weights."""
        return bool(self.unique or self.blocks or self.sample)

    def resume_key(self, reproduce: str | None) -> str:
        """Return `OutputPlan.resume_key`, in the words that release 1.0.0 stored."""
        return (
            f"(_Filters(kernels={self.kernels!r}, names={self.names!r}, "
            f"excluded={self.excluded!r}, unique={self.unique!r}, blocks={self.blocks!r}), "
            f"{reproduce!r})"
        ) + (" --sample" if self.sample else "")


def choose_launches(
    folder: Folder, filters: Filters, settings: Settings, needs_headers: bool
) -> tuple[dict[int, ListedLaunch], Unmatched]:
    """Return the launches with the wanted numbers and names, by their position in the list.

    The second item has the ranges and patterns that match none here.
    """
    unmatched: Unmatched = {}
    launches = {
        position: ListedLaunch(file, stands_for=(position,))
        for position, file in enumerate(listed_launches(folder))
    }
    if filters.kernels is not None:
        launches = _in_ranges(launches, filters.kernels, unmatched)
    if filters.names or filters.excluded or needs_headers:
        launches = {position: _with_header(folder, launch) for position, launch in launches.items()}
    present = {launch.name for launch in launches.values()}
    wanted = _matching(filters.names, present, settings, "--name", unmatched)
    excluded = _matching(filters.excluded, present, settings, "--exclude", unmatched)
    wanted = (wanted if filters.names else present) - excluded
    launches = {position: launch for position, launch in launches.items() if launch.name in wanted}
    return launches, unmatched


def _in_ranges(
    launches: dict[int, ListedLaunch], ranges: str, unmatched: Unmatched
) -> dict[int, ListedLaunch]:
    numbers = {
        position: names.launch_number(launch.file, position)
        for position, launch in launches.items()
    }
    lowest, highest = min(numbers.values()), max(numbers.values())
    kept: set[int] = set()
    for part in map(str.strip, ranges.split(",")):
        match = _RANGE.fullmatch(part)
        if not match or int(match["high"] or match["low"]) < int(match["low"]):
            raise TracefixError(
                f"--kernels: '{part}' is not a number or a rising range, as in 1-20,31"
            )
        low = high = int(match["low"])
        if match["dash"]:
            high = int(match["high"] or highest)
        within = [position for position, number in numbers.items() if low <= number <= high]
        if not within:
            unmatched[f"--kernels {part}"] = (
                f"--kernels: the list has no kernel {part}; "
                f"its numbers run from {lowest} to {highest}"
            )
        kept.update(within)
    return {position: launches[position] for position in sorted(kept)}


def _with_header(folder: Folder, launch: ListedLaunch) -> ListedLaunch:
    file = kernel_file_in(folder, folder.grouped_file(launch.file) or launch.file)
    try:
        with open_kernel_file(file) as kernel:
            header = kernel.header
    except OSError:
        return launch  # The error is reported when the kernel is to be written.
    return launch._replace(name=header.name, grid=header.grid, block=header.block)


def _matching(
    patterns: tuple[str, ...],
    present: set[str],
    settings: Settings,
    flag: str,
    unmatched: Unmatched,
) -> set[str]:
    """Return the kernel names that match any pattern, and note the patterns that match none."""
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
            unmatched[f"{flag} '{pattern}'"] = (
                f"{flag}: '{pattern}' matches no kernel; tracefix stats --by-name lists them"
            )
        matched |= found
    return matched


def first_of_each_shape(launches: dict[int, ListedLaunch]) -> dict[int, ListedLaunch]:
    """Return the first launch with each name, grid size and block size, standing for them all."""
    positions_by_shape: dict[tuple[str, Dims, Dims], list[int]] = {}
    for position, launch in launches.items():
        shape = (launch.name or launch.file, launch.grid, launch.block)
        positions_by_shape.setdefault(shape, []).append(position)
    return {
        positions[0]: launches[positions[0]]._replace(stands_for=tuple(positions))
        for positions in positions_by_shape.values()
    }
