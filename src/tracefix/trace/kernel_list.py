"""Kernel lists: the simulator's `kernelslist.g`, and the raw list that the tracer writes.

Each line is a host-to-device memcpy, with its address and size, or the name of a kernel file:

    MemcpyHtoD,0x0000000502000000,800000
    kernel-1.traceg
"""

import os
import re
from collections import UserList
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, takewhile
from typing import Literal, NamedTuple

from tracefix.trace import limits, names
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.files import BOM, UTF16_BOMS, PathLike, read_small
from tracefix.trace.memcpy_runs import MemcpyRun, runs_and_lines
from tracefix.trace.number_text import BLANKS_AND_PLUS, continues_number, may_scale_number
from tracefix.trace.patterns import lazy_pattern

# The simulator splits the line at commas, of which a last one starts no field.
_MEMCPY = lazy_pattern(
    rf"MemcpyHtoD[^,]*+,{BLANKS_AND_PLUS}(?:0[xX])?0*(?P<address>[0-9a-fA-F]{{1,16}})"
    rf"(?![0-9a-fA-F])(?P<after_address>[^,]*+),"
    rf"{BLANKS_AND_PLUS}0*(?P<size>[0-9]{{1,20}}+)(?P<after_size>[^,]*+),?"
)
# These match what an editor or a spreadsheet makes of a line: other separators, quotes, letter
# case, a path or a comment.
_LOOSE_MEMCPY = lazy_pattern(
    r"(?ai)MemcpyHtoD\"?[,;\t] *\"?((?:0x)?[0-9a-f]{1,16})\"? *"
    r"[,;\t] *\"?(\d{1,20})\"? *(?:[,;\t#].*)?"
)
_LOOSE_KERNEL = lazy_pattern(
    rf"(?ai)(?:[^#]*[/\\])?(kernel[^/\\]*?{names.SUFFIX_PATTERN})[\"',;\s]*(?:#.*)?"
)
_SUFFIXES = names.EXTENSIONS + names.RAW_SUFFIXES


class Entry(NamedTuple):
    """One line of a kernel list."""

    # The line as it is in the file, without its line end.
    text: str
    # "kernel" names a kernel file, "copy" is a `MemcpyHtoD` line, and "other" is anything else.
    kind: Literal["kernel", "copy", "other"]
    # How the line should read. It equals `text` if that is valid, and is None if it is unknown.
    corrected: str | None
    # The line's number, from 1. None for an entry that was not read from a file.
    line: int | None = None

    @property
    def name(self) -> str:
        """The corrected text if there is one, or else the text. For a kernel, its file name."""
        return self.corrected or self.text

    @property
    def memcpy(self) -> tuple[int, int] | None:
        """The address and size of a memcpy, or None if the line is not a readable memcpy."""
        match = _match_memcpy(self.corrected or "") if self.kind == "copy" else None
        return (int(match["address"], 16), int(match["size"])) if match else None

    @property
    def has_ignored_unit(self) -> bool:
        """Whether the line is a valid memcpy with what may be a unit after a number, as in 4K."""
        match = _match_memcpy(self.text) if self.kind == "copy" else None
        return bool(match and any(map(may_scale_number, _after_numbers(match))))

    def rewritten(self, text: str) -> "Entry":
        """Return the entry with new text, which is taken to be valid."""
        return self._replace(text=text, corrected=text)


def _match_memcpy(text: str) -> re.Match[str] | None:
    """Match a memcpy line of which the simulator reads both numbers in full."""
    match = _MEMCPY.fullmatch(text)
    if match is None or any(map(continues_number, _after_numbers(match))):
        return None
    # A kernel's name after the size shows a lost newline, and the kernel would be skipped.
    return None if match["after_size"].lstrip().startswith("kernel-") else match


def _after_numbers(memcpy: re.Match[str]) -> Iterable[str]:
    return filter(None, memcpy.group("after_address", "after_size"))


def kernel_entry(name: str) -> Entry:
    """Return a new entry for the kernel file with this name."""
    return Entry(name, "kernel", name)


def parse_entry(text: str, line: int | None = None) -> Entry:
    """Return the entry for a line of a list, with its correction if the line is malformed."""
    if text.startswith("kernel") and text.endswith(_SUFFIXES) and "\0" not in text:
        return Entry(text, "kernel", text, line)
    if _match_memcpy(text):
        return Entry(text, "copy", text, line)
    bare = text.strip().lstrip("\"'")
    if bare.lower().startswith("memcpyhtod"):
        match = _LOOSE_MEMCPY.fullmatch(bare)
        return Entry(text, "copy", match and f"MemcpyHtoD,{match[1]},{match[2]}", line)
    if "\0" not in text and (match := _LOOSE_KERNEL.fullmatch(bare)):
        return Entry(text, "kernel", match[1].lower(), line)
    is_name = text.startswith("kernel") and "\0" not in text
    return Entry(text, "kernel" if is_name else "other", None, line)


