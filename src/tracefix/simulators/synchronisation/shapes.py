"""What the shapes of a kernel's lines say about its synchronisation, without a further read."""

from functools import lru_cache

from tracefix.simulators.barriers import BARRIER_IDS, barrier_id_of
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, decode_shape

_MBARRIER_OPCODES = ("SYNCS", "ARRIVES", "STAS")


def needs_checking(kernel: Kernel) -> bool:
    """Return whether a kernel's shapes allow for a fault. If not, it need not be read again."""
    shapes = _synchronising_shapes(kernel)
    if not shapes or any(map(_stops_the_release, shapes)):
        return False
    return _use_mbarriers(shapes) or (runs_barriers(kernel) and not _is_one_plain_barrier(shapes))


def has_tma_loads(kernel: Kernel) -> bool:
    """Return whether a kernel has a line for a TMA load, even one without an active lane."""
    return bool(kernel.shapes(_is_tma_load))


def _is_tma_load(shape: Shape) -> bool:
    is_load = shape.base == "UTMALDG" or (shape.base == "UBLKCP" and "S.G" in shape.opcode)
    return is_load and shape.mode == "tma"


def runs_barriers(kernel: Kernel) -> bool:
    """Return whether the release runs a kernel's BARs. It skips them in cuBLAS's kernels."""
    return "nvjet" not in kernel.header.name


def has_mbarriers(kernel: Kernel) -> bool:
    """Return whether an active lane of a kernel uses an mbarrier."""
    return _use_mbarriers(_synchronising_shapes(kernel))


def _use_mbarriers(shapes: list[Shape]) -> bool:
    return any(shape.base != "BAR" for shape in shapes)


def _synchronising_shapes(kernel: Kernel) -> list[Shape]:
    return list(filter(None, map(_synchronising_shape, kernel.body.shapes)))


@lru_cache(maxsize=1 << 15)
def _synchronising_shape(key: bytes) -> Shape | None:
    shape = decode_shape(key)
    synchronises = shape.base in ("BAR", *_MBARRIER_OPCODES) or _is_tma_load(shape)
    return shape if synchronises and shape.active else None


def _stops_the_release(shape: Shape) -> bool:
    """Return whether the release stops as it reads such a line, which other rules report."""
    if shape.base != "BAR":
        return shape.base == "SYNCS" and not shape.has_values
    return barrier_id_of(shape) not in BARRIER_IDS


def _is_one_plain_barrier(shapes: list[Shape]) -> bool:
    """Return whether every BAR waits for the whole block at the same id, which cannot stall."""
    immediates = shapes[0].immediates[0], 0
    return not any(
        "ARV" in shape.opcode
        or shape.destinations
        or shape.sources
        or shape.immediates != immediates
        for shape in shapes
    )
