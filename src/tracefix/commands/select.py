"""`select`: write a smaller folder that still simulates."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Unpack

from tracefix.commands.destination import Destination, Writing, lists_as_read
from tracefix.commands.export import (
    Export,
    export_kernels,
    listed_kernels,
    report_export,
)
from tracefix.commands.kinds import guess_kind
from tracefix.commands.options import CheckOptions, PathLike, reject_unknown
from tracefix.commands.reproduce import write_reproducer
from tracefix.commands.settings import Settings, SettingsFinder
from tracefix.commands.survey import job_for, opened
from tracefix.commands.workers import Workers
from tracefix.display import spreadsheet_text
from tracefix.errors import TracefixError
from tracefix.results import Change, Result
from tracefix.trace import names
from tracefix.trace.demangle import demangle, short_name
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, kernel_entry

WEIGHTS = "weights.csv"
_RANGE = re.compile(r"(\d{1,18})(?: *(-) *(\d{1,18})?)?")


class _Launch(NamedTuple):
    """A line of the list, with what its kernel's header says."""

    file: str
    name: str = ""
    grid: tuple[int, int, int] = (0, 0, 0)
    block: tuple[int, int, int] = (0, 0, 0)
    stands_for: int = 1


@dataclass(frozen=True)
class _Filters:
    kernels: str | None
    names: tuple[str, ...]
    excluded: tuple[str, ...]
    unique: bool
    blocks: int | None


def select(
    path: PathLike | None,
    output: PathLike,
    *,
    kernels: str | None = None,
    name: Sequence[str] = (),
    exclude: Sequence[str] = (),
    unique: bool = False,
    blocks: int | None = None,
    reproduce: str | None = None,
    **options: Unpack[CheckOptions],
) -> Result:
    """Write the launches that pass every filter into `output`, with the copies before them."""
    reject_unknown(options, CheckOptions)
    filters = _Filters(kernels, _several(name), _several(exclude), unique, blocks)
    writing = Writing("select", path, output, fresh_for=(filters, reproduce))
    if not (folders := writing.folders()):
        raise TracefixError(f"{writing.root} has no traces that can be read: run tracefix check")
    folder, *others = folders
    if others or len(folder.lists) > 1:
        example = others[0].path if others else folder.path / folder.lists[0].name
        raise TracefixError(f"select takes one folder with one list: name one, such as {example}")
    if blocks is not None and blocks < 1:
        raise TracefixError("--blocks must be 1 or more")
    if reproduce is not None:
        if filters != _Filters(None, (), (), False, None):
            raise TracefixError(
                "--reproduce chooses the kernel and its blocks itself, so it takes no other filter"
            )
        return write_reproducer(reproduce, folder, writing, options)
    settings = SettingsFinder(options).for_folder(folder.path)
    chosen = _chosen(folder, filters, settings)

    with Workers(options, [folder.absolute]) as workers:

        def write(folder: Folder, destination: Destination) -> None:
            assert destination.staging is not None
            export = Export(settings.profile, destination.staging, blocks=blocks)
            results = export_kernels(
                folder, [launch.file for launch in chosen.values()], export, workers, destination
            )
            written = {name: each.name for name, each in results.items() if each.name}
            kept = {
                position: launch for position, launch in chosen.items() if launch.file in written
            }
            template = f"kept {{count}} of {len(listed_kernels(folder)):,} launches"
            destination.record([Change("select", names.MAIN_LIST, template, len(kept))])
            sources = lists_as_read(folder)
            if unique or blocks:
                weights = _weights_file(kept, written, blocks)
                destination.write(WEIGHTS, weights, ["weights"], sources)
            listing = _list_of(folder, kept, written).to_bytes()
            destination.write(names.MAIN_LIST, listing, ["selected"], sources)
            report_export(folder, results, destination, writing.root, settings)

        return writing.run([folder], write)


def _several(patterns: Sequence[str]) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else tuple(patterns)


def _chosen(folder: Folder, filters: _Filters, settings: Settings) -> dict[int, _Launch]:
    """By position among the list's kernels."""
    launches = dict(enumerate(map(_Launch, listed_kernels(folder))))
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


def _numbered(launches: dict[int, _Launch], ranges: str) -> dict[int, _Launch]:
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


def _with_header(folder: Folder, launch: _Launch) -> _Launch:
    # One that cannot be read is reported when it is to be written.
    with (
        suppress(OSError),
        opened(job_for(folder, folder.grouped_file(launch.file) or launch.file)) as source,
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


def _one_of_each(launches: dict[int, _Launch]) -> dict[int, _Launch]:
    def shape(launch: _Launch) -> object:
        return (launch.name or launch.file, launch.grid, launch.block)

    counts = Counter(map(shape, launches.values()))
    return {
        position: launch._replace(stands_for=times)
        for position, launch in launches.items()
        if (times := counts.pop(shape(launch), 0))
    }


def _list_of(folder: Folder, kept: dict[int, _Launch], written: dict[str, str]) -> KernelList:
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
    return listing.with_entries(entries).without_trailing_copies()


def _weights_file(kept: dict[int, _Launch], written: dict[str, str], blocks: int | None) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "name", "launches", "blocks", "blocks_kept", "weight"])
    for launch in kept.values():
        total = max(math.prod(launch.grid), 1)
        part = min(blocks or total, total)
        labels = map(spreadsheet_text, (written[launch.file], short_name(launch.name)))
        writer.writerow(
            [*labels, launch.stands_for, total, part, f"{launch.stands_for * total / part:.10g}"]
        )
    return text.getvalue().encode()
