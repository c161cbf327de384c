"""Cases for the `several-runs` rule."""

from tests.support.cases import LIST, TITLE, Case, near_miss, row
from tests.support.traces import VALID


def two_contexts(second_title):
    files = {}
    for context, title in (("a0", TITLE), ("b0", second_title)):
        name = LIST if context == "a0" else f"kernelslist_ctx_0x{context}.g"
        stem = f"kernel-1-ctx_0x{context}"
        statistics = title + row("5,5\n")["stats.csv"].replace("kernel-1", stem)
        files |= {
            f"{stem}.traceg": VALID,
            name: f"{stem}.traceg\n",
            f"stats_ctx_0x{context}": statistics,
        }
    return files


CASES = [
    Case(
        "several-runs",
        "two statistics files with a title row",
        two_contexts(TITLE),
        "warning",
        fix=None,
    ),
    near_miss("several-runs", "two contexts of one run", two_contexts("")),
]
