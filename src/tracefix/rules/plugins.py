"""Loading other people's rules, and keeping their failures from passing for a clean check."""

import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from tracefix.errors import TracefixError
from tracefix.rules.contract import Rule
from tracefix.rules.plugin_results import InvalidResultError, check_fields

ENTRY_POINTS = "tracefix.rules"
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


class PluginError(Rule):
    """A plug-in's rule raised an exception, or gave an invalid result.

    What it would have found is unknown, so the folder is not called clean. This rule cannot be
    turned off or lowered.
    """

    name = "plugin-error"


class PluginFailure(Exception):
    """Says which plug-in raised what, and where."""

    def __init__(self, rule: Rule, error: BaseException) -> None:
        origin = os.path.basename(
            getattr(sys.modules.get(type(rule).__module__), "__file__", "") or ""
        )
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        what = f"raised {type(error).__name__}: {error} at {where}"
        if isinstance(error, InvalidResultError):
            what = f"gave an invalid result: {error}"
        super().__init__(f"the plug-in rule {rule.name} ({origin}) {what}")


def guarded(rule: Rule, hook: Callable[..., Any], expected: type) -> Callable[..., Iterator[Any]]:
    """The hook, raising nothing but PluginFailure, and giving nothing but what is expected."""

    def call(*arguments: object) -> Iterator[Any]:
        try:
            for item in hook(*arguments) or ():
                if not isinstance(item, expected):
                    raise InvalidResultError(
                        f"{hook.__name__} gave a {type(item).__name__}, not a {expected.__name__}"
                    )
                check_fields(item)
                yield item
        except (Exception, SystemExit) as error:
            raise PluginFailure(rule, error) from error

    return call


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
