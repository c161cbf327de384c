"""Working out the weights of a selection, on top of any that its source already has."""

import math
from collections.abc import Mapping

from tracefix.display import spreadsheet_text
from tracefix.export.filters import ListedLaunch
from tracefix.export.kernels import Exported, listed_launches
from tracefix.trace.demangle import short_name
from tracefix.trace.folder import Folder
from tracefix.trace.weights import Weight, read_weights, weights_by_launch


class SourceWeights:
    """What each launch of the source stands for: itself, unless `select` wrote the source too."""

    def __init__(self, folder: Folder) -> None:
        rows = read_weights(folder)
        # By position among the list's kernels. It is empty if the source has no weights.
        self.rows = [] if rows is None else weights_by_launch(folder, rows, listed_launches(folder))

    def weight(self, position: int) -> float:
        """Return what the counts of a launch are multiplied by."""
        return self.rows[position].weight if self.rows else 1

    def launches(self, position: int) -> int:
        """Return how many traced launches a launch stands for."""
        return self.rows[position].launches if self.rows else 1

    @property
    def is_whole_run(self) -> bool:
        """Whether every launch stands only for itself."""
        return all(row.weight == 1 for row in self.rows)


def selection_weights(
    kept: Mapping[int, ListedLaunch], results: Mapping[str, Exported], source: SourceWeights
) -> list[Weight]:
    """Return the row of each kept launch. `results` says what was written for each kernel."""
    rows = []
    for position, launch in kept.items():
        result, blocks = results[launch.file], max(math.prod(launch.grid), 1)
        blocks_kept = result.blocks or blocks
        rows.append(
            Weight(
                file=result.name or "",
                name=spreadsheet_text(short_name(launch.name)),
                launches=sum(map(source.launches, launch.stands_for)),
                blocks=source.rows[position].blocks if source.rows else blocks,
                blocks_kept=blocks_kept,
                weight=sum(map(source.weight, launch.stands_for)) * blocks / blocks_kept,
                evidence=launch.evidence,
            )
        )
    return rows
