"""Made-up runs to sample, and logs for them."""

import csv

from tests.support.simulator_logs import FINISHED, banner
from tests.support.traces import folder, kernel, one_warp
from tracefix import api

BASE = 0x7E0000000000
EXIT = "0ff0 ffffffff 0 EXIT 0 0"
FADD = "0030 ffffffff 1 R3 FADD 2 R2 R1 0"


def load(address, stride=4, opcode="LDG.E"):
    return f"0010 ffffffff 1 R2 {opcode} 1 R4 4 1 {address:#x} {stride}"


def store(address, stride=4, opcode="STG.E"):
    return f"0020 ffffffff 0 {opcode} 2 R6 R3 4 1 {address:#x} {stride}"


def local(opcode, word, mask="ffffffff"):
    """An access in which all lanes have the same word of their local memory."""
    access = store if opcode.startswith("ST") else load
    return access(0xFFFC00 + 4 * word, 0, opcode).replace("ffffffff", mask)


def uneven_blocks(busy, heavy=(FADD,) * 40, light=(FADD,), blocks=8):
    """A kernel in which the `busy` thread blocks run `heavy`, and the others `light`."""
    return kernel([[[*(heavy if block in busy else light), EXIT]] for block in range(blocks)])


def launch(name="a", data=0, adds=20, stride=4):
    """A kernel that loads the array with this number, and then computes."""
    work = [FADD] * adds
    return one_warp([load(BASE + (data << 20), stride), *work, EXIT], name=name)


def training(path, steps=20):
    """Steps of three kernels, each of which loads the same data every time."""
    return folder(path, *[launch(name, data) for data, name in enumerate("abc")] * steps)


def rows_of(sample):
    with (sample / "weights.csv").open() as file:
        return list(csv.DictReader(file))


def weights_of(sample):
    """The weight of each kept launch, by its number."""
    return {int(row["file"][7:].partition(".")[0]): float(row["weight"]) for row in rows_of(sample)}


def log_of(traces, cold=(1, 2, 3), options=""):
    """A log in which the kernels with the `cold` numbers miss and take 300 cycles, not 100."""
    text, misses = banner("1.3") + options, 0
    for uid, each in enumerate(api.stats(traces).kernels, 1):
        is_cold = int(each.file[7:].partition(".")[0]) in cold
        misses += 4 * is_cold
        text += (
            f"Processing kernel {traces}/{each.file}\n"
            f"launching kernel name: {each.name} uid: {uid}\n"
            f"Destroy streams for kernel {uid}: size 0\n"
            f"gpu_sim_cycle = {300 if is_cold else 100}\n"
            f"gpu_sim_insn = {each.thread_instructions}\n"
            f"\tL1D_total_cache_accesses = {4 * uid}\n\tL1D_total_cache_misses = {2 * uid}\n"
            f"L2_total_cache_accesses = {4 * uid}\nL2_total_cache_misses = {misses}\n"
        )
    return text + FINISHED
