"""Writing `weights.csv`, which says what each kept launch stands for."""

import csv
import io
import math
from collections.abc import Iterable

from tracefix.display import spreadsheet_text
from tracefix.export.filters import ListedLaunch
from tracefix.trace.demangle import short_name

WEIGHTS = "weights.csv"


def weights_file(
    kept: Iterable[ListedLaunch], new_names: dict[str, str], max_blocks: int | None
) -> bytes:
    """Return the file's content. `new_names` gives each kernel's name in the output."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "name", "launches", "blocks", "blocks_kept", "weight"])
    for launch in kept:
        blocks = max(math.prod(launch.grid), 1)
        blocks_kept = min(max_blocks or blocks, blocks)
        weight = launch.launches * blocks / blocks_kept
        labels = map(spreadsheet_text, (new_names[launch.file], short_name(launch.name)))
        writer.writerow([*labels, launch.launches, blocks, blocks_kept, f"{weight:.10g}"])
    return text.getvalue().encode()
