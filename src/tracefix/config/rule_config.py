"""Which rules to apply, and for which simulator."""

from dataclasses import dataclass, field, replace

from tracefix.findings import Severity
from tracefix.rules.registry import BUILT_IN
from tracefix.simulators.target import Target


@dataclass(frozen=True)
class RuleConfig:
    """Which rules to apply, and for what. It pickles, so that any worker can build the engine."""

    target: Target = field(default_factory=Target)
    plugins: tuple[str, ...] = ()
    # None stands for all.
    selected: frozenset[str] | None = None
    ignored: frozenset[str] = frozenset()
    severities: tuple[tuple[str, Severity], ...] = ()
    # Changes with the plug-ins' files, so that an engine is not reused after one was edited.
    plugin_times: tuple[int, ...] = ()

    def for_verification(self) -> "RuleConfig":
        """Return this profile with every built-in rule on, at its default severity."""
        built_in = frozenset(rule.name for rule in BUILT_IN)
        return replace(
            self,
            selected=self.selected and self.selected | built_in,
            ignored=self.ignored - built_in,
            severities=tuple(each for each in self.severities if each[0] not in built_in),
        )
