"""The rough model behind the simulation times that `stats --rate` prints."""

from collections.abc import Sequence
from typing import NamedTuple

from tracefix.results import KernelStats


class Speed(NamedTuple):
    """How fast a simulator runs."""

    # In thread instructions per second.
    rate: float
    # The seconds that a launch takes, however few instructions it has.
    launch_cost: float

    def seconds(self, kernels: Sequence[KernelStats]) -> float:
        """Return the time that it takes to simulate these."""
        instructions = sum(kernel.thread_instructions for kernel in kernels)
        launches = sum(kernel.launches for kernel in kernels)
        return instructions / self.rate + launches * self.launch_cost
