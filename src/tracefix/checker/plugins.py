"""Calling a plug-in's hooks, so that its failure never passes for a clean check."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tracefix.checker.plugin_results import InvalidResultError, check_fields
from tracefix.rules.base import Rule
from tracefix.rules.registry import is_plugin

Value = TypeVar("Value")


class PluginFailure(Exception):
    """A plug-in's hook failed. The message says which rule raised what, and where."""

    def __init__(self, rule: Rule, error: BaseException) -> None:
        module = sys.modules.get(type(rule).__module__)
        origin = os.path.basename(getattr(module, "__file__", None) or "")
        if isinstance(error, InvalidResultError):
            what = f"gave an invalid result: {error}"
        else:
            import traceback  # This is slow to load.

            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
            what = f"raised {type(error).__name__}: {error} at {where}"
        super().__init__(f"the plug-in rule {rule.name} ({origin}) {what}")


@contextmanager
def blaming(rule: Rule) -> Iterator[None]:
    """Raise any failure of a plug-in's rule as PluginFailure. Those of our rules pass through."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not is_plugin(rule):
            raise
        raise PluginFailure(rule, error) from error


def validated(value: Value, expected: type, hook: str) -> Value:
    """Return one result of a hook, or raise InvalidResultError if the engine cannot use it."""
    if not isinstance(value, expected):
        raise InvalidResultError(f"{hook} gave a {type(value).__name__}, not a {expected.__name__}")
    check_fields(value)
    return value


def guarded_hook(rule: Rule, hook: str, expected: type[Value]) -> Callable[..., Iterable[Value]]:
    """Return a hook that yields results. A plug-in's raises only PluginFailure, and yields only
    valid values of the expected type."""
    method: Callable[..., Iterable[Value]] = getattr(rule, hook)
    if not is_plugin(rule):
        return method

    def call(*arguments: object) -> Iterator[Value]:
        # This runs for each warp, so it spares itself the context manager.
        try:
            for value in method(*arguments) or ():
                yield validated(value, expected, hook)
        except (Exception, SystemExit) as error:
            raise PluginFailure(rule, error) from error

    return call
