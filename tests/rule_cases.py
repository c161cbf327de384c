"""A damaged folder for every cause of every rule, and sound folders that come close.

test_rules.py takes each through check, repair and undo. test_simulator.py gives each to the real
simulators.
"""

import gzip
import lzma
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from runs import OTHER_PROCESS

from tracefix.trace.containers import write_container
from traces import POST_EXIT_WARP, SOUND_WARP, header, kernel, one_warp, raw_kernel

LIST, K1, K2 = "kernelslist.g", "kernel-1.traceg", "kernel-2.traceg"
BOM = b"\xef\xbb\xbf"
# The options of the QV100 configuration that decide whether a kernel fits.
VOLTA = {
    "-gpgpu_shader_core_pipeline": "2048:32",
    "-gpgpu_shader_registers": "65536",
    "-gpgpu_shmem_size": "98304",
    "-trace_opcode_latency_initiation_sp": "2,2",
    "-specialized_unit_1": "1,4,4,4,4,BRA",
    "-specialized_unit_2": "1,4,200,4,4,TEX",
    "-specialized_unit_3": "1,4,8,4,4,TENSOR",
}


@dataclass
class Case:
    rule: str
    what: str
    # By name. A Path stands for a symbolic link to it.
    files: dict
    # Of `rule`'s finding. None for a near miss.
    severity: str | None = "error"
    # The key in `symptoms.CAUSES` whose words the finding must have.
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


def near(rule, what, files, **fields):
    return Case(rule, what, files, **{"severity": None, "fix": None, **fields})


def dropped(rule, what, files, **fields):
    """Nothing mends kernel 1, so it leaves the list."""
    cure = {"fix": "--drop-broken", "after": {LIST: f"{K2}\n"}, "left": (UNLISTED,)}
    return Case(rule, what, files, **cure | fields)


def first(text, name=K1, **others):
    """A folder with that kernel, and a sound one after it."""
    return {name: text, K2: SECOND, LIST: f"{name}\n{K2}\n", **others}


def listed(text, **others):
    """Two sound kernels under that list."""
    return {K1: SOUND, K2: SECOND, LIST: text, **others}


def around(*lines, **values):
    """A kernel whose one warp has those lines between a MOV and its EXIT."""
    return one_warp([MOV, *lines, "0f00 ffffffff 0 EXIT 0 0"], **values)


def having(*lines, **values):
    return first(around(*lines, **values))


def swap(text, old, new):
    assert old.encode() in text
    return text.replace(old.encode(), new.encode(), 1)


def edited(old, new, text=None):
    return first(swap(text or SOUND, old, new))


def up_to(text, end):
    return text[: text.index(end.encode())]


def xz(text):
    return lzma.compress(text, preset=1)


def tracez(text):
    with NamedTemporaryFile() as file:
        write_container(file, "tracez", [text])
        file.seek(0)
        return file.read()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


def crlf(text):
    return text.replace(b"\n", b"\r\n")


def row(counts):
    return {"stats.csv": f"kernel-1.trace, _Z6vecAddPdS_S_i, 1, 1, 1, 1, 32, 1, 1, 32, {counts}"}


def numbered(lines):
    return [line if "REPLAY_" in line else f"57 {line}" for line in lines]


def without_clusters(text):
    return b"".join(line for line in text.splitlines(True) if not line.startswith(b"cluster "))


MOV, LOAD, ADD, STORE, EXIT = SOUND_WARP
SOUND, SECOND, RAW = kernel(), kernel(number=2), raw_kernel()
TWO_WARPS, THREE_BLOCKS = kernel([[SOUND_WARP] * 2]), kernel([[SOUND_WARP]] * 3)
EIGHT_LANES = [line.replace("ffffffff", "000000ff") for line in SOUND_WARP]
BOTH, COPY = f"{K1}\n{K2}\n", "MemcpyHtoD,0x00007f0000001000,128\n"
UNLISTED, IDLE_EXIT = "warning unlisted-kernel", "note zero-mask-exit"
AMPERE = {"layout": "5", "binary_version": 80}
HOPPER = {"layout": "6", "binary_version": 90}
LINEINFO = {"layout": "5", "enable_lineinfo": 1}
BARRIER = "0010 ffffffff 0 BAR.SYNC 0 0"
ASYNC_COPY = "0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0000001000 4"
SHARED_HALF = "0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0010000000 4"
GROUP = "0020 ffffffff 0 LDGDEPBAR 0 0"
START, END = (f"0000 ffffffff 0 REPLAY_{edge} 0 0 0 0" for edge in ("START", "END"))
HOPPER_SOUND = kernel(**HOPPER)


def depbar(allowed):
    return f"0030 ffffffff 0 DEPBAR.LE 0 0 {allowed} "


def syncs(form, *values):
    sources = " ".join(f"R{number}" for number in range(len(values)))
    groups = " ".join(f"1 {value}" for value in values)
    return f"0310 00000001 0 SYNCS.{form} {len(values)} {sources} 4 2 0x400 0 0 Val {groups} "


def gmma(size):
    return f"0100 ffffffff 1 R24 HGMMA.{size}.F32 1 R24 1 0 0 0 Val 1 00000000 1 00000000 "


TRYWAIT = syncs("PHASECHK.TRANS64.TRYWAIT", "00000000", "00000000")
ARRIVE = syncs("ARRIVE.TRANS64", "00000000", "00004000")