class Entries(UserList[Entry]):
    """A list of entries, in which runs of memcpys stay text until it is used by index or changed.

    Counting and iterating need no memory for them.
    """

    def __init__(self, pieces: Iterable[Entry | MemcpyRun] = ()) -> None:
        self._pieces = list(pieces)

    @cached_property
    def data(self) -> list[Entry]:  # type: ignore[override]  # `UserList` keeps its items here.
        """All the entries."""
        return [*iter(self)]

    @property
    def pieces(self) -> Sequence[Entry | MemcpyRun]:
        """The entries, with any runs that have not been unpacked."""
        return self.data if "data" in vars(self) else self._pieces

    def __len__(self) -> int:
        if "data" in vars(self):
            return len(self.data)
        return sum(piece.lines if isinstance(piece, MemcpyRun) else 1 for piece in self._pieces)

    def __bool__(self) -> bool:
        return bool(self.pieces)

    def __iter__(self) -> Iterator[Entry]:
        for piece in self.pieces:
            if isinstance(piece, MemcpyRun):
                yield from (Entry(text, "copy", text, line) for line, text in piece.texts())
            else:
                yield piece

    def __copy__(self) -> "Entries":
        return Entries(self.pieces)


@dataclass(frozen=True)
class KernelList:
    """A kernel list. It is immutable, so its methods return a changed copy."""

    # The file's name in its trace folder.
    name: str
    # Its lines in order, including empty ones, but without the `fragment`.
    entries: Sequence[Entry] = field(default_factory=list)
    # False for a list that the folder should have and does not.
    exists: bool = True
    # The CUDA context whose kernels belong on this list, such as "ctx_0x55d0", or "".
    context: str = ""
    # Why the file cannot be used as a list, in words that follow "the file".
    fault: str | None = None
    # Whether the file starts with a byte-order mark.
    has_bom: bool = False
    # The number of the first line that ends in CR.
    cr_line: int | None = None
    # Whether the last line has a line end.
    final_newline: bool = True
    # What remains of the last line, if the file is truncated.
    fragment: Entry | None = None
    # Whether the `fault` is an error in reading the file, and not in its content.
    unreadable: bool = False
    # The digest of the file that the list was read from.
    digest: str | None = field(default=None, compare=False)

    @property
    def _pieces(self) -> Sequence[Entry | MemcpyRun]:
        return self.entries.pieces if isinstance(self.entries, Entries) else self.entries

    @cached_property
    def notable_entries(self) -> list[Entry]:
        """The entries, except that valid memcpys with nothing but their numbers may be left out."""
        return [piece for piece in self._pieces if not isinstance(piece, MemcpyRun)]

    @cached_property
    def _memcpy_pieces(self) -> list[Entry | MemcpyRun]:
        return [piece for piece in self._pieces if _kind_of(piece) == "copy"]

    def memcpys(self) -> Iterator[tuple[int | None, int, int]]:
        """Return the line number, the address and the size of each readable memcpy, in order."""
        return chain.from_iterable(map(_memcpys_in, self._memcpy_pieces))

    @cached_property
    def kernels(self) -> list[Entry]:
        """The entries that name kernel files."""
        return [entry for entry in self.notable_entries if entry.kind == "kernel"]

    def unpack(self) -> None:
        """Make `entries` a plain list, as plug-ins expect. The list's value does not change."""
        object.__setattr__(self, "entries", list(self.entries))

    def with_entries(self, entries: Iterable[Entry]) -> "KernelList":
        """Return the list with these entries in place of its own."""
        return replace(self, entries=list(entries))

    def normalised(self) -> "KernelList":
        """Return the list without a byte-order mark or CR line ends."""
        return replace(self, has_bom=False, cr_line=None)

    def renamed(self, new_names: dict[str, str]) -> "KernelList":
        """Return the list with kernels renamed. `new_names` maps each old name to its new one."""
        return self.with_entries(
            entry.rewritten(new_names[entry.name]) if entry.name in new_names else entry
            for entry in self.entries
        )

    def without(self, kernels: Iterable[str]) -> "KernelList":
        """Return the list without those kernels.

        If its last kernel is among them, the memcpys that would then end the list go too.
        """
        removed = set(kernels)
        kept = self.with_entries(entry for entry in self.entries if entry.name not in removed)
        has_same_last_kernel = kept.kernels[-1:] == self.kernels[-1:]
        return kept if has_same_last_kernel else kept.without_trailing_memcpys()

    def _split_after_kernels(self) -> tuple[Entries, Entries]:
        """Return the entries up to the last kernel, and those after it."""
        pieces = self._pieces
        tail = list(takewhile(lambda piece: _kind_of(piece) != "kernel", reversed(pieces)))
        return Entries(pieces[: len(pieces) - len(tail)]), Entries(reversed(tail))

    @property
    def trailing_memcpys(self) -> Sequence[Entry]:
        """The memcpys after the last kernel."""
        _, tail = self._split_after_kernels()
        memcpys = Entries(piece for piece in tail.pieces if _kind_of(piece) == "copy")
        return memcpys if isinstance(self.entries, Entries) else list(memcpys)

    def without_trailing_memcpys(self) -> "KernelList":
        """Return the list without the memcpys after its last kernel."""
        head, tail = self._split_after_kernels()
        return self.with_entries([*head, *(entry for entry in tail if entry.kind != "copy")])

    def to_bytes(self) -> bytes:
        """Return the list as the content of a file, with LF line ends."""
        return os.fsencode("".join(entry.text + "\n" for entry in self.entries))


