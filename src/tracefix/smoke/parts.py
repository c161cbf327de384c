"""The parts of a sample. Each is a small trace folder, which one run of the simulator tests."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple

from tracefix.trace import markers, names
from tracefix.trace.containers import ContainerName, container_of, write_container
from tracefix.trace.header import Dims
from tracefix.trace.reader import KernelFile, open_kernel_file
from tracefix.trace.trace_file import TraceFile

PartKind = Literal["trivial", "block", "cluster", "file", "list", "occupancy"]

_EMPTY_HEADER = """\
-kernel name = empty_kernel
-kernel id = {number}
-grid dim = ({blocks},1,1)
-block dim = ({threads},1,1)
-shmem = {shmem}
-nregs = {nregs}
-binary version = 70
-cuda stream id = {stream}
-shmem base_addr = 0x00007f0010000000
-local mem base_addr = 0x00007f0012000000
-nvbit version = 1.5.5
-accelsim tracer version = 3

#traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width [mem_addresses]

"""
# It needs no opcode but EXIT, and has two lines because some releases fail on a warp of one.
_EMPTY_WARP = b"0000 00000000 0 EXIT 0 0 \n0010 %08x 0 EXIT 0 0 \n"


class Part(NamedTuple):
    """A folder with a `kernelslist.g`, and what it was taken from."""

    kind: PartKind
    folder: Path
    # The name in `folder` of each kernel that a correct run simulates, in order.
    launches: tuple[str, ...]
    # The original kernel or kernel list, and the thread block or line in it.
    source: str | None = None
    block: Dims | None = None
    line: int | None = None
    # The kernel that that line of a list names, if it names one.
    kernel: str | None = None
    # For each stretch of a kernel's excerpt, the number of its first line there and in `source`.
    line_numbers: tuple[tuple[int, int], ...] = ()
    # Why it must not be run, if it must not, in words that follow "the simulator".
    refusal: str | None = None

    @property
    def log_path(self) -> Path:
        """The file for the simulator's output."""
        return self.folder.with_suffix(".log")

    def open_kernel(self, name: str) -> AbstractContextManager[TraceFile]:
        """Open one of the part's kernels."""
        return open_kernel_file(KernelFile(name, str(self.folder / name), 0, None))

    def original_line(self, line: int) -> int:
        """Return the number that a line of the excerpt has in the original kernel."""
        here, there = max(start for start in ((1, 1), *self.line_numbers) if start[0] <= line)
        return line - here + there


class EmptyKernel(NamedTuple):
    """A kernel whose warps only exit, in a format that every release reads."""

    blocks: int = 1
    threads: int = 32
    shmem: int = 0
    nregs: int = 4
    stream: int = 0

    def write(self, path: Path) -> None:
        """Write the kernel, in the container that its name calls for."""
        text = self._text(names.number(path.name) or 1)
        write_kernel(path, container_of(path.name).name, text)

    def _text(self, number: int) -> Iterator[bytes]:
        yield _EMPTY_HEADER.format(number=number, **self._asdict()).encode()
        warps = b"".join(
            markers.begin_warp(warp, 2) + _EMPTY_WARP % (2 ** min(self.threads - first, 32) - 1)
            for warp, first in enumerate(range(0, self.threads, 32))
        )
        for block in range(self.blocks):
            yield markers.begin_block((block, 0, 0)) + warps + markers.END_BLOCK

    def as_part(
        self, kind: PartKind, folder: Path, source: str | None = None, times: int = 1
    ) -> Part:
        """Write a folder that launches only this kernel, so many times."""
        launches = tuple(f"kernel-{number}.traceg" for number in range(1, times + 1))
        for name in launches:
            self.write(folder / name)
        write_list(folder, "".join(f"{name}\n" for name in launches).encode())
        return Part(kind, folder, launches, source)


def write_kernel(path: Path, container: ContainerName, chunks: Iterable[bytes]) -> None:
    """Write a kernel of a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        write_container(file, container, chunks)


def write_list(folder: Path, text: bytes) -> None:
    """Write the kernel list of a part."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / names.MAIN_LIST).write_bytes(text)
