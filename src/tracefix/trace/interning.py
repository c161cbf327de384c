"""Counting warps by signature, so that a fault that many warps share is judged once.

A warp's signature is its whole summary except for where it is: its ids, lines and offsets.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from tracefix.trace._scanner import WarpBatch
from tracefix.trace.summaries import Warp, decode_warp

# No more than this many signatures are remembered, plus those of one batch.
MAX_SIGNATURES = 4096


def each_warp(batches: Iterable[WarpBatch]) -> Iterator[Warp]:
    """Yield every warp of the batches."""
    for batch in batches:
        for index in range(len(batch)):
            yield decode_warp(batch[index])


def interned(batches: Iterable[WarpBatch]) -> Iterator[tuple[Warp, int]]:
    """Yield the first warp with each signature, in file order, and how many warps it stands for.

    If there are very many signatures, counting starts afresh, so that one may come again.
    """
    firsts: dict[bytes, Warp] = {}
    counts: Counter[bytes] = Counter()
    for batch in batches:
        signatures = batch.signatures()
        counts.update(signatures)
        if len(counts) > len(firsts):
            for index, signature in enumerate(signatures):
                if signature not in firsts:
                    firsts[signature] = decode_warp(batch[index])
        if len(firsts) > MAX_SIGNATURES:
            yield from zip(firsts.values(), counts.values(), strict=True)
            firsts, counts = {}, Counter()
    yield from zip(firsts.values(), counts.values(), strict=True)
