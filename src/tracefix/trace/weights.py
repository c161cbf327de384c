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
# The sizes of L2 cache that the evidence covers, from 0.5 to 128 MiB. They are part of the format.
CACHE_SIZES = tuple(1 << bits for bits in range(19, 28))
_MAX_NUMBER = 1e30


class Evidence(NamedTuple):
    """How a kept launch differs from those that it stands for. Only `select --sample` knows."""

    # Their thread instructions, summed.
    instructions: float
    # The mean relative difference in work.
    work_mismatch: float
    # The summed difference in the number of sectors accessed.
    access_mismatch: float
    # The rest have a value for each of CACHE_SIZES. These two are the mean difference in how cold
    # the launches run, and the summed difference in the sectors that miss.
    cache_mismatch: tuple[float, ...]
    miss_mismatch: tuple[float, ...]
    # The sectors that the kept launch should miss in the sample.
    expected_misses: tuple[float, ...]

    def cells(self) -> list[str]:
        """Return the text of each field."""
        fields = (value if isinstance(value, tuple) else (value,) for value in self)
        return [" ".join(f"{round(number, 4):.15g}" for number in field) for field in fields]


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
        evidence = row.evidence.cells() if row.evidence else []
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
        blocks_kept = int(_number(row["blocks_kept"], "blocks_kept"))
        yield Weight(
            file=row["file"],
            name=row["name"],
            launches=int(_number(row["launches"], "launches")),
            blocks=int(_number(row["blocks"], "blocks")),
            blocks_kept=blocks_kept,
            weight=_unrounded(_number(row["weight"], "weight"), blocks_kept),
            evidence=_evidence(row) if has_evidence else None,
        )


def _unrounded(weight: float, blocks_kept: int) -> float:
    """Return a weight as it was before it was written with 10 digits, unless it was edited.

    It is a whole number of traced thread blocks, divided by the number that were kept.
    """
    exact = round(weight * blocks_kept) / (blocks_kept or 1)
    return exact if math.isclose(exact, weight, rel_tol=1e-9) else weight


def _evidence(row: dict[str, str]) -> Evidence:
    def by_size(title: str) -> tuple[float, ...]:
        if len(cells := row[title].split()) != len(CACHE_SIZES):
            raise ValueError(f"{title} must have {len(CACHE_SIZES)} numbers, with spaces between")
        return tuple(_number(cell, title) for cell in cells)

    return Evidence(
        instructions=_number(row["instructions"], "instructions"),
        work_mismatch=_number(row["work_mismatch"], "work_mismatch"),
        access_mismatch=_number(row["access_mismatch"], "access_mismatch"),
        cache_mismatch=by_size("cache_mismatch"),
        miss_mismatch=by_size("miss_mismatch"),
        expected_misses=by_size("expected_misses"),
    )


def _number(cell: str, title: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        value = math.nan
    if not 0 <= value < _MAX_NUMBER:
        raise ValueError(f"{title} is '{cell[:40]}', but it must be a number, 0 or more")
    return value


def weights_by_launch(folder: Directory, rows: list[Weight], listed: list[str]) -> list[Weight]:
    """Return the row of each launch, with its file named as in the list. Raise if one has none.

    A row may name a kernel as it was before a conversion. The order of the rows matters only for
    a file that is launched several times.
    """
    unused: dict[str, deque[Weight]] = defaultdict(deque)
    for row in rows:
        unused[names.stem(row.file)].append(row)
    found = []
    for name in listed:
        if not (same := unused[names.stem(spreadsheet_text(name))]):
            raise TracefixError(
                f"{folder.path / WEIGHTS} has no row for a launch of {name}, so it does not belong "
                "to this kernel list. Restore both, or run select again"
            )
        found.append(same.popleft()._replace(file=name))
    return found


def renamed_weights(folder: Directory, listed: Iterable[str]) -> bytes | None:
    """Return a folder's file with kernels named as in a new list, or None if no name changes."""
    try:
        rows = read_weights(folder) or []
    except TracefixError:
        return None  # It is not ours to rewrite. The commands that use it say what is wrong.
    new_names = {names.stem(name): name for name in listed}
    renamed = [row._replace(file=new_names.get(names.stem(row.file), row.file)) for row in rows]
    return None if renamed == rows else weights_to_bytes(renamed)