# fmt: off
EXITS = [
    Case("post-exit", "one lane goes on", first(one_warp(POST_EXIT_WARP)),
         cause="lines-after-exit", at="0010 ffffffff 0 EXIT", count=1,
         after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")}),
    Case("post-exit", "it counts warps", first(kernel([[POST_EXIT_WARP, SOUND_WARP]] * 3)),
         count=3),
    Case("post-exit", "every lane goes on", having("0010 ffffffff 0 EXIT 0 0", ADD, STORE),
         after={K1: around("0010 00000000 0 EXIT 0 0", ADD, STORE)}, left=(IDLE_EXIT,)),
    Case("post-exit", "a lane exits twice", having("0010 0000ffff 0 EXIT 0 0", ADD),
         cause="second-exit", after={K1: around("0010 00000000 0 EXIT 0 0", ADD)},
         left=(IDLE_EXIT,)),
    Case("post-exit", "idle lines at the end",
         first(one_warp([*SOUND_WARP, *["0050 00000000 0 NOP 0 0"] * 3])), after={K1: SOUND}),
    Case("post-exit", "a lane never exits again", first(one_warp(POST_EXIT_WARP[:-1])),
         fix="--salvage",
         after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")}),
    Case("post-exit", "only the second warp needs a new EXIT",
         first(kernel([[POST_EXIT_WARP, POST_EXIT_WARP[:-1]]])), fix="--salvage", count=2),
    Case("post-exit", "the lines are dropped", first(one_warp(POST_EXIT_WARP)),
         repair="--drop-after-exit", after={K1: one_warp(POST_EXIT_WARP[:2])}),
    Case("post-exit", "dropped lanes take their addresses along",
         first(one_warp([
             MOV, "0010 00000005 0 EXIT 0 0",
             "0020 0000000f 0 STG.E 2 R6 R3 4 1 0x7f0000002000 4",
             "0030 0000000b 0 STG.E 2 R6 R3 4 2 0x7f0000002000 8 32",
             "0040 00000003 0 STG.E 2 R6 R3 4 0 0x00007f0000002000 0x00007f0000003000",
             "0050 00000001 0 STG.E 2 R6 R3 4 2 0x7f0000002000",
             "0060 ffffffff 0 EXIT 0 0"], layout="5")),
         repair="--drop-after-exit",
         after={K1: one_warp([
             MOV, "0010 00000005 0 EXIT 0 0",
             "0020 0000000a 0 STG.E 2 R6 R3 4 2 0x7f0000002004 8",
             "0030 0000000a 0 STG.E 2 R6 R3 4 2 0x7f0000002008 32",
             "0040 00000002 0 STG.E 2 R6 R3 4 0 0x00007f0000003000",
             "0050 00000000 0 STG.E 2 R6 R3 4 1 0x0 0",
             "0060 fffffffa 0 EXIT 0 0"], layout="5")}),
    Case("post-exit", "xz stays xz", first(xz(one_warp(POST_EXIT_WARP)), K1 + ".xz"),
         after={K1 + ".xz": swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")}),
    Case("post-exit", "a lane merely appears again",
         first(one_warp([MOV, "0010 00000001 0 EXIT 0 0", ADD, "0030 fffffffe 0 EXIT 0 0"])),
         "warning", "lane-after-exit", fix=None),
    Case("post-exit", "harmless from dev25", first(one_warp(POST_EXIT_WARP)), "note", sim="dev25",
         fix=None),
    Case("post-exit", "the warp then ends at a barrier",
         first(kernel([[[MOV, EXIT, BARRIER], [MOV, LOAD, ADD, EXIT]]])),
         cause="barrier-after-exit", sim="dev25", fix="--sim dev25 --salvage", left=(IDLE_EXIT,)),
    near("post-exit", "lanes leave in turn",
         first(one_warp([MOV, "0010 fffffffe 0 EXIT 0 0", *POST_EXIT_WARP[2:]]))),

    Case("zero-mask-exit", "it counts lines", having(*["0010 00000000 0 EXIT 0 0"] * 2), "note",
         at="0010 00000000", count=2, fix=None),
    near("zero-mask-exit", "other idle lines",
         having("0010 00000000 0 BRA 0 0", "0020 00000000 1 R2 LDG.E 1 R4 4 1 0x0 0")),

    Case("missing-exit", "the last line is gone", first(one_warp(SOUND_WARP[:-1])),
         cause="no-exit", at=STORE, fix="--salvage", after={K1: SOUND}),
    Case("missing-exit", "some lanes are left",
         first(one_warp([MOV, "0010 0000ffff 0 EXIT 0 0"])), fix="--salvage",
         after={K1: one_warp([MOV, "0010 0000ffff 0 EXIT 0 0", "0020 ffff0000 0 EXIT 0 0"])}),
    Case("missing-exit", "a partial warp", first(one_warp(EIGHT_LANES[:-1], threads=8)),
         fix="--salvage", after={K1: one_warp(EIGHT_LANES, threads=8)}),
    Case("missing-exit", "it ends at a barrier",
         first(kernel([[[MOV, BARRIER], [MOV, BARRIER, EXIT]]])), cause="ends-too-soon",
         fix="--salvage"),
    Case("missing-exit", "one line", first(one_warp([MOV])), cause="ends-too-soon",
         fix="--salvage"),
    Case("missing-exit", "an empty warp", first(kernel([[SOUND_WARP, []]])), cause="empty-warp",
         at="warp = 1", fix="--salvage",
         after={K1: kernel([[SOUND_WARP, ["0000 00000000 0 NOP 0 0", "0010" + EXIT[4:]]]])}),
    Case("missing-exit", "a window, with all that the tracer counted",
         first(one_warp(SOUND_WARP[:2]), **row("5,2\n")), fix="--salvage",
         left=("warning stats-mismatch",)),
    *(Case("missing-exit", f"the EXIT is written in layout {layout}",
           first(one_warp(SOUND_WARP[:-1], layout=layout), **row("4,4\n")), fix="--salvage",
           after={K1: kernel(layout=layout)}, left=("warning stats-mismatch",))
      for layout in ("1.2", "4", "5", "5-hopper", "6")),
    dropped("missing-exit", "no warp has a line", first(one_warp([])),
            fix="--drop-broken --salvage"),
    near("missing-exit", "a partial warp exits", first(one_warp(EIGHT_LANES, threads=8))),
    near("missing-exit", "unequal numbers of barriers",
         first(kernel([[[MOV, BARRIER, BARRIER, EXIT], [MOV, BARRIER, EXIT]]]))),

    Case("lone-exit", "on dev25", first(kernel([[SOUND_WARP, [EXIT]]])), cause="lone-exit",
         sim="dev25", fix="--sim dev25",
         after={K1: kernel([[SOUND_WARP, ["0000 00000000 0 NOP 0 0", EXIT]]])}),
    Case("lone-exit", "on any release", first(one_warp([EXIT])), "warning", fix="--sim dev25"),
    near("lone-exit", "two lines", first(one_warp([MOV, EXIT]))),
    near("lone-exit", "on 1.3", first(one_warp([EXIT])), sim="1.3"),
]

CUTS = [
    dropped("truncated-kernel", "empty", first(b""), cause="empty-file"),
    dropped("truncated-kernel", "inside the header", first(up_to(SOUND, "-nregs"))),
    dropped("truncated-kernel", "header only", first(header())),
    dropped("truncated-kernel", "before the first instruction", first(up_to(SOUND, "0000 fff"))),
    Case("truncated-kernel", "inside a line", first(up_to(SOUND, "STG")), cause="cut",
         fix="--salvage", after={K1: one_warp([MOV, LOAD, ADD, "0030 ffffffff 0 EXIT 0 0"])}),
    Case("truncated-kernel", "at the end of a line", first(up_to(SOUND, EXIT)), fix="--salvage",
         after={K1: SOUND}),
    Case("truncated-kernel", "between blocks", first(kernel(grid=(3, 1, 1))), fix="--salvage",
         after={K1: SOUND}),
    Case("truncated-kernel", "between warps", first(up_to(TWO_WARPS, "warp = 1")), fix="--salvage"),
    Case("truncated-kernel", "whole xz of cut text", first(xz(up_to(SOUND, EXIT)), K1 + ".xz"),
         cause="cut-xz", fix="--salvage", after={K1 + ".xz": SOUND}),
    Case("truncated-kernel", "a cut xz stream", first(xz(THREE_BLOCKS)[:-40], K1 + ".xz"),
         fix="--salvage"),
    Case("truncated-kernel", "a cut .tracez",
         first(tracez(HOPPER_SOUND)[:-20], "kernel-1.tracez"), cause="cut-tracez", fix="--salvage"),
    Case("truncated-kernel", "grouped from a cut raw file",
         edited("\n\n\n\n", "\n\n\n", one_warp(SOUND_WARP[:-1])), fix="--salvage"),
    Case("truncated-kernel", "an unfinished statistics row",
         first(one_warp(SOUND_WARP[:-1]), **row("")), fix="--salvage", after={K1: SOUND}),
    Case("truncated-kernel", "the crash tail leaves the list",
         listed(f"{K1}\n{COPY}{K2}\n", **{K2: up_to(SECOND, "STG")}),
         after={LIST: f"{K1}\n", K2: up_to(SECOND, "STG")}, left=(UNLISTED,)),
    Case("truncated-kernel", "its raw file is whole", first(b"", **{"kernel-1.trace": RAW}),
         after={K1: SOUND}),
    Case("truncated-kernel", "a cut raw file", first(up_to(RAW, "STG"), "kernel-1.trace"),
         cause="cut-raw", fix="--salvage", after={LIST: BOTH}),
    Case("truncated-kernel", "after an EXIT that a lane outlives",
         first(up_to(one_warp(POST_EXIT_WARP), "0040")), fix="--salvage",
         after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")}),
    near("truncated-kernel", "an empty line less", edited("\n\n\n\n", "\n\n\n")),
    near("truncated-kernel", "two xz streams",
         first(xz(SOUND[:400]) + xz(SOUND[400:]), K1 + ".xz")),
]

CONTAINERS = [
    dropped("unreadable-file", "a link to nowhere", first(Path("nowhere")), cause="unreadable"),
    near("unreadable-file", "a link to a kernel", first(Path("stored"), stored=SOUND)),

    dropped("bad-container", "corrupt xz", first(flipped(xz(SOUND), 40), K1 + ".xz"),
            cause="corrupt-xz"),
    dropped("bad-container", "a corrupt frame",
            first(tracez(HOPPER_SOUND).replace(b"\x28\xb5\x2f\xfd", b"junk"), "kernel-1.tracez"),
            cause="corrupt-tracez"),
    Case("bad-container", "its raw file is whole",
         first(flipped(xz(SOUND), 40), K1 + ".xz", **{"kernel-1.trace": RAW}),
         after={K1 + ".xz": SOUND}),
    near("bad-container", "a .tracez", first(tracez(HOPPER_SOUND), "kernel-1.tracez")),

    Case("wrong-container", "xz named as text", first(xz(SOUND)), cause="lying-suffix",
         after={LIST: f"{K1}.xz\n{K2}\n", K1 + ".xz": SOUND}),
    Case("wrong-container", "text named as xz", first(SOUND, K1 + ".xz"), cause="misnamed-text",
         after={LIST: BOTH, K1: SOUND}),
    Case("wrong-container", "grouped text named as raw", first(SOUND, "kernel-1.trace"), fix=None),
    Case("wrong-container", "another suffix", first(SOUND, K1 + ".old"), cause="unknown-suffix"),
    Case("wrong-container", "gzip", first(gzip.compress(SOUND)), fix=None),
    near("wrong-container", "xz named as xz", first(xz(SOUND), K1 + ".xz")),

    Case("line-endings", "CR LF", first(crlf(SOUND)), cause="crlf", after={K1: SOUND}),
    Case("line-endings", "CR LF on one instruction", edited(ADD + " \n", ADD + " \r\n"),
         cause="some-crlf", after={K1: SOUND}),
    Case("line-endings", "a byte-order mark", first(BOM + SOUND), cause="marked-kernel",
         after={K1: SOUND}),
    Case("line-endings", "all that Windows does, in xz",
         first(xz(BOM + crlf(THREE_BLOCKS)[:-2]), K1 + ".xz"), after={K1 + ".xz": THREE_BLOCKS}),
    Case("line-endings", "no final newline", first(SOUND[:-1]), cause="no-final-newline",
         after={K1: SOUND}),
    Case("line-endings", "a comment", edited(ADD, "# look here\n" + ADD), cause="stray-line",
         at="# look", after={K1: SOUND}),
    Case("line-endings", "a line of blanks", edited(ADD, " \t\n" + ADD), after={K1: SOUND}),
    Case("line-endings", "CR LF in the list", listed(crlf((COPY + BOTH).encode())),
         cause="crlf-list", after={LIST: COPY + BOTH}),
    Case("line-endings", "a byte-order mark in the list", listed(BOM + BOTH.encode()),
         cause="marked-list", after={LIST: BOTH}),
    Case("line-endings", "among other faults", first(crlf(swap(
             one_warp([f"7 12 {line}" for line in POST_EXIT_WARP]), "insts = 5", "insts = 9"))),
         also=("error bad-instruction", "error post-exit", "error inst-count"),
         after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")}),
    near("line-endings", "an empty line in a warp", edited(ADD, "\n" + ADD)),
    near("line-endings", "a list without a final newline", listed(BOTH[:-1])),
    near("line-endings", "other spacing", edited(ADD + " ", ADD.replace(" ", "  "))),
]

GRAMMAR = [
    dropped("bad-header", "no binary version", first(kernel(binary_version=None)),
            cause="no-version"),
    dropped("bad-header", "no threads", first(kernel(threads=0)), cause="empty-block",
            at="-block dim"),
    dropped("bad-header", "no blocks", first(kernel(grid=(0, 1, 1))), cause="empty-grid",
            at="-grid dim"),
    dropped("bad-header", "no format line", edited("#traces format", "-traces format"),
            cause="no-format-line"),
    dropped("bad-header", "no register count", first(kernel(nregs=None)), cause="unset-value"),
    dropped("bad-header", "a word for a number", first(kernel(shmem="lots")), at="-shmem"),
    dropped("bad-header", "JSON", first('{"kernel": 1}\n')),
    Case("bad-header", "a generic access without base addresses",
         having("0010 ffffffff 1 R2 LD.E 1 R4 4 1 0x7f0000001000 4", shmem_base_addr=None),
         "warning", fix=None),
    near("bad-header", "harmless keys absent, and one unknown",
         first(kernel(kernel_name=None, kernel_id=None, nvbit_version=None, colour="red"))),
    near("bad-header", "the local base below the shared",
         first(kernel(local_mem_base_addr="0x00007f000e000000", cuda_stream_id=2**63))),

    Case("implausible-header", "registers", first(kernel(nregs=300)), "warning", at="-nregs",
         fix=None),
    near("implausible-header", "the most registers", first(kernel(nregs=255))),

    dropped("bad-structure", "no #BEGIN_TB",
            edited("#BEGIN_TB\n\nthread block = 1", "thread block = 1", THREE_BLOCKS),
            cause="outside-block"),
    dropped("bad-structure", "a misspelt marker", edited("#END_TB", "#END_BT", THREE_BLOCKS)),
    dropped("bad-structure", "no #END_TB", edited("#END_TB\n", "", THREE_BLOCKS),
            cause="nested-block"),
    dropped("bad-structure", "no insts line", edited("insts = 5\n", "")),
    dropped("bad-structure", "no thread block line", edited("thread block = 0,0,0\n", ""),
            cause="no-block-id"),
    near("bad-structure", "no empty lines", first(SOUND.replace(b"\n\n", b"\n"))),

    Case("bad-instruction", "the core columns", first(one_warp([f"7 12 {x}" for x in SOUND_WARP])),
         cause="shifted", count=5, after={K1: SOUND}),
    dropped("bad-instruction", "lineinfo that the header denies",
            first(one_warp(numbered(SOUND_WARP), layout="5"))),
    dropped("bad-instruction", "no tracer version", first(kernel(accelsim_tracer_version=None))),
    dropped("bad-instruction", "cut before the opcode", having("0010 ffffffff 1 R2 "),
            at="0010", count=1),
    dropped("bad-instruction", "a short mask", having("0010 fffffff 0 NOP 0 0")),
    dropped("bad-instruction", "no register", having("0010 ffffffff 1 X2 MOV 0 0"),
            cause="bad-register"),
    dropped("bad-instruction", "a lost newline", edited(ADD + " \n", ADD + " "),
            cause="joined-lines"),
    dropped("bad-instruction", "two values in a group",
            having("0010 ffffffff 0 BAR.SYNC 1 R2 0 0 0 Val 2 00000000 00000001 ", **HOPPER),
            cause="bad-values"),
    near("bad-instruction", "a fork's field, and any register number",
         having("0010 ffffffff 1 R300 MOV 0 0 0 STORE_DATA ", layout="5")),
    near("bad-instruction", "a later tracer version",
         first(kernel(layout="5", accelsim_tracer_version=7))),
    near("bad-instruction", "layout 1.2", first(one_warp([
        MOV, "0090 0000000f 1 R2 LDG.E.SYS 1 R2 4 1 0x00007f4c21200000 4", EXIT], layout="1.2"))),
    near("bad-instruction", "layout 3", having(
        "0260 00000001 1 R4 LDG.E.128.SYS 1 R4 16 2 0x7f03b6601a00",
        "0430 00000707 1 R14 LDG.E.CONSTANT.SYS 1 R10 4 2 0x7fa60fe01400 0 0 16 0 0",
        "1f80 00000000 1 R18 LDG.E.CONSTANT.SYS 1 R18 4 1 0x0 0")),
    near("bad-instruction", "layout 4", first(kernel(layout="4", enable_lineinfo=0))),
    near("bad-instruction", "layout 4 with lineinfo and an immediate", first(one_warp(
        numbered([MOV, "0090 0000000f 1 R2 LDG.E 1 R2 4 1 0x7f4c21200000 4", EXIT]),
        accelsim_tracer_version=4, **LINEINFO))),
    near("bad-instruction", "layout 5", having(
        "0040 ffffffff 1 R3 IADD3 2 R3 R255 0 -1 ",
        "00a0 00000005 0 STG.E 2 R2 R5 4 2 0x7f4c21200000 8 0 ", layout="5")),
    near("bad-instruction", "layout 5 of the 2.0 tracer",
         having("0200 ffffffff 0 BAR.SYNC.DEFER_BLOCKING 0 0 1 128 ", layout="5-hopper")),
    near("bad-instruction", "layout 6", having(
        "0010 ffffffff 1 UR4 ULDC.64 0 0 0 0 NoVal ",
        "0310 00000001 1 R255 SYNCS.ARRIVE.TRANS64 2 R255 R3 4 2 0x400 0 0 "
        "Val 1 00000000 1 00000000 1 00004000 ",
        "0340 00000001 0 UTMALDG.2D 0 32 0x00000400 0 96 0 4 0x7f4c21200000 3 32 32 0 0 NoVal ",
        "0350 00000000 0 UTMALDG.2D 0 0 0x0 0 0 0 4 0x0 0 0 0 NoVal ",
        "0360 00000001 0 UBLKCP.S.G 0 16 0x00000400 1 0x0003 16 0 3 1 0x7f4c21200000 7 9 NoVal ",
        "0370 ffffffff 0 BAR.SYNC 1 R2 0 0 0 Val 32 " + "00000001 " * 32,
        "0380 ffffffff 0 MEMBAR.SC.GPU 0 0 0 0 Val ", **HOPPER)),
    near("bad-instruction", "layout 6 with one immediate and no values",
         first(kernel(layout="5", accelsim_tracer_version=6))),

    dropped("bad-addresses", "width 0", having("0010 ffffffff 1 R2 LDG.E 1 R4 0"),
            cause="no-addresses", at="0010"),
    dropped("bad-addresses", "width 0 in an idle line", having("0010 00000000 1 R2 LDG.E 1 R4 0")),
    dropped("bad-addresses", "an unknown mode",
            having("0010 ffffffff 1 R2 LDG.E 1 R4 4 7 0x7f0000001000 4"), cause="address-mode"),
    dropped("bad-addresses", "too few steps",
            having("0010 0000000f 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4"), cause="address-count"),
    dropped("bad-addresses", "one step short, which the immediate hides",
            having("0010 00000007 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4", layout="5")),
    dropped("bad-addresses", "too many steps",
            having("0010 00000003 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4 4 4", layout="5")),
    dropped("bad-addresses", "a stride over a gap",
            having("0010 00000005 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 4", layout="5")),
    dropped("bad-addresses", "an unknown TMA mode", having(
        "0340 00000001 0 UTMALDG.2D 0 32 0x00000400 0 96 0 5 0x7f4c21200000 1", **HOPPER)),
    Case("bad-addresses", "an old tracer's surplus",
         having("0010 00000003 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4 4 4"), "warning", fix=None),
    near("bad-addresses", "every mode", having(
        "0010 00000005 1 R2 LDG.E 1 R4 4 0 0x00007f0000001000 0x00007f0000001008",
        "0020 00000000 1 R2 LDG.E 1 R4 4 0", "0030 00000ff0 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 -4",
        "0040 80000001 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 -4096",
        "0050 ffffffff 1 R2 LDC 1 R4 0", layout="5")),

    Case("null-address", "a global load", having("0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x0 0"),
         cause="null-address", at="0010", fix=None, repair="--drop-broken", left=(UNLISTED,)),
    near("null-address", "shared and idle accesses", having(
        "0010 ffffffff 1 R2 LDS 1 R4 4 1 0x0 0", "0020 00000000 1 R2 LDG.E 1 R4 4 1 0x0 0")),
    near("null-address", "an idle generic load", having("0020 00000000 1 R2 LD.E 1 R4 4 1 0x0 0")),
]

COUNTS = [
    Case("inst-count", "more lines", edited("insts = 5", "insts = 4"), cause="extra-lines",
         at="insts", after={K1: SOUND}),
    Case("inst-count", "a line deleted by hand", edited(ADD + " \n", ""), cause="lacking-lines",
         after={K1: one_warp([MOV, LOAD, STORE, EXIT])}),
    Case("inst-count", "many lines deleted", edited("insts = 5", "insts = 50"), after={K1: SOUND}),
    Case("inst-count", "the EXIT deleted by hand", edited(EXIT + " \n", ""), fix="--salvage",
         also=("error missing-exit",), after={K1: SOUND}),
    near("inst-count", "replay markers count", having(ARRIVE, START, TRYWAIT, END, **HOPPER)),

    Case("block-count", "one lacks in the middle",
         edited("block = 1", "block = 2", kernel([[SOUND_WARP]] * 2, grid=(3, 1, 1))),
         cause="lacking-blocks", at="-grid", fix="--salvage",
         after={K1: kernel([[SOUND_WARP]] * 2)}),
    Case("block-count", "beyond the grid", edited("(3,1,1)", "(1,1,1)", THREE_BLOCKS),
         cause="extra-blocks", count=2, fix="--salvage", after={K1: THREE_BLOCKS}),
    near("block-count", "a grid in three dimensions",
         edited("block = 1,0,0", "block = 0,0,1", kernel([[SOUND_WARP]] * 2, grid=(1, 1, 2)))),

    Case("block-id", "repeated", edited("block = 1", "block = 0", THREE_BLOCKS), "warning",
         "block-id", fix="--salvage", after={K1: THREE_BLOCKS}),
    Case("block-id", "outside the grid, on 2.0", edited("block = 1,0", "block = 1,9", THREE_BLOCKS),
         sim="2.0", fix="--sim 2.0 --salvage", after={K1: THREE_BLOCKS}),
    Case("block-id", "in a raw file", first(RAW + f"9 0 0 0 {MOV} \n".encode(), "kernel-1.trace"),
         cause="raw-id", fix="--salvage", after={K1: SOUND}),
    near("block-id", "in another order",
         edited("block = 0", "block = 1", kernel([[SOUND_WARP]] * 2).replace(b"k = 1", b"k = 0"))),

    Case("warp-id", "one is missing", first(kernel(threads=64)), cause="lacking-warp",
         fix="--salvage"),
    Case("warp-id", "one is missing from a later block",
         first(kernel([[SOUND_WARP] * 2, [SOUND_WARP]])), fix="--salvage"),
    Case("warp-id", "beyond the block", edited("warp = 1", "warp = 900", TWO_WARPS),
         cause="warp-range", at="warp = 900", fix="--salvage"),
    Case("warp-id", "one too many", first(kernel([[SOUND_WARP] * 2], threads=32)), fix="--salvage",
         after={K1: SOUND}),
    Case("warp-id", "repeated in place of another", edited("warp = 1", "warp = 0", TWO_WARPS),
         fix="--salvage"),
    Case("warp-id", "repeated besides",
         edited("warp = 1", "warp = 0", kernel([[SOUND_WARP] * 2], threads=32)),
         cause="repeated-warp", fix="--salvage", after={K1: SOUND}),
    near("warp-id", "in another order",
         edited("warp = 0", "warp = 1", TWO_WARPS.replace(b"warp = 1", b"warp = 0"))),

    Case("lane-range", "a full EXIT in a partial warp",
         first(one_warp([*EIGHT_LANES[:-1], EXIT], threads=8)), cause="absent-lane", at=EXIT,
         fix="--salvage", after={K1: one_warp(EIGHT_LANES, threads=8)}),
    Case("lane-range", "a full load in a partial warp",
         first(one_warp([LOAD, *EIGHT_LANES[2:]], threads=8)), cause="absent-lane-runs",
         fix="--salvage"),
    near("lane-range", "40 threads", first(kernel([[SOUND_WARP, EIGHT_LANES]], threads=40))),

    Case("stats-mismatch", "a line fewer", first(SOUND, **row("6,6\n")), "warning", fix=None),
    near("stats-mismatch", "the same", first(SOUND, **row("5,5\n"))),
    near("stats-mismatch", "LDGSTS is counted twice",
         first(xz(around(ASYNC_COPY, **AMPERE)), K1 + ".xz", **row("4,4\n"))),
]

RAW_FOLDER = {"kernel-1.trace": RAW, "kernelslist": COPY + "kernel-1.trace\n"}
LISTS = [
    Case("missing-list", "the kernels are there", {K1: SOUND, K2: SECOND}, cause="no-list",
         after={LIST: BOTH}),
    Case("missing-list", "the raw list has the copies",
         {K1: SOUND, "kernelslist": COPY + "kernel-1.trace\n"}, after={LIST: f"{COPY}{K1}\n"}),
    Case("missing-list", "an empty folder", {}, fix=None),
    near("missing-list", "a list with a context's names",
         first(SOUND, "kernel-1-ctx_0x55dd.traceg")),

    Case("empty-list", "the kernels are there", listed(""), cause="no-kernels", after={LIST: BOTH}),
    Case("empty-list", "copies only", {LIST: COPY}, cause="only-copies", fix=None),
    near("empty-list", "one kernel, twice", {K1: SOUND, LIST: f"\n{K1}\n\n{K1}\n"}),

    Case("truncated-list", "inside a name", listed(BOTH[:-5]), cause="cut-list",
         after={LIST: BOTH}),
    Case("truncated-list", "before the last letter", listed(BOTH[:-2]), after={LIST: BOTH}),
    Case("truncated-list", "inside the word kernel", listed(f"{K1}\nker"), cause="cut-word",
         after={LIST: BOTH}),
    Case("truncated-list", "inside a copy", listed(f"{K1}\n{COPY[:20]}"), cause="cut-copy",
         after={LIST: BOTH}),
    near("truncated-list", "after the last letter", listed(COPY + BOTH[:-1])),

    Case("not-grouped", "as the tracer left it", RAW_FOLDER, cause="raw",
         after={K1: SOUND, LIST: f"{COPY}{K1}\n"}),
    Case("not-grouped", "the list names a raw file", first(RAW, "kernel-1.trace"),
         after={K1: SOUND, LIST: BOTH}),
    Case("not-grouped", "the list names the raw file of a grouped kernel",
         first(RAW, "kernel-1.trace", **{K1: SOUND}), after={LIST: BOTH}),
    Case("not-grouped", "a raw file renamed", first(RAW), after={K1: SOUND}),
    Case("not-grouped", "the raw lines of layout 6",
         first(raw_kernel(layout="6"), "kernel-1.trace"), after={K1: kernel(layout="6")}),
    near("not-grouped", "raw files were kept", {**RAW_FOLDER, K1: SOUND, LIST: f"{COPY}{K1}\n"}),

    *(Case("bad-list-line", repr(line), listed(f"{line}\n{K2}\n"), cause=cause, after={LIST: BOTH})
      for line, cause in [
          (f"./{K1}", "skipped-line"), (f" {K1}", "skipped-line"), (f'"{K1}"', "skipped-line"),
          (f"/moved/away/{K1}", "skipped-line"), (K1.capitalize(), "skipped-line"),
          (f"{K1} ", "odd-ending"), (f"{K1} # the slow one", "odd-ending"),
          (f"{K1},", "odd-ending"),
      ]),
    Case("bad-list-line", "prose", listed(f"first layer\n{BOTH}"), "warning", fix=None),
    Case("bad-list-line", "UTF-16", listed(BOTH.encode("utf-16")), fix=None),
    near("bad-list-line", "comments and other copies",
         listed(f"# warm-up\n#{K2}\nMemcpyDtoH,0x0,4\n\n{BOTH}")),

    Case("bad-memcpy", "a fourth field", listed(f"{COPY[:-1]},0\n{BOTH}"), cause="copy-fields",
         after={LIST: COPY + BOTH}),
    Case("bad-memcpy", "a leading space", listed(f" {COPY}{BOTH}"), after={LIST: COPY + BOTH}),
    Case("bad-memcpy", "no size", listed(f"MemcpyHtoD,0x1000\n{BOTH}"), fix=None),
    Case("bad-memcpy", "no numbers", listed(f"MemcpyHtoD,here,0\n{BOTH}"), cause="copy-numbers",
         fix=None),
    near("bad-memcpy", "a short address", listed(f"MemcpyHtoD,0x1000,0\n{BOTH}")),

    Case("missing-kernel", "at the end", listed(f"{BOTH}kernel-3.traceg\n"), cause="no-kernel-file",
         after={LIST: BOTH}),
    dropped("missing-kernel", "at the start", {K2: SECOND, LIST: BOTH}, left=()),
    Case("missing-kernel", "unpacked since", listed(f"{K1}.xz\n{K2}\n"), after={LIST: BOTH}),
    Case("missing-kernel", "compressed since", {K1 + ".xz": xz(SOUND), K2: SECOND, LIST: BOTH},
         after={LIST: f"{K1}.xz\n{K2}\n"}),
    Case("missing-kernel", "the only one", {LIST: f"{K1}\n"}, fix=None),
    near("missing-kernel", "a gap in the numbers", first(SOUND, "kernel-7.traceg")),

    Case("unlisted-kernel", "left out", listed(f"{K1}\n"), "warning", fix=None),
    near("unlisted-kernel", "a listed kernel's other container",
         listed(BOTH, **{K1 + ".xz": xz(SOUND)})),

    Case("unsafe-name", "a space in a name", first(SOUND, "kernel-1 copy.traceg"), cause="shell",
         fix=None),
    Case("unsafe-name", "a space in the folder", listed(BOTH), folder="my traces", fix=None),
    near("unsafe-name", "what a shell leaves alone", listed(BOTH), folder="n=4,k_2+x@1.5"),

    Case("unaligned-memcpy", "by 4 bytes", listed(COPY.replace("1000", "1004") + BOTH), "note",
         fix=None),
    near("unaligned-memcpy", "an odd size", listed(COPY.replace("128", "3") + BOTH)),

    Case("huge-memcpy", "4 GiB", listed(f"MemcpyHtoD,0x0000000100000000,{2**32}\n{BOTH}"),
         "warning", "huge-copy", fix="--sim 1.3",
         after={LIST: f"MemcpyHtoD,0x0000000100000000,{2**31}\n"
                      f"MemcpyHtoD,0x0000000180000000,{2**31}\n{BOTH}"}),
    near("huge-memcpy", "just under", listed(f"MemcpyHtoD,0x0,{2**32 - 32}\n{BOTH}")),

    Case("trailing-memcpy", "on any release", listed(BOTH + COPY * 2), "warning", "trailing-copy",
         count=2, fix="--sim 1.3", after={LIST: BOTH}),
    Case("trailing-memcpy", "on dev25", listed(BOTH + COPY), sim="dev25", fix="--sim dev25"),
    near("trailing-memcpy", "on 1.2", listed(BOTH + COPY), sim="1.2"),
    near("trailing-memcpy", "between kernels", listed(f"{K1}\n{COPY}{K2}\n")),
]

PACK = "0010 ffffffff 1 R2 F2FP.PACK_AB 2 R1 R3 0"
UNIFORM = "0010 ffffffff 0 UMOV 0 0"
FIVE_SOURCES = "0010 ffffffff 1 R2 IMAD 5 R1 R3 R4 R5 R6 0"
HALF_AND_SINGLE = [
    f"0{n}0{kind} ffffffff 1 R{n}{kind} {opcode} 2 R0 R1 0"
    for n in range(1, 10) for kind, opcode in enumerate(["HADD2", "FADD"])
]
HALF = first(kernel([[[*HALF_AND_SINGLE, EXIT]] * 16]))
FIT = [
    Case("unsupported-arch", "Ada", first(kernel(binary_version=89)), "warning", "binary-version",
         at="-binary", fix="--relabel 86", after={K1: kernel(binary_version=86)}),
    Case("unsupported-arch", "Hopper on 1.3", first(kernel(binary_version=90)), sim="1.3",
         fix="--sim 1.3 --relabel 86", after={K1: kernel(binary_version=86)}),
    Case("unsupported-arch", "Hopper's own opcodes on 1.3",
         having("0010 ffffffff 0 ELECT 0 0", binary_version=90), sim="1.3", fix=None),
    Case("unsupported-arch", "with a stand-in for Hopper's opcode",
         having("0010 ffffffff 0 ELECT 0 0", binary_version=90), sim="1.3", fix=None,
         repair="--sim 1.3 --relabel 86 --substitute ELECT=NOP",
         after={K1: around("0010 ffffffff 0 NOP 0 0", binary_version=86)}),
    near("unsupported-arch", "Hopper", first(kernel(binary_version=90))),
    near("unsupported-arch", "Ampere on 1.2", first(kernel(binary_version=86)), sim="1.2"),

    Case("unknown-opcode", "F2FP on 1.2", having(PACK, binary_version=75), cause="opcode",
         sim="1.2", at="0010", fix="--sim 1.2 --substitute F2FP=F2F",
         after={K1: around(PACK.replace("F2FP", "F2F"), binary_version=75)}),
    Case("unknown-opcode", "two that nobody knows",
         having("0010 ffffffff 1 R2 FNEW 0 0", "0020 ffffffff 1 R2 INEW.X 0 0"), "warning", count=2,
         fix="--substitute FNEW=FADD --substitute INEW=IADD"),
    dropped("unknown-opcode", "a load that nobody knows",
            having("0010 ffffffff 1 R2 LDNEW 1 R4 4 1 0x7f0000001000 4"), severity="warning",
            fix="--sim 1.2 --drop-broken"),
    Case("unknown-opcode", "LDGSTS on 1.2", having(ASYNC_COPY, **AMPERE), cause="ldgsts", sim="1.2",
         fix="--sim 1.2 --substitute LDGSTS=STS"),
    dropped("unknown-opcode", "a Kepler load without a memory space",
            first(one_warp([MOV, "0010 ffffffff 1 R2 LDSLK 1 R4 4 1 0x10 4", EXIT],
                           binary_version=35)),
            cause="unmodelled", sim="1.3", fix="--sim 1.3 --drop-broken"),
    near("unknown-opcode", "F2FP on 1.3", having(PACK, binary_version=75), sim="1.3"),
    near("unknown-opcode", "an idle LDGSTS on 1.2",
         having("0010 00000000 0 LDGSTS.E 2 R2 R4 4 1 0x0 0", **AMPERE), sim="1.2"),

    Case("unsupported-format", "xz on 1.2", first(xz(SOUND), K1 + ".xz"), cause="xz", sim="1.2",
         fix="--sim 1.2", after={K1: SOUND, LIST: BOTH}),
    Case("unsupported-format", "lineinfo on 1.2", first(one_warp(numbered(SOUND_WARP), **LINEINFO)),
         cause="lineinfo", sim="1.2", fix="--sim 1.2",
         after={K1: kernel(layout="5", enable_lineinfo=0)}),
    Case("unsupported-format", "cluster lines on 1.3", first(kernel(layout="6")),
         cause="cluster-lines", sim="1.3", at="cluster id", fix="--sim 1.3",
         after={K1: without_clusters(kernel(layout="6"))}),
    Case("unsupported-format", ".tracez on 1.3",
         first(tracez(kernel(layout="6")), "kernel-1.tracez"),
         cause="tracez", sim="1.3", fix="--sim 1.3",
         after={K1 + ".xz": without_clusters(kernel(layout="6"))}),
    Case("unsupported-format", "all at once on 1.2", first(tracez(one_warp(
             numbered([MOV, START, "0010 ffffffff 1 R2 MOV 1 UR4 0", END, EXIT]), layout="6",
             enable_lineinfo=1)), "kernel-1.tracez"), sim="1.2", fix="--sim 1.2",
         after={K1: without_clusters(one_warp(
             [MOV, "0010 ffffffff 1 R2 MOV 0 0", EXIT], layout="6", enable_lineinfo=0))}),
    Case("unsupported-format", "replay markers on dev25",
         first(without_clusters(around(START, ADD, END, layout="6"))), cause="replay-marker",
         sim="dev25", fix="--sim dev25", after={K1: without_clusters(around(ADD, layout="6"))}),
    Case("unsupported-format", "a UR operand on 1.3",
         first(without_clusters(around("0010 ffffffff 1 R2 IADD3 2 UR4 R1 0", layout="6"))),
         cause="special-register", sim="1.3", fix="--sim 1.3",
         after={K1: without_clusters(around("0010 ffffffff 1 R2 IADD3 1 R1 0", layout="6"))}),
    Case("unsupported-format", "replay markers among lineinfo",
         first(one_warp(numbered([ARRIVE, START, TRYWAIT, END, EXIT]), enable_lineinfo=1,
               **HOPPER)),
         "warning", "marker-without-line", fix="--sim 2.0",
         after={K1: one_warp([ARRIVE, START, TRYWAIT, END, EXIT], enable_lineinfo=0, **HOPPER)}),
    Case("unsupported-format", "SYNCS without values",
         having("0310 00000001 0 SYNCS.ARRIVE.TRANS64 2 R0 R1 4 2 0x400", **HOPPER), "warning",
         "no-values", fix=None),
    Case("unsupported-format", "GMMA without its commit flag",
         having("0100 ffffffff 1 R24 HGMMA.64x64x16.F32 1 R24 0", layout="5", binary_version=90),
         cause="old-hopper-line", sim="2.0", fix=None),
    near("unsupported-format", "xz and lineinfo on 1.3",
         first(xz(one_warp(numbered(SOUND_WARP), **LINEINFO)), K1 + ".xz"), sim="1.3"),
    near("unsupported-format", "immediates on 1.2", first(kernel(layout="5")), sim="1.2"),

    *(Case("unsupported-variant", what, having(line, **HOPPER), cause=cause, sim="2.0", fix=None)
      for what, cause, line in [
          ("SYNCS", "syncs-form", syncs("CCTL.IV", "00000000")),
          ("an arrival", "arrive-form", syncs("ARRIVE.TRANS64.NEW", "00000000", "00000000")),
          ("one source", "syncs-operand", syncs("ARRIVE.TRANS64", "00000000")),
          ("no addresses", "syncs-operand", "0010 ffffffff 0 ARRIVES.LDGSTSBAR.64.TRANSCNT 0 0"),
          ("two thread counts", "unmirrored", syncs("EXCH.64", "00000000", "0000100000000002")),
          ("a GMMA size", "gmma-shape", gmma("64x48x16")),
          ("no GMMA size", "gmma-shape", gmma("SP")),
      ]),
    near("unsupported-variant", "the modelled forms", having(
        syncs("EXCH.64", "00000000", "0000080000000002"), ARRIVE, TRYWAIT,
        syncs("ARRIVE.TRANS64.A1T0", "00000000"), gmma("64x56x16"), gmma("64x192x16"),
        "0010 ffffffff 0 ARRIVES.LDGSTSBAR.64 0 0", **HOPPER), sim="2.0"),

    Case("too-many-operands", "five sources", having(FIVE_SOURCES), "warning", "sources",
         fix="--sim 1.2 --salvage", after={K1: around("0010 ffffffff 1 R2 IMAD 4 R1 R3 R4 R5 0")}),
    Case("too-many-operands", "one of them is the zero register",
         having(FIVE_SOURCES.replace("R3", "R255")), sim="1.3", fix="--sim 1.3 --salvage",
         repair="--sim 1.3", after={K1: around("0010 ffffffff 1 R2 IMAD 4 R1 R4 R5 R6 0")}),
    Case("too-many-operands", "two destinations", having("0010 ffffffff 2 R2 R3 IMAD 1 R1 0"),
         cause="destinations", sim="dev25", fix="--sim dev25 --salvage"),
    near("too-many-operands", "four sources", having("0010 ffffffff 1 R2 IMAD 4 R1 R3 R4 R5 0")),

    Case("misaligned-access", "a local word", having("0010 00000001 1 R2 LDL 1 R1 4 2 0xfffc02"),
         "warning", "local-alignment", fix="--sim 1.2 --salvage",
         after={K1: around("0010 00000001 1 R2 LDL 1 R1 4 2 0xfffc00")}),
    Case("misaligned-access", "a signed local byte",
         having("0010 00000001 1 R2 LDL.S8 1 R1 4 2 0xfffc01"), sim="1.3", fix="--sim 1.3"),
    Case("misaligned-access", "a generic store to local memory",
         having("0010 00000001 0 ST.E 2 R1 R2 4 2 0x7f0012000002"), sim="1.2",
         fix="--sim 1.2 --salvage"),
    Case("misaligned-access", "an atomic across segments",
         having("0010 00000001 1 R2 ATOMG.E.ADD.64 1 R1 8 2 0x7f000000101c"),
         cause="atomic-alignment", sim="1.3", fix="--sim 1.3 --salvage"),
    near("misaligned-access", "what the simulator takes", having(
        "0010 00000001 1 R2 LDL.U8 1 R1 1 2 0xfffc03",
        "0020 00000001 1 R2 LDL.U16 1 R1 2 2 0xfffc02",
        "0030 00000001 1 R2 LDG.E 1 R1 4 2 0x7f000000101e",
        "0040 00000001 1 R2 ATOMG.E.ADD.64 1 R1 8 2 0x7f0000001018")),

    Case("barrier-id", "a count in the id's place", having(BARRIER + " 128 ", layout="5"),
         "warning", "barrier-id", fix=None),
    Case("barrier-id", "16", having(BARRIER + " 16 0 Val ", **HOPPER), sim="2.0", fix=None),
    Case("barrier-id", "from a register",
         having("0010 ffffffff 1 R2 BAR.SYNC 0 0 64 0 Val 1 00000010 ", **HOPPER), sim="2.0",
         fix=None),
    near("barrier-id", "15, an idle line, and a count beside a register", having(
        BARRIER + " 15 128 Val ", "0020 00000000 0 BAR.SYNC 0 0 99 0 Val ",
        "0030 ffffffff 1 R2 BAR.SYNC 0 0 64 0 Val 1 00000001 ", **HOPPER), sim="2.0"),

    Case("depbar-range", "one more than the groups", having(GROUP, depbar(2), **AMPERE), "warning",
         "depbar", at="0030", fix="--sim 1.3", after={K1: around(GROUP, depbar(1), **AMPERE)}),
    Case("depbar-range", "no groups", having(depbar(1), **AMPERE), sim="dev25", fix="--sim dev25",
         after={K1: around(depbar(0), **AMPERE)}),
    near("depbar-range", "as many as the groups",
         having(depbar(0), GROUP, depbar(1), GROUP, depbar(2), depbar(0), **AMPERE),
         sim="1.3"),

    Case("doubled-ldgsts", "both lines", having(SHARED_HALF, ASYNC_COPY, **AMPERE),
         cause="doubled-ldgsts", sim="1.3", fix="--sim 1.3",
         after={K1: around(ASYNC_COPY, **AMPERE)}),
    near("doubled-ldgsts", "two instructions",
         having(ASYNC_COPY, "0020" + ASYNC_COPY[4:], **AMPERE),
         sim="1.3"),

    Case("missing-trywait", "an empty region", having(ARRIVE, START, END, **HOPPER), "warning",
         "no-trywait", fix=None),
    near("missing-trywait", "a region left open", having(ARRIVE, START, TRYWAIT, **HOPPER)),
    near("missing-trywait", "an end without a start", having(END, **HOPPER)),

    Case("does-not-fit", "threads", first(TWO_WARPS), cause="block-size", at="-block dim", fix=None,
         gpu={"-gpgpu_shader_core_pipeline": "32:32"}),
    Case("does-not-fit", "registers, in fours", first(kernel([[SOUND_WARP] * 28], nregs=73)),
         cause="resources", at="-nregs", gpu={}, fix=None),
    Case("does-not-fit", "shared memory", first(kernel(shmem=98305)), at="-shmem", gpu={},
         fix=None),
    Case("does-not-fit", "Turing code on Volta", having(UNIFORM, binary_version=75),
         cause="absent-unit", gpu={}, fix=None),
    Case("does-not-fit", "a unit with no copies", having("0010 ffffffff 1 R2 HMMA.884 1 R1 0"),
         cause="empty-unit", gpu={"-specialized_unit_3": "1,0,8,4,4,TENSOR"}, fix=None),
    Case("does-not-fit", "half of an interval of 1", HALF, cause="half-interval", sim="1.2",
         gpu={"-trace_opcode_latency_initiation_sp": "2,1"}, fix=None),
    Case("does-not-fit", "a copy among concurrent kernels", listed(f"{K1}\n{COPY}{K2}\n"),
         "warning", "concurrent-copy", gpu={"-gpgpu_concurrent_kernel_sm": "1"}, fix=None),
    near("does-not-fit", "all that a core has",
         first(kernel([[SOUND_WARP] * 32], nregs=64, shmem=98304)), gpu={}),
    near("does-not-fit", "a copy before the kernels", {K1: SOUND, LIST: COPY + K1},
         gpu={"-gpgpu_concurrent_kernel_sm": "1"}),
    near("does-not-fit", "half of an interval of 2", HALF, gpu={}),
]

LONGER = [[[MOV, *SOUND_WARP]]]
OTHER_COPY = "MemcpyHtoD,0x00007e0000001000,128\n"
TITLE, STALE = "kernel id, kernel mangled name\n", "stale-kernel"


def two_contexts(second_title):
    files = {}
    for context, title in (("a0", TITLE), ("b0", second_title)):
        name = LIST if context == "a0" else f"kernelslist_ctx_0x{context}.g"
        stem = f"kernel-1-ctx_0x{context}"
        statistics = title + row("5,5\n")["stats.csv"].replace("kernel-1", stem)
        files |= {f"{stem}.traceg": SOUND, name: f"{stem}.traceg\n",
                  f"stats_ctx_0x{context}": statistics}
    return files


def third_row(counts):
    return {"stats.csv": row(counts)["stats.csv"].replace("kernel-1", "kernel-3")}


RUNS = [
    Case(STALE, "the raw file has another base address",
         first(SOUND, **{"kernel-1.trace": raw_kernel(**OTHER_PROCESS)}), cause="other-run",
         after={K1: kernel(**OTHER_PROCESS), LIST: f"{K1}\n"}, left=(UNLISTED,)),
    Case(STALE, "the raw file has more lines",
         first(SOUND, **{"kernel-1.trace": raw_kernel(LONGER)}), after={K1: kernel(LONGER)}),
    Case(STALE, "the raw file has another grid",
         first(SOUND, **{"kernel-1.trace": raw_kernel([[SOUND_WARP]] * 3)}),
         after={K1: THREE_BLOCKS}),
    Case(STALE, "the row names another kernel",
         first(kernel(name="_Z5otherv"), **row("5,5\n")), fix=None),
    Case(STALE, "the later run has fewer kernels",
         first(SOUND, kernelslist="kernel-1.trace\n", **row("5,5\n")), after={LIST: f"{K1}\n"},
         left=(UNLISTED,)),
    Case(STALE, "the raw list has other memcpys",
         listed(COPY + BOTH, kernelslist=f"{OTHER_COPY}kernel-1.trace\nkernel-2.trace\n"),
         at="MemcpyHtoD", after={LIST: OTHER_COPY + BOTH}),
    Case(STALE, "the raw file has other addresses",
         first(SOUND, **{"kernel-1.trace": RAW.replace(b"0x7f000000", b"0x7e000000")}),
         after={K1: SOUND.replace(b"0x7f000000", b"0x7e000000")}),
    Case(STALE, "the later run died before its first kernel",
         {K1: SOUND, LIST: K1, "kernelslist": COPY, "stats.csv": TITLE}, fix=None),
    near(STALE, "its own raw file was truncated later, and there is no row",
         first(SOUND, **{"kernel-1.trace": RAW[:-70]})),
    near(STALE, "the raw file is its own", first(SOUND, **{"kernel-1.trace": RAW})),
    near(STALE, "the lines after an EXIT were dropped",
         first(one_warp(POST_EXIT_WARP[:2]), **{"kernel-1.trace": raw_kernel([[POST_EXIT_WARP]])})),
    near(STALE, "it was relabelled",
         first(SOUND, **{"kernel-1.trace": raw_kernel(binary_version=90)})),
    near(STALE, "its own raw file was truncated later",
         first(SOUND, **{"kernel-1.trace": RAW[:-70]}, **row("5,5\n"))),
    near(STALE, "the raw list was shortened on purpose",
         first(SOUND, kernelslist="kernel-1.trace\n")),
    near(STALE, "a memcpy was aligned",
         listed(COPY + BOTH, kernelslist="MemcpyHtoD,0x7f0000001004,8\nkernel-1.trace\n")),

    Case("several-runs", "two statistics files with a title row", two_contexts(TITLE), "warning",
         fix=None),
    near("several-runs", "two contexts of one run", two_contexts("")),

    Case("lost-kernel", "a traced kernel", listed(BOTH, **third_row("5,5\n")), "warning", fix=None),
    near("lost-kernel", "a kernel outside the traced range", listed(BOTH, **third_row("0,0\n"))),
]
# fmt: on

CASES = [*EXITS, *CUTS, *CONTAINERS, *GRAMMAR, *COUNTS, *LISTS, *FIT, *RUNS]
