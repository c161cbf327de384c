"""Generating damaged trace folders from a seed."""

import random
import re
from typing import NamedTuple

from tools.differential import edits, gpu
from tools.differential.samples import LIST, Sample, make_samples

_SAMPLES = 50
_MAX_ATTEMPTS = 1000
# The simulator hands the lines of a list to a shell, so no mutant may have a command in one.
_SHELL_SYNTAX = re.compile(rb"[;&|<>$`()*?]")
# Each kind of mutation, with what it applies to and its edit.
KINDS = {
    f"{target}: {name}": (target, edit)
    for target, table in {
        "kernel": edits.KERNEL_EDITS,
        "container": edits.XZ_EDITS,
        "list": edits.LIST_EDITS,
        "config": edits.CONFIG_EDITS,
    }.items()
    for name, edit in table.items()
}


class Mutant(NamedTuple):
    """A sample with one file changed."""

    # The seed and the mutant's number, such as "7-123".
    name: str
    kind: str
    # The name of the file that was changed.
    file: str
    original: Sample
    sample: Sample


def generate(folders, seed, count, compress=True, only=""):
    """Yield mutants of the kernels below some folders. The same arguments give the same mutants.

    A larger `count` only adds mutants. Without `compress` there are no xz files. With `only`, the
    name of each kind of mutation starts with that text.
    """
    samples = make_samples(folders, _SAMPLES, random.Random(seed), compress)
    kinds = [kind for kind, (target, _) in KINDS.items() if compress or target != "container"]
    kinds = [kind for kind in kinds if kind.startswith(only)]
    if not kinds:
        raise ValueError(f"no kind of mutation starts with '{only}'")
    yield from mutate(samples, kinds, seed, range(count))


def mutate(samples, kinds, seed, numbers):
    """Yield a mutant of one of the samples for each number."""
    for number in numbers:
        name = f"{seed}-{number}"
        rng = random.Random(name)
        attempts = (
            _mutate(name, rng.choice(kinds), rng.choice(samples), rng) for _ in range(_MAX_ATTEMPTS)
        )
        mutant = next(filter(None, attempts), None)
        if mutant is None:
            raise ValueError("these mutations find nothing to change in these kernels")
        yield mutant


def _mutate(name, kind, original, rng):
    """Return a mutant, or None if the edit changes nothing in this sample."""
    target, edit = KINDS[kind]
    files = {
        "kernel": original.kernels,
        "container": [file for file in original.kernels if file.endswith(".xz")],
        "list": [LIST],
        "config": [gpu.MUTABLE],
    }[target]
    if not files:
        return None
    file = rng.choice(files)
    if target == "container":
        sample = original.with_bytes(file, edit(original.files[file], rng))
    else:
        sample = original.with_text(file, edit(original.text(file), rng))
    if sample == original or _SHELL_SYNTAX.search(sample.files[LIST]):
        return None
    return Mutant(name, kind, file, original, sample)
