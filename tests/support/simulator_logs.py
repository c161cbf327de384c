"""Simulator output, written to look like the real thing."""

import io
import textwrap

from tracefix import api
from tracefix.simulators.releases import RELEASES

LANES_LEFT = (
    "accel-sim.out: shader.cc:3655: void barrier_set_t::deallocate_barrier(unsigned int): "
    "Assertion `active.any() == false' failed.\n"
)
DEADLOCK = (
    "GPGPU-Sim uArch: ERROR ** deadlock detected: last writeback core 0 @ gpu_sim_cycle 5606\n"
    "GPGPU-Sim uArch: DEADLOCK  shader cores no longer committing instructions\n"
)
FINISHED = "GPGPU-Sim: *** simulation thread exiting ***\nGPGPU-Sim: *** exit detected ***\n"


def diagnose(log, path=None, **options):
    return api.diagnose(io.BytesIO(log.encode()), path, **options)


def banner(release=None):
    commit = RELEASES[release].commits[0] if release else "0123abc"
    return (
        f"Accel-Sim [build accelsim-commit-{commit}_modified_0.0]\n"
        "        *** GPGPU-Sim Simulator Version 4.2.0 ***\n"
        "-save_embedded_ptx    0 # saves ptx files embedded in binary as <n>.ptx\n"
    )


def launch(path, number, uid=None, suffix=".traceg"):
    file, uid = f"{path}/kernel-{number}{suffix}", uid or number
    return (
        f"Processing kernel {file}\n-kernel name = _Z6vecAddPdS_S_i\n-kernel id = {number}\n"
        f"Header info loaded for kernel command : {file}\n"
        f"launching kernel name: _Z6vecAddPdS_S_i uid: {uid}\n"
        f"GPGPU-Sim uArch: Shader 0 bind to kernel {uid} '_Z6vecAddPdS_S_i'\n"
        "thread block = 0,0,0\n"
    )


def run(path, last, ending, release=None):
    """Kernels 1 to `last` are launched, and then the log ends so."""
    return banner(release) + "".join(launch(path, n) for n in range(1, last + 1)) + ending


def excerpt(stdout, stderr, lines=10, width=1000, job="/runs/app/NO_ARGS/QV100-SASS/app"):
    """As the job monitor reports a failed job: the end of stdout last line first, then stderr."""
    report = [
        *("*" * 58, "app-NO_ARGS--QV100-SASS. Status=ASSERT", f"Last {lines} line of {job}.o7"),
        *("-" * 18, *reversed(stdout.splitlines()[-lines:]), "-" * 18),
        *(f"Contents of {job}.e7", "-" * 18, *stderr.splitlines(), "-" * 18),
    ]
    return "".join(textwrap.fill(line, width, break_on_hyphens=False) + "\n" for line in report)


def statistics(uid, instructions, total=None, misses=0):
    """What the simulator prints when a kernel ends."""
    return (
        f"Destroy streams for kernel {uid}: size 0\nkernel_name = _Z6vecAddPdS_S_i \n"
        f"kernel_launch_uid = {uid} \ngpu_sim_cycle = {100 * uid}\ngpu_sim_insn = {instructions}\n"
        f"gpu_ipc =       5.8182\ngpu_tot_sim_insn = {total or instructions}\n"
        f"gpu_occupancy = -nan% \nL2_total_cache_misses = {misses}\n"
        f"\tL2_cache_stats_breakdown[GLOBAL_ACC_R][MISS] = {misses}\n"
    )


LIMIT = "GPGPU-Sim: ** break due to reaching the maximum cycles (or instructions) **\n"


def options(**values):
    """The options that the simulator prints. The keywords lack their `-gpgpu_`."""
    usual = {"shader_core_pipeline": "2048:32", "shader_registers": 65536, "shmem_size": 98304}
    printed = {f"-gpgpu_{name}": value for name, value in (usual | values).items()}
    printed["-trace"] = "./traces/kernelslist.g"
    return "".join(f"{name:20} {value:>20} # what it is for\n" for name, value in printed.items())


def simulated(path, counts):
    """Kernels 1, 2 and so on are simulated, with these instruction counts."""
    numbered = enumerate(counts, 1)
    return "".join(launch(path, number) + statistics(number, count) for number, count in numbered)
