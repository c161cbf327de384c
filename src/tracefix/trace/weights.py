"""`weights.csv`, which says what each launch of a selection stands for."""

import csv
import io
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tracefix.display import spreadsheet_text
from tracefix.errors import TracefixError
from tracefix.trace import limits, names
from tracefix.trace.directory import Directory
from tracefix.trace.files import read_small

WEIGHTS = "weights.csv"
_MAX_NUMBER = 1e30


class Evidence(NamedTuple):
    """How a kept launch differs from those that it stands for. Only `select --sample` knows."""

    # Their thread instructions, summed.
    instructions: float
    # The mean relative difference in work, and in the share of loads that miss in the L2 cache.
    work_mismatch: float
    cache_mismatch: float
    # The summed differences in sectors: those accessed, and those that miss in the L2 cache.
    access_mismatch: float
    miss_mismatch: float
    # The sectors that the kept launch should miss in the sample, in a large cache.
    expected_misses: float


class Weight(NamedTuple):
    """One row, for one launch of the kernel list."""

    file: str
    # The kernel's short name, as it is in the file.
    name: str
    # How many launches it stands for. It is 0 for a launch that only warms the cache.
    launches: int
    # The kernel's thread blocks as it was traced, and as it is now.
    blocks: int
    blocks_kept: int
    # What its counts are multiplied by.
    weight: float
    evidence: Evidence | None = None


_COLUMNS = Weight._fields[:-1]


def weights_to_bytes(rows: Sequence[Weight]) -> bytes:
    """Return the content of the file. Either every row has evidence, or none has."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS + Evidence._fields if rows and rows[0].evidence else _COLUMNS)
    for row in rows:
        counts = row.launches, row.blocks, row.blocks_kept, f"{row.weight:.10g}"
        evidence = (f"{round(value, 4):.15g}" for value in row.evidence or ())
        writer.writerow([spreadsheet_text(row.file), row.name, *counts, *evidence])
    return text.getvalue().encode()


def read_weights(folder: Directory) -> list[Weight] | None:
    """Return the rows of a folder's file, or None if it has none. Raise if it is not valid."""
    if not folder.has(WEIGHTS):
        return None
    path = folder.path / WEIGHTS
    try:
        text = read_small(path, limits.WEIGHTS_BYTES).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise TracefixError(f"{path}: {error.strerror}") from error
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    try:
        return list(_parse(cells for cells in reader if "".join(cells).strip()))
    except (ValueError, csv.Error) as error:
        raise TracefixError(
            f"{path}:{max(reader.line_num, 1)}: {error}. Restore the file, or run select again"
        ) from error


def _parse(lines: Iterator[list[str]]) -> Iterator[Weight]:
    titles = [title.strip().lower() for title in next(lines, [])]
    if not set(titles).issuperset(_COLUMNS):
        raise ValueError(f"the first row must be {','.join(_COLUMNS)}, separated by commas")
    has_evidence = set(titles).issuperset(Evidence._fields)
    for cells in lines:
        if len(cells) < len(titles) or "".join(cells[len(titles) :]).strip():
            raise ValueError(f"the row has {len(cells)} cells, but the first has {len(titles)}")
        row = dict(zip(titles, map(str.strip, cells), strict=False))
        launches, blocks, blocks_kept, weight = (_number(row, title) for title in _COLUMNS[2:])
        evidence = None
        if has_evidence:
            evidence = Evidence._make(_number(row, title) for title in Evidence._fields)
        yield Weight(
            row["file"], row["name"], int(launches), int(blocks), int(blocks_kept), weight, evidence
        )


def _number(row: dict[str, str], title: str) -> float:
    try:
        value = float(row[title])
    except ValueError:
        value = math.nan
    if not 0 <= value < _MAX_NUMBER:
        raise ValueError(f"{title} is '{row[title][:40]}', but it must be a number, 0 or more")
    return value


def weights_by_launch(rows: Iterable[Weight], listed: Iterable[str]) -> list[Weight | None]:
    """Return the row of each launch, with its file named as in the list, or None if it has none.

    The rows may be in any order, and may name a kernel as it was before a conversion.
    """
    unused: dict[str, deque[Weight]] = defaultdict(deque)
    for row in rows:
        unused[names.stem(row.file)].append(row)
    found = ((name, unused[names.stem(spreadsheet_text(name))]) for name in listed)
    return [same.popleft()._replace(file=name) if same else None for name, same in found]


def require_weights(folder: Directory, rows: list[Weight], listed: list[str]) -> list[Weight]:
    """Return the row of each launch, and raise if one has none."""
    found = weights_by_launch(rows, listed)
    if None in found:
        raise TracefixError(
            f"{folder.path / WEIGHTS} has no row for a launch of {listed[found.index(None)]}, so "
            "it does not belong to this kernel list. Restore both, or run select again"
        )
    return [row for row in found if row]


def renamed_weights(folder: Directory, listed: Iterable[str]) -> bytes | None:
    """Return a folder's file with kernels named as in a new list, or None if no name changes."""
    try:
        rows = read_weights(folder) or []
    except TracefixError:
        return None  # It is not ours to rewrite. The commands that use it say what is wrong.
    new_names = {names.stem(name): name for name in listed}
    renamed = [row._replace(file=new_names.get(names.stem(row.file), row.file)) for row in rows]
    return None if renamed == rows else weights_to_bytes(renamed)
