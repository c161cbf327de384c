"""Which rules to apply, and for which simulator."""

from typing import NamedTuple

from tracefix.findings import Severity
from tracefix.rules.base import Rule
from tracefix.rules.registry import BUILT_IN, rule_classes
from tracefix.simulators.target import Target


class RuleConfig(NamedTuple):
    """Everything from which an engine is built. It pickles, so that any worker can build one."""

    target: Target = Target()
    # The absolute paths of plug-in files.
    plugins: tuple[str, ...] = ()
    # None stands for all rules.
    selected: frozenset[str] | None = None
    ignored: frozenset[str] = frozenset()
    # The severities that the settings give to rules, by name.
    severities: tuple[tuple[str, Severity], ...] = ()
    # The plug-in files' modification times, so that an engine is not reused after an edit.
    plugin_times: tuple[int, ...] = ()

    def rule_classes(self) -> dict[str, type[Rule]]:
        """Return every rule that is loaded, on or off, by name."""
        return rule_classes(self.plugins, self.plugin_times)

    @property
    def has_plugins(self) -> bool:
        """Whether any rule comes from a plug-in, installed or in a file."""
        return len(self.rule_classes()) > len(BUILT_IN)

    def is_on(self, name: str) -> bool:
        """Return whether the rule is selected and not ignored."""
        return (self.selected is None or name in self.selected) and name not in self.ignored

    @property
    def reports_every_failure(self) -> bool:
        """Whether every rule on which a release can fail is on, and has not been lowered."""
        lowered = (name for name, level in self.severities if level != "error")
        rules = self.rule_classes()
        return self.selected is None and not any(
            _can_stop_a_release(rules[name]) for name in (*self.ignored, *lowered)
        )

    def for_verification(self) -> "RuleConfig":
        """Return this configuration with every built-in rule on, at its default severity."""
        built_in = frozenset(rule.name for rule in BUILT_IN)
        return self._replace(
            selected=self.selected and self.selected | built_in,
            ignored=self.ignored - built_in,
            severities=tuple(
                (name, level) for name, level in self.severities if name not in built_in
            ),
        )


def _can_stop_a_release(rule: type[Rule]) -> bool:
    symptoms = (symptom for cause in getattr(rule, "causes", ()) for symptom in cause.symptoms)
    return rule.kind in ("damage", "fit") or any(each.severity == "error" for each in symptoms)
