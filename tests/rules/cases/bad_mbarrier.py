"""Cases for the `bad-mbarrier` rule."""

from tests.support.cases import Case, first, near_miss
from tests.support.sync_lines import MBARRIER, RANK, arrive, expect, hopper, init, load, wait

USE = [init(), arrive(), wait()]
TWICE, ABSENT = "mbarrier-initialised-twice", "mbarrier-not-initialised"


def case(what, text, cause, at, **fields):
    fields = {"sim": "2.0", "fix": None, **fields}
    return Case("bad-mbarrier", what, first(text), cause=cause, at=at, **fields)


CASES = [
    case("initialised twice", hopper([USE * 2]), TWICE, "0100"),
    case(
        "two blocks with one cluster id and rank",
        hopper([USE], [USE], [USE], clusters=[((0, 0, 0), 0), ((1, 0, 0), 0), ((0, 0, 0), 0)]),
        TWICE,
        "0100",
        count=1,
    ),
    case("an arrival without an mbarrier", hopper([[arrive(), wait()]]), ABSENT, "0110"),
    case("an arrival before the initialisation", hopper([[arrive(), init()]]), ABSENT, "0110"),
    case("a load without an mbarrier", hopper([[load(64)]]), ABSENT, "0140"),
    case(
        "an arrival at a missing rank", hopper([[init(), arrive(RANK + MBARRIER)]]), ABSENT, "0110"
    ),
    case(
        "a load that may end before the initialisation",
        hopper([[load(64), init(), expect(64), wait()]]),
        "mbarrier-initialised-late",
        "0140",
        severity="warning",
    ),
    near_miss(
        "bad-mbarrier",
        "one address in two clusters",
        first(hopper([USE], [USE], clusters=[((0, 0, 0), 0), ((1, 0, 0), 0)])),
        sim="2.0",
    ),
    near_miss(
        "bad-mbarrier",
        "an arrival at a rank that comes later in the file",
        first(hopper([[arrive(RANK + MBARRIER)]], [[init(1, RANK + MBARRIER)]])),
        sim="2.0",
    ),
    near_miss(
        "bad-mbarrier",
        "a multicast to a rank without that mbarrier",
        first(hopper([[init(), expect(64), load(64, ranks=3), wait()]], [[]])),
        sim="2.0",
    ),
]
