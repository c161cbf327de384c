"""Predicting the `gpu_sim_insn` that a simulator prints for a kernel."""

from typing import NamedTuple

from tracefix.trace.summaries import Body, Shape, decode_shape, decode_use


class ExpectedCount(NamedTuple):
    """The values of `gpu_sim_insn` that show that the whole of a kernel was simulated."""

    # The trace's thread instructions, as `tracefix stats` counts them.
    traced: int
    lowest: int
    # None if there is no upper bound.
    highest: int | None
    # The thread blocks that the count is of.
    blocks: int = 0

    @property
    def is_exact(self) -> bool:
        """Whether only one count agrees, so that it shows that every instruction ran."""
        return self.lowest == self.highest

    def agrees_with(self, simulated: float) -> bool:
        """Return whether a simulator that ran the whole kernel could print this count."""
        return self.lowest <= simulated and (self.highest is None or simulated <= self.highest)

    def plus(self, other: "ExpectedCount") -> "ExpectedCount":
        """Return what is expected of two kernels together, as when they ran concurrently."""
        highest = None
        if self.highest is not None and other.highest is not None:
            highest = self.highest + other.highest
        traced, lowest = self.traced + other.traced, self.lowest + other.lowest
        return ExpectedCount(traced, lowest, highest, self.blocks + other.blocks)


def expected_count(body: Body) -> ExpectedCount:
    """Return the counts that agree with a scanned kernel.

    The count is exact, except in these cases:

    - An LDGSTS is counted when it is issued, and again if its data comes from beyond the L1 cache.
    - A load from shared memory that has no destination register is never counted.
    - Release 2.0 retries a wait on an mbarrier until it succeeds, and widens an EXIT that ends a
      replay region. How it counts those is not known.
    """
    uncounted = counted_twice = 0
    is_unbounded = body.replay_markers > 0
    for key, use in body.shapes.items():
        shape = decode_shape(key)
        if shape.base == "LDGSTS":
            counted_twice += decode_use(use).threads
        elif "TRYWAIT" in shape.opcode:
            is_unbounded = True
        elif _may_be_uncounted(shape):
            uncounted += decode_use(use).threads
    traced = body.thread_instructions
    highest = None if is_unbounded else traced + counted_twice
    return ExpectedCount(traced, traced - uncounted, highest, body.blocks)


def _may_be_uncounted(shape: Shape) -> bool:
    # A generic LD goes to shared memory by its address, or if the header has no base addresses.
    return shape.base in ("LDS", "LDSM", "ATOMS", "LD") and not shape.destinations
