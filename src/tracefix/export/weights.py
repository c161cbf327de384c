"""Writing `weights.csv`, which says what each kept launch stands for."""

import csv
import io
import math
from collections.abc import Iterable

from tracefix.display import spreadsheet_text
from tracefix.export.filters import ListedLaunch
from tracefix.export.kernels import Exported
from tracefix.trace.demangle import short_name

WEIGHTS = "weights.csv"


def weights_file(kept: Iterable[ListedLaunch], results: dict[str, Exported]) -> bytes:
    """Return the file's content. `results` says what was written for each kernel."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "name", "launches", "blocks", "blocks_kept", "weight"])
    for launch in kept:
        blocks = max(math.prod(launch.grid), 1)
        result = results[launch.file]
        blocks_kept = result.blocks or blocks
        weight = launch.launches * blocks / blocks_kept
        labels = map(spreadsheet_text, (result.name or "", short_name(launch.name)))
        writer.writerow([*labels, launch.launches, blocks, blocks_kept, f"{weight:.10g}"])
    return text.getvalue().encode()
