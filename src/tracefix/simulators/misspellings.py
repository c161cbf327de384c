"""Telling a misspelt option from one that a fork has added."""

from collections.abc import Collection

from tracefix.simulators.option_parser import OptionFault, known_options

# Upstream's own misspellings, which a fork may well have corrected.
_MISSPELT_UPSTREAM = ("tesnor", "seperate", "elimnate")


def with_misspelling_named(fault: OptionFault, options_set: Collection[str]) -> OptionFault:
    """Return the fault of an unknown option with the name that was meant, if one is close.

    It becomes a certain fault if only letter case differs, or if the option that it resembles is
    missing from the configuration. A fork adds its options beside upstream's.
    """
    word = fault.word.lower()
    close = [name for name in known_options() if _is_within_one_edit(word, name.lower())]
    if not close:
        return fault
    meant = min(close, key=lambda name: (name.lower() != word, name in options_set))
    is_certain = meant.lower() == word or (
        meant not in options_set
        and _without_digits(meant.lower()) != _without_digits(word)
        and not any(typo in meant for typo in _MISSPELT_UPSTREAM)
    )
    if is_certain:
        return fault._replace(kind="rejected", message=f"{fault.message}: write {meant}")
    return fault._replace(message=f"{fault.message} (the nearest is {meant})")


def _without_digits(name: str) -> str:
    return "".join(char for char in name if not char.isdigit())


def _is_within_one_edit(first: str, second: str) -> bool:
    """Return whether two words differ by at most one character, or by one swapped pair."""
    shorter = min(len(first), len(second))
    same = next((index for index in range(shorter) if first[index] != second[index]), shorter)
    first, second = first[same:], second[same:]
    is_swap = first[:2] == second[:2][::-1] and first[2:] == second[2:]
    return is_swap or first[1:] in (second, second[1:]) or first == second[1:]
