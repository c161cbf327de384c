"""The table of containers, and opening a kernel by its content, whatever its name says.

A container is a way of storing a kernel's text in a file. To add one, write a module in this
package with the functions of `Codec`, and add a row to `_COMPRESSED`.
"""

import os
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from io import FileIO
from typing import BinaryIO, NamedTuple, Protocol, cast

from tracefix.trace.containers.plain import PlainStream, write_plain
from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.files import PathLike, open_regular

# A key of `CONTAINERS`, as given to `--to`.
ContainerName = str


class Container(NamedTuple):
    """A way of storing a kernel's text in a file."""

    # This is also the name of the `Codec` module in this package, except for plain text.
    name: ContainerName
    # How messages refer to it.
    description: str
    # The suffix of a grouped kernel, which starts with ".trace".
    suffix: str
    # The end of the name, by which a simulator chooses its reader.
    extension: str
    # The suffix of a raw kernel, if the tracer writes this container.
    raw_suffix: str | None
    # Roughly how many bytes of text one stored byte holds. It is only used to balance work.
    typical_ratio: int

    @property
    def extension_is_appended(self) -> bool:
        """Whether the extension follows a plain file's suffix, as in `.traceg.xz`."""
        return self.suffix != self.extension


PLAIN_TEXT = Container(
    name="text",
    description="plain text",
    suffix=".traceg",
    extension=".traceg",
    raw_suffix=".trace",
    typical_ratio=1,
)
_COMPRESSED = (
    Container(
        name="xz",
        description="an xz stream",
        suffix=".traceg.xz",
        extension=".xz",
        raw_suffix=".trace.xz",
        typical_ratio=30,
    ),
    Container(
        name="tracez",
        description="a .tracez container",
        suffix=".tracez",
        extension=".tracez",
        raw_suffix=None,
        typical_ratio=20,
    ),
)
CONTAINERS: dict[ContainerName, Container] = {
    container.name: container for container in (PLAIN_TEXT, *_COMPRESSED)
}
# How much of a file `Codec.is_content_of` is given.
_HEAD_BYTES = 4096
_UNSUPPORTED_COMPRESSORS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"PK\3\4": "zip",
}


class Codec(Protocol):
    """The functions that the module of a compressed container defines."""

    def is_content_of(self, fd: int, head: bytes, has_suffix: bool) -> bool:
        """Return whether a file that starts with `head` holds this container.

        `has_suffix` says that the file's name claims so, which decides a doubtful case.
        """

    def read(self, file: BinaryIO) -> ByteStream:
        """Return the text in an open file. Closing the stream closes the file."""

    def write(self, file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
        """Store the text, or raise EncodeError if the container cannot represent it."""


@cache
def _codec(name: ContainerName) -> Codec:
    """Return a container's module, which is imported when it is first needed."""
    return cast(Codec, import_module(f"{__name__}.{name}"))


def container_of(file_name: str) -> Container:
    """Return the container that a file's name claims."""
    for container in _COMPRESSED:
        if file_name.endswith(container.extension):
            return container
    return PLAIN_TEXT


def open_stream(
    path: PathLike, expected: ContainerName | None = None, is_regular: bool = False
) -> ByteStream:
    """Open a kernel file, and return its text.

    The content decides which container it is. If the content is too short to tell, `expected`
    decides, or else the file's name. Give `expected` for a temporary file, which has no suffix.
    `is_regular` says that the caller has seen that it is no pipe or device.
    """
    file = FileIO(path) if is_regular else open_regular(path, buffering=0)
    try:
        name = _detect(file.fileno(), expected or container_of(os.fspath(path)).name)
        return PlainStream(file) if name == PLAIN_TEXT.name else _codec(name).read(file)
    except BaseException:
        file.close()
        raise


def _detect(fd: int, expected: ContainerName) -> ContainerName:
    """Return the name of the container that an open file holds."""
    head = os.pread(fd, _HEAD_BYTES, 0)
    if not head:
        return expected
    for container in _COMPRESSED:
        if _codec(container.name).is_content_of(fd, head, container.name == expected):
            return container.name
    return PLAIN_TEXT.name


def unsupported_compressor(head: bytes) -> str | None:
    """Return the name of a compressor that no simulator reads, if `head` has its magic number."""
    for magic, name in _UNSUPPORTED_COMPRESSORS.items():
        if head.startswith(magic):
            return name
    return None


def write_container(
    file: BinaryIO, container: ContainerName, chunks: Iterable[bytes], threads: int = 1
) -> None:
    """Write a kernel's text in that container, with up to that many threads."""
    if container == PLAIN_TEXT.name:
        write_plain(file, chunks, threads)
    else:
        _codec(container).write(file, chunks, threads)
