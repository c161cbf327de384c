"""Scanning one large kernel in parts, and merging the parts into the result of a single pass."""

from collections.abc import Sequence
from typing import NamedTuple

from tracefix.checker.engine import engine_for
from tracefix.checker.tally import ProblemCounts
from tracefix.config.rule_config import RuleConfig
from tracefix.parallel.runner import estimated_bytes
from tracefix.parallel.task import Task
from tracefix.trace import limits
from tracefix.trace.containers import PLAIN_TEXT, container_of
from tracefix.trace.containers.stream import CorruptContainerError, skip
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file
from tracefix.trace.scan import Scan
from tracefix.trace.summaries import Body

MIN_PART_BYTES = 16 * limits.MIB
MAX_PART_BYTES = 128 * limits.MIB
_PARTS_PER_JOB = 8
# A compressed file may hold this many times its estimate, and its index tells cheaply.
_MAX_UNDERESTIMATE = 16


class PartResult(NamedTuple):
    """The totals of part of a kernel, and the problems of its warps."""

    body: Body
    counts: ProblemCounts


class PartTag(NamedTuple):
    """Which part of which file a task scans."""

    file_index: int
    position: int


class SplitFile:
    """The tasks for one file's parts, and the results that have come back so far."""

    def __init__(self, tasks: list[Task[PartResult | None]]) -> None:
        self.tasks = tasks
        self._results: dict[int, PartResult | None] = {}

    def add(self, position: int, result: PartResult | None) -> bool:
        """Store a part's result, and return whether it was the last one."""
        self._results[position] = result
        return len(self._results) == len(self.tasks)

    def merged(self) -> PartResult | None:
        """Return the result for the whole file, or None if only a single pass can give it."""
        parts = [part for _, part in sorted(self._results.items()) if part]
        if len(parts) < len(self.tasks):
            return None
        body, counts = parts[0]
        for later in parts[1:]:
            if body.could_share_blocks(later.body):
                return None
            counts.extend(later.counts, body.end_line, body.end_offset)
            body.append(later.body)
        return PartResult(body, counts) if len(body.shapes) < limits.SHAPES else None


def split_large_files(
    checks: Sequence[tuple[KernelFile, RuleConfig]], jobs: int
) -> dict[int, SplitFile]:
    """Return the files that are worth splitting among that many jobs, by their index."""
    if jobs == 1:
        return {}
    estimates = [estimated_bytes(file.name, file.size) for file, _ in checks]
    part_bytes = sum(estimates) // (jobs * _PARTS_PER_JOB)
    part_bytes = min(max(part_bytes, MIN_PART_BYTES), MAX_PART_BYTES)
    split = {}
    for index, (file, rule_config) in enumerate(checks):
        is_plain = container_of(file.name) == PLAIN_TEXT
        max_text_bytes = file.size if is_plain else estimates[index] * _MAX_UNDERESTIMATE
        if max_text_bytes < 2 * part_bytes or not engine_for(rule_config).needs_only_signatures:
            continue
        if points := _split_points(file, part_bytes):
            size = file.size // (len(points) + 1)
            tasks = [
                Task(
                    check_part,
                    (file, rule_config, start, stop),
                    size,
                    part_bytes,
                    PartTag(index, position),
                    rule_config.has_plugins,
                )
                for position, (start, stop) in enumerate(
                    zip([0, *points], [*points, None], strict=True)
                )
            ]
            split[index] = SplitFile(tasks)
    return split


def _split_points(file: KernelFile, part_bytes: int) -> list[int]:
    try:
        with open_kernel_file(file) as kernel:
            if not isinstance(kernel, Kernel):
                return []
            points = kernel.text.split_points(part_bytes)
            return [point for point in points if point > len(kernel.header.text)]
    except (OSError, CorruptContainerError):
        return []


def check_part(
    file: KernelFile, rule_config: RuleConfig, start: int, stop: int | None
) -> PartResult | None:
    """Scan the part between two split points. Return None if the file needs a single pass."""
    engine, counts = engine_for(rule_config), ProblemCounts()
    try:
        with open_kernel_file(file) as kernel:
            if not isinstance(kernel, Kernel):
                return None
            header, text = kernel.header, kernel.text
            # Only the first part knows its position. The others count from 0 until they are merged.
            line, offset = (header.body_line, len(header.text)) if start == 0 else (0, 0)
            part = text.part(start, stop)
            scan = Scan(header, kernel.layout, line, offset, every_warp=False)
            engine.check_batches(kernel, scan.batches(skip(text.until_error(part), offset)), counts)
            result = scan.finish(more_blocks=part.is_followed)
            engine.check_warps(kernel, result.last_warps, counts)
    except OSError:
        return None
    return None if text.error or text.container_warning else PartResult(result.body, counts)
