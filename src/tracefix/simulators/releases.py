"""The table of Accel-Sim releases, and how a fork extends one."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from tracefix.simulators.opcodes import opcode
from tracefix.trace.containers import ContainerName

# What a kernel's lines may have that the first release cannot read.
LineFeature = Literal["lineinfo", "cluster-lines", "replay-markers", "special-registers"]


class Fork(NamedTuple):
    """What the user's fork accepts beyond the release that it is based on."""

    opcodes: frozenset[str] = frozenset()
    # Each further binary version, and the one whose opcode table it uses.
    binary_versions: tuple[tuple[int, int], ...] = ()
    max_sources: int | None = None
    max_destinations: int | None = None
    # Configuration options, each with its dash.
    options: frozenset[str] = frozenset()


class Release(NamedTuple):
    """What one release of the simulator can read and decode."""

    # As given to `--sim`.
    name: str
    # Upstream's commits, as a simulator prints them in its build string.
    commits: tuple[str, ...]
    # No build from before this month behaves as it does.
    first_month: str
    # Its column in opcodes.tsv.
    opcode_column: str
    # Each binary version that it accepts, and the one whose opcode table that uses.
    binary_versions: Mapping[int, int]
    containers: frozenset[ContainerName]
    line_features: frozenset[LineFeature]
    max_sources: int
    max_destinations: int
    fork_opcodes: frozenset[str] = frozenset()

    def reads(self, feature: ContainerName | LineFeature) -> bool:
        """Return whether the release can read this container or feature of a line."""
        return feature in self.containers or feature in self.line_features

    def knows(self, base: str, binary_version: int) -> bool:
        """Return whether the release can decode a base opcode in a kernel of that version."""
        if base in self.fork_opcodes:
            return True
        entry, table = opcode(base), self.binary_versions.get(binary_version)
        return entry is not None and table in entry.versions.get(self.opcode_column, ())

    def nearest_binary_version(self, binary_version: int) -> int:
        """Return the version to which a kernel would be relabelled, or its own if it needs none."""
        older = (known for known in self.binary_versions if known <= binary_version)
        return max(older, default=min(self.binary_versions))

    def extended(self, fork: Fork) -> "Release":
        """Return the release with what a fork adds to it."""
        return self._replace(
            binary_versions={**self.binary_versions, **dict(fork.binary_versions)},
            max_sources=fork.max_sources or self.max_sources,
            max_destinations=fork.max_destinations or self.max_destinations,
            fork_opcodes=fork.opcodes,
        )


_UP_TO_AMPERE = {version: version for version in (35, 60, 61, 70, 75, 80, 86)}

# Oldest first.
RELEASES: dict[str, Release] = {
    "1.2": Release(
        "1.2",
        commits=("2260456",),
        first_month="2022-04",
        opcode_column="1.2",
        binary_versions=_UP_TO_AMPERE,
        containers=frozenset({"text"}),
        line_features=frozenset(),
        max_sources=4,
        max_destinations=1,
    )
}


def _add_release(name: str, commits: tuple[str, ...], **changes: Any) -> None:
    """Add a release that is like the one before it, except for the fields in `changes`."""
    previous = list(RELEASES.values())[-1]
    RELEASES[name] = previous._replace(name=name, commits=commits, **changes)


_add_release(
    "1.3",
    commits=("c5296df", "73f9fac"),
    first_month="2024-01",
    opcode_column="1.3",
    containers=frozenset({"text", "xz"}),
    line_features=frozenset({"lineinfo"}),
)
_add_release("dev25", commits=("d1697c7",), first_month="2025-04")
_add_release(
    "2.0",
    commits=("6465301",),
    first_month="2026-08",
    opcode_column="2.0",
    binary_versions=_UP_TO_AMPERE | {90: 90},
    containers=frozenset({"text", "xz", "tracez"}),
    line_features=frozenset({"lineinfo", "cluster-lines", "replay-markers", "special-registers"}),
)

# The names of some releases, oldest first.
ReleaseNames = tuple[str, ...]
ALL_RELEASES: ReleaseNames = tuple(RELEASES)


def since(first: str) -> ReleaseNames:
    """Return this release and all later ones, so that a new release behaves as its predecessor."""
    return ALL_RELEASES[ALL_RELEASES.index(first) :]


def before(release: str) -> ReleaseNames:
    """Return the releases that are older than this one."""
    return ALL_RELEASES[: ALL_RELEASES.index(release)]


def between(first: str, *, before: str) -> ReleaseNames:
    """Return `first` and the later releases that are older than `before`."""
    return ALL_RELEASES[ALL_RELEASES.index(first) : ALL_RELEASES.index(before)]


def reading(feature: ContainerName | LineFeature) -> ReleaseNames:
    """Return the releases that can read this container or feature of a line."""
    return tuple(name for name in ALL_RELEASES if RELEASES[name].reads(feature))


def not_reading(feature: ContainerName | LineFeature) -> ReleaseNames:
    """Return the releases that cannot read this container or feature of a line."""
    return tuple(name for name in ALL_RELEASES if not RELEASES[name].reads(feature))


def known_binary_versions(releases: Iterable[Release]) -> list[int]:
    """Return the binary versions that any of these releases accepts, in order."""
    return sorted({version for release in releases for version in release.binary_versions})


def release_names(releases: Iterable[Release]) -> ReleaseNames:
    """Return the names of some releases."""
    return tuple(release.name for release in releases)