def _kind_of(piece: Entry | MemcpyRun) -> str:
    return "copy" if isinstance(piece, MemcpyRun) else piece.kind


def _memcpys_in(piece: Entry | MemcpyRun) -> Iterable[tuple[int | None, int, int]]:
    if isinstance(piece, MemcpyRun):
        return piece.memcpys()
    return [(piece.line, *memcpy)] if (memcpy := piece.memcpy) else ()


def read_list(path: PathLike) -> KernelList:
    """Read a kernel list. If that fails, the result has a `fault`."""
    name = os.path.basename(path)
    try:
        data = read_small(path, limits.LIST_BYTES)
    except OSError as error:
        return KernelList(name, fault=f"cannot be read: {error.strerror}", unreadable=True)
    return replace(parse_list(name, data), digest=digest_of_chunks([data]))


def parse_list(name: str, data: bytes) -> KernelList:
    """Return the kernel list in `data`, which is the content of the file called `name`."""
    has_bom = data.startswith(BOM)
    # A crash can leave a file whose last disk blocks are zeros.
    ends_in_zeros = data.endswith(b"\0")
    data = data.removeprefix(BOM).rstrip(b"\0")
    if fault := _why_not_a_list(data):
        return KernelList(name, fault=fault)
    pieces: list[Entry | MemcpyRun] = []
    for item in runs_and_lines(data):
        if isinstance(item, MemcpyRun):
            pieces.append(item)
            continue
        number, line = item
        if len(line) > limits.LIST_LINE:
            return KernelList(
                name, fault=f"has a line longer than the limit of {limits.LIST_LINE} bytes"
            )
        pieces.append(parse_entry(os.fsdecode(line), number))
    final_newline = not data or data.endswith((b"\r", b"\n"))
    fragment = None
    # A run has only complete lines.
    if not final_newline and isinstance(last := pieces[-1], Entry) and _is_fragment(last):
        fragment = last
        pieces.pop()
    elif ends_in_zeros:
        fragment = Entry("", "other", None, len(Entries(pieces)) + 1)
    cr_at = data.find(b"\r")
    cr_line = data.count(b"\n", 0, cr_at) + 1 if cr_at >= 0 else None
    entries = (piece for piece in pieces if isinstance(piece, Entry))
    first_kernel = next((entry.name for entry in entries if entry.kind == "kernel"), name)
    return KernelList(
        name=name,
        entries=Entries(pieces),
        context=names.context(first_kernel),
        has_bom=has_bom,
        cr_line=cr_line,
        final_newline=final_newline,
        fragment=fragment,
    )


def _is_fragment(entry: Entry) -> bool:
    """Return whether a last line without a newline is only the start of a valid line."""
    if entry.kind == "other":
        return any(word.startswith(entry.text) for word in ("kernel", "MemcpyHtoD"))
    return entry.corrected is None


def _why_not_a_list(data: bytes) -> str | None:
    """Return the `fault` of content that cannot be parsed as a list, or None."""
    # UTF-16 without a byte-order mark shows in the first letters of "kernel" or "MemcpyHtoD".
    if data.startswith((*UTF16_BOMS, b"k\0e\0", b"M\0e\0")):
        return "is UTF-16 text, in which the simulator finds no kernel: save it as UTF-8"
    if data[:64].lstrip()[:1] in (b"{", b"["):
        return "is not a kernel list: it looks like JSON"
    if b"\0" in data[:4096]:
        return "is not a kernel list: it holds binary data"
    if max(data.count(b"\n"), data.count(b"\r")) > limits.LIST_LINES:
        return f"has more lines than the limit of {limits.LIST_LINES:,}"
    return None
