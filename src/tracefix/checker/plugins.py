"""Loading other people's rules, and keeping their failures from passing for a clean check."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from tracefix.checker.plugin_results import InvalidResultError, check_fields
from tracefix.rules.base import Rule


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
