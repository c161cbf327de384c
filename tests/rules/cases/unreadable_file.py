"""Cases for the `unreadable-file` rule."""

from pathlib import Path

from tests.support.cases import dropped, first, near_miss
from tests.support.traces import VALID

CASES = [
    dropped("unreadable-file", "a link to nowhere", first(Path("nowhere")), cause="unreadable"),
    near_miss("unreadable-file", "a link to a kernel", first(Path("stored"), stored=VALID)),
]
