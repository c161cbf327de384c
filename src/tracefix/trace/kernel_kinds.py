"""Guessing what a kernel does from its name, by the first match in kernel_kinds.tsv."""

import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from tracefix.trace.demangle import demangle, short_name


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    """Return each row of kernel_kinds.tsv as a pattern and a kind."""
    _, *rows = Path(__file__).with_name("kernel_kinds.tsv").read_text().splitlines()
    return [(re.compile(pattern), kind) for pattern, kind in (row.split("\t") for row in rows)]


@lru_cache(maxsize=4096)
def guess_kind(name: str, user_patterns: tuple[tuple[str, str], ...] = ()) -> str | None:
    """Return what a kernel with this mangled name probably does, or None.

    `user_patterns` are the pairs of a wildcard pattern and a kind from the settings. They are tried
    before the built-in patterns.
    """
    full = demangle(name).lower()
    for pattern, kind in user_patterns:
        if fnmatchcase(full, f"*{pattern.lower()}*"):
            return kind
    # The function and its operation say more than the types in its template arguments.
    for text in (short_name(name).lower(), full):
        for regex, kind in _patterns():
            if regex.search(text):
                return kind
    return None
