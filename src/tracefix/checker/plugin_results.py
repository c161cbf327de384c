"""Validating what a plug-in's hook returns, so that a wrong field is blamed on the plug-in."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from tracefix.findings import SEVERITIES
from tracefix.rules.base import ListFix, Problem
from tracefix.rules.registry import CAUSES
from tracefix.simulators.releases import RELEASES
from tracefix.trace.containers import CONTAINERS
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Place

# What a field must be, in words, and the test for it.
_Requirement = tuple[str, Callable[[Any], bool]]


class InvalidResultError(Exception):
    """A hook returned something that the engine cannot use."""


def _is_count(value: Any) -> bool:
    return isinstance(value, int | Integral) and not value < 0


def _is_block(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 3 and all(map(_is_count, value))


def _is_releases(value: Any) -> bool:
    return isinstance(value, tuple) and all(name in tuple(RELEASES) for name in value)


def _is_kernel_list(value: Any) -> bool:
    return isinstance(value, KernelList) and all(
        isinstance(entry, Entry) and isinstance(entry.text, str) for entry in value.entries
    )


def _instance_of(kind: Any, description: str) -> _Requirement:
    return description, lambda value: isinstance(value, kind)


def _one_of(choices: tuple[str, ...], description: str = "") -> _Requirement:
    return description or f"one of {', '.join(choices)}", lambda value: value in choices


def _optional(requirement: _Requirement) -> _Requirement:
    description, test = requirement
    return f"None or {description}", lambda value: value is None or test(value)


_TEXT = _instance_of(str, "a string")
_ACTION = _instance_of(Action, "an Action")
_COUNT: _Requirement = ("an integer of 0 or more", _is_count)
_REQUIREMENTS: dict[type, dict[str, _Requirement]] = {
    Problem: {
        "message": _TEXT,
        "at": _instance_of(Place, "a Place"),
        "times": _COUNT,
        "cure": _optional(_TEXT),
        "severity": _optional(_one_of(SEVERITIES)),
        "cause": _optional(_one_of(tuple(CAUSES), "the name of a built-in cause")),
        "releases": _optional(("a tuple of release names", _is_releases)),
        "subject": _TEXT,
        "file": _optional(_TEXT),
    },
    Place: {
        "line": _optional(_COUNT),
        "offset": _optional(_COUNT),
        "block": _optional(("three integers", _is_block)),
        "warp": _optional(_COUNT),
    },
    Edit: {
        "start": _COUNT,
        "end": _optional(_COUNT),
        "text": _instance_of(bytes | bytearray | memoryview, "bytes"),
        "action": _ACTION,
        "times": _COUNT,
        "removed": _COUNT,
        "invented": _COUNT,
        "stores": _COUNT,
        "share": _optional(_instance_of(Real, "a number")),
        "container": _optional(_one_of(tuple(CONTAINERS))),
    },
    Action: {"what": _TEXT, "accuracy": _TEXT},
    ListFix: {
        "listing": ("a list made with listing.with_entries()", _is_kernel_list),
        "action": _ACTION,
        "times": _COUNT,
    },
}


def check_fields(result: object) -> None:
    """Raise InvalidResultError for the first field of a hook's result that cannot be used."""
    for kind, requirements in _REQUIREMENTS.items():
        if not isinstance(result, kind):
            continue
        for field, (description, is_valid) in requirements.items():
            value = getattr(result, field)
            if not is_valid(value):
                raise InvalidResultError(
                    f"{kind.__name__}.{field} is {value!r:.60}, not {description}"
                )
            if isinstance(value, Place | Action):
                check_fields(value)
