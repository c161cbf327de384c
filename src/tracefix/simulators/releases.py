"""The releases, and how a fork extends one."""

from dataclasses import dataclass, field, replace

from tracefix.simulators.opcodes import opcode

_UP_TO_AMPERE = {version: version for version in (35, 60, 61, 70, 75, 80, 86)}


@dataclass(frozen=True)
class Fork:
    opcodes: frozenset[str] = frozenset()
    # Each further binary version, and the one whose opcode table it uses.
    binary_versions: tuple[tuple[int, int], ...] = ()
    max_sources: int | None = None
    max_destinations: int | None = None


@dataclass(frozen=True)
class Release:
    name: str
    # Its column in opcodes.tsv.
    opcode_table: str
    # Upstream's commits, as a simulator prints them in its build string.
    commits: tuple[str, ...]
    binary_versions: dict[int, int] = field(default_factory=_UP_TO_AMPERE.copy)
    max_sources: int = 4
    max_destinations: int = 1
    own_opcodes: frozenset[str] = frozenset()

    def knows(self, base: str, binary_version: int) -> bool:
        entry, table = opcode(base), self.binary_versions.get(binary_version)
        return base in self.own_opcodes or bool(
            entry and table in entry.versions[self.opcode_table]
        )

    def extended(self, fork: Fork) -> "Release":
        return replace(
            self,
            binary_versions=self.binary_versions | dict(fork.binary_versions),
            max_sources=fork.max_sources or self.max_sources,
            max_destinations=fork.max_destinations or self.max_destinations,
            own_opcodes=fork.opcodes,
        )


RELEASES = {
    release.name: release
    for release in (
        Release("1.2", "1.2", ("2260456",)),
        Release("1.3", "1.3", ("c5296df", "73f9fac")),
        Release("dev25", "1.3", ("d1697c7",)),
        Release("2.0", "2.0", ("6465301",), _UP_TO_AMPERE | {90: 90}),
    )
}
