"""The steps of `smoke`: a trivial kernel, the sample's parts, and shrinking what fails."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from tracefix.config.options import CheckOptions
from tracefix.parallel.runner import Runner
from tracefix.results import Smoke, SmokePart
from tracefix.simulators import messages
from tracefix.simulators.logged_options import has_all_options, logged_gpu_config
from tracefix.simulators.runs import Run
from tracefix.smoke.command import SimulatorCommand
from tracefix.smoke.explain import Explainer, signature, with_shrunk
from tracefix.smoke.lists import waiting_kernels
from tracefix.smoke.notices import limits_of_run, untested
from tracefix.smoke.parts import EmptyKernel, Part
from tracefix.smoke.reproducers import save_reproducer
from tracefix.smoke.sample import read_lists, write_sample
from tracefix.smoke.shrink import Shrinker, Shrunk
from tracefix.smoke.simulation import Outcome, Simulator, Status
from tracefix.trace.containers.stream import EncodeError
from tracefix.trace.folder import Folder

# Shrinking takes a dozen runs or more, so only this many parts that fail alike get it.
_MAX_SHRUNK_ALIKE = 3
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
        run = trivial.log.run if trivial.log else Run()
        if trivial.status != "passed":
            status: Status = trivial.status if run.launches else "not tested"
            return Smoke(folder.target, 0, status, self._results([trivial]))

        gpu = logged_gpu_config(run.options) if has_all_options(run.options) else None
        # The sample is written to this machine's scratch folder, so no cluster can help.
        jobs, progress = self._options.get("jobs"), self._options.get("progress")
        with Runner([folder.absolute], jobs=jobs, progress=progress) as runner:
            sample = write_sample(folder, lists, gpu, runner, self._folders)
        outcomes = [trivial, *self._run_all(sample.parts, runner.cores)]
        outcomes.sort(key=lambda outcome: _MOST_SEVERE_FIRST.index(outcome.status))
        may_lose_kernels = sample.may_lose_kernels and self._loses_waiting_kernels()
        gaps = list(untested(folder, sample.left_out, may_lose_kernels))
        status = "not tested" if gaps and outcomes[0].status == "passed" else outcomes[0].status
        notices = [*gaps, *limits_of_run(run.options)]
        return Smoke(folder.target, sample.kernels, status, self._results(outcomes), notices)

    def _loses_waiting_kernels(self) -> bool:
        """Ask the simulator itself, since a fork may have fixed that."""
        return self._simulator.run(waiting_kernels(next(self._folders))).status != "passed"

    def _run_all(self, parts: list[Part], jobs: int) -> list[Outcome]:
        # The threads only wait for the simulators.
        with ThreadPoolExecutor(jobs) as pool:
            try:
                return list(pool.map(self._simulator.run, parts))
            except BaseException:
                self._simulator.stop()
                raise

    def _results(self, outcomes: list[Outcome]) -> list[SmokePart]:
        """Describe each outcome, shrink the failures that no rule explains, and save them."""
        explainer = Explainer(self._folder, self._options)
        results = []
        times_shrunk: Counter[str] = Counter()
        saved: set[tuple[str, str | None]] = set()
        for outcome in outcomes:
            result, smallest = explainer.describe(outcome), outcome.part
            if outcome.status == "failed":
                failure = signature(outcome)
                is_explained = result.findings and result.cause != "unknown"
                if not is_explained and times_shrunk[failure] < _MAX_SHRUNK_ALIKE:
                    times_shrunk[failure] += 1
                    if shrunk := self._shrink(outcome.part, failure):
                        result, smallest = with_shrunk(result, shrunk), shrunk.part
                if self._keep and (failure, result.instruction) not in saved:
                    saved.add((failure, result.instruction))
                    result.reproducer = str(save_reproducer(smallest, self._keep, len(saved)))
            results.append(result)
        return results

    def _shrink(self, part: Part, failure: str) -> Shrunk | None:
        """Shrink a part. Return None if it cannot be, or if a run on the way was not tested."""

        def still_fails(smaller: Part) -> bool:
            outcome = self._simulator.run(smaller)
            if outcome.status == "not tested":
                raise TimeoutError
            return outcome.status == "failed" and signature(outcome) == failure

        if part.kind in ("block", "cluster"):
            with suppress(TimeoutError, EncodeError):
                shrinker = Shrinker(part, still_fails, self._folders)
                return shrinker.shrink(is_deadlock=messages.DEADLOCK in failure)
        return None
