"""A value that knows where it was given, so that a message can point there."""

from collections.abc import Collection
from dataclasses import dataclass

from tracefix.errors import TracefixError


@dataclass(frozen=True)
class LocatedValue:
    """A value, with where it was given."""

    text: str
    place: str

    def one_of(self, choices: Collection[str], noun: str) -> str:
        from difflib import get_close_matches

        text = self.text.lower()
        if text in choices:
            return text
        nearest = get_close_matches(text[:80], choices, 1, 0)[0]
        known = f" (one of {', '.join(choices)})" if len(choices) < 10 else ""
        raise TracefixError(
            f"{self.place}: '{self.text[:80]}' is not {noun}{known}; did you mean '{nearest}'?"
        )
