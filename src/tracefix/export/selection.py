"""The workflow of `select`: writing the chosen launches, their weights and their list."""

from collections.abc import Collection
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from tracefix.checker.file_finding import errors
from tracefix.config.settings import Settings
from tracefix.export.filters import Filters, ListedLaunch, choose_launches, first_of_each_shape
from tracefix.export.kernels import (
    ExportContext,
    Exported,
    export_kernels,
    listed_launches,
    report_export,
)
from tracefix.export.sample import describe_accuracy, sample_launches
from tracefix.export.weights import SourceWeights, selection_weights
from tracefix.parallel.runner import Runner
from tracefix.results import Change, Sample
from tracefix.rules.policy import Policy
from tracefix.sampling.work import UncountableError, measure_kernels, thread_instructions
from tracefix.storage.output import Destination, lists_as_read
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, kernel_entry
from tracefix.trace.weights import WEIGHTS, Weight, weights_to_bytes


class Totals(NamedTuple):
    """The sums from which a `Sample` is worked out, for one folder or for several."""

    launches: int = 0
    launches_kept: int = 0
    # The thread instructions of those launches. They are 0 if they could not be counted.
    instructions: int = 0
    instructions_kept: int = 0
    # The same, with the weights of the source and with those of the selection.
    actual: float = 0
    weighted: float = 0
    uncounted_folders: int = 0


def summarise(folders: list[Totals]) -> Sample:
    """Return how much was kept of some folders together."""
    total = Totals(*map(sum, zip(*folders, strict=True)))
    sample = Sample(total.launches, total.launches_kept)
    if not total.uncounted_folders:
        sample.work_kept = total.instructions_kept / (total.instructions or 1)
        sample.instruction_error = (total.weighted - total.actual) / (total.actual or 1)
    return sample


class Selection:
    """The launches of one folder that pass the filters."""

    def __init__(
        self, folder: Folder, filters: Filters, settings: Settings, runner: Runner
    ) -> None:
        """Choose the launches now, so that a wrong filter is refused before anything is written."""
        self._filters, self._settings, self._runner = filters, settings, runner
        self._source = SourceWeights(folder)
        self._has_weights = filters.scales or bool(self._source.rows)
        # The launches that the selection stands for, and those of them that it keeps.
        self._covered, self.unmatched = choose_launches(
            folder, filters, settings, self._has_weights
        )
        self._kept = self._covered
        self.is_empty = not self._covered
        # Known once the selection has been written, if the filters scale.
        self.totals = Totals()
        # The thread instructions of the covered kernels. It is empty if they were not counted.
        self._instructions: dict[str, int] = {}
        self._explanation = ""
        if self.is_empty:
            return
        if filters.sample:
            sampled = sample_launches(folder, self._covered, self._source, runner)
            self._kept, self._instructions, self._explanation = sampled
        elif filters.scales:
            files = (launch.file for launch in self._covered.values())
            with suppress(UncountableError):
                self._instructions = measure_kernels(folder, files, thread_instructions, runner)
            if filters.unique:
                self._kept = first_of_each_shape(self._covered)

    def write(self, folder: Folder, destination: Destination, root: str) -> None:
        """Write the selection, and add what was done to the destination's result."""
        assert destination.staging is not None
        blocks = self._filters.blocks
        context = ExportContext(self._settings.rule_config, destination.staging, blocks=blocks)
        files = [launch.file for launch in self._kept.values()]
        results = export_kernels(folder, files, context, self._runner, destination)

        new_names = {name: result.name for name, result in results.items() if result.name}
        kept = {
            position: launch for position, launch in self._kept.items() if launch.file in new_names
        }
        template = f"kept {{count}} of {len(listed_launches(folder)):,} launches"
        if destination.prefix:
            template += f" in {destination.prefix.removesuffix('/')}"
        change = Change("select", names.MAIN_LIST, template, len(kept))
        sources = lists_as_read(folder)
        if self._has_weights:
            weights = selection_weights(kept, results, self._source)
            destination.write(WEIGHTS, weights_to_bytes(weights), ["weights"], sources)
            if self._filters.scales:
                self.totals = self._add_up(kept, weights, results)
            change.accuracy = self._accuracy()
        destination.record_changes([change])
        listing = _selected_list(folder, kept.keys(), new_names)
        destination.write(names.MAIN_LIST, listing.to_bytes(), ["selected"], sources)
        # The file describes the whole run, so it is kept only as the evidence of an error.
        if any(errors(result.findings, Policy.NEEDS_STATISTICS) for result in results.values()):
            destination.copy_statistics(folder)
        report_export(folder, results, destination, self._settings, root)

    def _add_up(
        self, kept: dict[int, ListedLaunch], weights: list[Weight], results: dict[str, Exported]
    ) -> Totals:
        if not self._instructions:
            return Totals(len(self._covered), len(kept), uncounted_folders=1)
        counts = {at: self._instructions[launch.file] for at, launch in self._covered.items()}
        written = [results[launch.file].thread_instructions or 0 for launch in kept.values()]
        actual = sum(self._source.weight(at) * counted for at, counted in counts.items())
        weighted = sum(row.weight * counted for row, counted in zip(weights, written, strict=True))
        return Totals(len(counts), len(kept), sum(counts.values()), sum(written), actual, weighted)

    def _accuracy(self) -> str:
        sentences = [self._explanation]
        if self._filters.scales:
            sentences.append(describe_accuracy(summarise([self.totals]), self._filters))
        if not self._source.is_whole_run:
            sentences.append(
                f"The source is itself a selection. Its {WEIGHTS} is multiplied in, and its error "
                "comes on top."
            )
        return " ".join(filter(None, sentences))


def _selected_list(
    folder: Folder, positions: Collection[int], new_names: dict[str, str]
) -> KernelList:
    """Return the list of the kept launches. Any earlier memcpy may fill what one of them reads."""
    if folder.lists:
        listing = folder.lists[0]
    else:
        listing = KernelList(names.MAIN_LIST, [kernel_entry(folder.named_file or "")])
    position = count()
    entries = (
        entry.rewritten(new_names.get(entry.name, entry.name))
        for entry in listing.entries
        if entry.kind == "copy" or (entry.kind == "kernel" and next(position) in positions)
    )
    return listing.with_entries(entries).without_trailing_memcpys()
