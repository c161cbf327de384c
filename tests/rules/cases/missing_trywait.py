"""Cases for the `missing-trywait` rule."""

from tests.support.cases import ARRIVE, END, HOPPER, START, TRYWAIT, Case, having, near_miss

CASES = [
    Case(
        "missing-trywait",
        "an empty region",
        having(ARRIVE, START, END, **HOPPER),
        "warning",
        "no-trywait",
        fix=None,
    ),
    near_miss("missing-trywait", "a region left open", having(ARRIVE, START, TRYWAIT, **HOPPER)),
    near_miss("missing-trywait", "an end without a start", having(END, **HOPPER)),
]
