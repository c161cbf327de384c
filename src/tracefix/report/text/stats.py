"""`stats` as a table that reads well at 80 columns: two lines for each kernel."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from click import style

from tracefix.display import plural, printable, shell_word
from tracefix.report.text import findings as text
from tracefix.results import KernelStats, Stats

_BAR = 10
_EIGHTHS = " ▏▎▍▌▋▊▉"
_KIND = 15
_MANY_ROWS = 60
_UNITS = ((86400 * 365, "years"), (86400, "days"), (3600, "h"), (60, "min"))


def render(
    stats: Stats, rows: list[KernelStats], rate: float | None, by_name: bool, width: int
) -> Iterator[str]:
    total = sum(kernel.thread_instructions for kernel in stats.kernels)
    labels = [f"{row.launches:,}x" if by_name else str(row.id) for row in rows]
    margin = max(map(len, [*labels, "runs" if by_name else "id"]))
    room = max(min(width, 120) - margin - _KIND - _BAR - 24, 12)
    if rows:
        start = f"{'runs' if by_name else 'id':>{margin}} {'kernel':<{room}} "
        start += "kind (a guess)".ljust(_KIND)
        yield style(" " * len(start) + "  instructions", bold=True)
        yield style(f"{start}   warp thread  share", bold=True)
    # In a tree, or with several contexts, numbers repeat.
    places = {re.sub(r"kernel-\d+|\.trace.*", "", kernel.file) for kernel in stats.kernels}
    for label, row in zip(labels, rows, strict=True):
        share = row.thread_instructions / (total or 1)
        kind = _cut(printable(row.kind or "?"), _KIND)
        yield (
            f"{label:>{margin}} {_name(row.short_name, room):<{room}} "
            f"{style(f'{kind:<{_KIND}}', fg='cyan')} "
            f"{_rounded(row.warp_instructions):>6} {_rounded(row.thread_instructions):>6} "
            f"{share:>6.1%} "
        ) + style(_bar(share), fg="green")
        details = [
            f"grid {_sides(row.grid)} block {_sides(row.block)}",
            f"lanes {row.lane_use:.0%}",
        ]
        details += [_duration(row.thread_instructions / rate)] if rate else []
        line = " " * (margin + 1) + ", ".join(details) + ";"
        if len(places) > 1 and not by_name:
            yield style(" " * (margin + 1) + printable(row.file), dim=True)
        yield style(_fitting(line, _mix(row.mix), width), dim=True)
    yield ""
    yield from _totals(stats, len(rows), total, rate, width)
    yield from (f"notice: {printable(notice)}" for notice in stats.notices)
    if stats.findings:
        yield ""
        yield "These make the counts partial:"
        yield from list(text.entries(stats.findings, lambda _: [], width))[:-1]


def _totals(stats: Stats, shown: int, total: int, rate: float | None, width: int) -> Iterator[str]:
    mix: Counter[str] = Counter()
    for kernel in stats.kernels:
        mix.update(kernel.mix)
    launches, kinds = (
        plural(len(stats.kernels), "launch"),
        len({kernel.name for kernel in stats.kernels}),
    )
    yield style(f"{launches} of {plural(kinds, 'kernel')}", bold=True)
    yield from text.field(
        "in all", f"{mix.total():,} warp instructions, {total:,} thread instructions", width
    )
    yield from text.field("mix", ", ".join(_mix(mix)), width)
    if rate:
        yield from text.field(
            "time",
            f"about {_duration(total / rate)} at {rate:,.0f} thread instructions a second",
            width,
        )
    if repeat := stats.repeat:
        yield from text.field(
            "repeats",
            f"a run of {repeat.launches:,} launches comes {repeat.times:,} times. To keep one:",
            width,
        )
        yield " " * 4 + style(
            f"tracefix select {shell_word(stats.folder)} --kernels {repeat.kernels} -o one-step",
            fg="green",
        )
    if shown > _MANY_ROWS:
        yield from text.field("shorter", "--by-name and --top N sum this up", width)


def _mix(mix: Mapping[str, int]) -> list[str]:
    total = sum(mix.values()) or 1
    return [
        f"{name} {count / total:.0%}"
        for name, count in Counter(mix).most_common()
        if count * 200 >= total
    ]


def _fitting(line: str, parts: list[str], width: int) -> str:
    for part in parts:
        if len(line) + len(part) + 1 > width:
            break
        line += f" {part}"
    return line.removesuffix(";")


def _name(name: str, room: int) -> str:
    """Namespaces go first, and then the middle: the ends tell kernels apart."""
    function, bracket, operation = printable(name).partition("<")
    name = (
        function.rpartition("::")[2] + bracket + operation if len(name) > room else printable(name)
    )
    if len(name) <= room:
        return name
    if bracket:
        operation = f"<{_cut(operation.removesuffix('>'), room * 2 // 3 - 2)}>"
        return _cut(function.rpartition("::")[2], room - len(operation)) + operation
    return name[: room - room // 3 - 1] + "…" + name[-(room // 3) :]


def _cut(word: str, room: int) -> str:
    return word if len(word) <= room else word[: room - 1] + "…"


def _sides(sides: tuple[int, int, int]) -> str:
    return "x".join(map(str, sides)).removesuffix("x1").removesuffix("x1")


def _rounded(count: float) -> str:
    for unit in ("", "k", "M", "G", "T"):
        if count < 999.5:
            return f"{count:.3g}{unit}"
        count /= 1000
    return f"{count:.0f}P"


def _bar(share: float) -> str:
    whole, part = divmod(round(share * _BAR * 8), 8)
    return ("█" * whole + _EIGHTHS[part]).rstrip()


def _duration(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= 2 * size), (1, "s"))
    return (
        f"{seconds / size:,.1f} {unit}" if seconds / size < 10 else f"{seconds / size:,.0f} {unit}"
    )
