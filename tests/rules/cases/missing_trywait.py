"""Cases for the `missing-trywait` rule."""

from tests.support.cases import ARRIVE, END, HOPPER, START, TRYWAIT, Case, having, near

CASES = [
    Case(
        "missing-trywait",
        "an empty region",
        having(ARRIVE, START, END, **HOPPER),
        "warning",
        "no-trywait",
        fix=None,
    ),
    near("missing-trywait", "a region left open", having(ARRIVE, START, TRYWAIT, **HOPPER)),
    near("missing-trywait", "an end without a start", having(END, **HOPPER)),
]
