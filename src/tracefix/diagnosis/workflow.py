"""Diagnosing every run of some jobs, and adding up the results."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from tracefix.config.options import CheckOptions
from tracefix.diagnoses import CAUSES_BY_SEVERITY, Diagnosis
from tracefix.diagnosis.classify import Diagnoser
from tracefix.diagnosis.jobs import Job, job_of_file
from tracefix.diagnosis.locate import Locator
from tracefix.diagnosis.trace_checks import TraceChecks
from tracefix.errors import TracefixError
from tracefix.findings import distinct_findings
from tracefix.simulators.logs import Log
from tracefix.simulators.runs import runs_in
from tracefix.trace.files import PathLike

_NO_LOG = (
    "The cause is unknown: this run's folder has no log. Its job may not have started, or may "
    "still have its output in /tmp on its node, as upstream's Slurm template does."
)


def diagnose_jobs(
    jobs: Sequence[Job], path: PathLike | None, options: CheckOptions, keep_going: bool
) -> list[Diagnosis]:
    """Return a diagnosis of each run. With `keep_going`, an unreadable log is one of them."""
    workflow = _Workflow(jobs, path, options, keep_going)
    by_job: dict[int, list[Diagnosis]] = {}
    # Only the runs that share their traces are in memory together.
    traces = [None if path else _linked_traces(job) for job in jobs]
    order = sorted(range(len(jobs)), key=lambda index: traces[index] or "")
    for _, same_traces in groupby(order, key=traces.__getitem__):
        indexes = list(same_traces)
        by_job.update(zip(indexes, workflow.diagnose([jobs[at] for at in indexes]), strict=True))
    return [diagnosis for index in range(len(jobs)) for diagnosis in by_job[index]]


def _linked_traces(job: Job) -> str | None:
    """Return the folder that a job's `traces` link leads to, if it has one."""
    link = os.path.join(os.path.dirname(job.path or ""), "traces")
    return os.path.realpath(link) if os.path.isdir(link) else None


class _Workflow:
    def __init__(
        self, jobs: Sequence[Job], path: PathLike | None, options: CheckOptions, keep_going: bool
    ) -> None:
        self._options, self._keep_going = options, keep_going
        self._locator, self._checks = Locator(path), TraceChecks(options)
        self._job_files = {job.real_path for job in jobs}

    def diagnose(self, jobs: list[Job]) -> list[list[Diagnosis]]:
        """Return the diagnoses of each job's runs. The traces are read after all the logs."""
        runs = [self._read(job) for job in jobs]
        diagnosers = [run for of_job in runs for _, run in of_job if isinstance(run, Diagnoser)]
        self._checks.prepare(request for each in diagnosers for request in each.requests())
        diagnoses = [
            [
                replace(run.diagnosis() if isinstance(run, Diagnoser) else run, log=name)
                for name, run in of_job
            ]
            for of_job in runs
        ]
        self._checks.clear()
        self._locator.clear()
        return diagnoses

    def _read(self, job: Job) -> list[tuple[str | None, Diagnoser | Diagnosis]]:
        """Return each run of a job with the name of its log, or why there is none."""
        if not job.sources:
            return [(job.path, replace(_unknown("no log", _NO_LOG), complete=False))]
        try:
            logs = list(self._logs_of(job))
        except TracefixError as error:
            if not self._keep_going:
                raise
            return [(job.path, _unknown("the log cannot be read", f"{error}."))]
        return [
            (
                log.run.job_file or path,
                Diagnoser(log, self._locator.candidates(log, path), self._options, self._checks),
            )
            for log, path in logs
        ]

    def _logs_of(self, job: Job) -> Iterator[tuple[Log, str | None]]:
        """Yield each run with its file. The monitor's excerpt gives way to the job's own files."""
        runs = runs_in(job.chunks())
        # Nothing divides a separate stderr file among the runs, so the last run gets all of it.
        shares_stderr = len(job.sources) > 1 and any(r.ending == "interrupted" for r in runs[:-1])
        for run in runs:
            folder = os.path.dirname(job.path or "")
            named = (os.path.join(folder, run.job_file), run.job_file) if run.job_file else ()
            original = next(filter(os.path.isfile, named), None)
            if original is None:
                yield Log(run, shares_stderr and run is runs[-1]), job.path
            elif not self._is_another_job(original, job):
                yield Log(runs_in(job_of_file(original).chunks())[-1]), original

    def _is_another_job(self, file: str, job: Job) -> bool:
        """Return whether a file is diagnosed in its own right, as in a tree with a monitor log."""
        real_path = os.path.realpath(file)
        return real_path in self._job_files and real_path != job.real_path


def _unknown(summary: str, explanation: str) -> Diagnosis:
    return Diagnosis(None, None, None, explanation, cause="unknown", summary=summary)


def combined(runs: list[Diagnosis]) -> Diagnosis:
    """Return one diagnosis for several runs. See `Diagnosis.runs`."""
    worst = min(runs, key=lambda run: (CAUSES_BY_SEVERITY.index(run.cause), bool(run.complete)))
    states = {run.complete for run in runs}
    return replace(
        worst,
        findings=distinct_findings(run.findings for run in runs),
        complete=next(state for state in (False, None, True) if state in states),
        kernels_listed=_total(run.kernels_listed for run in runs),
        kernels_simulated=_total(run.kernels_simulated for run in runs),
        runs=runs,
    )


def _total(counts: Iterable[int | None]) -> int | None:
    total = 0
    for count in counts:
        if count is None:
            return None
        total += count
    return total
