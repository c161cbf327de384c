"""Time tracefix beside its peers, in one run: python tools/benchmark --help"""

import argparse
import compileall
import multiprocessing
import sys
import tempfile
from pathlib import Path

import folders
import kernels
import others
from measure import FIXTURES, Bench

import tracefix

# Each part's function, and its heading in the table.
PARTS = {
    "real": (folders.real, "Real folders"),
    "files": (folders.files, "Small files"),
    "memcpys": (folders.memcpys, "A long kernel list"),
    "tiled": (kernels.tiled, "Tiled kernels"),
    "unusual": (kernels.unusual, "Unusual kernels"),
    "faulty": (kernels.faulty, "Faulty kernels"),
    "process": (kernels.process, "Grouping"),
    "two-cores": (kernels.two_cores, "Writing on two cores"),
    "reader": (others.reader, "`api.open_kernel`"),
    "diagnose": (others.diagnose, "Logs"),
    "startup": (others.startup, "Starting"),
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=Path, help="a folder of the real sets in docs/speed.md")
    parser.add_argument(
        "--gb", type=float, default=4, help="size of the tiled kernels, which scales the others (4)"
    )
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (3)")
    parser.add_argument(
        "--kernel", type=Path, action="append", default=[], help="also tile this valid kernel"
    )
    parser.add_argument("--post-processor", help="upstream's post-traces-processing")
    parser.add_argument("--scratch", help="where to make the inputs")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    arguments = parser.parse_args()
    arguments.kernel[:0] = sorted((FIXTURES / "blocks").glob("*.xz"), reverse=True)
    return arguments


def main():
    arguments = parse_arguments()
    # As after an install: compiling the modules is no part of a run.
    compileall.compile_dir(Path(tracefix.__file__).parent, quiet=1)
    print("| Work | CPU time | Ratio | Peak MB |\n|---|---|---|---|")
    for name in arguments.only or PARTS:
        part, heading = PARTS[name]
        print(f"| **{heading}** | | | |", flush=True)
        # A command's peak memory starts from its parent's, so each part gets a new process.
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
            process = multiprocessing.Process(target=part, args=[Bench(arguments, Path(scratch))])
            process.start()
            process.join()
        if process.exitcode:
            sys.exit(process.exitcode)


if __name__ == "__main__":
    main()
