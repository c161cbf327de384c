"""Cases for the `modified-kernel` rule."""

from tests.support.cases import Case, first, near_miss
from tests.support.traces import kernel

CASES = [
    Case(
        "modified-kernel",
        "a relabelled kernel",
        first(kernel(tracefix_changes="relabelled binary version 72 as 70")),
        "note",
        at="-tracefix changes",
        fix=None,
    ),
    near_miss("modified-kernel", "another tool's key", first(kernel(other_changes="none"))),
]
