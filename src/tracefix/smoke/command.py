"""The user's simulator command, and making it work in a scratch folder.

The simulator writes files into its working directory, so it must not run in the user's. Arguments
that name files are therefore made absolute. Configuration files name further files relative to the
working directory, such as the interconnect's, and each run gets copies of those.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from tracefix.config.options import as_strings
from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.trace import limits
from tracefix.trace.files import PathLike, read_small

LIST_PLACEHOLDER = "{}"
_TRACE_OPTION = "-trace"
# The simulator may open these by a default name, which no file mentions.
_COMPANION_SUFFIXES = (".config", ".icnt", ".xml")
_WORD = re.compile(rb"[^\s\"'=;\0]+")
_MAX_COPIED_BYTES = 16 * limits.MIB


class SimulatorCommand:
    """A command that simulates a kernel list, as it was given in the current directory."""

    def __init__(self, words: Sequence[PathLike] | PathLike) -> None:
        if not words:
            raise TracefixError(
                "give the simulator's command after --, as in: tracefix smoke traces -- "
                "accel-sim.out -config gpgpusim.config -config trace.config"
            )
        program, *arguments = as_strings(words)
        if not any(LIST_PLACEHOLDER in argument for argument in arguments):
            if _TRACE_OPTION in arguments:
                raise TracefixError(
                    f"leave {_TRACE_OPTION} out of the command, since smoke adds it for its sample"
                )
            arguments += [_TRACE_OPTION, LIST_PLACEHOLDER]
        self._directory = Path.cwd()
        self._program = os.path.join(self._directory, _find_program(program))
        self._arguments = list(map(self._absolute, arguments))
        self._inputs = self._relative_inputs()

    def _absolute(self, argument: str) -> str:
        """Return an argument with any existing path in it made absolute, also after `--flag=`."""
        flag, equals, value = argument.partition("=")
        prefix, path = (flag + equals, value) if flag.startswith("-") else ("", argument)
        is_path = not path.isdigit() and os.path.exists(path)
        return prefix + os.path.join(self._directory, path) if is_path else argument

    def _relative_inputs(self) -> set[Path]:
        """Return the files that the command's files mention by a relative path, at any depth."""
        words = [self._program, *self._arguments]
        named = [*words, *(word.partition("=")[2] for word in words)]
        # An argument may itself be a script, as after `sh -c`.
        unread = [*map(os.fsencode, words), *map(_small_text, named)]
        found: set[Path] = set()
        while unread:
            new = set(self._mentioned_in(unread.pop())) - found
            found |= new
            unread += map(_small_text, new)
        beside = self._directory.iterdir()
        return found | {path for path in beside if path.suffix in _COMPANION_SUFFIXES}

    def _mentioned_in(self, text: bytes) -> Iterator[Path]:
        for word in map(os.fsdecode, set(_WORD.findall(text))):
            if not os.path.isabs(word) and os.path.isfile(word):
                yield Path(os.path.normpath(self._directory / word))

    def prepare(self, scratch: Path, kernel_list: Path) -> tuple[list[str], Path]:
        """Fill a new scratch folder, and return the arguments and the directory of a run.

        The folder stands for the file system's root, so that paths with `..` stay inside it.
        """
        directory = scratch / self._directory.relative_to("/")
        directory.mkdir(parents=True)
        for path in filter(os.path.isfile, self._inputs):
            copy = scratch / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            # A mentioned file may be an output of an earlier run, which a link would expose.
            if path.stat().st_size <= _MAX_COPIED_BYTES and os.access(path, os.R_OK):
                shutil.copy(path, copy)
            elif os.access(path, os.X_OK):
                copy.symlink_to(path)
        listed = str(kernel_list)
        if shell_word(listed) != listed:
            listed = os.path.relpath(listed, directory)  # The simulator gives it to a shell.
        arguments = (word.replace(LIST_PLACEHOLDER, listed) for word in self._arguments)
        return [self._program, *arguments], directory


def _find_program(program: str) -> str:
    if found := shutil.which(program):
        return found
    if os.path.isfile(program) and os.access(program, os.X_OK):
        return program  # It is in the current directory, and was given without "./".
    reason = "not an executable file" if os.path.exists(program) else "no such program"
    raise TracefixError(f"cannot run the simulator: {shell_word(program)}: {reason}")


def _small_text(path: PathLike) -> bytes:
    """Return the content of a configuration file or a script, and nothing for any other path."""
    try:
        data = read_small(path, limits.SETTINGS_BYTES)
    except OSError:
        return b""
    return b"" if b"\0" in data else data
