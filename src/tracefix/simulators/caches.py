"""What a simulator's options say about its caches."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

# The sets, the bytes in a line and the ways, after an optional letter for the kind of cache.
_GEOMETRY = re.compile(r"(?:[A-Z]:)?(\d{1,9}):(\d{1,9}):(\d{1,9})")


class Caches(NamedTuple):
    """The facts about the caches that decide what one kernel leaves for the next."""

    # The size of the whole L2 cache in bytes, or None if the options do not give it.
    l2_bytes: int | None
    # Whether the L1 caches are emptied after each kernel, as in all of upstream's configurations.
    flushes_l1: bool
    # Whether instruction fetches always hit, as in upstream's configurations since Pascal.
    has_perfect_instruction_cache: bool


def caches_of(options: Mapping[str, str]) -> Caches:
    """Return the caches for some options, which are given with their dashes."""
    geometry = _GEOMETRY.match(options.get("-gpgpu_cache:dl2", ""))
    slices = [
        options.get(name, "") for name in ("-gpgpu_n_mem", "-gpgpu_n_sub_partition_per_mchannel")
    ]
    l2_bytes = None
    if geometry and all(count.isdecimal() for count in slices):
        l2_bytes = math.prod(map(int, [*geometry.groups(), *slices]))
    return Caches(
        l2_bytes,
        flushes_l1=options.get("-gpgpu_flush_l1_cache") != "0",
        has_perfect_instruction_cache=options.get("-gpgpu_perfect_inst_const_cache") != "0",
    )
