"""Flip single bits in real kernels, and count how many `check` reports.

python tools/bit_errors.py FOLDER... [--flips N] [--seed N]
"""

import argparse
import random
from collections import Counter
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tracefix import api
from tracefix.rules.kernel.inconsistent_pc import InconsistentPc
from tracefix.trace.containers import open_stream

_MAX_TEXT_BYTES = 2 << 20
_MAX_KERNELS = 40


def findings_of(text, scratch):
    """Return the errors and warnings of a kernel with this text."""
    path = scratch / "kernel-1.traceg"
    path.write_bytes(text)
    findings = api.check(path, jobs=1).findings
    return {(each.severity, each.rule) for each in findings if each.severity != "note"}


def valid_kernels(folder, rng, scratch):
    """Yield the texts of a folder's small kernels that have no error, in random order."""
    paths = sorted(path for path in folder.rglob("*.traceg*") if ".tracefix" not in path.parts)
    rng.shuffle(paths)
    for path in paths:
        with open_stream(path) as stream:
            text = b"".join(stream.until_error(stream.read(0, _MAX_TEXT_BYTES)))
        if all(severity != "error" for severity, _ in findings_of(text, scratch)):
            yield text


def outcome_of_flip(text, rng, scratch):
    """Flip one bit after the header, and return how `check` reports that."""
    damaged = bytearray(text)
    damaged[rng.randrange(text.index(b"#BEGIN_TB"), len(text))] ^= 1 << rng.randrange(8)
    added = findings_of(damaged, scratch) - findings_of(text, scratch)
    if any(rule != InconsistentPc.name for _, rule in added):
        return "another rule"
    return f"only {InconsistentPc.name}" if added else "not reported"


def main():
    """Print the outcomes for each folder, and their totals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--flips", type=int, default=200, help="for each folder")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, totals = random.Random(arguments.seed), Counter()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in arguments.folders:
            texts = list(islice(valid_kernels(folder, rng, scratch), _MAX_KERNELS))
            chosen = rng.choices(texts, k=arguments.flips) if texts else []
            counts = Counter(outcome_of_flip(text, rng, scratch) for text in chosen)
            print(f"{folder}, {len(texts)} kernels: {dict(sorted(counts.items()))}")
            totals += counts
    print(f"all: {dict(sorted(totals.items()))}")


if __name__ == "__main__":
    main()
