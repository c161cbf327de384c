"""The table of opcodes: which releases know each one, and what it needs.

In opcodes.tsv, a release's column lists the binary versions whose table has the opcode. `units`
says what executes it: `int`, `sp`, `dp`, `sfu`, the number of a specialised unit, or `control` for
a single cycle on the integer unit. If that differs, each is paired with its binary versions. An
opcode of the memory pipeline has `-`.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

GLOBAL_ACCESSES = frozenset(["LDG", "STG", "ATOM", "ATOMG", "RED", "REDG"])
GENERIC_ACCESSES = frozenset(["LD", "ST"])
LOCAL_ACCESSES = frozenset(["LDL", "STL"])
GLOBAL_ATOMICS = frozenset(["ATOM", "ATOMG", "RED", "REDG"])
_PLAIN_STORES = frozenset(["ST", "STG", "STS", "STL", "STAS", "STSM", "ATOMS"])
_SURFACE_AND_TMA_STORES = frozenset(["SUST", "SURED", "SUATOM", "UTMASTG", "UTMAREDG"])
STORES = GLOBAL_ATOMICS | _PLAIN_STORES | _SURFACE_AND_TMA_STORES
# Issued twice as fast as single precision.
HALF_PRECISION = frozenset(
    ["HADD2", "HADD2_32I", "HFMA2", "HFMA2_32I", "HMUL2_32I", "HSET2", "HSETP2"]
)


# The classes of the instruction mix. The first pattern that matches a base opcode wins.
_CLASSES = {
    "tensor": r"[BDHIQ]G?MMA|WARPGROUP|MOVM",
    "memory": r"LD(?!GDEP).*|ST.*|ATOM.*|REDG?|ULDC|UTMA.*|UBLK.*|CCTL.*|SU[A-Z]+|T[ELMX].*",
    "control": r"BR[AKX].*|BREAK|BSSY|BMOV|.*BAR.*|.*EXIT|J.*|CALL?|P?RET|PBK|PCNT|CONT|SSY"
    r"|.*SYNCS?|YIELD|NOP|NANOSLEEP|KILL|BPT|RTT|FENCE|ARRIVES|ACQBULK|ELECT|REPLAY_.*",
    "float": r"(?!FLO)[FDH].*|MUFU|RRO|I2FP?|UF2FP",
    "integer": r"U?(I.*|LOP.*|LEA|SH[FLR]|POPC|FLO|BREV|BMSK|SGXT|PRMT|PLOP3|PSETP?)"
    r"|BF[EI]|XMAD|V(?!OTE).*",
    "move": r"U?(MOV.*|SEL)|C?S2U?R|SHFL|VOTE.*|[BPR]2[BPR]|R2UR|U[PR]2U[PR]|REDUX|MATCH|LEPC",
    "other": r".*",
}
INSTRUCTION_CLASSES = tuple(_CLASSES)


@cache
def instruction_class(base: str) -> str:
    """Return the class of a base opcode in the instruction mix."""
    return next(name for name, pattern in _CLASSES.items() if re.fullmatch(pattern, base))


class Opcode(NamedTuple):
    """One row of opcodes.tsv."""

    # The binary versions whose table has it, by the column of a release.
    versions: dict[str, frozenset[int]]
    # See `address_need`.
    addresses: str
    # What executes it, by binary version, in the words of opcodes.tsv.
    units: dict[int, str]


@cache
def _rows() -> dict[str, dict[str, str]]:
    title, *lines = Path(__file__).with_name("opcodes.tsv").read_text().splitlines()
    rows = (dict(zip(title.split("\t"), line.split("\t"), strict=True)) for line in lines)
    return {row["opcode"]: row for row in rows}


def _numbers(text: str) -> frozenset[int]:
    return frozenset(int(number) for number in text.split(",") if number != "-")


@cache
def _opcode(base: str) -> Opcode:
    row = dict(_rows()[base])
    del row["opcode"]
    addresses, unit_column = row.pop("addresses"), row.pop("units")
    versions = {table: _numbers(text) for table, text in row.items()}
    everywhere = frozenset().union(*versions.values())
    pairs = (item.partition(":") for item in unit_column.split() if item != "-")
    units = {
        version: unit
        for unit, _, listed in pairs
        for version in (_numbers(listed) if listed else everywhere)
    }
    return Opcode(versions, addresses, units)


def opcode(base: str) -> Opcode | None:
    """Return the row of a base opcode, or None if no release knows it."""
    return _opcode(base) if base in _rows() else None


def address_need(base: str) -> str:
    """Return whether the simulator expects addresses on a line with this base opcode.

    The answer is "required", "tma" (in the TMA form), "some" (for some variants), "unmodelled" (it
    has them, but no memory model uses them) or "no".
    """
    return _rows()[base]["addresses"] if base in _rows() else "no"


def is_replay_marker(base: str) -> bool:
    """Return whether a base opcode is one of the markers that the 2.0 tracer puts around a loop."""
    return base.startswith("REPLAY_")
