"""Regular expressions that are compiled when they are first used.

A run uses few of the package's patterns, and compiling them all takes as long as checking a small
folder.
"""

import re
from typing import Any, AnyStr, cast


def lazy_pattern(source: AnyStr) -> re.Pattern[AnyStr]:
    """Return a stand-in for `re.compile(source)`. Call its methods: `re.search` refuses it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source))


class _LazyPattern:
    def __init__(self, source: str | bytes) -> None:
        self.pattern = source

    def __reduce__(self) -> tuple[type, tuple[str | bytes]]:
        return _LazyPattern, (self.pattern,)

    def __getattr__(self, name: str) -> Any:
        # The method is stored, so that later calls do not come here.
        attribute = getattr(re.compile(self.pattern), name)
        setattr(self, name, attribute)
        return attribute
