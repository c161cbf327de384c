"""Choosing the launches of `select --sample`, and saying what a selection is good for."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tracefix.display import plural
from tracefix.export.filters import Filters, ListedLaunch
from tracefix.export.weights import SourceWeights
from tracefix.parallel.runner import Runner
from tracefix.results import Sample
from tracefix.sampling.cache_model import Memcpy
from tracefix.sampling.estimation import MAX_RISK, UNKNOWN_WARMTH
from tracefix.sampling.evidence import evidence_by_kept, members_by_kept
from tracefix.sampling.groups import TOLERANCE
from tracefix.sampling.matching import Run
from tracefix.sampling.search import BUDGET, choose_sample
from tracefix.sampling.work import measure_kernels, profile_kernel
from tracefix.trace.folder import Folder

_UNIQUE_LIMITS = (
    "--unique takes each kernel's first launch, which often runs on a cold cache, for all with the "
    "same sizes, whatever their work. Do not use its weights for cycles or cache misses."
)
_BLOCKS_LIMITS = (
    "--blocks keeps thread blocks that may not be typical, and that do not fill the GPU. "
    "Its weights never scale cycles, IPC or cache misses."
)
_DOUBT = (
    "Its cycles may not be marked reliable, because some launches have no close match, or have "
    f"{UNKNOWN_WARMTH}."
)


class Sampled(NamedTuple):
    """The launches of a sample."""

    kept: dict[int, ListedLaunch]
    # The thread instructions of each kernel that it was chosen from, by its name in the list.
    instructions: dict[str, int]
    # Why it has as many launches as it has, in sentences.
    explanation: str


def sample_launches(
    folder: Folder, launches: Mapping[int, ListedLaunch], source: SourceWeights, runner: Runner
) -> Sampled:
    """Return the launches that stand for all of these."""
    files = (launch.file for launch in launches.values())
    profiles = measure_kernels(folder, files, profile_kernel, runner)
    run = Run(
        {position: profiles[launch.file] for position, launch in launches.items()},
        {position: source.weight(position) for position in launches},
        list(_memcpys(folder)),
    )
    matching = choose_sample(run)
    members = members_by_kept(run, matching)
    # A sample of a selection cannot tell how far it is from the run that was traced.
    evidence = evidence_by_kept(run, matching, members) if source.is_whole_run else {}
    kept = {
        position: launches[position]._replace(
            stands_for=tuple(positions), evidence=evidence.get(position)
        )
        for position, positions in members.items()
    }
    instructions = {name: profile.work.thread_instructions for name, profile in profiles.items()}
    mismatch = sum(
        run.shares[position] * (each.work_mismatch + max(each.cache_mismatch))
        for kept_position, each in evidence.items()
        for position in members[kept_position]
    )
    explanation = _explain(len(launches), len(run.groups), len(kept), mismatch > MAX_RISK)
    return Sampled(kept, instructions, explanation)


def _memcpys(folder: Folder) -> Iterator[Memcpy]:
    position = 0
    for entry in (entry for listing in folder.lists for entry in listing.entries):
        position += entry.kind == "kernel"
        if entry.memcpy and entry.memcpy[1]:
            yield Memcpy(position, *entry.memcpy)


def _explain(launches: int, groups: int, kept: int, is_doubtful: bool) -> str:
    text = (
        f"The launches form {plural(groups, 'group')} with the same kernel, the same sizes, "
        f"and work within {TOLERANCE:.0%}."
    )
    if groups > BUDGET * launches:
        text += " So many are kept because they differ too much, or repeat too few times."
    elif kept > BUDGET * launches:
        text += " So many are kept because their instruction counts drift within those groups."
    elif is_doubtful and kept == int(BUDGET * launches):
        text += f" The run repeats too few times for {BUDGET:.0%} of it to match all launches."
    if kept == launches:
        text += " Leaving any out would save little."
    return f"{text} {_DOUBT}" if is_doubtful else text


def describe_accuracy(sample: Sample, filters: Filters) -> str:
    """Return how much of the work is kept, the error in instructions, and the weights' limits."""
    if sample.work_kept is None or sample.instruction_error is None:
        sentences = [
            "The error in instructions is unknown, because some kernels are missing or damaged."
        ]
    else:
        sentences = [
            f"The kept launches have {sample.work_kept:.1%} of the thread instructions. With their "
            f"weights, the error in instructions is {sample.instruction_error:+z.2%}."
        ]
    sentences += [_UNIQUE_LIMITS] if filters.unique else []
    sentences += [_BLOCKS_LIMITS] if filters.blocks else []
    if filters.sample:
        sentences.append("Simulate the sample, and give the log to tracefix estimate.")
    if filters.unique or filters.blocks:
        sentences.append("For results to publish, use --sample and tracefix estimate.")
    return " ".join(sentences)
