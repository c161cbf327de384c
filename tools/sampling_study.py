"""Compare `select --sample` and `estimate` with full simulations, for docs/sampling.md.

    python tools/sampling_study.py --work DIR FOLDER... -- SIMULATOR [OPTION...]

SIMULATOR gets a kernel list as its first argument, as the scripts in docs/simulators.md do. Each
full simulation runs only once: DIR keeps its log as NAME.log, and its user and system CPU seconds
as NAME.time. Use another DIR for another simulator or other options.

The exit status is 1 if a figure that is marked reliable is off by more than 10%.
"""

import argparse
import math
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tracefix import api
from tracefix.sampling.estimation import METRICS
from tracefix.sampling.joining import CACHE_COUNTERS
from tracefix.simulators.runs import CYCLES, INSTRUCTIONS, read_runs

RELIABLE_ERROR = 0.1
TITLES = {
    INSTRUCTIONS: "Instructions",
    CYCLES: "Cycles",
    "gpu_ipc": "IPC",
    "L1D_total_cache_accesses": "L1 accesses",
    "L1D_total_cache_misses": "L1 misses",
    "L1D_total_cache_miss_rate": "L1 miss rate",
    "L2_total_cache_accesses": "L2 accesses",
    "L2_total_cache_misses": "L2 misses",
    "L2_total_cache_miss_rate": "L2 miss rate",
}


def simulate(command: list[str], folder: Path, log: Path) -> tuple[float, float]:
    """Simulate a folder, and return the user and system CPU seconds."""
    program, *options = command
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with log.open("wb") as output, TemporaryDirectory() as scratch:
        arguments = [program, str(folder.resolve() / "kernelslist.g"), *options]
        subprocess.run(arguments, stdout=output, stderr=output, cwd=scratch, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime


def full_run(command: list[str], folder: Path, work: Path) -> tuple[dict[str, float], float]:
    """Return the figures and the CPU seconds of a folder's full simulation."""
    log, times = work / f"{folder.name}.log", work / f"{folder.name}.time"
    if not times.exists():
        times.write_text("{:.3f} {:.3f}\n".format(*simulate(command, folder, log)))
    (run,) = read_runs(log, (CYCLES, *CACHE_COUNTERS))
    if run.ending != "exit":
        sys.exit(f"{log} is incomplete")
    figures = {name: run.counters[name] for name in CACHE_COUNTERS}
    for name in (CYCLES, INSTRUCTIONS):
        figures[name] = sum(launch.counters[name] for launch in run.launches)
    for name, parts in METRICS.items():
        if parts:
            figures[name] = figures[parts[0]] / (figures[parts[1]] or math.nan)
    return figures, sum(map(float, times.read_text().split()))


def relative_error(estimate: float, actual: float) -> float:
    """Return an estimate's error. A run without memory accesses has counters of 0."""
    return estimate / actual - 1 if actual else math.inf if estimate else 0


def study(command: list[str], folder: Path, work: Path) -> tuple[dict[str, str], bool]:
    """Return a folder's column of the table, and whether its reliable figures are close enough."""
    actual, full_seconds = full_run(command, folder, work)
    with TemporaryDirectory() as scratch:
        output, log = Path(scratch, "sample"), work / f"{folder.name}.sample.log"
        sample = api.select(folder, output, sample=True).sample
        assert sample is not None
        seconds = sum(simulate(command, output, log))
        metrics = api.estimate(log, output).metrics
    column = {
        "Launches kept": f"{sample.launches_kept:,} of {sample.launches:,}",
        "Instructions kept": f"{sample.work_kept:.1%}",
        "Full run, CPU seconds": f"{full_seconds:.1f}",
        "Times cheaper": f"{full_seconds / seconds:.1f}",
    }
    is_honest = True
    for name, title in TITLES.items():
        metric = metrics[name]
        if metric.estimate is None:
            column[title] = "not estimated"
            continue
        error = relative_error(metric.estimate, actual[name])
        column[title] = f"{error:+z.2%}" if metric.reliable else f"({error:+z.2%})"
        is_honest &= not metric.reliable or abs(error) <= RELIABLE_ERROR
    return column, is_honest


def main() -> None:
    """Run the study on the folders of the command line."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("folders", type=Path, nargs="+")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if not command:
        parser.error("give the simulator's command after --")
    arguments.work.mkdir(parents=True, exist_ok=True)
    results = [study(command, folder, arguments.work) for folder in arguments.folders]
    columns = [column for column, _ in results]
    print("| |", " | ".join(f"`{folder.name}`" for folder in arguments.folders), "|")
    print("|---" * (len(columns) + 1) + "|")
    for title in columns[0]:
        print("|", title, "|", " | ".join(column[title] for column in columns), "|")
    sys.exit(0 if all(is_honest for _, is_honest in results) else 1)


if __name__ == "__main__":
    main()
