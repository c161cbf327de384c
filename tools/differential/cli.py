"""Damage real kernels, kernel lists and configurations at random, and compare `tracefix check` with
real simulators.

TRACEFIX_SIM_1_2, TRACEFIX_SIM_1_3 and TRACEFIX_SIM_DEV25 each name a command that runs that release
with the QV100 configuration. It gets the path of a kernel list, and then further options. The exit
status is 1 if there was a miss, a false alarm or a crash.
"""

import argparse
import difflib
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

from tools.differential.mutants import KINDS, generate
from tools.differential.simulator import RELEASES, Simulator, variable_for
from tools.differential.verdicts import Outcome, compare

ROOT = Path(__file__).resolve().parents[2]
FAILURES = (Outcome.MISS, Outcome.FALSE_ALARM, Outcome.CRASH)
_MAX_DIFF_LINES = 20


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
    mutants = generate(options.folders, options.seed, options.count, "1.2" not in releases)
    try:
        counts = _compare_all(mutants, simulators, kept)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(table(counts))
    outcomes = {outcome for _, _, outcome in counts}
    if outcomes == {Outcome.UNUSABLE}:
        parser.error("the simulator ran none of the unchanged samples, so check its command")
    if outcomes.isdisjoint(FAILURES):
        return 0
    print(f"\nThe failing mutants are in {kept}.")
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
    add("--sim", action="append", choices=RELEASES, help="a release (default: all that are named)")
    add("--time-limit", type=int, default=15, metavar="SECONDS", help="of CPU a run (default: 15)")
    add(
        "--work",
        type=Path,
        default=ROOT / "build" / "differential",
        metavar="DIR",
        help="for failing mutants and the cache of runs, which you must delete after you rebuild "
        "a simulator (default: build/differential/)",
    )
    return parser


def _compare_all(mutants, simulators, kept):
    """Return the number of runs by kind, release and outcome, and keep the failing mutants."""
    counts = Counter()
    for mutant in mutants:
        for simulator in simulators:
            verdict = compare(mutant, simulator)
            counts[mutant.kind, simulator.release, verdict.outcome] += 1
            if verdict.outcome in FAILURES:
                name = f"{verdict.outcome.name.lower()}-{mutant.name}-{simulator.release}"
                _keep(mutant, verdict, kept / name)
                print(f"{name}: {mutant.kind}: {verdict.simulator}", file=sys.stderr)
    return counts


def _keep(mutant, verdict, folder):
    """Write a mutant, with a report of what was changed and what each side said."""
    mutant.sample.write(folder)
    before, after = (
        [repr(line)[2:-1] for line in sample.text(mutant.file).splitlines(keepends=True)]
        for sample in (mutant.original, mutant.sample)
    )
    diff = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    report = [
        f"{mutant.kind}, in {mutant.file}",
        *diff[:_MAX_DIFF_LINES],
        f"simulator: {verdict.simulator}",
        *(f"check: {finding}" for finding in verdict.findings or ["no findings"]),
    ]
    (folder / "report.txt").write_text("\n".join(report) + "\n", errors="backslashreplace")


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
