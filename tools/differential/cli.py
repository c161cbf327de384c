"""Damage real kernels, kernel lists and configurations at random, and compare `tracefix check` with
real simulators.

TRACEFIX_SIM_1_2, TRACEFIX_SIM_1_3 and TRACEFIX_SIM_DEV25 each name a command that runs that release
with the QV100 configuration. It gets the path of a kernel list, and then further options. The exit
status is 1 if there was a miss, a false alarm or a crash.
"""

import argparse
import os
import shutil
import sys
from collections import Counter
from functools import partial
from itertools import chain
from multiprocessing import Pool
from pathlib import Path

from tools.differential.mutants import KINDS, generate
from tools.differential.saving import save
from tools.differential.simulator import RELEASES, Simulator, variable_for
from tools.differential.verdicts import Outcome, compare

ROOT = Path(__file__).resolve().parents[2]
FAILURES = (Outcome.MISS, Outcome.FALSE_ALARM, Outcome.CRASH)


def main(arguments=None):
    """Run the tester, print its table and return the exit status."""
    parser = _parser()
    options = parser.parse_args(arguments)
    releases = options.sim or [name for name in RELEASES if os.environ.get(variable_for(name))]
    for variable in map(variable_for, releases or ["1.3"]):
        if not os.environ.get(variable):
            parser.error(f"set {variable} to the command that runs the simulator")
    cache, kept = options.work / "cache", options.work / f"failures-{options.seed}"
    simulators = [
        Simulator(name, os.environ[variable_for(name)], cache, options.time_limit)
        for name in releases
    ]
    shutil.rmtree(kept, ignore_errors=True)
    # Release 1.2 reads no xz file.
    compress = "1.2" not in releases
    mutants = generate(options.folders, options.seed, options.count, compress, options.only)
    try:
        results = _compare_all(mutants, simulators, options.jobs)
        counts = _count_and_save(results, kept, options.save)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(table(counts))
    outcomes = {outcome for _, _, outcome in counts}
    if outcomes == {Outcome.UNUSABLE}:
        parser.error("the simulator ran none of the unchanged samples, so check its command")
    if outcomes.isdisjoint(FAILURES):
        return 0
    print(f"\nThe mutants on which they disagree are in {kept}.")
    return 1


def _parser():
    parser = argparse.ArgumentParser(
        "python tools/differential",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("folders", nargs="*", default=[ROOT / "fixtures"], help="real traces (default: fixtures/)")
    add("--seed", type=int, default=1, help="decides the samples and the mutants (default: 1)")
    add("--count", type=int, default=100, help="mutants, each run on each release (default: 100)")
    add("--only", default="", metavar="KIND", help="such as 'config' or 'kernel: mask'")
    add("--sim", action="append", choices=RELEASES, help="a release (default: all that are named)")
    add("--time-limit", type=int, default=15, metavar="SECONDS", help="of CPU a run (default: 15)")
    add("--jobs", type=int, default=1, help="simulations at a time (default: 1)")
    add("--save", type=Path, metavar="DIR", help="keep each mutant on which a simulator fails")
    add(
        "--work",
        type=Path,
        default=ROOT / "build" / "differential",
        metavar="DIR",
        help="for disagreements and the cache of runs, which you must delete after you rebuild "
        "a simulator (default: build/differential/)",
    )
    return parser


def _compare_all(mutants, simulators, jobs):
    """Yield each mutant with each release and the verdict there, in order."""
    compare_one = partial(_compare_on_each, simulators)
    if jobs == 1:
        yield from chain.from_iterable(map(compare_one, mutants))
    else:
        with Pool(jobs) as pool:
            yield from chain.from_iterable(pool.imap(compare_one, mutants))


def _compare_on_each(simulators, mutant):
    return [(mutant, simulator.release, compare(mutant, simulator)) for simulator in simulators]


def _count_and_save(results, kept, saved):
    """Return the number of runs by kind, release and outcome.

    Disagreements are written below `kept`, and mutants that fail a simulator below `saved`, if any.
    """
    counts = Counter()
    for mutant, release, verdict in results:
        counts[mutant.kind, release, verdict.outcome] += 1
        if saved and verdict.fails_simulator:
            save(mutant, release, verdict, saved / f"{mutant.name}-{release}")
        if verdict.outcome in FAILURES:
            name = f"{verdict.outcome.name.lower()}-{mutant.name}-{release}"
            save(mutant, release, verdict, kept / name)
            print(f"{name}: {mutant.kind}: {verdict.simulator}", file=sys.stderr)
    return counts


def table(counts):
    """Return a Markdown table with a row for each kind of mutation, and totals for each release."""
    rows = {kind: Counter() for kind in KINDS}
    for (kind, release, outcome), count in sorted(counts.items(), key=lambda item: item[0][1]):
        rows[kind][outcome] += count
        rows.setdefault(f"**All on {release}**", Counter())[outcome] += count
    lines = [
        ["Mutation", "Runs", *(outcome.value.capitalize() for outcome in Outcome)],
        ["---", *["---:"] * (len(Outcome) + 1)],
        *(
            [name, str(row.total()), *(str(row[outcome]) for outcome in Outcome)]
            for name, row in rows.items()
            if row
        ),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
