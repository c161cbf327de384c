"""Finding out, before anything is written, whether a folder was traced again after grouping.

Two runs of a kernel can look alike. So once any file shows a later run, every kernel of that CUDA
context is grouped again unless a recorded digest ties it to its raw file.
"""

import os
from collections.abc import Iterable

from tracefix.commands.mend import Assignment
from tracefix.commands.survey import Job, survey
from tracefix.commands.verdicts import stale_findings
from tracefix.commands.workers import Workers
from tracefix.rules.engine import Profile, engine_for
from tracefix.rules.tracing_runs import StaleKernel
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


def retraced_contexts(
    folder: Folder,
    lists: list[KernelList],
    work: list[Assignment],
    profile: Profile,
    workers: Workers,
) -> set[str]:
    """Return the CUDA contexts whose grouped list or kernels are older than the raw files."""
    engine = engine_for(profile)
    rule = engine.rules.get(StaleKernel.name)
    if rule is None or folder.is_single_kernel:
        return set()
    contexts = {
        listing.context
        for listing in lists
        if stale_findings(engine.check_list(listing, folder, rule))
    }
    # A stale kernel that an earlier command took off the list has been dealt with.
    listed = {names.stem(entry.name) for listing in lists for entry in listing.kernels}
    jobs = [
        (job, profile)
        for job in (each.grouped for each in work if each.raw)
        if job and (names.stem(job.name) in listed or not listed)
        if names.context(job.name) not in contexts and not _raw_is_untouched(job)
    ]
    for index, examined in survey(jobs, workers):
        if any(finding.fix for finding in stale_findings(examined.findings)):
            contexts.add(names.context(jobs[index][0].name))
    return contexts


def _raw_is_untouched(job: Job) -> bool:
    """Return whether the raw file has not changed since it was grouped, without reading it."""
    origin = job.origin
    if not (origin and origin.raw_path and origin.recorded and os.path.exists(origin.raw_path)):
        return False
    return origin.recorded.is_untouched(os.stat(origin.raw_path))


def with_suspects(work: Iterable[Assignment], contexts: set[str]) -> list[Assignment]:
    """Return the assignments, with the grouped kernels of these contexts marked as suspect."""

    def marked(each: Assignment) -> Assignment:
        job = each.grouped
        if not (job and job.origin and each.raw and names.context(job.name) in contexts):
            return each
        return each._replace(grouped=job._replace(origin=job.origin._replace(is_suspect=True)))

    return list(map(marked, work))
