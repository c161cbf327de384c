"""Loading the rules of plug-ins, from entry points and from files."""

import importlib.util
import os
import sys
import zlib
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import get_args

from tracefix.errors import TracefixError
from tracefix.rules.base import Rule, RuleKind
from tracefix.rules.former_names import add_former_names
from tracefix.trace.patterns import lazy_pattern

ENTRY_POINT_GROUP = "tracefix.rules"
_RULE_NAME = lazy_pattern(r"[a-z0-9]+(-[a-z0-9]+)*")


def load_rules(files: Iterable[str]) -> list[type[Rule]]:
    """Return the rules of the installed plug-ins, and then those of these files."""
    add_former_names()
    return [*_installed_rules(), *(rule for path in files for rule in _rules_in_file(path))]


@cache
def _installed_rules() -> list[type[Rule]]:
    from importlib.metadata import entry_points  # This is slow to load.

    rules = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            raise TracefixError(
                f"the plug-in {entry.name} ({entry.value}) failed to load: {error!r}"
            ) from error
        rules += _rules_of(loaded, entry.name)
    return rules


def _rules_in_file(path: str) -> list[type[Rule]]:
    # The name is the same in every process, so that the plug-in's own types can be pickled.
    name = f"tracefix_plugin_{zlib.crc32(os.fsencode(path)):08x}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise TracefixError(f"{path}: a plug-in must be a Python file whose name ends in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise TracefixError(
            f"the plug-in {path} failed to load: {type(error).__name__}: {error}"
        ) from error
    return _rules_of(module, path)


def _rules_of(loaded: object, origin: str) -> list[type[Rule]]:
    """Return the rule that was loaded, or the rules that a loaded module has."""
    members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    rules = [
        member
        for member in members
        if isinstance(member, type) and issubclass(member, Rule) and "name" in vars(member)
        if not member.__module__.startswith("tracefix.")
    ]
    if not rules:
        raise TracefixError(
            f"the plug-in {origin} has no subclass of tracefix.api.Rule with a name"
        )
    for rule in rules:
        if not _RULE_NAME.fullmatch(str(rule.name)):
            raise TracefixError(
                f"the plug-in {origin}: a rule's name must be lower-case words joined by hyphens"
            )
        if rule.kind not in get_args(RuleKind):
            raise TracefixError(
                f"the plug-in {origin}: a rule's kind must be damage, fit, warning or note"
            )
    return rules
