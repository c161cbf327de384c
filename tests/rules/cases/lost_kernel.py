"""Cases for the `lost-kernel` rule."""

from tests.support.cases import BOTH, Case, listed, near_miss, row


def third_row(counts):
    return {"stats.csv": row(counts)["stats.csv"].replace("kernel-1", "kernel-3")}


CASES = [
    Case("lost-kernel", "a traced kernel", listed(BOTH, **third_row("5,5\n")), "warning", fix=None),
    near_miss(
        "lost-kernel", "a kernel outside the traced range", listed(BOTH, **third_row("0,0\n"))
    ),
]
