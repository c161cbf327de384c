"""Cases for the `sync-deadlock` rule."""

from tests.support.cases import Case, first, near_miss
from tests.support.sync_lines import arrive, bar, expect, hopper, init, load, wait

CERTAIN, DOUBTFUL = "endless-wait", "doubtful-wait"


def case(what, text, at, cause=CERTAIN, **fields):
    severity = "error" if cause == CERTAIN else "warning"
    fields = {"sim": "2.0", "fix": None, **fields}
    return Case("sync-deadlock", what, first(text), severity, cause, at, **fields)


def runs(what, text):
    return near_miss("sync-deadlock", what, first(text), sim="2.0")


CASES = [
    case("too few arrivals", hopper([[init(2), arrive(), wait()]]), "0130"),
    case("too few bytes", hopper([[init(), expect(64), load(32), wait()]]), "0130"),
    case("no mbarrier", hopper([[wait()]]), "0130"),
    case("a thread count above the block's", hopper([[bar(1, 96)], [bar(1, 96)]]), "0200"),
    case("two barriers in opposite orders", hopper([[bar(1), bar(2)], [bar(2), bar(1)]]), "0200"),
    case(
        "a copy between shared memories",
        hopper([[init(), expect(64), load(64, opcode="UBLKCP.S.S"), wait()]]),
        "0130",
        DOUBTFUL,
    ),
    case("a poll that failed", hopper([[init(), wait(), arrive(), wait()]]), "0130", DOUBTFUL),
    runs("repeated polls", hopper([[init(), wait(), wait(), wait()], [arrive()]])),
    runs("an mbarrier that starts in phase 1", hopper([[init(phase=1), wait()]])),
    runs(
        "bytes that are out of bounds",
        hopper([[init(), expect(64), load(16, out_of_bounds=48), wait()]]),
    ),
    runs("a warp that ends instead of arriving", hopper([[bar(1), bar(2)], [bar(1)]])),
    runs("barriers that cuBLAS kernels skip", hopper([[bar(1, 96)]], name="nvjet_tst_64x8")),
]
