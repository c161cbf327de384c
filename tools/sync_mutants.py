"""Remove one synchronising line from real kernels at random, and count what `check` finds.

docs/synchronisation.md has the results. The kernels must be grouped, as plain text, and valid.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support import reference_sync
from tracefix import api

RULES = ("sync-deadlock", "bad-mbarrier")
# The plain model tries a few schedules, and many more if one of those stalls.
AGREEING_SCHEDULES, SCHEDULES = 5, 500
ACTIVE_LINE = rb"(?m)^[0-9a-f]+ (?!0{8})[0-9a-f]{8} (?:0|1 \w+) (?:%b).*\n"
REMOVABLE = {
    "arrival": re.compile(ACTIVE_LINE % rb"SYNCS\.ARRIVE|ARRIVES|BAR\.ARV"),
    "initialisation": re.compile(ACTIVE_LINE % rb"SYNCS\.EXCH"),
    "TMA load": re.compile(ACTIVE_LINE % rb"UTMALDG|UBLKCP\.S\.G"),
}


def without_line(text, start, end):
    """Return a kernel without one line, and with its warp's `insts` count corrected."""
    count_at = text.rindex(b"insts = ", 0, start) + len(b"insts = ")
    count_end = text.index(b"\n", count_at)
    count = int(text[count_at:count_end]) - 1
    return b"%b%d%b%b" % (text[:count_at], count, text[count_end:start], text[end:])


def report_of(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel-1.traceg").write_bytes(text)
        Path(folder, "kernelslist.g").write_text("kernel-1.traceg\n")
        return api.check(folder, sim="2.0", jobs=1)


def severity_of(text):
    """Return the most severe finding of the two rules, or None."""
    findings = report_of(text).findings
    return min((each.severity for each in findings if each.rule in RULES), default=None)


def cluster_of(text, start):
    """Return the plain model's warps for the cluster of the line at `start`, and its step."""
    header_end = text.index(b"#BEGIN_TB")
    blocks = list(re.finditer(rb"(?s)#BEGIN_TB.*?(cluster id = \S+\n).*?#END_TB\n", text))
    own = next(block for block in blocks if block.end() > start)
    members = [block for block in blocks if block[1] == own[1]]
    before = text[:header_end] + b"".join(block[0] for block in members[: members.index(own)])
    line = before.count(b"\n") + text.count(b"\n", own.start(), start) + 1
    only_cluster = text[:header_end] + b"".join(block[0] for block in members)
    (warps,) = reference_sync.clusters_of(only_cluster).values()
    return warps, next((step for warp in warps for step in warp.steps if step.line == line), None)


def finishes(warps, rng):
    """Return whether the plain model runs a cluster to its end, in one random schedule."""
    cluster, turn = reference_sync.Cluster(warps), rng.choice([1, 4, sys.maxsize])
    while moves := [move for move in cluster.moves() if _can_take(cluster, move)]:
        for move in rng.sample(moves, len(moves)):
            for _ in range(1 if isinstance(move, tuple) else turn):
                if not _can_take(cluster, move):
                    break
                cluster.take(move)
    return not cluster.unfinished()


def _can_take(cluster, move):
    """Return whether a move is possible, and updates no mbarrier that does not exist yet."""
    if isinstance(move, tuple):
        return move[0] in cluster.mbarriers
    steps, position = cluster.warps[move].steps, cluster.positions[move]
    if position > len(steps) or not cluster.is_ready(move):
        return False
    is_update = position < len(steps) and steps[position].kind == "update"
    return not is_update or all(lane[0] in cluster.mbarriers for lane in steps[position].operands)


def why_not_found(text, start):
    """Return why the kernel needs no finding without the line at `start`, by the plain model."""
    warps, removed = cluster_of(text, start)
    if removed is None:
        return "2.0 skips the line"
    warps = [warp._replace(steps=[s for s in warp.steps if s is not removed]) for warp in warps]
    schedules = (finishes(warps, random.Random(seed)) for seed in range(SCHEDULES))
    if not all(islice(schedules, AGREEING_SCHEDULES)):
        return "only some schedules stall" if any(schedules) else "MISSED: the plain model stalls"
    if removed.kind == "init":
        return "the mbarrier is never used"
    if removed.kind == "arrive":
        return "the barrier still opens, or nothing waits at it again"
    return "no warp waits for the phase that is left incomplete"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="+", type=Path)
    parser.add_argument("--mutants", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()

    # For each kind of line, the kernels that have one, with the spans of those lines.
    candidates = {kind: [] for kind in REMOVABLE}
    for path in sorted(given.kernels):
        text = path.read_bytes()
        spans = {
            kind: [m.span() for m in lines.finditer(text)] for kind, lines in REMOVABLE.items()
        }
        if any(spans.values()) and (severity_of(text) or not report_of(text).ok):
            parser.error(f"{path} has a finding before any line is removed")
        for kind in filter(spans.get, spans):
            candidates[kind].append((path, spans[kind]))

    rng, results = random.Random(given.seed), Counter()
    kinds = [kind for kind in candidates if candidates[kind]]
    for number in range(given.mutants):
        kind = kinds[number % len(kinds)]
        path, spans = rng.choice(candidates[kind])
        text, (start, end) = path.read_bytes(), rng.choice(spans)
        outcome = severity_of(without_line(text, start, end))
        results[kind, outcome or f"no finding: {why_not_found(text, start)}"] += 1
    for (kind, outcome), count in sorted(results.items()):
        print(f"{count:5}  {kind:15} {outcome}")
    return any("MISSED" in outcome for _, outcome in results)


if __name__ == "__main__":
    sys.exit(main())
