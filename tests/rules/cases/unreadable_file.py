"""Cases for the `unreadable-file` rule."""

from pathlib import Path

from tests.support.cases import dropped, first, near
from tests.support.traces import SOUND

CASES = [
    dropped("unreadable-file", "a link to nowhere", first(Path("nowhere")), cause="unreadable"),
    near("unreadable-file", "a link to a kernel", first(Path("stored"), stored=SOUND)),
]
