"""A plain model of how release 2.0 synchronises, which the checker is compared with.

It shares no code with the checker. It reads every line in Python, lets every lane act in turn, and
can try every schedule of a small cluster. A step is one line of one warp, or the completion of a
transfer that a warp started earlier.
"""

from typing import NamedTuple

ANY_COUNT = None
ABORTS, STALLS, FINISHES = "aborts", "stalls", "finishes"
TMA = ("UTMALDG", "UTMASTG", "UTMAPF", "UTMAREDG", "UBLKCP", "UBLKPF", "UBLKRED")


class Step(NamedTuple):
    line: int
    # "init", "update", "later", "wait", "sync" or "arrive".
    kind: str
    # For "update" and "later", the arguments of `Cluster.update` for each lane.
    operands: tuple


class Warp(NamedTuple):
    block: int
    number: int
    steps: list


def clusters_of(text):
    """Return the warps of each cluster of a grouped kernel, by cluster id."""
    lines = text.decode().split("\n")
    header = dict(line[1:].split(" = ", 1) for line in lines if line.startswith("-"))
    skipped_columns = int(header.get("enable lineinfo", 0))
    has_second_immediate = header["accelsim tracer version"] == "6"
    skips_barriers = "nvjet" in header["kernel name"]
    clusters, block, cluster, rank = {}, -1, None, 0
    for number, line in enumerate(lines, 1):
        value = line.partition(" = ")[2]
        if line == "#BEGIN_TB":
            block += 1
            cluster, rank = "0,0,0", 0
        elif line.startswith("cluster id"):
            cluster = value
        elif line.startswith("cluster rank"):
            rank = int(value)
        elif line.startswith("warp"):
            warp = Warp(block, int(value), [])
            clusters.setdefault(cluster, []).append(warp)
        elif line[:1].isalnum() and not value and "REPLAY_" not in line:
            step = step_of(line.split()[skipped_columns:], rank, has_second_immediate)
            if step and not (skips_barriers and step[0] in ("sync", "arrive")):
                warp.steps.append(Step(number, *step))
    return clusters


