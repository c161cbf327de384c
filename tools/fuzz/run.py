"""Build one fuzzer, seed it and run it. docs/code.md says what each needs and covers."""

import argparse
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
NATIVE = ROOT / "src" / "tracefix" / "trace" / "native"
sys.path.insert(0, str(ROOT))

import seeds  # noqa: E402


def command_for(target, work):
    harness = HERE / f"{target}.c"
    if not harness.exists():
        return [sys.executable, HERE / "targets.py", target]
    sources = [path for path in NATIVE.glob("*.c") if not path.name.startswith(("module", "py_"))]
    flags = ["-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-DTEMPLATE_SLOTS=64", "-DSLAB_BYTES=8320", "-DCACHE_SLOTS=8"]
    flags += ["-DMAX_RANGES=8", "-DMAX_PENDING_RANGES=64", "-DMAX_REMEMBERED_SECTORS=512"]
    flags += ["-DMAX_LOCAL_WORDS=200"]
    subprocess.run(
        ["clang", *flags, "-I", NATIVE, harness, *sources, "-o", work / "fuzz"], check=True
    )
    return [work / "fuzz"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=seeds.SEEDS)
    parser.add_argument("inputs", nargs="*", type=os.path.abspath, help="only replay these")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "fuzz")
    given = parser.parse_args()

    work = given.work.resolve() / given.target
    (work / "corpus").mkdir(parents=True, exist_ok=True)
    first = list(seeds.SEEDS[given.target]())
    for number, seed in enumerate(first):
        (work / "corpus" / f"seed-{number}").write_bytes(seed)
    (work / "words").write_text(seeds.dictionary(first))
    command = command_for(given.target, work)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    if given.inputs:
        return subprocess.run([*command, *given.inputs], cwd=work, env=environment).returncode

    command += ["corpus", "-dict=words", "-max_len=8192", "-timeout=60", "-print_final_stats=1"]
    command += [f"-max_total_time={given.seconds}", "-print_funcs=0"]
    start, built = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    with (work / "log").open("w") as log:
        status = subprocess.run(command, cwd=work, env=environment, stdout=log, stderr=log)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(built[:2])
    runs = re.findall(rb"number_of_executed_units: (\d+)", (work / "log").read_bytes())
    outcome = f"a finding, see {work / 'log'}" if status.returncode else "no finding"
    print(
        f"{given.target}: {time.monotonic() - start:.0f} s, {cpu:.0f} s of CPU, "
        f"{int(runs[-1]) if runs else 0:,} executions, {outcome}"
    )
    return status.returncode


if __name__ == "__main__":
    sys.exit(main())
