"""What a simulator's options say about its caches."""

import math
from collections.abc import Mapping

from tracefix.trace.patterns import lazy_pattern

# The sets, the bytes in a line and the ways, after an optional letter for the kind of cache.
_GEOMETRY = lazy_pattern(r"(?:[A-Z]:)?(\d{1,9}):(\d{1,9}):(\d{1,9})")


def l2_bytes(options: Mapping[str, str]) -> int | None:
    """Return the size of the whole L2 cache, if the options give it. They have their dashes."""
    geometry = _GEOMETRY.match(options.get("-gpgpu_cache:dl2", ""))
    slices = [
        options.get(name, "") for name in ("-gpgpu_n_mem", "-gpgpu_n_sub_partition_per_mchannel")
    ]
    if geometry and all(count.isdecimal() for count in slices):
        return math.prod(map(int, [*geometry.groups(), *slices]))
    return None
