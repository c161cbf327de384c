"""Writing some thread blocks of a kernel as a kernel of their own, with any damage that they have.

`export.subset` writes a block anew from its warps, which would repair it. Here the text is divided
as the simulator divides it, after each `#END_TB` line, and copied. Only the grid and well-formed
block ids are changed.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tracefix.smoke.features import Site
from tracefix.smoke.parts import Part, write_kernel, write_list
from tracefix.trace import limits, markers
from tracefix.trace.clusters import ClusterSubset, blocks_of, cluster_size
from tracefix.trace.containers import container_of
from tracefix.trace.containers.stream import EncodeError, complete_lines
from tracefix.trace.header import Dims, parse_header
from tracefix.trace.kernel import Kernel
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.reader import open_kernel_file
from tracefix.trace.summaries import Warp

_MAX_COPIED_BYTES = 16 * limits.MIB
_END_LINE = lazy_pattern(rb"[ \t\v\f\r]*#END_TB(?:[ \t\v\f\r].*)?\n")
_ID_LINE = lazy_pattern(rb"(?m)^thread block = (\d{1,10}),(\d{1,10}),(\d{1,10})$")
# The groups are the text around the three numbers, which may be what the simulator fails on.
_GRID_LINE = lazy_pattern(rb"(?m)^(-[ \t]*grid[^\d\n]*)\d+([^\d\n]+)\d+([^\d\n]+)\d+")
_PLAIN_NAME = lazy_pattern(r"(?a)kernel[\w.-]*")


class Segment(NamedTuple):
    """The text that the simulator reads for one thread block."""

    # Its position in the file, from 0.
    position: int
    start: int
    end: int
    first_line: int
    lines: int
    is_last: bool = False


class _Cluster(NamedTuple):
    subset: ClusterSubset
    # The first warp of each of its thread blocks.
    members: list[Warp]


def write_excerpts(sites: list[tuple[Site, Path]]) -> list[Part]:
    """Write sites of one kernel, each into its folder, as one task."""
    with open_kernel_file(sites[0][0].file) as kernel:
        if not isinstance(kernel, Kernel):
            return [_write_whole_file(site, folder) for site, folder in sites]
        clusters = _clusters_at(kernel, [site.offsets[0] for site, _ in sites if site.offsets])
        offsets = [offset for site, _ in sites for offset in site.offsets]
        offsets += [warp.offset for cluster in clusters.values() for warp in cluster.members]
        segments, last_read = _segments_at(kernel, offsets)

        # Sites in one cluster have the same segments, and need only one part.
        parts: dict[tuple[Segment, ...], Part] = {}
        for site, folder in sites:
            wanted = list(site.offsets)
            if cluster := clusters.get(wanted[0]) if wanted else None:
                wanted += [warp.offset for warp in cluster.members]
            chosen = sorted({segments[offset] for offset in wanted if offset in segments})
            if chosen and last_read and chosen[0] > last_read:
                chosen.insert(0, last_read)  # The simulator needs a thread block before these.
            key = tuple(chosen)
            if key and key not in parts:
                try:
                    parts[key] = _write_excerpt(kernel, site, chosen, cluster, folder)
                except EncodeError:
                    key = ()
            if key not in parts:
                parts[key] = _write_whole_file(site, folder)
        return list(parts.values())


def _segments(kernel: Kernel) -> Iterator[Segment]:
    """Yield the segments of a kernel's body. Any text after the last `#END_TB` is one more."""
    offset = start = len(kernel.header.text)
    line = first_line = kernel.header.body_line
    position, has_text = 0, False
    for piece in complete_lines(kernel.text.until_error(kernel.text.chunks(offset))):
        done = 0
        for end in _ends_of_blocks(piece):
            line += piece.count(b"\n", done, end)
            yield Segment(position, start, offset + end, first_line, line - first_line)
            position, start, first_line, has_text = position + 1, offset + end, line, False
            done = end
        line += piece.count(b"\n", done)
        has_text = has_text or bool(piece[done:].strip(b"\n"))
        offset += len(piece)
    if has_text:
        yield Segment(position, start, offset, first_line, line - first_line)


def _ends_of_blocks(lines: bytes) -> Iterator[int]:
    """Yield the offset after each `#END_TB` line."""
    found = -1
    while (found := lines.find(b"#END_TB", found + 1)) >= 0:
        line_start = lines.rfind(b"\n", 0, found) + 1
        if match := _END_LINE.match(lines, line_start):
            yield match.end()
        if (found := lines.find(b"\n", found)) < 0:
            return


def _segments_at(kernel: Kernel, offsets: list[int]) -> tuple[dict[int, Segment], Segment | None]:
    """Return the segment of each offset, and the grid's last one if the search went that far."""
    waiting = sorted(set(offsets), reverse=True)
    found: dict[int, Segment] = {}
    last_read = None
    segments = _segments(kernel)
    segment = next(segments, None)
    while segment and waiting:
        following = next(segments, None)
        segment = segment._replace(is_last=following is None)
        if segment.position == kernel.header.blocks - 1:
            last_read = segment
        while waiting and (segment.is_last or waiting[-1] < segment.end):
            found[waiting.pop()] = segment
        segment = following
    return found, last_read


