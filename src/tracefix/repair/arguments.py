"""Turning the arguments of `repair` into `RepairOptions`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from tracefix.config.located_value import LocatedValue
from tracefix.config.options import as_strings
from tracefix.errors import TracefixError
from tracefix.rules.base import RepairOptions
from tracefix.rules.header_values import POSSIBLE_VALUES
from tracefix.simulators.releases import known_binary_versions
from tracefix.simulators.target import Target
from tracefix.trace.patterns import lazy_pattern

# Pairs, as a mapping or as strings of the form "KEY=VALUE", with commas between several.
Pairs = Mapping[Any, Any] | Sequence[str]

_OPCODE = lazy_pattern(r"[A-Z][A-Z0-9_]*(\.[A-Za-z0-9_]+)*")
_MAX_OPCODE_LENGTH = 60
_NUMBER = lazy_pattern(r"[+-]?[0-9]{1,18}")


def parse_substitutions(given: Pairs) -> tuple[tuple[str, str], ...]:
    """Return the pairs of `--substitute`."""
    pairs = _pairs(given, "--substitute", "OLD=NEW, such as F2FP=F2F")
    return tuple((_opcode(old), _opcode(new)) for old, new in pairs.items())


def parse_relabel(given: int | Pairs | None) -> tuple[int | None, tuple[tuple[int, int], ...]]:
    """Return the version that `--relabel` gives to all kernels, and its OLD=NEW pairs."""
    if given is None:
        return None, ()
    if isinstance(given, SupportsIndex):
        return int(given), ()
    versions = []
    if not isinstance(given, Mapping):
        parts = _split(given)
        versions = [_number(part, "--relabel") for part in parts if "=" not in part]
        given = [part for part in parts if "=" in part]
    pairs = _pairs(given, "--relabel", "N or as OLD=NEW, such as 89=86")
    numbers = tuple(
        (_number(old, "--relabel"), _number(new, "--relabel")) for old, new in pairs.items()
    )
    if versions and numbers:
        raise TracefixError("--relabel: give either one version for all kernels, or OLD=NEW pairs")
    # Otherwise a second repair would relabel what the first one wrote.
    if chained := {new for old, new in numbers if old != new} & {
        old for old, new in numbers if old != new
    }:
        raise TracefixError(f"--relabel: {min(chained)} cannot be both an OLD and a NEW version")
    return versions[-1] if versions else None, numbers


def parse_header_values(given: Pairs) -> tuple[tuple[str, int], ...]:
    """Return the pairs of `--set-header`, under the keys that a header has."""
    values = {}
    for key, text in _pairs(given, "--set-header", "KEY=VALUE, such as nregs=32").items():
        choices = [name.replace(" ", "-") for name in POSSIBLE_VALUES]
        spelling = LocatedValue(re.sub("[ _]", "-", key.strip()), "--set-header")
        name = spelling.one_of(choices, "a key that can be set").replace("-", " ")
        values[name] = possible_value(name, _number(text, "--set-header"), "--set-header")
    return tuple(values.items())


def possible_value(key: str, value: int, flag: str) -> int:
    """Return a value for a header key, or raise if no GPU has it."""
    possible = POSSIBLE_VALUES[key]
    if value not in possible:
        raise TracefixError(
            f"{flag}: the {key} must be from {possible[0]} to {possible[-1]:,}, not {value}"
        )
    return value


def require_opcode_tables(options: RepairOptions, target: Target) -> None:
    """Raise if `--relabel` names a new version that the simulator does not accept."""
    known = known_binary_versions(target.releases)
    for version in (options.relabel, *(new for _, new in options.relabel_pairs)):
        if version is not None and version not in known:
            raise TracefixError(
                f"--relabel {version}: the simulator has opcode tables only for "
                f"{', '.join(map(str, known))}"
            )


def resume_key(options: RepairOptions, drop_broken: bool) -> str:
    """Return `OutputPlan.resume_key`. Without newer flags, it is what release 1.0.0 stored."""
    released = ("drop_after_exit", "salvage", "relabel", "substitute")
    values = (
        f"{name}={value!r}" for name, value in vars(options).items() if value or name in released
    )
    return f"(RepairOptions({', '.join(values)}), {drop_broken!r})"


def _split(given: Sequence[str]) -> list[str]:
    return [part for text in as_strings(given) for part in text.split(",")]


def _pairs(given: Pairs, flag: str, form: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(key): str(value) for key, value in given.items()}
    pairs = [part.partition("=") for part in _split(given)]
    if not all(key and value for key, _, value in pairs):
        raise TracefixError(f"{flag}: write it as {form}")
    return {key: value for key, _, value in pairs}


def _number(text: str, flag: str) -> int:
    if not _NUMBER.fullmatch(text.strip()):
        raise TracefixError(f"{flag}: '{text[:80]}' is not a whole number")
    return int(text)


def _opcode(text: str) -> str:
    text = text.strip().upper() if text.islower() else text.strip()
    is_opcode = _OPCODE.fullmatch(text) and len(text) <= _MAX_OPCODE_LENGTH
    if not is_opcode or text.partition(".")[0] == "EXIT":
        raise TracefixError(
            f"--substitute: '{text}' is not an opcode that can be replaced, as in F2FP=F2F"
        )
    return text
