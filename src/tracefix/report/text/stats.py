"""The text report of `stats`: a table that fits 80 columns, with two lines for each kernel."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from click import style

from tracefix.display import plural, printable, shell_word
from tracefix.report.text.findings import no_excerpt, render_findings
from tracefix.report.text.layout import field, truncate
from tracefix.results import KernelStats, Stats

_MAX_TABLE_WIDTH = 120
_MIN_NAME_WIDTH = 12
_KIND_WIDTH = 15
_BAR_WIDTH = 10
# Three columns of numbers, and the spaces between all the columns.
_NUMBERS_WIDTH = 24
# The last character of a bar, by the number of eighths that it fills.
_EIGHTHS = " ▏▎▍▌▋▊▉"
# A longer table gets a hint on how to shorten it.
_MANY_ROWS = 60
_TIME_UNITS = ((86400 * 365, "years"), (86400, "days"), (3600, "h"), (60, "min"))


def render(
    stats: Stats, rows: list[KernelStats], rate: float | None, by_name: bool, width: int
) -> Iterator[str]:
    """Yield the table, the totals, and any errors that make the counts incomplete.

    Args:
        stats: All the launches, from which the totals and the shares are computed.
        rows: The rows to show.
        rate: The simulator's speed in thread instructions per second, for estimates of time.
        by_name: Whether each row is the sum of all launches of one kernel.
        width: The number of columns available.
    """
    if rows:
        yield from _table(stats, rows, rate, by_name, width)
    yield ""
    yield from _totals(stats, rate, width)
    if len(rows) > _MANY_ROWS:
        yield from field("hint", "use --by-name or --top N for a shorter table", width)
    yield from notice_lines(stats.notices, width)
    if stats.findings:
        yield ""
        yield "The counts are incomplete because of these errors:"
        yield from render_findings(stats.findings, no_excerpt, width, end_with_gap=False)


def _table(
    stats: Stats, rows: list[KernelStats], rate: float | None, by_name: bool, width: int
) -> Iterator[str]:
    total = sum(kernel.thread_instructions for kernel in stats.kernels) or 1
    label_title = "runs" if by_name else "id"
    labels = [f"{row.launches:,}x" if by_name else str(row.id) for row in rows]
    label_width = max(map(len, [label_title, *labels]))
    other_columns = label_width + _KIND_WIDTH + _NUMBERS_WIDTH + _BAR_WIDTH
    name_width = max(min(width, _MAX_TABLE_WIDTH) - other_columns, _MIN_NAME_WIDTH)
    indent = " " * (label_width + 1)
    shows_files = not by_name and _ids_may_repeat(stats.kernels)

    titles = f"{label_title:>{label_width}} {'kernel':<{name_width}} "
    titles += "kind (a guess)".ljust(_KIND_WIDTH)
    yield style(" " * len(titles) + "  instructions", bold=True)
    yield style(f"{titles}   warp thread  share", bold=True)
    for label, row in zip(labels, rows, strict=True):
        share = row.thread_instructions / total
        kind = truncate(printable(row.kind or "?"), _KIND_WIDTH)
        cells = [
            label.rjust(label_width),
            _shorten_name(printable(row.short_name), name_width).ljust(name_width),
            style(kind.ljust(_KIND_WIDTH), fg="cyan"),
            f"{_format_count(row.warp_instructions):>6}",
            f"{_format_count(row.thread_instructions):>6}",
            f"{share:>6.1%}",
            style(_bar(share), fg="green"),
        ]
        yield " ".join(cells)
        if shows_files:
            yield style(indent + printable(row.file), dim=True)
        yield style(indent + _details(row, rate, width - len(indent)), dim=True)


def _ids_may_repeat(kernels: list[KernelStats]) -> bool:
    """Return whether the kernels come from several folders or CUDA contexts."""
    origins = {re.sub(r"kernel-\d+|\.trace.*", "", kernel.file) for kernel in kernels}
    return len(origins) > 1


def _details(row: KernelStats, rate: float | None, width: int) -> str:
    """Return a kernel's second line, with as much of its instruction mix as fits in `width`."""
    line = f"grid {_format_dimensions(row.grid)} block {_format_dimensions(row.block)}"
    line += f", lanes {row.lane_use:.0%}"
    if rate:
        line += f", {_format_duration(row.thread_instructions / rate)}"
    line += ";"
    for part in _mix_shares(row.mix):
        if len(line) + 1 + len(part) > width:
            break
        line += f" {part}"
    return line.removesuffix(";")


