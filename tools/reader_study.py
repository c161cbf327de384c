"""Compare `api.open_kernel` with the plain Python parser of the tests, on real kernels.

    python tools/reader_study.py FOLDER...

It compares every column of `batches()` for each kernel file below the folders, addresses included.
Both get the same text, so this does not test decompression or the grouping of a raw kernel. A
damaged kernel is compared in its valid lines. The exit status is 1 if any row differs.
"""

import argparse
import gc
import pickle
import sys
import warnings
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support import reference_parser
from tests.support.properties import reading_of
from tests.support.reader_rows import batch_rows, reference_rows
from tracefix import api
from tracefix.trace.containers.stream import CorruptContainerError


def grouped_text(kernel):
    """Return as much of an open kernel's grouped text as its container gives."""
    chunks = []
    with suppress(CorruptContainerError):
        chunks.extend(kernel._kernel.text.chunks())
    return b"".join(chunks)


def digest(kernel, text):
    """Return a digest of all that a comparison depends on: its input, and the reader's result."""
    header = kernel.header
    result = sha256(repr((header.layout, header.grid, header.threads)).encode())
    result.update(text[len(header.text) :])
    for batch in kernel.batches():
        result.update(pickle.dumps(batch))
    return result.digest()


def compare_rows(path, kernel, text):
    """Return the counts of what was compared in an open kernel."""
    rows = addresses = 0
    expected = reference_rows(reading_of(text), kernel.header.grid)
    for ours, theirs in zip_longest(batch_rows(kernel.batches()), expected):
        # The reference gives no position to a thread block outside the grid.
        if ours and theirs and theirs[0] is None:
            theirs = (ours[0], *theirs[1:])
        if ours != theirs:
            print(f"{path}: row {rows} is {ours}, but should be {theirs}")
            return Counter(different=1)
        rows += 1
        addresses += len(ours[-1])
    return Counter(equal=1, rows=rows, addresses=addresses)


def compare(path, known):
    """Return the counts for a kernel file. `known` has earlier ones, since launches repeat."""
    try:
        kernel = api.open_kernel(path, allow_damage=True)
    except api.TracefixError as error:
        print(error)
        return Counter(refused=1)
    with kernel:
        text = grouped_text(kernel)
        if (key := digest(kernel, text)) not in known:
            known[key] = compare_rows(path, kernel, text)
    return known[key]


def described(counts):
    """Return the counts as a phrase."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def main():
    """Compare the kernels below the folders of the command line."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    warnings.simplefilter("ignore")
    # Most lines recur, and the reference is slow.
    reference_parser.instruction = lru_cache(1 << 18)(reference_parser.instruction)
    gc.set_threshold(1_000_000)
    total, known = Counter(), {}
    for folder in parser.parse_args().folders:
        paths = sorted(folder.rglob("kernel-*.trace*"))
        counts = sum((compare(path, known) for path in paths), Counter())
        print(f"{folder.name}: {described(counts) or 'no kernel'}", flush=True)
        total += counts
    print("In all:", described(total))
    sys.exit(1 if total["different"] else 0)


if __name__ == "__main__":
    main()
