"""Loading the rules of plug-ins, from entry points and from files."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from types import ModuleType

from tracefix.errors import TracefixError
from tracefix.rules.base import Rule

ENTRY_POINTS = "tracefix.rules"
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


def load_rules(files: Iterable[str]) -> list[type[Rule]]:
    """The rules of installed plug-ins, then those of these files."""
    return [*_installed(), *(rule for path in files for rule in _from_file(path))]


@cache
def _installed() -> list[type[Rule]]:
    if not _may_be_installed():
        return []
    from importlib.metadata import entry_points

    rules = []
    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            raise TracefixError(
                f"the plug-in {entry.name} ({entry.value}) failed to load: {error!r}"
            ) from error
        rules += _rules_of(loaded, entry.name)
    return rules


def _may_be_installed() -> bool:
    """importlib.metadata takes longer than checking a small folder, so look before loading it."""
    for folder in filter(os.path.isdir, (path or "." for path in sys.path)):
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            listing = f"{folder}/{name}/entry_points.txt"
            if name.endswith("-info") and os.access(listing, os.R_OK):
                with open(listing, "rb") as file:
                    if ENTRY_POINTS.encode() in file.read():
                        return True
    return False


def _from_file(path: str) -> list[type[Rule]]:
    name = f"tracefix_plugin_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise TracefixError(f"{path}: a plug-in is a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise TracefixError(
            f"the plug-in {path} failed to load: {type(error).__name__}: {error}"
        ) from error
    return _rules_of(module, path)


def _rules_of(loaded: object, origin: str) -> list[type[Rule]]:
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
        if not _NAME.fullmatch(str(rule.name)) or rule.kind not in (
            "damage",
            "fit",
            "warning",
            "note",
        ):
            raise TracefixError(
                f"the plug-in {origin}: a rule's name is lower-case words joined by hyphens, and "
                "its "
                "kind is damage, fit, warning or note"
            )
    return rules
