"""Comparing what `tracefix check` says about a mutant with what a simulator does."""

import re
import tempfile
import traceback
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tools.differential import gpu
from tools.differential.meaning import meaning_of
from tools.differential.samples import LIST
from tracefix import api

# A simulator needs 100,000 cycles to see a deadlock, so a run is first cut off much sooner.
_CYCLE_FACTOR, _SPARE_CYCLES = 2, 2000
_WARP = re.compile(rb"(?m)^insts *= *(\d+).*\n((?:\s*[0-9a-fA-F].*\n)*)(\s*[0-9a-fA-F].*\n)")


class Outcome(Enum):
    """The columns of the table."""

    AGREED = "agreed"
    # The run fails or skips kernels, and `check` has no error.
    MISS = "misses"
    # `check` has an error, and the run ends with the same meaning and the same results.
    FALSE_ALARM = "false alarms"
    # The run ends, but it read something else or its results differ.
    CHANGED_WITH_ERROR = "changed, error"
    CHANGED_WITHOUT_ERROR = "changed, no error"
    # A deadlock on dev25 that goes away when every warp has an even number of lines.
    ODD_WARP = "odd warp"
    # `check` raised an exception of a kind that it must not.
    CRASH = "crashes"
    # The sample does not run even without the mutation.
    UNUSABLE = "unusable"


class Verdict(NamedTuple):
    """The outcome for one mutant on one release, with what each side said."""

    outcome: Outcome
    simulator: str
    findings: list[str]
    # Whether the mutation alone makes the run abort, hang or skip a kernel.
    fails_simulator: bool = False


def compare(mutant, simulator):
    """Return the verdict on a mutant."""
    baseline = simulator.run(mutant.original)
    if failure := why_incomplete(mutant.original, baseline):
        return Verdict(Outcome.UNUSABLE, failure, [])
    try:
        has_error, findings = _check(mutant.sample, simulator.release)
    except Exception:
        return Verdict(Outcome.CRASH, "", [traceback.format_exc()])

    max_cycles = baseline.cycles * _CYCLE_FACTOR + _SPARE_CYCLES
    run = simulator.run(mutant.sample, max_cycles)
    if run.is_stalled and not has_error:
        # It would be a miss, so make sure that the run is not merely slow.
        run = simulator.run(mutant.sample)
        if run.is_stalled and simulator.release == "dev25":
            padded = pad_odd_warps(mutant.sample)
            if padded != mutant.sample and not why_incomplete(padded, simulator.run(padded)):
                return Verdict(Outcome.ODD_WARP, run.failure, findings)

    if failure := why_incomplete(mutant.sample, run):
        outcome = Outcome.AGREED if has_error else Outcome.MISS
        return Verdict(outcome, failure, findings, fails_simulator=True)
    if run.results == baseline.results and meaning_of(mutant.sample) == meaning_of(mutant.original):
        outcome = Outcome.FALSE_ALARM if has_error else Outcome.AGREED
        return Verdict(outcome, "runs, with the same results", findings)
    outcome = Outcome.CHANGED_WITH_ERROR if has_error else Outcome.CHANGED_WITHOUT_ERROR
    return Verdict(outcome, "runs, with another meaning", findings)


def pad_odd_warps(sample):
    """Return the sample with a zero-mask NOP before the last line of each warp of odd length."""

    def padded(match):
        count, lines, last = int(match[1]), match[2], match[3]
        if count % 2 == 0:
            return match[0]
        return b"insts = %d\n%s0000 00000000 0 NOP 0 0 0 \n%s" % (count + 1, lines, last)

    for name in sample.kernels:
        text = sample.text(name)
        if (even := _WARP.sub(padded, text)) != text:
            sample = sample.with_text(name, even)
    return sample


def why_incomplete(sample, run):
    """Return why a run is not a complete simulation of a sample, or "" if it is."""
    lines = (line for line in sample.files[LIST].split(b"\n") if not line.startswith(b"#"))
    listed = sum(line.count(b"traceg") for line in lines)
    if run.failure or run.kernels >= listed:
        return run.failure
    return f"launches {run.kernels} of {listed} kernels"


def _check(sample, release):
    """Return whether `check` fails a sample, and its findings as text."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sample.write(folder)
        configs = [folder / config for config in gpu.FOR_CHECK]
        try:
            findings = api.check(folder, sim=release, gpu_config=configs, jobs=1).findings
        except api.TracefixError as error:
            return True, [f"refused: {error}"]
    lines = [f"{each.severity} {each.rule}: {each.file}: {each.message}" for each in findings]
    return any(each.severity == "error" for each in findings), lines
