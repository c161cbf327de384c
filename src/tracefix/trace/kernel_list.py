"""`kernelslist.g` and the raw list: what each line says, and what the simulator makes of it."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from tracefix.trace import limits, names
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.files import read_small
from tracefix.trace.header import BOM

_COPY = re.compile(r"MemcpyHtoD, *(?:0[xX])?([0-9a-fA-F]{1,16}) *, *([0-9]{1,20}) *")
_LOOSE_COPY = re.compile(
    r"(?ai)MemcpyHtoD\"?[,;\t] *\"?((?:0x)?[0-9a-f]{1,16})\"? *"
    r"[,;\t] *\"?(\d{1,20})\"? *(?:[,;\t#].*)?"
)
_LOOSE_KERNEL = re.compile(
    rf"(?ai)(?:[^#]*[/\\])?(kernel[^/\\]*?{names.SUFFIX_PATTERN})[\"',;\s]*(?:#.*)?"
)
_SUFFIXES = names.EXTENSIONS + names.RAW_SUFFIXES


class Entry(NamedTuple):
    """One line. `corrected` is how it should read, or None where that cannot be told."""

    text: str
    kind: Literal["kernel", "copy", "other"]
    corrected: str | None
    line: int | None = None

    @property
    def name(self) -> str:
        return self.corrected or self.text

    @property
    def memcpy(self) -> tuple[int, int] | None:
        """Address and size."""
        match = _COPY.fullmatch(self.corrected or "") if self.kind == "copy" else None
        return (int(match[1], 16), int(match[2])) if match else None

    def rewritten(self, text: str) -> "Entry":
        return self._replace(text=text, corrected=text)


def kernel_entry(name: str) -> Entry:
    return Entry(name, "kernel", name)


def parse_entry(text: str, line: int | None = None) -> Entry:
    if text.startswith("kernel") and text.endswith(_SUFFIXES) and "\0" not in text:
        return Entry(text, "kernel", text, line)
    if _COPY.fullmatch(text):
        return Entry(text, "copy", text, line)
    bare = text.strip().lstrip("\"'")
    if bare.lower().startswith("memcpyhtod"):
        match = _LOOSE_COPY.fullmatch(bare)
        return Entry(text, "copy", match and f"MemcpyHtoD,{match[1]},{match[2]}", line)
    if "\0" not in text and (match := _LOOSE_KERNEL.fullmatch(bare)):
        return Entry(text, "kernel", match[1].lower(), line)
    is_name = text.startswith("kernel") and "\0" not in text
    return Entry(text, "kernel" if is_name else "other", None, line)


@dataclass(frozen=True)
class KernelList:
    name: str
    entries: list[Entry] = field(default_factory=list)
    exists: bool = True
    # The CUDA context whose kernels belong here.
    context: str = ""
    # Why the file cannot be read as a list.
    fault: str | None = None
    has_bom: bool = False
    # The first line that ends in CR.
    cr_line: int | None = None
    final_newline: bool = True
    # What is left of a last line that was cut.
    fragment: Entry | None = None
    # The fault is one of reading, not of content.
    unreadable: bool = False
    # Of the file that it was read from.
    digest: str | None = field(default=None, compare=False)

    @cached_property
    def kernels(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "kernel"]

    def with_entries(self, entries: Iterable[Entry]) -> "KernelList":
        return replace(self, entries=list(entries))

    def normalised(self) -> "KernelList":
        return replace(self, has_bom=False, cr_line=None)

    def renamed(self, new_names: dict[str, str]) -> "KernelList":
        return self.with_entries(
            entry.rewritten(new_names[entry.name]) if entry.name in new_names else entry
            for entry in self.entries
        )

    def without(self, kernels: Iterable[str]) -> "KernelList":
        """Less those kernels, and less the copies that would then end the list."""
        gone = set(kernels)
        kept = self.with_entries(entry for entry in self.entries if entry.name not in gone)
        return kept.without_trailing_memcpys() if kept.kernels[-1:] != self.kernels[-1:] else kept

    @cached_property
    def _tail_start(self) -> int:
        kinds = [entry.kind for entry in reversed(self.entries)]
        return len(kinds) - kinds.index("kernel") if "kernel" in kinds else 0

    @property
    def trailing_memcpys(self) -> list[Entry]:
        return [entry for entry in self.entries[self._tail_start :] if entry.kind == "copy"]

    def without_trailing_memcpys(self) -> "KernelList":
        tail = (entry for entry in self.entries[self._tail_start :] if entry.kind != "copy")
        return self.with_entries([*self.entries[: self._tail_start], *tail])

    def to_bytes(self) -> bytes:
        """With plain line ends, whatever the file had."""
        return os.fsencode("".join(entry.text + "\n" for entry in self.entries))


def read_list(path: str | os.PathLike[str]) -> KernelList:
    name = os.path.basename(path)
    try:
        data = read_small(path, limits.LIST_BYTES)
    except OSError as error:
        return KernelList(name, fault=f"cannot be read: {error.strerror}", unreadable=True)
    return replace(parse_list(name, data), digest=digest_of_chunks([data]))


def parse_list(name: str, data: bytes) -> KernelList:
    has_bom, whole = data.startswith(BOM), data.removeprefix(BOM)
    # A crash can leave a file whose last blocks are zeros.
    data = whole.rstrip(b"\0")
    if fault := _why_not_a_list(data):
        return KernelList(name, fault=fault)
    lines = data.splitlines()
    if max(map(len, lines), default=0) > limits.LIST_LINE:
        return KernelList(name, fault=f"has a line past the limit of {limits.LIST_LINE} bytes")
    entries = [parse_entry(os.fsdecode(line), number) for number, line in enumerate(lines, 1)]
    final_newline = data[-1:] in b"\r\n"
    fragment = None
    if not final_newline and _is_fragment(entries[-1]):
        fragment = entries.pop()
    elif len(data) < len(whole):
        fragment = Entry("", "other", None, len(entries) + 1)
    cr_at = data.find(b"\r")
    cr_line = data.count(b"\n", 0, cr_at) + 1 if cr_at >= 0 else None
    first = next((entry.name for entry in entries if entry.kind == "kernel"), name)
    return KernelList(
        name, entries, True, names.context(first), None, has_bom, cr_line, final_newline, fragment
    )


def _is_fragment(entry: Entry) -> bool:
    if entry.kind == "other":
        return any(word.startswith(entry.text) for word in ("kernel", "MemcpyHtoD"))
    return entry.corrected is None


def _why_not_a_list(data: bytes) -> str | None:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff") or data[:4] in (b"k\0e\0", b"M\0e\0"):
        return "is UTF-16 text, in which the simulator finds no kernel: save it as UTF-8"
    if data[:64].lstrip()[:1] in (b"{", b"["):
        return "is not a kernel list: it looks like JSON"
    if b"\0" in data[:4096]:
        return "is not a kernel list: it holds binary data"
    if max(data.count(b"\n"), data.count(b"\r")) > limits.LIST_LINES:
        return f"has more lines than the limit of {limits.LIST_LINES:,}"
    return None
