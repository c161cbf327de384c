"""The results of `stats` and `estimate` as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from tracefix.display import spreadsheet_text
from tracefix.report.kernel_fields import KERNEL_FIELDS
from tracefix.report.speed import Speed
from tracefix.results import Estimate, KernelStats, Stats


def render(stats: Stats, rows: list[KernelStats], speed: Speed | None) -> Iterator[str]:
    """Yield a header line, and a line for each of `rows`.

    Without `speed`, the `seconds` column is empty.
    """
    total = sum(kernel.thread_instructions for kernel in stats.kernels) or 1
    mix_columns = [f"mix_{name}" for name in rows[0].mix] if rows else []
    yield _csv_line([*KERNEL_FIELDS, "share", *mix_columns, "seconds", "polling"])
    for row in rows:
        yield _csv_line(
            [
                *(_cell(getattr(row, name)) for name in KERNEL_FIELDS),
                f"{row.thread_instructions / total:.6f}",
                *row.mix.values(),
                f"{speed.seconds([row]):.1f}" if speed else "",
                row.polling,
            ]
        )


def render_estimate(estimate: Estimate) -> Iterator[str]:
    """Yield a header line, and a line for each figure. One that is not estimated has no value."""
    yield _csv_line(["metric", "estimate", "reliable", "reason"])
    for name, metric in estimate.metrics.items():
        yield _csv_line([name, metric.estimate, str(metric.reliable).lower(), metric.reason])


def _cell(value: object) -> object:
    if isinstance(value, str):
        return spreadsheet_text(value)
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    return f"{value:.4f}" if isinstance(value, float) else value


def _csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue()
