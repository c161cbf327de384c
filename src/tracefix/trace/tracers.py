"""The table of tracer features: what each generation of upstream's tracer writes."""

from functools import lru_cache
from typing import Any, NamedTuple


class Tracer(NamedTuple):
    """One generation of the tracer, together with its post-processor."""

    # The block and warp columns that stay at the start of every grouped line.
    id_columns: int
    # Raw lines have the cluster columns, and grouped blocks the `cluster` lines.
    has_clusters: bool
    # Lines may have UR operands, the commit flag of a GMMA, and the TMA form of addresses.
    has_hopper_operands: bool
    # A BAR has its id as the first immediate. Older tracers write only the last immediate.
    writes_barrier_id: bool
    # The statistics file counts spin-loop lines that the tracer does not write.
    counts_dropped_lines: bool
    # Some builds write the addresses of lanes that the predicate turned off.
    may_write_inactive_addresses: bool
    # The post-processor adds an empty line after the header, unless the raw file is truncated.
    adds_blank_line: bool


_UP_TO_VERSION_2 = Tracer(
    id_columns=4,
    has_clusters=False,
    has_hopper_operands=False,
    writes_barrier_id=False,
    counts_dropped_lines=False,
    may_write_inactive_addresses=True,
    adds_blank_line=True,
)
_VERSION_3 = _UP_TO_VERSION_2._replace(id_columns=0)
_FROM_VERSION_4 = _VERSION_3._replace(may_write_inactive_addresses=False)
_BY_FIRST_VERSION = [(0, _UP_TO_VERSION_2), (3, _VERSION_3), (4, _FROM_VERSION_4)]
# What the tracer of release 2.0 changes. It writes version 5 or 6, so the version number alone
# does not identify it.
_RELEASE_2_CHANGES: dict[str, Any] = {
    "has_clusters": True,
    "has_hopper_operands": True,
    "writes_barrier_id": True,
    "counts_dropped_lines": True,
    "adds_blank_line": False,
}
# The only version whose lines end in register values.
VERSION_WITH_VALUES = 6
# Upstream has written no later version. Forks have.
LATEST_VERSION = 6


def is_release_2_format(version: int, format_line: bytes) -> bool:
    """Return whether a header is from the tracer of release 2.0."""
    has_values = version == VERSION_WITH_VALUES and b"_val" in format_line
    return has_values or b"immediate2" in format_line


def required_immediates(version: int, format_line: bytes) -> int:
    """Return how many immediates end every line."""
    # Early version 6 tracers wrote one immediate, so the second is optional there.
    if b"immediate2" in format_line and version != VERSION_WITH_VALUES:
        return 2
    return 1 if b"immediate" in format_line else 0


@lru_cache(maxsize=64)
def tracer_of(version: int, is_release_2: bool) -> Tracer:
    """Return the features of the tracer that writes this `accelsim tracer version`."""
    tracer = next(tracer for first, tracer in reversed(_BY_FIRST_VERSION) if version >= first)
    return tracer._replace(**_RELEASE_2_CHANGES) if is_release_2 else tracer
