"""Follow the commands that `check` suggests on trace folders, once for each --sim.

    python tools/follow_suggestions.py FOLDER...

Each folder is copied first, and must end clean or with an error that has no repair. If the
environment names a release's simulator as docs/simulators.md describes, a few thread blocks of each
distinct kernel of a clean folder are also simulated.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.suggestions import follow_suggestions
from tracefix import api
from tracefix.simulators.releases import RELEASES

BLOCKS = 2
TIME_LIMIT_SECONDS = 1800
# A small QV100, with the uniform datapath that code for Turing and later needs.
OPTIONS = shlex.split(
    "-gpgpu_n_clusters 2 -gpgpu_n_mem 8 -gpgpu_kernel_launch_latency 0 "
    "-specialized_unit_4 1,4,4,4,4,UDP -trace_opcode_latency_initiation_spec_op_4 4,1"
)


def simulate(simulator, kernel_list, sample):
    """Return what went wrong in a simulation of a few blocks of each kernel, or None."""
    api.select(kernel_list, sample, blocks=BLOCKS, unique=True, jobs=1)
    expected = len(api.stats(sample, jobs=1).kernels)
    (sample_list,) = sample.glob("kernelslist*.g")
    with (sample / "log").open("w") as log:
        status = subprocess.run(
            [simulator, sample_list, *OPTIONS],
            cwd=sample,
            stdout=log,
            stderr=log,
            timeout=TIME_LIMIT_SECONDS,
        ).returncode
    text = (sample / "log").read_text(errors="replace")
    finished = text.count("\ngpu_sim_insn = ")
    if (status, finished) == (0, expected):
        return None
    return f"status {status} after {finished} of {expected} kernels: {text.splitlines()[-1]}"


def outcome(source, sim, scratch):
    """Return whether a folder ends as it should, and how it ends."""
    path = shutil.copytree(source, scratch / "traces", copy_function=shutil.copyfile)
    try:
        report, commands = follow_suggestions(path, sim)
    except AssertionError as error:
        return False, str(error)
    if not report.ok:
        rules = sorted({finding.rule for finding in report.findings if finding.severity == "error"})
        return True, f"no repair for {', '.join(rules)}"
    simulator = sim and os.environ.get(f"TRACEFIX_SIM_{sim.replace('.', '_').upper()}")
    if not simulator:
        return True, f"clean after {len(commands)} commands"
    for number, kernel_list in enumerate(sorted(path.glob("kernelslist*.g"))):
        if failure := simulate(simulator, kernel_list, scratch / f"sample-{number}"):
            return False, failure
    return True, f"clean after {len(commands)} commands, and simulated"


def main():
    failures = 0
    for source in sys.argv[1:]:
        for sim in (None, *RELEASES):
            with TemporaryDirectory() as scratch:
                is_right, how = outcome(source, sim, Path(scratch))
            failures += not is_right
            print(source, sim or "any", how if is_right else f"FAILED: {how}", sep="\t", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
