"""How release 2.0 reads the id of a barrier."""

from tracefix.trace.summaries import Shape

# Each thread block has these barriers, and the release aborts at any other id.
BARRIER_IDS = range(16)


def has_id_in_register(shape: Shape) -> bool:
    """Return whether the release takes a BAR's id from the value of its destination register."""
    return shape.has_values and shape.destinations > 0 and shape.immediates[1] == 0


def barrier_id_of(shape: Shape) -> int:
    """Return the id that the release reads in a BAR."""
    return shape.barrier_value if has_id_in_register(shape) else shape.immediates[0]