def step_of(tokens, rank, has_second_immediate):
    """Return the kind and the operands of a line, or None if it does not synchronise."""
    lanes = [lane for lane in range(32) if int(tokens[1], 16) >> lane & 1]
    destinations = int(tokens[2])
    opcode = tokens[3 + destinations]
    base = opcode.split(".")[0]
    rest = tokens[5 + destinations + int(tokens[4 + destinations]) :]
    if not lanes or base not in ("BAR", "SYNCS", "ARRIVES", "STAS", *TMA):
        return None
    if base in TMA:
        return tma_step(opcode, rest, rank)
    addresses, rest = take_addresses(rest, len(lanes))
    values = values_of(rest)
    if base == "BAR":
        first = int(rest[0]) if rest else 0
        second = int(rest[1]) if has_second_immediate else 0
        if destinations and values and not second:
            barrier, count = values[0][0], first
        else:
            barrier, count = first, second or ANY_COUNT
        return "arrive" if "ARV" in opcode else "sync", (barrier, count)
    if base == "STAS":
        width = next((int(part) // 8 for part in opcode.split(".") if part.isdigit()), 4)
        return "later", tuple((each >> 32, 0, 0, width) for each in addresses if each >> 32)
    addresses = [address & 0xFFFFFFFF for address in addresses]
    if base == "ARRIVES":
        effect = (1, 0, 0) if "ARVCNT" in opcode else (0, 0, 1)
        return "later", tuple((address, *effect) for address in addresses)
    second = values[destinations + 1] if len(values) > destinations + 1 else [0] * 32
    by_lane = [(address, second[lane]) for address, lane in zip(addresses, lanes, strict=True)]
    if "EXCH" in opcode:
        address, value = by_lane[0]
        return "init", (address, 0x100000 - (value >> 1 & 0xFFFFF), value >> 63)
    if "TRYWAIT" in opcode:
        return "wait", tuple((address, value >> 31 & 1) for address, value in by_lane)
    if "ARRIVE" in opcode:
        return "update", tuple((address, *arrival(opcode, value)) for address, value in by_lane)
    return None


def arrival(opcode, value):
    forms = {
        "ART0": (value, 0, 0),
        "A1T0": (1, 0, 0),
        "A0TR": (0, value, 0),
        "A0TX": (0, 0, value),
        "A0T1": (0, 1, 0),
    }
    return next((effect for form, effect in forms.items() if form in opcode), (1, value, 0))


def tma_step(opcode, rest, rank):
    if not opcode.startswith("UTMALDG") and not (opcode.startswith("UBLKCP") and "S.G" in opcode):
        return None
    address, is_multicast = int(rest[1], 16), rest[2] == "1"
    ranks = int(rest[3], 16) if is_multicast else 0
    size = sum(map(int, rest[3 + is_multicast : 5 + is_multicast]))
    others = [each for each in range(16) if ranks >> each & 1 and each != rank]
    copies = [(each << 24 | address & 0xFFFFFF, 0, 0, size, True) for each in others]
    return "later", ((address, 0, 0, size), *copies)


def take_addresses(tokens, lanes):
    if tokens[0] == "0":
        return [], tokens[1:]
    mode, tokens = tokens[1], tokens[2:]
    if mode == "0":
        return [int(token, 16) for token in tokens[:lanes]], tokens[lanes:]
    used = 2 if mode == "1" else lanes
    steps = tokens[1:2] * (lanes - 1) if mode == "1" else tokens[1:lanes]
    addresses = [int(tokens[0], 16)]
    for step in steps:
        addresses.append(addresses[-1] + int(step))
    return addresses, tokens[used:]


def values_of(tokens):
    """Return the value in each lane, for each register."""
    tokens = tokens[tokens.index("Val") + 1 :] if "Val" in tokens else []
    registers = []
    while tokens:
        count = int(tokens[0])
        registers.append([int(token, 16) for token in tokens[1 : count + 1]] * (32 // count))
        tokens = tokens[count + 1 :]
    return registers


class AbortError(Exception):
    """The simulator fails an assertion."""


class Cluster:
    """The state of one cluster."""

    def __init__(self, warps):
        self.warps = warps
        # The next step of each warp. One past the last step means that the warp has ended.
        self.positions = [0] * len(warps)
        # By address: the expected and the pending arrivals, the pending bytes, and the phase.
        self.mbarriers = {}
        # Each is a warp's index and a barrier's id.
        self.syncing, self.arrived = frozenset(), frozenset()
        self.transfers = []

    def copy(self):
        other = Cluster(self.warps)
        other.positions, other.transfers = list(self.positions), list(self.transfers)
        other.mbarriers = dict(self.mbarriers)
        other.syncing, other.arrived = self.syncing, self.arrived
        return other

    def key(self):
        mbarriers = frozenset(self.mbarriers.items())
        return *self.positions, mbarriers, self.syncing, self.arrived, *sorted(self.transfers)

    def unfinished(self):
        return [i for i, warp in enumerate(self.warps) if self.positions[i] <= len(warp.steps)]

    def moves(self):
        """Return the warps that can take a step, and the transfers that can complete."""
        return [*filter(self.is_ready, self.unfinished()), *self.transfers]

    def is_ready(self, index):
        steps, position = self.warps[index].steps, self.positions[index]
        if any(waiter == index for waiter, _ in self.syncing):
            return False
        if position == len(steps) or steps[position].kind != "wait":
            return True
        return all(
            address in self.mbarriers and self.mbarriers[address][3] % 2 != parity
            for address, parity in steps[position].operands
        )

    def take(self, move):
        if isinstance(move, tuple):
            self.transfers.remove(move)
            self.update(*move)
            return
        warp, position = self.warps[move], self.positions[move]
        self.positions[move] += 1
        if position == len(warp.steps):
            for barrier in {barrier for _, barrier in self.syncing | self.arrived}:
                self.try_to_open(warp.block, barrier, ANY_COUNT)
            return
        _, kind, operands = warp.steps[position]
        if kind == "init":
            address, count, phase = operands
            if address in self.mbarriers:
                raise AbortError
            self.mbarriers[address] = count, count, 0, phase
        elif kind == "update":
            for lane in operands:
                self.update(*lane)
        elif kind == "later":
            self.transfers += operands
        elif kind == "sync":
            self.syncing |= {(move, operands[0])}
            self.try_to_open(warp.block, *operands)
        elif kind == "arrive":
            self.arrived |= {(move, operands[0])}
            self.try_to_open(warp.block, *operands)

    def update(self, address, arrivals, expected_bytes, completed_bytes, is_multicast=False):
        if address not in self.mbarriers:
            if is_multicast:
                return
            raise AbortError
        count, pending, size, phase = self.mbarriers[address]
        pending, size = pending - arrivals, size + expected_bytes - completed_bytes
        if pending == 0 and size == 0:
            pending, phase = count, phase + 1
        self.mbarriers[address] = count, pending, size, phase

    def try_to_open(self, block, barrier, count):
        members = {(i, barrier) for i, warp in enumerate(self.warps) if warp.block == block}
        syncing, arrived = self.syncing & members, self.arrived & members
        if count is ANY_COUNT:
            opens = syncing | arrived == members & {(i, barrier) for i in self.unfinished()}
        else:
            opens = 32 * (len(syncing) + len(arrived)) == count
        if opens:
            self.syncing, self.arrived = self.syncing - members, self.arrived - members


def outcomes(warps):
    """Return the outcomes of all schedules."""
    found, seen, stack = set(), set(), [Cluster(warps)]
    while stack:
        cluster = stack.pop()
        moves = cluster.moves()
        if not moves:
            found.add(STALLS if cluster.unfinished() else FINISHES)
        for move in moves:
            after = cluster.copy()
            try:
                after.take(move)
            except AbortError:
                found.add(ABORTS)
                continue
            if after.key() not in seen:
                seen.add(after.key())
                stack.append(after)
    return found
