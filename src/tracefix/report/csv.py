"""`stats` as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from tracefix.display import spreadsheet_text
from tracefix.results import KernelStats, Stats

_TEXTS = ("file", "id", "name", "short_name", "kind")
_COUNTS = ("launches", "warps", "warp_instructions", "thread_instructions")


def render(stats: Stats, rows: list[KernelStats], rate: float | None) -> Iterator[str]:
    total = sum(kernel.thread_instructions for kernel in stats.kernels) or 1
    classes = list(rows[0].mix) if rows else []
    yield _line(
        [
            *_TEXTS,
            "grid",
            "block",
            *_COUNTS,
            "lane_use",
            "share",
            *(f"mix_{name}" for name in classes),
            "seconds",
        ]
    )
    for row in rows:
        yield _line(
            [
                *(
                    value if isinstance(value, int) else spreadsheet_text(value or "")
                    for value in (getattr(row, key) for key in _TEXTS)
                ),
                *("x".join(map(str, sides)) for sides in (row.grid, row.block)),
                *(getattr(row, key) for key in _COUNTS),
                f"{row.lane_use:.4f}",
                f"{row.thread_instructions / total:.6f}",
                *row.mix.values(),
                f"{row.thread_instructions / rate:.1f}" if rate else "",
            ]
        )


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue()
