"""Content digests, which tell whether two files hold the same bytes."""

from collections.abc import Callable, Iterable

import xxhash

from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.files import open_regular


def digest_of_chunks(
    chunks: Iterable[bytes], also_to: Callable[[bytes], object] | None = None
) -> str:
    """Return the XXH3-128 digest of the bytes, in hex. Each chunk is passed on to `also_to`."""
    digest = xxhash.xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
        if also_to:
            also_to(chunk)
    return digest.hexdigest()


def digest_of(path: str) -> str:
    """Return the digest of a file's bytes as they are stored, compressed or not."""
    with PlainStream(open_regular(path, buffering=0)) as text:
        return digest_of_chunks(text.chunks())


def digest_if_readable(path: str) -> str | None:
    """Return the digest of a file, or None if it cannot be read."""
    try:
        return digest_of(path)
    except OSError:
        return None
