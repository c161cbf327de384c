"""Reading configuration files as the simulator's option parser does.

A file is a series of words, in which lines matter only to comments. options.tsv has the type of
each of upstream's options, and the first release that has it.
"""

import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from tracefix.errors import TracefixError
from tracefix.trace import limits
from tracefix.trace.files import as_text, read_small
from tracefix.trace.patterns import lazy_pattern

# How many files one named file may include with `-config`, directly or through others.
MAX_INCLUDED_FILES = 64
# Faults of one kind past this number are not kept, since a report shows only the first.
_MAX_FAULTS = 32
_QUOTED_CHARACTERS = 60
# The C library's white space. To Python, a no-break space is white space too.
_WORD = lazy_pattern(r"[^ \t\r\v\f]+")
_OPTION_NAME = lazy_pattern(r"-[A-Za-z][A-Za-z0-9_:.]*")
_DECIMAL = lazy_pattern(r"[+-]?[0-9]{1,30}")
# A leading 0x means hex, and any other leading zero means octal.
_INTEGER = lazy_pattern(
    r"0x(?P<hex>[0-9a-fA-F]{1,30})|0(?P<octal>[0-7]{1,30})|(?P<decimal>0$|(?!0)[+-]?[0-9]{1,30})"
)
_BASES = {"hex": 16, "octal": 8, "decimal": 10}
_RANGES = {
    "int32": range(-(2**31), 2**31),
    "uint32": range(1 - 2**32, 2**32),
    "int64": range(-(2**63), 2**63),
}

# "rejected": the simulator stops there. "unknown": it does unless a fork adds the option.
# "unclosed-quote": it loses the rest of the file. "misread": it takes only part of a number.
FaultKind = Literal["rejected", "unknown", "unclosed-quote", "misread"]


class KnownOption(NamedTuple):
    """One row of options.tsv."""

    # "flag", "text", or a key of `_RANGES`.
    type: str
    # The first release that has the option.
    since: str


class Setting(NamedTuple):
    """An option's value, and where it was set."""

    # An integer or a flag is in decimal here, however it was written.
    value: str
    # The file and line, such as "gpgpusim.config:12".
    place: str


class OptionFault(NamedTuple):
    """Text that the simulator does not read as it was meant."""

    kind: FaultKind
    # The word at fault.
    word: str
    place: str
    # What is wrong, as a clause.
    message: str


@cache
def known_options() -> dict[str, KnownOption]:
    """Return upstream's options by name."""
    _, *lines = Path(__file__).with_name("options.tsv").read_text().splitlines()
    return {name: KnownOption(*rest) for name, *rest in map(str.split, lines)}


def quoted(word: str) -> str:
    """Return a word for a message, shortened and with any look-alike characters escaped."""
    return ascii(word[:_QUOTED_CHARACTERS])


def read_config_file(path: Path, named_at: str = "") -> bytes:
    """Return a configuration file's content. `named_at` is the place that includes it, if any."""
    try:
        return read_small(path, limits.SETTINGS_BYTES)
    except OSError as error:
        prefix = f"{named_at}: -config " if named_at else ""
        raise TracefixError(f"{prefix}{path}: {error.strerror}") from error


