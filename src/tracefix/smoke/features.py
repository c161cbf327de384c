"""The features of a kernel that a simulator may treat differently, and where each first occurs.

No rule has a say in this. A feature is anything that the scanner can tell apart, so that the
sample also has the faults that no rule knows of.
"""

from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from tracefix.trace import names
from tracefix.trace.containers.stream import OnChunk
from tracefix.trace.header import Dims
from tracefix.trace.kernel import Kernel
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.reader import KernelFile
from tracefix.trace.summaries import Place, Warp, decode_use
from tracefix.trace.trace_file import TraceFile

FeatureKind = Literal["header", "shape", "warp", "damage"]

# The most places that are tried for one sort of damage.
MAX_VARIANTS = 10
# The lines that differ from launch to launch. One that is spelt in any other way is a feature.
_LAUNCH_LINE = lazy_pattern(
    rb"(?m)^-(kernel name(?= = [ -~]+$)|(?:kernel|cuda stream) id(?= = -?\d+$)"
    rb"|grid dim(?= = \(\d+,\d+,\d+\)$)).*"
)


class Feature(NamedTuple):
    """Something that the sample must have once."""

    kind: FeatureKind
    value: Hashable
    # What sort of damage it is. Damage can be endlessly varied, so each sort has a limit.
    sort: str = ""


class Site(NamedTuple):
    """A thread block that the sample could have, or else a whole file."""

    file: KernelFile
    # The block's id, if it is known.
    block: Dims | None
    # Offsets in the block's text. There are none for a whole file.
    offsets: tuple[int, ...]
    features: frozenset[Feature]
    # Roughly the number of instruction lines to simulate.
    cost: int


def sites_in(source: TraceFile, file: KernelFile, on_chunk: OnChunk | None) -> list[Site]:
    """Scan a kernel, and return the sites that together have all of its features."""
    header = _header_feature(source)
    if not isinstance(source, Kernel):
        return [_whole_file(file, "unusable header", header.value)]

    by_block: dict[Dims | None, dict[Feature, int]] = {}
    for feature, place in _body_features(source, on_chunk):
        by_block.setdefault(place.block, {}).setdefault(feature, place.offset or 0)
    cost = source.body.valid_lines // max(source.body.blocks, 1)
    sites = [
        Site(file, block, tuple(sorted(set(found.values()))), frozenset([header, *found]), cost)
        for block, found in by_block.items()
    ]
    # An excerpt is written in a new container, so it shows only the damage that reaches the text.
    defect = source.text.error or source.text.container_warning
    if defect and _has_all_blocks(source):
        sites.append(_whole_file(file, "container", str(defect)))
    return sites


def _whole_file(file: KernelFile, sort: str, value: Hashable) -> Site:
    return Site(file, None, (), frozenset([Feature("damage", value, sort)]), file.size)


def _header_feature(source: TraceFile) -> Feature:
    header, suffix = source.header, source.name.removeprefix(names.stem(source.name))
    text = _LAUNCH_LINE.sub(rb"\1", header.text)
    return Feature("header", (suffix, source.text.container, text, header.layout))


def _has_all_blocks(kernel: Kernel) -> bool:
    return kernel.body.blocks == kernel.header.blocks and not kernel.body.ends_in_block


def _body_features(kernel: Kernel, on_chunk: OnChunk | None) -> Iterator[tuple[Feature, Place]]:
    yield from _warp_features(kernel, on_chunk)
    body, header = kernel.body, kernel.header
    # Each binary version has its own opcode table.
    for key, use in body.shapes.items():
        yield Feature("shape", (header.binary_version, key)), decode_use(use).place
    if body.first_odd_warp:
        yield Feature("warp", "odd length"), body.first_odd_warp
    for name, (place, _, token) in body.anomalies.items():
        yield Feature("damage", (token, place.warp is None), name), place
    if not (_has_all_blocks(kernel) and body.shapes):
        ending = (body.blocks < header.blocks, body.blocks > header.blocks, body.ends_in_block)
        yield Feature("damage", ending, "end"), Place(offset=body.end_offset)


def _warp_features(kernel: Kernel, on_chunk: OnChunk | None) -> Iterator[tuple[Feature, Place]]:
    kinds: set[Hashable] = set()
    damaged_blocks: set[int] = set()
    for warp in kernel.warps(every=False, on_chunk=on_chunk):
        if warp.damaged:
            # The scanner does not say how such warps differ, so each of their blocks is a feature.
            # One more than the limit is enough to show that the sample leaves some out.
            if len(damaged_blocks) <= MAX_VARIANTS:
                damaged_blocks.add(warp.block_offset)
                yield Feature("damage", (kernel.name, warp.block_offset), "warp"), warp.place
        elif (kind := _kind_of(warp)) not in kinds:
            kinds.add(kind)
            yield Feature("warp", kind), warp.place


def _kind_of(warp: Warp) -> Hashable:
    """Return a value that is equal for warps that are unusual in the same way."""
    exited, exits_twice, lines_after_end = 0, False, None
    for exit_line in warp.exits:
        exits_twice |= bool(exited & exit_line.mask)
        exited |= exit_line.mask
        if lines_after_end is None and not warp.lanes & ~exited:
            # The simulator decodes lines in pairs, so it matters whether one follows or more.
            lines_after_end = min(warp.found - exit_line.ordinal, 2)
    return (
        warp.found < warp.declared,
        warp.found > warp.declared,
        min(warp.found, 2),
        warp.found % 2,
        warp.surplus,
        bool(warp.seen & ~warp.lanes),
        bool(exited & ~warp.lanes),
        any(exit_line.mask & exit_line.after for exit_line in warp.exits),
        exits_twice,
        lines_after_end,
    )
