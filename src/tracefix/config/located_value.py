"""A value that knows where it was given, so that a message can point there."""

from collections.abc import Collection
from typing import NamedTuple

from tracefix.errors import TracefixError

_MAX_QUOTED = 80
# Low enough to get from "2" to "2.0", and high enough not to guess from one letter of a name.
_MIN_SIMILARITY = 0.5
_MAX_LISTED_CHOICES = 9


class LocatedValue(NamedTuple):
    """A word from a flag or from a settings file."""

    text: str
    # The flag, or the file and line.
    place: str

    def one_of(self, choices: Collection[str], noun: str) -> str:
        """Return the choice that the value names in any letter case, or raise TracefixError.

        `noun` says what the choices are, such as "a rule".
        """
        text = self.text.lower()
        if text in choices:
            return text
        from difflib import get_close_matches  # It is slow to load.

        message = f"{self.place}: '{self.text[:_MAX_QUOTED]}' is not {noun}"
        if len(choices) <= _MAX_LISTED_CHOICES:
            message += f" (one of {', '.join(choices)})"
        if near := get_close_matches(text[:_MAX_QUOTED], choices, n=1, cutoff=_MIN_SIMILARITY):
            message += f"; did you mean '{near[0]}'?"
        raise TracefixError(message)

    def split(self) -> list["LocatedValue"]:
        """Return the values between the commas in this one."""
        parts = (part.strip() for part in self.text.split(","))
        return [LocatedValue(part, self.place) for part in parts if part]