def _clusters_at(kernel: Kernel, offsets: list[int]) -> dict[int, _Cluster]:
    """Return the cluster of each offset, if the kernel has clusters of several thread blocks."""
    size = cluster_size(kernel)
    if size.blocks == 1 or not offsets:
        return {}
    waiting = sorted(offsets, reverse=True)
    labels = {}
    for block in blocks_of(kernel):
        while waiting and waiting[-1] < block.end:
            labels[waiting.pop()] = size.cluster_of(block.first_warp)
        if not waiting:
            break
    clusters = {label: _Cluster(ClusterSubset(size, [label]), []) for label in labels.values()}
    for block in blocks_of(kernel):
        if cluster := clusters.get(size.cluster_of(block.first_warp)):
            cluster.members.append(block.first_warp)
        if all(len(cluster.members) >= size.blocks for cluster in clusters.values()):
            break
    return {offset: clusters[label] for offset, label in labels.items()}


def _write_excerpt(
    kernel: Kernel, site: Site, segments: list[Segment], cluster: _Cluster | None, folder: Path
) -> Part:
    """Write a kernel with only those segments, or raise EncodeError."""
    header = kernel.header
    # If the file has too many or too few thread blocks for its grid, so has the excerpt.
    blocks = sum(segment.position < header.blocks for segment in segments)
    blocks += segments[-1].is_last and segments[-1].position + 1 < header.blocks
    grid = cluster.subset.grid if cluster and blocks == cluster.subset.blocks else (blocks, 1, 1)
    header_text = _GRID_LINE.sub(rb"\g<1>%d\g<2>%d\g<3>%d" % grid, header.text)
    if segments[0].position:
        # The empty lines after the header are in the first segment. Any other starts with one.
        header_text += b"\n" * (header.blank_lines - 1)
    if parse_header(header_text).grid != grid:
        raise EncodeError("its grid cannot be changed")

    original_ids: list[Dims] = []

    def text() -> Iterator[bytes]:
        yield header_text
        for segment in segments:
            pieces = kernel.text.until_error(kernel.text.read(segment.start, segment.end))
            if cluster:
                yield from _with_cluster_ids(complete_lines(pieces), segment, cluster)
            else:
                yield from _with_new_ids(complete_lines(pieces), original_ids)

    name = _name_in_sample(kernel.name)
    write_kernel(folder / name, kernel.text.container, text())
    write_list(folder, f"{name}\n".encode())
    first_line = header_text.count(b"\n") + 1
    starts = accumulate((segment.lines for segment in segments), initial=first_line)
    return Part(
        "cluster" if cluster else "block",
        folder,
        (name,),
        kernel.name,
        site.block or (original_ids[-1] if original_ids else None),
        line_numbers=tuple(zip(starts, (each.first_line for each in segments), strict=False)),
    )


def _with_new_ids(pieces: Iterable[bytes], original_ids: list[Dims]) -> Iterator[bytes]:
    """Yield text with its thread blocks numbered along x, and append their ids to the list."""

    def renumbered(match: re.Match[bytes]) -> bytes:
        block = int(match[1]), int(match[2]), int(match[3])
        if original_ids[-1:] != [block]:
            original_ids.append(block)
        return b"thread block = %d,0,0" % (len(original_ids) - 1)

    return (_ID_LINE.sub(renumbered, piece) for piece in pieces)


def _with_cluster_ids(
    pieces: Iterable[bytes], segment: Segment, cluster: _Cluster
) -> Iterator[bytes]:
    """Yield a segment with the ids that its thread block has in a grid of one cluster."""
    openings = [
        (markers.begin_block(warp.block, warp.cluster), cluster.subset.begin_block(warp))
        for warp in cluster.members
        if warp.block and segment.start <= warp.offset < segment.end
    ]
    # The opening may span the first two pieces.
    rest = iter(pieces)
    start = next(rest, b"") + next(rest, b"")
    for old, new in openings:
        start = start.replace(old.lstrip(), new.lstrip(), 1)
    yield start
    yield from rest


def _write_whole_file(site: Site, folder: Path) -> Part:
    name = _name_in_sample(site.file.name)
    write_list(folder, f"{name}\n".encode())
    (folder / name).unlink(missing_ok=True)
    if site.file.size <= _MAX_COPIED_BYTES:
        shutil.copyfile(site.file.path, folder / name)
    else:
        os.symlink(os.path.abspath(site.file.path), folder / name)
    return Part("file", folder, (name,), site.file.name)


def _name_in_sample(name: str) -> str:
    """Return a name that is safe in the simulator's shell. The list's sample tests the original."""
    return name if _PLAIN_NAME.fullmatch(name) else f"kernel-1{container_of(name).suffix}"
