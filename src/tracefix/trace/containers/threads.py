"""Reading and writing a text in another thread, while the calling thread works on it.

This gains time because reading, writing, decompressing, hashing and scanning all release the GIL.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice, repeat
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Handing work to a thread takes as long as reading a chunk, so each turn has this many chunks.
CHUNKS_PER_TURN = 4
# A text with no more turns than this is not worth a thread.
MIN_TURNS = 4
_TURNS_AHEAD = 3


def map_ahead(
    function: Callable[[Item], Answer], items: Iterable[Item], threads: int, ahead: int
) -> Generator[Answer, None, None]:
    """Do as `map` does, in other threads, and with up to `ahead` answers not yet asked for.

    The items are taken in the calling thread. Closing the generator waits for the threads.
    """
    from concurrent.futures import Future, ThreadPoolExecutor  # This is slow to load.

    pool = ThreadPoolExecutor(threads)
    started: deque[Future[Answer]] = deque()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    """Yield the same chunks, and raise any error at the same place, but read them in a thread."""
    yield from islice(chunks, MIN_TURNS * CHUNKS_PER_TURN)
    if (first := next(chunks, None)) is None:
        return
    yield first

    def take_turn(_: None) -> tuple[list[bytes], Exception | None]:
        taken: list[bytes] = []
        try:
            taken.extend(islice(chunks, CHUNKS_PER_TURN))
        except Exception as error:
            return taken, error
        return taken, None

    with closing(map_ahead(take_turn, repeat(None), 1, _TURNS_AHEAD)) as turns:
        for taken, error in turns:
            yield from taken
            if error:
                raise error
            if not taken:
                return


def write_behind(write: Callable[[bytes], object], pieces: Iterator[bytes]) -> None:
    """Call `write` for each piece, in order, while the calling thread makes the next ones."""
    for piece in islice(pieces, MIN_TURNS):
        write(piece)
    if (first := next(pieces, None)) is not None:
        for _ in map_ahead(write, chain([first], pieces), 1, _TURNS_AHEAD):
            pass
