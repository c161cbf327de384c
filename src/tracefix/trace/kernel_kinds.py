"""Guessing what a kernel does from its name, by the first match in kernel_kinds.tsv."""

import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from tracefix.trace.demangle import demangle, short_name


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    _, *rows = Path(__file__).with_name("kernel_kinds.tsv").read_text().splitlines()
    return [(re.compile(pattern), kind) for pattern, kind in (row.split("\t") for row in rows)]


@lru_cache(maxsize=4096)
def guess_kind(name: str, own: tuple[tuple[str, str], ...] = ()) -> str | None:
    """`own` are the settings' wildcard patterns, which come first."""
    full = demangle(name).lower()
    for pattern, kind in own:
        if fnmatchcase(full, f"*{pattern.lower()}*"):
            return kind
    # The function and its operation say more than the types in its template arguments.
    texts = (short_name(name).lower(), full)
    return next(
        (kind for text in texts for pattern, kind in _patterns() if pattern.search(text)), None
    )
