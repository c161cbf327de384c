"""Sampling a kernel list: some of its lines as they are, with an empty kernel for each name."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tracefix.smoke.features import MAX_VARIANTS
from tracefix.smoke.parts import EmptyKernel, Part, write_list
from tracefix.trace import names
from tracefix.trace.kernel_list import Entry, parse_entry
from tracefix.trace.patterns import lazy_pattern

# The simulator gives a kernel's line to a shell, and a stand-in must stay in the scratch folder.
_DANGEROUS = lazy_pattern(r"[;&|<>()$`]|(?:^|/)\.\.(?:/|$)")
_USUAL_NAME = lazy_pattern(r"(?a)kernel[\w./-]*")
_NUMBER = lazy_pattern(r"0x[0-9a-f]+|\d+")
# It takes this many launches on one stream for a simulator with concurrent kernels to lose one.
_PATTERN_LAUNCHES = 3
_SEGMENT_BYTES = 32
# The simulator counts a memcpy's bytes in 32 bits.
_HUGE_MEMCPY = 2**32


class _Line(NamedTuple):
    # Without the LF, but with any CR.
    text: str
    # The kernel that the line is meant to launch, whether or not a simulator would take it so.
    kernel: str | None
    # The size of a well-formed memcpy.
    size: int | None
    # Equal for lines that a simulator would treat alike.
    pattern: Hashable
    is_usual: bool


def _entry_of(text: str) -> Entry:
    """Return what a line was meant to be. A simulator does not skip a byte-order mark."""
    return parse_entry(text.removeprefix("\ufeff"))


def kernels_on(lines: list[str]) -> Iterator[str]:
    """Yield the kernel files that a list's lines name, even in a list that `check` cannot use."""
    return (entry.name for entry in map(_entry_of, lines) if entry.kind == "kernel")


def waiting_kernels(folder: Path) -> Part:
    """Write launches on one stream, of which a simulator that loses waiting kernels loses one."""
    return EmptyKernel().as_part("list", folder, times=_PATTERN_LAUNCHES)


class ListSampler:
    """Finds the patterns of one kernel list, and writes the parts that have them."""

    def __init__(self, name: str, texts: list[str], streams: Mapping[str, int]) -> None:
        """`texts` is the list split at each LF. `streams` has each kernel that can be opened."""
        self._name, self._streams = name, streams
        self._has_final_newline = not texts[-1]
        self._lines = list(map(self._read_line, texts[:-1] if self._has_final_newline else texts))
        self._launches = [
            index for index, line in enumerate(self._lines) if line.kernel and line.is_usual
        ]
        unusual = self._first_of_each(
            index for index, line in enumerate(self._lines) if not line.is_usual
        )
        self._unusual = unusual[:MAX_VARIANTS]
        # The number of kinds of unusual line that the sample leaves out.
        self.left_out = len(unusual) - len(self._unusual)

    def _read_line(self, text: str) -> _Line:
        entry = _entry_of(text)
        if entry.corrected == text and entry.memcpy and entry.memcpy[1] < _HUGE_MEMCPY:
            address, size = entry.memcpy
            pattern = address % _SEGMENT_BYTES == 0, size % _SEGMENT_BYTES == 0, size == 0
            return _Line(text, None, size, (*pattern, "0x" in text, " " in text), True)
        if text in self._streams and _USUAL_NAME.fullmatch(text) and not _DANGEROUS.search(text):
            return _Line(text, text, None, text.removeprefix(names.stem(text)), True)
        mentions_kernel = text.startswith("kernel") or names.has_kernel_suffix(text)
        is_launch = entry.kind == "kernel" or (mentions_kernel and not text.startswith("#"))
        kernel = entry.name if is_launch else None
        return _Line(text, kernel, None, (_NUMBER.sub("0", text), kernel in self._streams), False)

    def _first_of_each(self, indexes: Iterable[int]) -> list[int]:
        """Return one line of each pattern: the smallest memcpy, or else the first line."""
        chosen: dict[Hashable, int] = {}
        for index in indexes:
            line = self._lines[index]
            known = self._lines[chosen.setdefault(line.pattern, index)]
            if (line.size or 0) < (known.size or 0):
                chosen[line.pattern] = index
        return sorted(chosen.values())

    def _memcpys(self, start: int, end: int) -> list[int]:
        indexes = range(start, end)
        return self._first_of_each(at for at in indexes if self._lines[at].size is not None)

    def parts(self, folders: Iterator[Path]) -> Iterator[Part]:
        """Write the list's body, its end, and each kind of unusual line, each as a part."""
        launches = self._launches
        if launches:
            yield self._write(self._body(), None, next(folders))
            # Whether the list ends in a memcpy, or without a newline, needs a run of its own.
            ending = [launches[-1], *self._memcpys(launches[-1], len(self._lines))]
            last = len(self._lines) - 1
            if not self._has_final_newline and self._lines[last].is_usual:
                ending.append(last)
            if len(ending) > 1:
                yield self._write(ending, ending[-1], next(folders))
        elif not any(line.kernel for line in self._lines):
            yield self._write(self._memcpys(0, len(self._lines)), None, next(folders))
        for index in self._unusual:
            # One launch goes with it: the next if there is one, so that the line is not the last.
            following = [launch for launch in launches if launch > index]
            yield self._write([index, *(following[:1] or launches[-1:])], index, next(folders))

    def _body(self) -> list[int]:
        """Return launches with each pattern of streams, and memcpys before and between them."""
        launches = self._launches
        windows: dict[Hashable, list[int]] = {}
        for start in range(max(len(launches) - _PATTERN_LAUNCHES, 0) + 1):
            window = launches[start : start + _PATTERN_LAUNCHES]
            streams = [self._streams[self._lines[index].text] for index in window]
            windows.setdefault(tuple(map(streams.index, streams)), window)
        chosen = [index for window in windows.values() for index in window]
        chosen += self._memcpys(0, launches[0])
        if between := self._memcpys(launches[0], launches[-1]):
            chosen += between
            if max(chosen) == between[-1]:
                chosen.append(launches[-1])
        return chosen

    def _write(self, indexes: list[int], subject: int | None, folder: Path) -> Part:
        """Write those lines as a part. `subject` is the one that a failure is blamed on."""
        kept = sorted(set(indexes))
        lines = [self._lines[index] for index in kept]
        launches = tuple(line.kernel for line in lines if line.kernel)
        part = Part("list", folder, launches, self._name)
        if subject is not None:
            part = part._replace(line=subject + 1, kernel=self._lines[subject].kernel)
        if any(line.kernel and _DANGEROUS.search(line.text) for line in lines):
            return part._replace(
                refusal="was not started, because the kernel's name leads out of the folder or "
                "could run as a command in its shell"
            )
        text = "".join(f"{line.text}\n" for line in lines)
        if not self._has_final_newline and kept[-1:] == [len(self._lines) - 1]:
            text = text.removesuffix("\n")
        write_list(folder, os.fsencode(text))
        for name in set(launches) & self._streams.keys():
            EmptyKernel(stream=self._streams[name]).write(folder / name)
        return part
