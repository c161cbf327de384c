"""The results of `stats` and `estimate` as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from tracefix.display import spreadsheet_text
from tracefix.report.speed import Speed
from tracefix.results import Estimate, KernelStats, Stats

_COLUMNS_BEFORE_MIX = (
    "file",
    "id",
    "name",
    "short_name",
    "kind",
    "grid",
    "block",
    "launches",
    "warps",
    "warp_instructions",
    "thread_instructions",
    "lane_use",
    "share",
)


def render(stats: Stats, rows: list[KernelStats], speed: Speed | None) -> Iterator[str]:
    """Yield a header line, and a line for each of `rows`.

    Without `speed`, the `seconds` column is empty.
    """
    total = sum(kernel.thread_instructions for kernel in stats.kernels) or 1
    mix_columns = [f"mix_{name}" for name in rows[0].mix] if rows else []
    yield _csv_line([*_COLUMNS_BEFORE_MIX, *mix_columns, "seconds", "polling"])
    for row in rows:
        yield _csv_line(
            [
                spreadsheet_text(row.file),
                row.id,
                spreadsheet_text(row.name),
                spreadsheet_text(row.short_name),
                spreadsheet_text(row.kind or ""),
                "x".join(map(str, row.grid)),
                "x".join(map(str, row.block)),
                row.launches,
                row.warps,
                row.warp_instructions,
                row.thread_instructions,
                f"{row.lane_use:.4f}",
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


def _csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue()
