"""The synchronisation checker agrees with a plain model that tries every schedule."""

import random
from collections import Counter

from tests.support import reference_sync, traces
from tests.support import sync_lines as lines
from tests.support.reference_sync import FINISHES
from tracefix.simulators.synchronisation.kernel import check_kernel
from tracefix.trace.reader import KernelFile, open_kernel_file

KERNELS = 600


class Program:
    """A small cluster that is built from rounds, each of which some schedule completes."""

    def __init__(self, rng):
        self.rng = rng
        ranks, warps = rng.choice([(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)])
        self.blocks = [[[] for _ in range(warps)] for _ in range(ranks)]
        self.warps = [warp for block in self.blocks for warp in block]
        self.counts, self.parities = {}, {}
        for rank, block in enumerate(self.blocks):
            for offset in range(rng.randint(1, 2) if ranks == 1 else 1):
                address = rank * lines.RANK + lines.MBARRIER + 8 * offset
                self.counts[address], self.parities[address] = rng.randint(1, 3), rng.randint(0, 1)
                block[0].append(lines.init(self.counts[address], address, self.parities[address]))
        for _ in range(rng.randint(1, 3)):
            rng.choice([self.add_phase, self.add_phase, self.add_barrier])()

    def add(self, line):
        self.rng.choice(self.warps).append(line)

    def add_phase(self):
        rng = self.rng
        address = rng.choice(list(self.counts))
        left = self.counts[address]
        if rng.random() < 0.5:
            left -= self.add_transfer(address)
        while left:
            some = rng.randint(1, left)
            forms = [lines.arrive([address] * some), lines.arrive(address, "ART0", some)]
            self.add(rng.choice([*forms, lines.async_arrive([address] * some)]))
            left -= some
        for warp in rng.sample(self.warps, rng.randint(1, min(2, len(self.warps)))):
            warp += [lines.wait(self.parities[address], address)] * rng.randint(1, 2)
        self.parities[address] ^= 1
        if rng.random() < 0.2:
            self.add(
                lines.wait([parity ^ 1 for parity in self.parities.values()], [*self.parities])
            )

    def add_transfer(self, address):
        """Announce some bytes and complete them. Return the number of arrivals that this makes."""
        announcement, completion, arrivals = self.rng.choice(
            [
                (lines.expect(8, address), lines.load(8, address), 1),
                (lines.expect(8, address), lines.load(2, address, 3, out_of_bounds=6), 1),
                (lines.expect(8, address), lines.load(8, address, opcode="UBLKCP.S.S"), 1),
                (lines.expect(8, address), lines.async_store(address), 1),
                (lines.arrive(address, "A0TR", 8), lines.arrive([address] * 2, "A0TX", [3, 5]), 0),
                (lines.arrive(address, "A0T1"), lines.async_arrive(address, "TRANSCNT"), 0),
            ]
        )
        self.add(announcement)
        self.add(completion)
        return arrivals

    def add_barrier(self):
        rng = self.rng
        block, number = rng.choice(self.blocks), rng.randint(0, 1)
        is_counted = rng.random() < 0.6
        warps = rng.sample(block, rng.randint(1, len(block))) if is_counted else block
        threads = 32 * len(warps) * is_counted
        forms = [lines.bar(number, threads)] * 3 + [lines.bar(number, threads, "ARV")]
        for warp in warps:
            warp.append(rng.choice([*forms, lines.bar_in_register(number, threads)]))

    def damage(self):
        """Remove, repeat or move one line."""
        warp = self.rng.choice([warp for warp in self.warps if warp])
        line = warp.pop(self.rng.randrange(len(warp)))
        for _ in range(self.rng.choice([0, 0, 1, 2])):
            warp.insert(self.rng.randint(0, len(warp)), line)


def verdict_of(path):
    with open_kernel_file(KernelFile(path.name, str(path), 0, None)) as kernel:
        faults = check_kernel(kernel).faults
    return "runs" if not faults else "certain" if faults[0].fault.is_certain else "doubtful"


def test_the_verdict_holds_for_the_schedules_of_a_plain_model(tmp_path):
    path, seen = tmp_path / "kernel-1.traceg", Counter()
    for seed in range(KERNELS):
        program = Program(random.Random(seed))
        if seed % 2:
            program.damage()
        path.write_bytes(lines.hopper(*program.blocks))
        (warps,) = reference_sync.clusters_of(traces.text_of(path)).values()
        outcomes, verdict = reference_sync.outcomes(warps), verdict_of(path)
        can_finish = FINISHES in outcomes
        if verdict == "doubtful":
            assert outcomes != {FINISHES}, seed
        else:
            assert can_finish == (verdict == "runs"), seed
        seen[verdict, can_finish] += 1
    # Doubt is the exception, and both verdicts are well tested.
    assert seen["runs", True] > KERNELS / 3
    assert seen["certain", False] > max(KERNELS / 8, 1.5 * seen["doubtful", False])
