"""The steps of `smoke`: a trivial kernel, the sample's parts, and shrinking what fails."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from tracefix.config.options import CheckOptions, run_options
from tracefix.parallel.runner import Runner
from tracefix.results import Smoke, SmokePart
from tracefix.smoke import explain
from tracefix.smoke.command import SimulatorCommand
from tracefix.smoke.parts import EmptyKernel, Part
from tracefix.smoke.reproducers import save_reproducer
from tracefix.smoke.sample import read_lists, write_sample
from tracefix.smoke.shrink import Shrinker, Shrunk
from tracefix.smoke.simulation import Outcome, Simulator, Status
from tracefix.trace.folder import Folder

# Shrinking takes a dozen runs or more, so only this many different failures get it.
_MAX_SHRUNK = 5
_MOST_SEVERE_FIRST = get_args(Status)


def run_smoke_test(
    folder: Folder,
    command: SimulatorCommand,
    time_limit: float,
    keep: Path | None,
    options: CheckOptions,
) -> Smoke:
    """Test a folder in a temporary directory, and return the result."""
    with TemporaryDirectory(prefix="tracefix-smoke-", ignore_cleanup_errors=True) as scratch:
        simulator = Simulator(command, time_limit)
        return _SmokeTest(folder, simulator, Path(scratch).absolute(), keep, options).run()


class _SmokeTest:
    def __init__(
        self,
        folder: Folder,
        simulator: Simulator,
        scratch: Path,
        keep: Path | None,
        options: CheckOptions,
    ) -> None:
        self._folder, self._simulator, self._keep, self._options = folder, simulator, keep, options
        self._folders = (scratch / f"part-{number}" for number in count())

    def run(self) -> Smoke:
        folder = self._folder
        lists = read_lists(folder)
        trivial = self._simulator.run(EmptyKernel().as_part("trivial", next(self._folders)))
        if trivial.status != "passed":
            status = trivial.status if trivial.has_started else "not tested"
            return Smoke(folder.target, 0, status, self._results([trivial]))

        with Runner([folder.absolute], **run_options(self._options)) as runner:
            gpu = explain.gpu_of(trivial.part)
            sample = write_sample(folder, lists, gpu, runner, self._folders)
        outcomes = [trivial, *self._run_all(sample.parts, runner.cores)]
        outcomes.sort(key=lambda outcome: _MOST_SEVERE_FIRST.index(outcome.status))
        status = outcomes[0].status
        if status == "passed" and sample.left_out:
            status = "not tested"
        return Smoke(folder.target, sample.kernels, status, self._results(outcomes), sample.notices)

    def _run_all(self, parts: list[Part], jobs: int) -> list[Outcome]:
        # The threads only wait for the simulators.
        with ThreadPoolExecutor(jobs) as pool:
            try:
                return list(pool.map(self._simulator.run, parts))
            except BaseException:
                self._simulator.stop()
                raise

    def _results(self, outcomes: list[Outcome]) -> list[SmokePart]:
        """Describe each outcome. The first with each failure is also shrunk and saved."""
        results = []
        failures: set[str] = set()
        shrunk_count = 0
        for outcome in outcomes:
            result = explain.describe(outcome, self._folder, self._options)
            results.append(result)
            if outcome.status != "failed" or (failure := explain.signature(outcome)) in failures:
                continue
            failures.add(failure)
            smallest = outcome.part
            if smallest.kind == "block" and not result.findings and shrunk_count < _MAX_SHRUNK:
                shrunk_count += 1
                if shrunk := self._shrink(outcome.part, failure):
                    explain.add_shrunk(result, shrunk)
                    smallest = shrunk.part
            if self._keep:
                result.reproducer = str(save_reproducer(smallest, self._keep, len(failures)))
        return results

    def _shrink(self, part: Part, failure: str) -> Shrunk | None:
        """Shrink a part, or return None if a run on the way was not tested."""

        def still_fails(smaller: Part) -> bool:
            outcome = self._simulator.run(smaller)
            if outcome.status == "not tested":
                raise TimeoutError
            return outcome.status == "failed" and explain.signature(outcome) == failure

        try:
            return Shrinker(part, still_fails, self._folders).shrink()
        except TimeoutError:
            return None
