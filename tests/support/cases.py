"""The `Case` class, and the builders and sample traces that the rule cases share."""

import lzma
import shlex
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from tests.support.traces import VALID, VALID_WARP, kernel, one_warp, raw_kernel
from tracefix.trace.containers import write_container

LIST, K1, K2 = "kernelslist.g", "kernel-1.traceg", "kernel-2.traceg"
BOM = b"\xef\xbb\xbf"
# The options that the checks read, for a Volta GPU with two SMs.
VOLTA = {
    "-gpgpu_n_clusters": "2",
    "-gpgpu_n_cores_per_cluster": "1",
    "-gpgpu_n_mem": "8",
    "-gpgpu_n_sub_partition_per_mchannel": "2",
    "-gpgpu_memory_partition_indexing": "2",
    "-gpgpu_shader_core_pipeline": "2048:32",
    "-gpgpu_shader_registers": "65536",
    "-gpgpu_shmem_size": "98304",
    "-gpgpu_adaptive_cache_config": "1",
    "-gpgpu_shmem_option": "0,8,16,32,64,96",
    "-gpgpu_unified_l1d_size": "128",
    "-gpgpu_perfect_inst_const_cache": "1",
    "-gpgpu_sub_core_model": "1",
    "-gpgpu_num_sched_per_core": "4",
    "-gpgpu_pipeline_widths": "4,4,4,4,4,4,4,4,4,4,8,4,4",
    **{f"-gpgpu_num_{kind}_units": "4" for kind in ("int", "sp", "dp", "sfu")},
    "-ptx_opcode_latency_fp": "4,13,4,5,39",
    "-ptx_opcode_latency_dp": "8,19,8,8,330",
    "-trace_opcode_latency_initiation_int": "2,2",
    "-trace_opcode_latency_initiation_sp": "2,2",
    "-specialized_unit_1": "1,4,4,4,4,BRA",
    "-specialized_unit_2": "1,4,200,4,4,TEX",
    "-specialized_unit_3": "1,4,8,4,4,TENSOR",
}


