"""Writing `weights.csv`, which says what each kept launch stands for."""

import csv
import io
import math

from tracefix.display import spreadsheet_text
from tracefix.export.filters import ListedLaunch
from tracefix.trace.demangle import short_name

WEIGHTS = "weights.csv"


def weights_file(
    kept: dict[int, ListedLaunch], written: dict[str, str], blocks: int | None
) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "name", "launches", "blocks", "blocks_kept", "weight"])
    for launch in kept.values():
        total = max(math.prod(launch.grid), 1)
        part = min(blocks or total, total)
        labels = map(spreadsheet_text, (written[launch.file], short_name(launch.name)))
        writer.writerow(
            [*labels, launch.stands_for, total, part, f"{launch.stands_for * total / part:.10g}"]
        )
    return text.getvalue().encode()
