"""Cutting real kernels down to small trace folders that simulate in a fraction of a second."""

import contextlib
import lzma
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tools.differential import gpu
from tracefix.simulators.releases import RELEASES

LIST = "kernelslist.g"
_READ_BYTES = 1 << 20
_MAX_BLOCKS, _MAX_WARPS, _MAX_LINES = 2, 4, 30
_MAX_SOURCES = 4
# The oldest release whose opcodes a piece must keep to, and the version for code that it refuses.
_RELEASE, _FALLBACK_VERSION = RELEASES["1.3"], 86
_WARP = re.compile(rb"\ninsts = \d+\n((?:[0-9a-f][^\n]*\n)+)(?=\n)")


@dataclass(frozen=True)
class Sample:
    """A trace folder with its configuration files."""

    # Each file's content as it is stored, by name.
    files: dict[str, bytes]

    @property
    def kernels(self):
        """The names of the kernel files."""
        return [name for name in self.files if name.startswith("kernel-")]

    def text(self, name):
        """Return as much of a file as can be decompressed."""
        data = self.files[name]
        if not name.endswith(".xz"):
            return data
        with contextlib.suppress(lzma.LZMAError):
            return lzma.decompress(data)
        # A call that fails returns nothing, so damaged data is fed one byte at a time.
        decoder, text = lzma.LZMADecompressor(), b""
        with contextlib.suppress(lzma.LZMAError, EOFError):
            for offset in range(len(data)):
                text += decoder.decompress(data[offset : offset + 1])
        return text

    def with_bytes(self, name, data):
        """Return the sample with other content in one file."""
        return replace(self, files=self.files | {name: data})

    def with_text(self, name, text):
        """Return the sample with other text in one file, compressed if its name says so."""
        return self.with_bytes(
            name, lzma.compress(text, preset=0) if name.endswith(".xz") else text
        )

    def write(self, folder):
        """Write the files into a folder, which is created if need be."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)


def make_samples(folders, count, rng, compress=True):
    """Return folders of two or three pieces of the grouped kernels below `folders`.

    Each of `folders` is as likely to give a piece as any other, however many kernels it has.
    """
    sets = [paths for folder in folders if (paths := _grouped_kernels(Path(folder)))]
    samples = []
    while len(samples) < count:
        sample, lines = Sample(gpu.files()), []
        for number in range(1, rng.choice((2, 2, 3)) + 1):
            is_xz = rng.random() < 0.25 and compress
            name = f"kernel-{number}.traceg{'.xz' if is_xz else ''}"
            sample = sample.with_text(name, _any_piece(sets, number, rng))
            if number == 1 or rng.random() < 0.5:
                lines.append(f"MemcpyHtoD,0x{0x7F0000000000 + number * 0x10000:016x},4096")
            lines.append(name)
        samples.append(sample.with_text(LIST, "".join(f"{line}\n" for line in lines).encode()))
    return samples


def _grouped_kernels(folder):
    return sorted(
        path
        for path in folder.rglob("*.traceg*")
        if path.suffix in (".traceg", ".xz") and ".tracefix" not in path.parts
    )


def _any_piece(sets, number, rng):
    """Return a piece of one of the kernels. Those that give none are removed from `sets`."""
    while sets:
        paths = rng.choice(sets)
        path = rng.choice(paths)
        if piece := _piece(_start_of(path), number, rng):
            return piece
        paths.remove(path)
        if not paths:
            sets.remove(paths)
    raise ValueError("the folders have no grouped kernel of tracer version 3 to 5 that can be used")


def _start_of(path):
    try:
        with lzma.open(path) if path.suffix == ".xz" else open(path, "rb") as file:
            return file.read(_READ_BYTES)
    except (OSError, EOFError, lzma.LZMAError):
        return b""


def _piece(text, number, rng):
    """Return a kernel with a few shortened warps of `text`, or None if it has none to offer."""
    header, _, body = text.partition(b"#BEGIN_TB")
    version = re.search(rb"-binary version = (-?\d+)", header)
    if not version or not re.search(rb"tracer version = [345]\n", header):
        return None
    if b"lineinfo = 1" in header or b"immediate2" in header:
        return None
    values = {"kernel id": number, "cuda stream id": 0}
    table = int(version[1])
    if table not in _RELEASE.binary_versions:
        table = _FALLBACK_VERSION
        values |= {"binary version": table, "shmem": 0, "nregs": 255}

    found = [match[1].splitlines() for match in _WARP.finditer(body)]
    blocks, per_block = rng.randint(1, _MAX_BLOCKS), rng.randint(1, _MAX_WARPS)
    position = rng.random()
    shortened = (_shortened(lines, table, position) for lines in found[: 4 * _MAX_WARPS])
    warps = [lines for lines in shortened if lines]
    if not warps:
        return None
    per_block = min(per_block, len(warps))
    blocks = min(blocks, len(warps) // per_block)
    values |= {"grid dim": f"({blocks},1,1)", "block dim": f"({32 * per_block},1,1)"}
    for key, value in values.items():
        header = re.sub(rf"(?m)^-{key} = .*".encode(), f"-{key} = {value}".encode(), header)

    parts = [header]
    for block in range(blocks):
        parts.append(b"#BEGIN_TB\n\nthread block = %d,0,0\n" % block)
        for warp, lines in enumerate(warps[block * per_block :][:per_block]):
            parts.append(b"\nwarp = %d\ninsts = %d\n%s\n" % (warp, len(lines), b"\n".join(lines)))
        parts.append(b"\n#END_TB\n\n")
    return b"".join(parts)[:-1]


def _shortened(lines, table, position):
    """Return a run of a full warp's lines and its EXITs, or None if they do not end every lane."""
    start = int(position * max(len(lines) - _MAX_LINES, 0))
    kept, exited = [], 0
    for index, line in enumerate(lines):
        words = line.split()
        if len(words) < 6 or words[2] not in (b"0", b"1"):
            return None
        opcode, sources = words[3 + int(words[2]) :][:2]
        base = opcode.partition(b".")[0].decode(errors="replace")
        if base == "EXIT" and int(words[1], 16):
            kept.append(line)
            exited |= int(words[1], 16)
            if exited == 0xFFFFFFFF:
                return kept
        elif start <= index < start + _MAX_LINES and _can_run(base, sources, table):
            kept.append(line)
    return None


def _can_run(base, sources, table):
    # A DEPBAR counts earlier lines, which may have been cut.
    is_known = base != "DEPBAR" and _RELEASE.knows(base, table)
    return is_known and sources.isdigit() and int(sources) <= _MAX_SOURCES