class OptionParser:
    """Collects the options of one file after another. A later setting replaces an earlier one."""

    def __init__(self, fork_options: Collection[str] = ()) -> None:
        self._fork_options = fork_options
        self.settings: dict[str, Setting] = {}
        self._faults: dict[FaultKind, list[OptionFault]] = {}
        self._included_files = 0

    @property
    def faults(self) -> list[OptionFault]:
        """The first few faults of each kind."""
        return [fault for faults in self._faults.values() for fault in faults]

    def parse(self, name: str, data: bytes) -> None:
        """Add the options of the file with this name and content."""
        self._included_files = 0
        self._parse(name, data, (os.path.realpath(name),))

    def _parse(self, name: str, data: bytes, open_files: tuple[str, ...]) -> None:
        words = deque(self._join_quoted(self._words(name, data)))
        while words:
            word, place = words.popleft()
            following = words[0][0] if words else None
            if word == "-config":
                self._include(following, Path(name).parent, place, open_files)
                has_value = following is not None
            elif word in known_options():
                has_value = self._set(word, following, place)
            else:
                if word not in self._fork_options:
                    self._reject(word, place)
                has_value = following is not None and not _OPTION_NAME.fullmatch(following)
            if has_value:
                words.popleft()

    def _words(self, name: str, data: bytes) -> Iterator[tuple[str, str]]:
        """Yield each word outside a comment, with its place."""
        if b"\0" in data:
            raise TracefixError(f"{name}: not a configuration: it is UTF-16 or binary")
        text = as_text(data)
        if "#" in text and "\r" in text and "\n" not in text:
            raise TracefixError(
                f"{name}: its lines end in CR alone, so the simulator takes everything after "
                "the first # for a comment. Convert them to LF"
            )
        if text.startswith("\ufeff"):
            message = "the simulator takes the byte-order mark for an option: save it without one"
            self._add_fault("rejected", "", f"{name}:1", message)
        for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
            for word in _WORD.findall(line.partition("#")[0]):
                yield word, f"{name}:{number}"

    def _join_quoted(self, words: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        """Yield the words, with those between double quotes as one."""
        for word, place in words:
            if not word.startswith('"'):
                yield word, place
                continue
            parts = [word]
            while not parts[-1].endswith('"') and (following := next(words, None)):
                parts.append(following[0])
            joined = " ".join(parts)[1:]
            if len(parts) > 1 and not joined.endswith('"'):
                message = "this quote is never closed, so the rest of the file is lost: close it"
                self._add_fault("unclosed-quote", word, place, message)
            yield joined.removesuffix('"'), place

    def _include(
        self, name: str | None, folder: Path, place: str, open_files: tuple[str, ...]
    ) -> None:
        if not name:
            raise TracefixError(f"{place}: -config needs the name of a file")
        # The simulator looks only in its working directory, which need not be ours.
        path = Path(name) if os.path.exists(name) else folder / name
        real_path = os.path.realpath(path)
        if real_path in open_files:
            raise TracefixError(f"{place}: -config {name} includes itself, so remove it")
        self._included_files += 1
        if self._included_files > MAX_INCLUDED_FILES:
            raise TracefixError(
                f"{place}: -config includes more files than the limit of {MAX_INCLUDED_FILES}"
            )
        self._parse(str(path), read_config_file(path, place), (*open_files, real_path))

    def _set(self, option: str, word: str | None, place: str) -> bool:
        """Set a known option from the word after it, and return whether that word was used."""
        value_type = known_options()[option].type
        if value_type == "flag":
            return self._set_flag(option, word, place)
        if value_type == "text":
            self.settings[option] = Setting(word or "", place)
        else:
            self._set_integer(option, word or "", place)
        return word is not None

    def _set_flag(self, option: str, word: str | None, place: str) -> bool:
        match = _DECIMAL.match(word or "")
        # A flag without a value is on only at the end of a file. Elsewhere the parser tries to
        # read the next word as a number, and is left with 0.
        value = int(match[0]) if match else int(not word)
        if value in (0, 1):
            self.settings[option] = Setting(str(value), place)
        else:
            self._add_fault("rejected", option, place, f"{option} is {value}: set it to 0 or 1")
        return match is not None

    def _set_integer(self, option: str, word: str, place: str) -> None:
        value_type, match = known_options()[option].type, _INTEGER.match(word)
        if not match or not match.lastgroup:
            message = f"{option} is {quoted(word)}, which is not a number: give it an integer"
            self._add_fault("rejected", option, place, message)
            return
        value = int(match[match.lastgroup], _BASES[match.lastgroup])
        if value not in _RANGES[value_type]:
            message = f"{option} is {quoted(word)}, which is too large for its type, {value_type}"
            self._add_fault("rejected", option, place, message)
            return
        if value_type == "uint32":
            value %= 2**32
        self.settings[option] = Setting(str(value), place)
        # A fraction of zeros changes nothing, and neither does octal below 8.
        has_rest = not re.fullmatch(r"(\.0*)?", word[match.end() :])
        if has_rest or (match.lastgroup == "octal" and value > 7):
            message = f"the simulator reads {option} {quoted(word)} as {value}: write plain digits"
            self._add_fault("misread", option, place, message)

    def _reject(self, word: str, place: str) -> None:
        if _OPTION_NAME.fullmatch(word):
            self._add_fault("unknown", word, place, f"no release has the option {quoted(word)}")
        else:
            message = (
                f"{quoted(word)} is not an option: write '-option value' with ASCII dashes and "
                "spaces, and start a comment with #"
            )
            self._add_fault("rejected", word, place, message)

    def _add_fault(self, kind: FaultKind, word: str, place: str, message: str) -> None:
        faults = self._faults.setdefault(kind, [])
        if len(faults) < _MAX_FAULTS:
            faults.append(OptionFault(kind, word, place, message))
