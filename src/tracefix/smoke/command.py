"""The user's simulator command, and making it work in a scratch folder.

The simulator writes files into its working directory, so it must not run in the user's. Each run
gets copies of the files that the command names by a relative path, since any of them may be an
output, and of those that these name in turn, such as the interconnect's. Arguments that name what
cannot be copied, such as a folder or a script, are made absolute.
"""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from tracefix.config.options import as_strings
from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.trace import limits
from tracefix.trace.files import PathLike, read_small
from tracefix.trace.patterns import lazy_pattern

LIST_PLACEHOLDER = "{}"
_TRACE_OPTION = "-trace"
# The simulator may open these by a default name, which no file mentions.
_COMPANION_SUFFIXES = (".config", ".icnt", ".xml")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl")
_WORD = lazy_pattern(rb"[^\s\"'=;\0]+")
_MAX_COPIED_BYTES = 16 * limits.MIB


class SimulatorCommand:
    """A command that simulates a kernel list, as it was given in the current directory."""

    def __init__(self, command: Sequence[PathLike] | PathLike) -> None:
        words = _split(command) if isinstance(command, str) else as_strings(command)
        if not words:
            raise TracefixError(
                "give the simulator's command after --, as in: tracefix smoke traces -- "
                "accel-sim.out -config gpgpusim.config -config trace.config"
            )
        program, *arguments = words
        for option, value in pairwise([*arguments, ""]):
            if option == _TRACE_OPTION and LIST_PLACEHOLDER not in value:
                raise TracefixError(
                    f"leave {_TRACE_OPTION} out of the command, since smoke adds it for its sample"
                )
        if not any(LIST_PLACEHOLDER in argument for argument in arguments):
            arguments += [_TRACE_OPTION, LIST_PLACEHOLDER]
        self._directory = Path.cwd()
        self._program = os.path.join(self._directory, _find_program(program))
        self._arguments = list(map(self._for_scratch, arguments))
        self._inputs = self._relative_inputs()

    def _for_scratch(self, argument: str) -> str:
        """Return an argument with any path in it made absolute, unless a copy will serve."""
        path = _path_in(argument)
        if path.isdigit() or not os.path.exists(path) or _is_copied(path):
            return argument
        return argument.removesuffix(path) + os.path.join(self._directory, path)

    def _relative_inputs(self) -> set[Path]:
        """Return the files that the command names by a relative path, at any depth."""
        words = [self._program, *self._arguments]
        paths = list(map(_path_in, words))
        copied = {self._located(path) for path in paths if _is_copied(path)}
        # An argument may itself be a script, as after `sh -c`.
        unread = [*map(os.fsencode, words), *map(_small_text, paths)]
        found = set(copied)
        while unread:
            new = set(self._mentioned_in(unread.pop())) - found
            found |= new
            unread += map(_small_text, new)
        folders = {self._directory, *(path.parent for path in copied)}
        beside = (path for folder in folders for path in folder.glob("*"))
        return found | {path for path in beside if path.suffix in _COMPANION_SUFFIXES}

    def _located(self, path: str) -> Path:
        return Path(os.path.normpath(self._directory / path))

    def _mentioned_in(self, text: bytes) -> Iterator[Path]:
        for word in map(os.fsdecode, set(_WORD.findall(text))):
            if not os.path.isabs(word) and os.path.isfile(word):
                yield self._located(word)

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


def _split(command: str) -> Sequence[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise TracefixError(f"the simulator's command cannot be split: {error}") from error


def _path_in(argument: str) -> str:
    """Return the part of an argument that may be a path: all of it, or what follows `--flag=`."""
    return argument.partition("=")[2] if argument.startswith("-") else argument


def _is_copied(path: str) -> bool:
    """Return whether a run can use a copy of a file, under the same relative path."""
    if os.path.isabs(path) or not os.path.isfile(path):
        return False
    # A script may look for other files beside itself.
    is_script = path.endswith(_SCRIPT_SUFFIXES) or _small_text(path).startswith(b"#!")
    is_program = os.access(path, os.X_OK) and not _small_text(path)
    # The scratch folder lacks the folder that a path such as `a/../b` passes through.
    is_direct = os.path.normpath(path) == os.fspath(Path(path))
    is_small = os.path.getsize(path) <= _MAX_COPIED_BYTES
    return is_direct and is_small and not (is_script or is_program)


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
