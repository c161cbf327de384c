"""The three header values that the tracer gets from the driver, and may leave uninitialised."""

from collections.abc import Mapping

from tracefix.rules.base import RepairOptions
from tracefix.simulators.target import Target
from tracefix.trace import limits
from tracefix.trace.edit import Action, Edit
from tracefix.trace.header import Header
from tracefix.trace.header_notes import UNSET, read_note, with_new_key, with_note

BINARY_VERSION = "binary version"
# The values that some GPU allows, with room for those that architects model.
POSSIBLE_VALUES = {
    "shmem": range(limits.MIB + 1),
    "nregs": range(257),
    BINARY_VERSION: range(20, 300),
}


def driver_values(header: Header) -> dict[str, int]:
    """Return the three values by their keys."""
    return {"shmem": header.shmem, "nregs": header.nregs, BINARY_VERSION: header.binary_version}


def impossible_keys(header: Header, target: Target) -> list[str]:
    """Return the keys whose value no GPU has. A missing or malformed key is another fault."""
    keys = [
        key for key, value in driver_values(header).items() if value not in POSSIBLE_VALUES[key]
    ]
    if BINARY_VERSION in keys and header.binary_version in dict(target.fork.binary_versions):
        keys.remove(BINARY_VERSION)
    return [key for key in keys if all(fault.key != key for fault in header.faults)]


def unset_keys(header: Header, target: Target) -> list[str]:
    """Return the keys whose values cannot be trusted.

    One query of the driver gives all three, so one impossible value condemns the plausible ones.
    """
    impossible, noted = impossible_keys(header, target), read_note(header, UNSET)
    if impossible and not noted:
        return list(POSSIBLE_VALUES)
    return [key for key in POSSIBLE_VALUES if key in noted or key in impossible]


def is_header_repair(options: RepairOptions) -> bool:
    """Return whether a flag asks for header values to be set or inferred."""
    return bool(options.set_header) or options.infer_header is not None


def header_edit(header: Header, values: Mapping[str, int], target: Target, action: Action) -> Edit:
    """Return the edit that sets these values, and notes which of the others are still unset."""
    text = header.with_values({key: str(value) for key, value in values.items()})
    for key, value in values.items():
        if header.line_of(key) is None:
            text = with_new_key(text, key, str(value))
    still_unset = [key for key in unset_keys(header, target) if key not in values]
    return Edit(0, len(header.text), with_note(text, UNSET, still_unset), action)