def _totals(stats: Stats, rate: float | None, width: int) -> Iterator[str]:
    total = sum(kernel.thread_instructions for kernel in stats.kernels)
    names = {kernel.name for kernel in stats.kernels}
    mix: Counter[str] = Counter()
    for kernel in stats.kernels:
        mix.update(kernel.mix)
    title = f"{plural(len(stats.kernels), 'launch')} of {plural(len(names), 'kernel')}"
    yield style(title, bold=True)
    counts = f"{mix.total():,} warp instructions, {total:,} thread instructions"
    yield from field("total", counts, width)
    yield from field("mix", ", ".join(_mix_shares(mix)), width)
    if rate:
        duration = _format_duration(total / rate)
        estimate = f"about {duration} at {rate:,.0f} thread instructions per second"
        yield from field("time", estimate, width)
    if repeat := stats.repeat:
        advice = (
            f"a sequence of {plural(repeat.launches, 'launch')} occurs {repeat.times:,} times. "
            "To keep only one:"
        )
        yield from field("repeats", advice, width)
        folder = shell_word(stats.folder)
        command = f"tracefix select {folder} --kernels {repeat.kernels} -o one-step"
        yield "    " + style(command, fg="green")


def _mix_shares(mix: Mapping[str, int]) -> list[str]:
    """Return entries such as "memory 12%", the largest first, without those under 0.5%."""
    total = sum(mix.values()) or 1
    return [
        f"{name} {count / total:.0%}"
        for name, count in Counter(mix).most_common()
        if count * 200 >= total
    ]


def _shorten_name(name: str, width: int) -> str:
    """Return a kernel's name in at most `width` characters.

    The namespaces are removed first and then the middle, because the ends tell kernels apart.
    """
    if len(name) <= width:
        return name
    qualified_function, bracket, template_arguments = name.partition("<")
    function = qualified_function.rpartition("::")[2]
    name = function + bracket + template_arguments
    if len(name) <= width:
        return name
    if bracket:
        ending = f"<{truncate(template_arguments.removesuffix('>'), width * 2 // 3 - 2)}>"
    else:
        ending = name[-(width // 3) :]
    return truncate(function, width - len(ending)) + ending


def _format_dimensions(dimensions: tuple[int, int, int]) -> str:
    """Return dimensions such as "8x4", without the trailing ones that are 1."""
    return "x".join(map(str, dimensions)).removesuffix("x1").removesuffix("x1")


def _format_count(count: float) -> str:
    """Return a count with three significant digits, such as "12.3M"."""
    for prefix in ("", "k", "M", "G", "T"):
        if count < 999.5:
            return f"{count:.3g}{prefix}"
        count /= 1000
    return f"{count:.0f}P"


def _bar(share: float) -> str:
    full_characters, eighths = divmod(round(share * _BAR_WIDTH * 8), 8)
    return ("█" * full_characters + _EIGHTHS[eighths]).rstrip()


def _format_duration(seconds: float) -> str:
    """Return a duration in the largest unit of which it has at least two."""
    amount, unit = seconds, "s"
    for unit_seconds, name in _TIME_UNITS:
        if seconds >= 2 * unit_seconds:
            amount, unit = seconds / unit_seconds, name
            break
    return f"{amount:,.1f} {unit}" if amount < 10 else f"{amount:,.0f} {unit}"
