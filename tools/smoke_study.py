"""Measure how many failing mutants `tracefix smoke` catches with all of tracefix's rules off.

Each mutant is a real folder with one of the differential tester's edits, at a random place in a
random kernel, in the kernel list or in the configuration. The real simulator says whether it fails.
The variables that name the simulators are those of tools/differential. The exit status is 1 if
fewer than 95% were caught.
"""

import argparse
import contextlib
import os
import resource
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from itertools import count, cycle
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tools.differential import gpu  # noqa: E402
from tools.differential.mutants import KINDS, mutate  # noqa: E402
from tools.differential.samples import LIST, Sample  # noqa: E402
from tools.differential.simulator import RELEASES, Simulator, variable_for  # noqa: E402
from tools.differential.verdicts import why_incomplete  # noqa: E402
from tracefix import api  # noqa: E402

TARGET = 0.95
# "not tested" does not count as caught, although `smoke` does not say "ok" for it either.
CAUGHT, NOT_TESTED, MISSED = COLUMNS = ("caught", "not tested", "missed")
_CPU_SECONDS, _WALL_SECONDS = 30, 120
# A mutated count can make the simulator ask for any amount of memory.
_MAX_MEMORY = 4 << 30


def read_folder(path):
    """Return a real folder as a sample, with the tester's configuration."""
    listing = (path / LIST).read_bytes()
    kernels = [line for line in listing.decode().split() if line.startswith("kernel")]
    files = {name: (path / name).read_bytes() for name in kernels}
    return Sample(gpu.files() | files | {LIST: listing})


def full_run_failure(mutant, simulator):
    """Return why the simulator fails on a mutant, or "". A changed kernel is run alone, in full."""
    sample = mutant.sample
    if mutant.file in sample.kernels:
        files = {mutant.file: sample.files[mutant.file], LIST: f"{mutant.file}\n".encode()}
        sample = Sample(gpu.files() | files)
    return why_incomplete(sample, simulator.run(sample))


def smoke(sample, command):
    """Return the column of the table for a sample, and what `smoke` said."""
    options = [word for name in gpu.FOR_SIMULATOR for word in ("-config", name)]
    every_rule = [rule.name for rule in api.rules()]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sample.write(Path(folder))
        words = [*shlex.split(command), "{}", *options]
        result = api.smoke(".", words, time_limit=_WALL_SECONDS, ignore=every_rule, jobs=1)
    first = result.parts[0]
    column = {"failed": CAUGHT, "not tested": NOT_TESTED, "passed": MISSED}[first.status]
    return column, f"{first.file}: {first.failure}"


def table(counts):
    """Return a Markdown table with a row for each kind of mutation and each release."""
    rows = {}
    for (kind, release, column), number in sorted(counts.items()):
        for name in (kind, f"**All on {release}**"):
            rows.setdefault(name, Counter())[column] += number
    lines = [["Mutation", "Failing", *map(str.capitalize, COLUMNS)], ["---", *["---:"] * 4]]
    for name in sorted(rows, key=lambda name: (name.startswith("*"), name)):
        lines.append([name, rows[name].total(), *(rows[name][column] for column in COLUMNS)])
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def main():
    """Run the study, print its table and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", nargs="+", type=Path, help="real folders that simulate in a few seconds")
    add("--seed", type=int, default=1, help="decides the mutants (default: 1)")
    add("--failing", type=int, default=200, help="stop at so many failing mutants (default: 200)")
    add(
        "--work", type=Path, default=ROOT / "build" / "smoke-study", help="for the cache and misses"
    )
    options = parser.parse_args()
    commands = {name: os.environ.get(variable_for(name)) for name in RELEASES}
    simulators = [
        Simulator(name, command, options.work.absolute() / "cache", _CPU_SECONDS)
        for name, command in commands.items()
        if command
    ]
    if not simulators:
        parser.error(f"set {variable_for('1.3')} to the command that runs the simulator")
    resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))

    originals = list(map(read_folder, options.folders))
    for simulator in simulators:
        for folder, original in zip(options.folders, originals, strict=True):
            if failure := why_incomplete(original, simulator.run(original)):
                parser.error(f"{folder} does not run on {simulator.release}: {failure}")
            column, said = smoke(original, commands[simulator.release])
            if column != MISSED:
                parser.error(f"smoke does not pass {folder} on {simulator.release}: {said}")

    counts = Counter()
    mutants = mutate(originals, list(KINDS), options.seed, count())
    for mutant, simulator in zip(mutants, cycle(simulators)):
        if failure := full_run_failure(mutant, simulator):
            column, said = smoke(mutant.sample, commands[simulator.release])
            counts[mutant.kind, simulator.release, column] += 1
            line = f"{mutant.name} {simulator.release} {column}: {mutant.kind}, in {mutant.file}"
            print(f"{line}: {failure} | {said}", file=sys.stderr)
            if column != CAUGHT:
                kept = options.work / f"{mutant.name}-{simulator.release}"
                shutil.rmtree(kept, ignore_errors=True)
                mutant.sample.write(kept)
            if counts.total() == options.failing:
                break
    print(table(counts))
    caught = sum(number for (_, _, column), number in counts.items() if column == CAUGHT)
    print(f"\nCaught {caught} of {counts.total()}.")
    return int(caught < TARGET * counts.total())


if __name__ == "__main__":
    sys.exit(main())
