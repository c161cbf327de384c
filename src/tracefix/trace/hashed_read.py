"""One read of a kernel's whole text that also gives its digest, so that none is needed for that."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Self

import xxhash

from tracefix.trace.containers import PLAIN_TEXT
from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.containers.threads import read_ahead


class HashedRead:
    """A context manager whose `chunks` are the text, which is read ahead if it has `threads`.

    It must end before the text is closed.
    """

    def __init__(self, text: ByteStream, threads: int = 1) -> None:
        self._text = text
        # The digest of the text, once `chunks` has come to its end without an error.
        self.text_digest: str | None = None
        self.chunks = self._read(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.chunks.close()

    @property
    def file_digest(self) -> str | None:
        """The digest of the file, if that is known: a plain file holds nothing but its text."""
        return self.text_digest if self._text.container == PLAIN_TEXT.name else None

    def finish(self) -> str:
        """Read what is left of the text, and return its digest. Raise if the text is corrupt."""
        for _ in self.chunks:
            pass
        if self.text_digest is None:
            assert self._text.error is not None  # Whoever took the chunks has put it there.
            raise self._text.error
        return self.text_digest

    def _read(self, threads: int) -> Generator[bytes, None, None]:
        digest = xxhash.xxh3_128()

        def hashed(chunks: Iterator[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                digest.update(chunk)
                yield chunk

        with closing(self._text.chunks_in_threads(threads)) as chunks:
            yield from read_ahead(hashed(chunks)) if threads > 1 else hashed(chunks)
        self.text_digest = digest.hexdigest()
