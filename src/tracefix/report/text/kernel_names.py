"""Shortening kernel names to fit a column, so that different kernels still look different."""

from collections.abc import Iterable, Mapping
from itertools import takewhile

from tracefix.display import printable
from tracefix.report.text.layout import truncate
from tracefix.results import KernelStats
from tracefix.trace.demangle import demangle
from tracefix.trace.patterns import lazy_pattern

# A word of snake_case or CamelCase, or a size such as 128x64.
_WORD = lazy_pattern(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z0-9]+")
_MAX_DISTINGUISHING_WORDS = 4
_MIN_WIDTH_WITH_ARGUMENTS = 12


def shortened_names(rows: Iterable[KernelStats], width: int) -> dict[str, str]:
    """Return a different label of at most `width` characters for each mangled name.

    Kernels that would look alike get the words in which their full names differ, in brackets. If
    those do not fit, they are numbered.
    """
    short_names = {row.name: printable(row.short_name) for row in rows}
    labels = {name: _shorten(short, width) for name, short in short_names.items()}
    for alike in _with_equal_values(labels):
        words = {name: _WORD.findall(f"{short_names[name]} {demangle(name)}") for name in alike}
        for name, differences in _differences(words, _MAX_DISTINGUISHING_WORDS).items():
            if text := " ".join(filter(None, differences)):
                ending = f" [{_last_characters(text, width * 2 // 3 - 3)}]"
                labels[name] = _shorten(short_names[name], width - len(ending)) + ending
    for alike in _with_equal_values(labels):
        for number, name in enumerate(alike, 1):
            labels[name] = truncate(labels[name], width - len(f" #{number}")) + f" #{number}"
    return labels


def _shorten(name: str, width: int) -> str:
    """Return a kernel's name in at most `width` characters.

    The namespaces are removed first and then the middle, because the ends say most.
    """
    if len(name) <= width:
        return name
    qualified_function, bracket, template_arguments = name.partition("<")
    function = qualified_function.rpartition("::")[2]
    name = function + bracket + template_arguments
    if len(name) <= width:
        return name
    if bracket and width >= _MIN_WIDTH_WITH_ARGUMENTS:
        ending = f"<{truncate(template_arguments.removesuffix('>'), width * 2 // 3 - 2)}>"
    elif bracket:
        return truncate(template_arguments, width)  # This names the operation.
    else:
        ending = name[-(width // 3) :]
    return truncate(function, width - len(ending)) + ending


def _differences(words: Mapping[str, list[str]], max_words: int) -> dict[str, list[str]]:
    """Return, for each name, its word at each place where it first parts from some others."""
    if len(words) == 1 or not max_words:
        return {name: [] for name in words}
    columns = zip(*words.values(), strict=False)
    at = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))
    rests_by_word: dict[str, dict[str, list[str]]] = {}
    for name, all_words in words.items():
        word = all_words[at] if at < len(all_words) else ""
        rests_by_word.setdefault(word, {})[name] = all_words[at + 1 :]
    return {
        name: [word, *later]
        for word, rests in rests_by_word.items()
        for name, later in _differences(rests, max_words - 1).items()
    }


def _with_equal_values(labels: Mapping[str, str]) -> list[list[str]]:
    """Return the groups of names that share a label."""
    names_by_label: dict[str, list[str]] = {}
    for name, label in labels.items():
        names_by_label.setdefault(label, []).append(name)
    return [names for names in names_by_label.values() if len(names) > 1]


def _last_characters(text: str, width: int) -> str:
    return text if len(text) <= width else "…" + text[1 - width :]
