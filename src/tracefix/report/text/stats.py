"""The text report of `stats`: a table that fits 80 columns, with two lines for each kernel."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from click import style

from tracefix.display import plural, printable, shell_word
from tracefix.report.speed import Speed
from tracefix.report.text.findings import no_excerpt, render_findings
from tracefix.report.text.kernel_names import shortened_names
from tracefix.report.text.layout import field, notice_lines, truncate
from tracefix.results import KernelStats, Stats

_MAX_TABLE_WIDTH = 120
_MIN_NAME_WIDTH = 12
_KIND_WIDTH = 15
_BAR_WIDTH = 10
# Three columns of numbers, and the spaces between all the columns.
_NUMBERS_WIDTH = 24
# The last character of a bar, by the number of eighths that it fills.
_EIGHTHS = " ▏▎▍▌▋▊▉"
# A longer table gets a summary, and a hint on how to shorten it.
_MANY_ROWS = 60
# A folder with this many gets a hint on sampling.
_MANY_LAUNCHES_PER_KERNEL = 10
_MIX_MEANING = "These are shares of warp instructions, whatever their lanes or their time."
_NOT_WEIGHTED = (
    "This is a selection, and these counts leave out its weights.csv. "
    "tracefix estimate gives those of the whole run."
)
_POLLING_MEANING = "Polling is waiting for an mbarrier in a loop, and is not counted as control."
_TIME_UNITS = ((86400 * 365, "years"), (86400, "days"), (3600, "h"), (60, "min"))


def render(
    stats: Stats,
    rows: list[KernelStats],
    speed: Speed | None,
    by_name: bool,
    width: int,
    summary: list[KernelStats],
) -> Iterator[str]:
    """Yield the table, the totals, and any errors that make the counts incomplete.

    Args:
        stats: All the launches, from which the totals and the shares are computed.
        rows: The rows to show.
        speed: The simulator's speed, for estimates of time.
        by_name: Whether each row is the sum of all launches of one kernel.
        width: The number of columns available.
        summary: The sums by kernel name, which come before a long table. It may be empty.
    """
    if summary and len(rows) > _MANY_ROWS:
        yield from _table(stats, summary, speed, True, width)
        yield ""
        yield style("Each launch, in order:", bold=True)
    if rows:
        yield from _table(stats, rows, speed, by_name, width)
    yield ""
    yield from _totals(stats, speed, width)
    if len(rows) > _MANY_ROWS:
        yield from field("hint", "use --by-name or --top N for a shorter table", width)
    yield from notice_lines(stats.notices, width)
    if stats.findings:
        yield ""
        yield "The counts are incomplete because of these errors:"
        yield from render_findings(stats.findings, no_excerpt, width, end_with_gap=False)


def _table(
    stats: Stats, rows: list[KernelStats], speed: Speed | None, by_name: bool, width: int
) -> Iterator[str]:
    total = sum(kernel.thread_instructions for kernel in stats.kernels) or 1
    label_title = "runs" if by_name else "id"
    labels = [f"{row.launches:,}x" if by_name else str(row.id) for row in rows]
    label_width = max(map(len, [label_title, *labels]))
    other_columns = label_width + _KIND_WIDTH + _NUMBERS_WIDTH + _BAR_WIDTH
    name_width = max(min(width, _MAX_TABLE_WIDTH) - other_columns, _MIN_NAME_WIDTH)
    names = shortened_names(rows, name_width)
    indent = " " * (label_width + 1)
    shows_files = not by_name and _ids_may_repeat(stats.kernels)
    root = stats.folder if os.path.isdir(stats.folder) else os.path.dirname(stats.folder)

    titles = f"{label_title:>{label_width}} {'kernel':<{name_width}} "
    titles += "kind (a guess)".ljust(_KIND_WIDTH)
    yield style(" " * len(titles) + "  instructions", bold=True)
    yield style(f"{titles}   warp thread  share", bold=True)
    for label, row in zip(labels, rows, strict=True):
        share = row.thread_instructions / total
        kind = truncate(printable(row.kind or "?"), _KIND_WIDTH)
        cells = [
            label.rjust(label_width),
            names[row.name].ljust(name_width),
            style(kind.ljust(_KIND_WIDTH), fg="cyan"),
            f"{_format_count(row.warp_instructions):>6}",
            f"{_format_count(row.thread_instructions):>6}",
            f"{share:>6.1%}",
            style(_bar(share), fg="green"),
        ]
        yield " ".join(cells)
        if shows_files:
            yield style(
                indent + shell_word(os.path.normpath(os.path.join(root, row.file))), dim=True
            )
        yield style(indent + _details(row, speed, width - len(indent)), dim=True)


def _ids_may_repeat(kernels: list[KernelStats]) -> bool:
    """Return whether the kernels come from several folders or CUDA contexts."""
    origins = {re.sub(r"kernel-\d+|\.trace.*", "", kernel.file) for kernel in kernels}
    return len(origins) > 1


def _details(row: KernelStats, speed: Speed | None, width: int) -> str:
    """Return a kernel's second line, with as much of its instruction mix as fits in `width`."""
    line = f"grid {_format_dimensions(row.grid)} block {_format_dimensions(row.block)}"
    line += f", lanes {row.lane_use:.0%}"
    if speed:
        line += f", {_format_duration(speed.seconds([row]))}"
    line += ";"
    for part in _mix_shares([row]):
        if len(line) + 1 + len(part) > width:
            break
        line += f" {part}"
    return line.removesuffix(";")