@dataclass
class Case:
    """A trace folder, and what `check` and `repair` must do with it."""

    rule: str
    what: str
    # By name. A Path stands for a symbolic link to it.
    files: dict
    # Of `rule`'s finding. None for a near miss.
    severity: str | None = "error"
    # The key in `registry.CAUSES` whose words the finding must have.
    cause: str | None = None
    # How the line that the finding points at starts, and its count.
    at: str | None = None
    count: int | None = None
    # The further findings, each as "severity rule".
    also: tuple = ()
    sim: str | None = None
    # What differs from VOLTA. None for no --gpu-config.
    gpu: dict | None = None
    # The flags of the `tracefix repair` that the finding suggests. None if it suggests none.
    fix: str | None = ""
    # The flags to repair with, if not those.
    repair: str | None = None
    # Files as the repair must leave them, after decompression.
    after: dict = field(default_factory=dict)
    # The findings that the repair leaves.
    left: tuple = ()
    folder: str = "traces"
    # Why the case was not run on a simulator, if it was not. See docs/simulators.md.
    not_simulated: str | None = None

    @property
    def id(self):
        return f"{self.rule}: {self.what}"

    @property
    def repair_flags(self):
        flags = self.fix if self.repair is None else self.repair
        return None if flags is None else shlex.split(flags)

    def write(self, parent):
        path = parent / self.folder
        path.mkdir(parents=True)
        for name, content in self.files.items():
            if isinstance(content, Path):
                (path / name).symlink_to(content)
            else:
                (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def gpu_config(self, parent):
        if self.gpu is None:
            return []
        path = parent / "gpgpusim.config"
        path.write_text("".join(f"{key} {value}\n" for key, value in (VOLTA | self.gpu).items()))
        return [path]


def near_miss(rule, what, files, **fields):
    """Return a case that comes close to the rule's fault but must not be reported."""
    return Case(rule, what, files, **{"severity": None, "fix": None, **fields})


def dropped(rule, what, files, **fields):
    """Return a case whose kernel 1 cannot be repaired, and so leaves the kernel list."""
    defaults = {"fix": "--drop-broken", "after": {LIST: f"{K2}\n"}, "left": (UNLISTED,)}
    return Case(rule, what, files, **defaults | fields)


def first(text, name=K1, **others):
    """A folder with that kernel, and a valid one after it."""
    return {name: text, K2: SECOND, LIST: f"{name}\n{K2}\n", **others}


def listed(text, **others):
    """Two valid kernels under that list."""
    return {K1: VALID, K2: SECOND, LIST: text, **others}


def around(*lines, **values):
    """A kernel whose one warp has those lines between a MOV and its EXIT."""
    return one_warp([MOV, *lines, "0f00 ffffffff 0 EXIT 0 0"], **values)


def having(*lines, **values):
    return first(around(*lines, **values))


def swap(text, old, new):
    assert old.encode() in text
    return text.replace(old.encode(), new.encode(), 1)


def edited(old, new, text=None):
    return first(swap(text or VALID, old, new))


def up_to(text, end):
    return text[: text.index(end.encode())]


def xz(text):
    return lzma.compress(text, preset=1)


def with_dictionary(code):
    """A valid kernel in xz, with a dictionary of 256 MiB (32), 1.5 GiB (37) or 4 GiB (40)."""
    data = bytearray(xz(VALID))
    assert data[12:16] == b"\2\0\x21\1"
    data[16] = code
    data[20:24] = zlib.crc32(data[12:20]).to_bytes(4, "little")
    return bytes(data)


def tracez(text):
    with NamedTemporaryFile() as file:
        write_container(file, "tracez", [text])
        file.seek(0)
        return file.read()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


def row(counts):
    return {"stats.csv": f"kernel-1.trace, _Z6vecAddPdS_S_i, 1, 1, 1, 1, 32, 1, 1, 32, {counts}"}


def numbered(lines):
    return [line if "REPLAY_" in line else f"57 {line}" for line in lines]


MOV, LOAD, ADD, STORE, EXIT = VALID_WARP
SECOND, RAW = kernel(number=2), raw_kernel()
TWO_WARPS, THREE_BLOCKS = kernel([[VALID_WARP] * 2]), kernel([[VALID_WARP]] * 3)
EIGHT_LANES = [line.replace("ffffffff", "000000ff") for line in VALID_WARP]
BOTH = f"{K1}\n{K2}\n"
UNLISTED, IDLE_EXIT = "warning unlisted-kernel", "note zero-mask-exit"
AMPERE = {"layout": "5", "binary_version": 80}
HOPPER = {"layout": "6", "binary_version": 90}
LINEINFO = {"layout": "5", "enable_lineinfo": 1}
BARRIER = "0010 ffffffff 0 BAR.SYNC 0 0"
ASYNC_COPY = "0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0000001000 4"
SHARED_HALF = "0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0010000000 4"
START, END = (f"0000 ffffffff 0 REPLAY_{edge} 0 0 0 0" for edge in ("START", "END"))
HOPPER_VALID = kernel(**HOPPER)


def syncs(form, *values):
    sources = " ".join(f"R{number}" for number in range(len(values)))
    groups = " ".join(f"1 {value}" for value in values)
    return f"0310 00000001 0 SYNCS.{form} {len(values)} {sources} 4 2 0x400 0 0 Val {groups} "


TRYWAIT = syncs("PHASECHK.TRANS64.TRYWAIT", "00000000", "00000000")
ARRIVE = syncs("ARRIVE.TRANS64", "00000000", "00000000")
# Each phase of this mbarrier needs one arrival.
INITIALISE = syncs("EXCH.64", "00000000", "7ffff800001ffffe")
PACK = "0010 ffffffff 1 R2 F2FP.PACK_AB 2 R1 R3 0"
UNIFORM = "0010 ffffffff 0 UMOV 0 0"
HALF_AND_SINGLE = [
    f"0{n}0{kind} ffffffff 1 R{n}{kind} {opcode} 2 R0 R1 0"
    for n in range(1, 10)
    for kind, opcode in enumerate(["HADD2", "FADD"])
]
HALF = first(kernel([[[*HALF_AND_SINGLE, EXIT]] * 16]))
TITLE, STALE = "kernel id, kernel mangled name\n", "stale-kernel"