def _totals(stats: Stats, speed: Speed | None, width: int) -> Iterator[str]:
    total = sum(kernel.thread_instructions for kernel in stats.kernels)
    names = {kernel.name for kernel in stats.kernels}
    title = f"{plural(len(stats.kernels), 'launch')} of {plural(len(names), 'kernel')}"
    yield style(title, bold=True)
    lines = sum(kernel.warp_instructions for kernel in stats.kernels)
    yield from field("total", f"{lines:,} warp instructions, {total:,} thread instructions", width)
    if shares := _mix_shares(stats.kernels):
        yield from field("mix", ", ".join(shares), width)
        yield from field("", _MIX_MEANING, width)
    if any(kernel.polling for kernel in stats.kernels):
        yield from field("", _POLLING_MEANING, width)
    if speed:
        estimate = (
            f"about {_format_duration(speed.seconds(stats.kernels))} at {speed.rate:,.0f} thread "
            f"instructions per second, plus {speed.launch_cost:g} s for each launch"
        )
        yield from field("time", estimate, width)
    if stats.has_weights:
        yield from field("weights", _NOT_WEIGHTED, width)
    else:
        yield from _ways_to_shorten(stats, len(names), width)


def _ways_to_shorten(stats: Stats, kernels: int, width: int) -> Iterator[str]:
    select = f"tracefix select {shell_word(stats.folder)}"
    repeat = stats.repeat
    # --kernels keeps every launch of a file, so it cannot pick one step if the list reuses files.
    if repeat and len({kernel.file for kernel in stats.kernels}) == len(stats.kernels):
        advice = (
            f"a sequence of {plural(repeat.launches, 'launch')} occurs {repeat.times:,} times with "
            "equal work. To keep only one, which runs on a cold cache:"
        )
        yield from field("repeats", advice, width)
        yield "    " + style(f"{select} --kernels {repeat.kernels} -o one-step", fg="green")
    is_long = len(stats.kernels) >= _MANY_LAUNCHES_PER_KERNEL * kernels > 0
    if repeat or (is_long and not _ids_may_repeat(stats.kernels)):
        yield from field("sample", "to estimate the whole run from fewer launches:", width)
        yield "    " + style(f"{select} --sample -o sample", fg="green")


def _mix_shares(kernels: list[KernelStats]) -> list[str]:
    """Return entries such as "memory 12%", the largest first, without those under 0.5%."""
    mix: Counter[str] = Counter()
    for kernel in kernels:
        mix.update(kernel.mix)
        if kernel.polling:
            mix.update(control=-kernel.polling, polling=kernel.polling)
    total = mix.total() or 1
    return [
        f"{name} {count / total:.0%}" for name, count in mix.most_common() if count * 200 >= total
    ]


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
