"""Small traces, laid out as upstream's tools lay them out."""

import hashlib
import lzma
import re
from pathlib import Path

from tracefix.trace.containers import open_stream

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
SHARED_TRACES = ROOT.parent / "shared" / "traces"

FORMAT_START = (
    "#traces format = [line_num] PC mask dest_num [reg_dests] opcode src_num [reg_srcs] "
    "mem_width [adrrescompress?] [mem_addresses]"
)
# For each layout: the tracer version, the end of the format line, and the end of an instruction.
LAYOUTS = {
    "1.2": ("1.2", "", ""),
    "3": ("3", "", ""),
    "4": ("4", "", ""),
    "5": ("5", " immediate", "0 "),
    "5-hopper": ("5", " immediate1 immediate2", "0 0 "),
    "6": ("6", " immediate1 immediate2 Val|NoVal [src_valX_num] [src_valX] ...", "0 0 NoVal "),
}
# Instruction lines are given without their tail. One that ends in a space is taken as it is.
# It has each address mode, partial masks and a negative step.
VARIED_WARP = [
    "0000 ffffffff 1 R1 MOV 0 0",
    "0010 0000000f 1 R2 LDG.E 1 R4 4 2 0x7f000000100c -4 -4 -4",
    "0020 00000003 1 R3 LDG.E 1 R2 4 0 0x00007f0000001000 0x00007f00000010a0",
    "0030 00000000 0 STG.E 2 R6 R3 4 1 0x0 0",
    "0040 000000ff 0 EXIT 0 0",
    "0050 ffffff00 0 EXIT 0 0",
]
VALID_WARP = [
    "0000 ffffffff 1 R1 MOV 0 0",
    "0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 4",
    "0020 ffffffff 1 R3 FADD 2 R2 R1 0",
    "0030 ffffffff 0 STG.E 2 R6 R3 4 1 0x7f0000002000 4",
    "0040 ffffffff 0 EXIT 0 0",
]
POST_EXIT_WARP = [
    "0000 ffffffff 1 R1 MOV 0 0",
    "0010 ffffffff 0 EXIT 0 0",
    "0020 00000001 1 R3 FADD 2 R2 R1 0",
    "0030 00000001 0 STG.E 2 R6 R3 4 2 0x7f0000002000",
    "0040 00000001 0 EXIT 0 0",
]
MEMCPY = "MemcpyHtoD,0x00007f0000001000,128\n"


def header(grid=(1, 1, 1), threads=32, layout="3", name="_Z6vecAddPdS_S_i", number=1, **values):
    """Other keys are given with underscores: binary_version=86. None leaves a key out."""
    version, ending, _ = LAYOUTS[layout]
    keys = {
        "kernel name": name,
        "kernel id": number,
        "grid dim": "({},{},{})".format(*grid),
        "block dim": f"({threads},1,1)",
        "shmem": 0,
        "nregs": 16,
        "binary version": 70,
        "cuda stream id": 0,
        "shmem base_addr": "0x00007f0010000000",
        "local mem base_addr": "0x00007f0012000000",
        "nvbit version": "1.5.5",
        "accelsim tracer version": version,
    }
    for key, value in values.items():
        keys[key.replace("_", " ").replace("base addr", "base_addr")] = value
    lines = [f"-{key} = {value}\n" for key, value in keys.items() if value is not None]
    return "".join(lines) + f"\n{FORMAT_START}{ending}\n\n"


def _with_tail(line, layout):
    return line if line.endswith(" ") or "REPLAY_" in line else f"{line} {LAYOUTS[layout][2]}"


def _shape(blocks, values):
    return {"grid": (len(blocks), 1, 1), "threads": 32 * len(blocks[0]), **values}


def kernel(blocks=((VALID_WARP,),), layout="3", **values):
    """A grouped kernel from blocks of warps of lines. The grid and block follow from them."""
    hopper = layout in ("5-hopper", "6")
    text = header(layout=layout, **_shape(blocks, values)) + ("" if hopper else "\n")
    for x, warps in enumerate(blocks):
        text += f"\n#BEGIN_TB\n\nthread block = {x},0,0\n"
        text += "cluster id = 0,0,0\ncluster cta = 0,0,0\ncluster rank = 0\n" * hopper
        for number, lines in enumerate(warps):
            prefix = f"{x} 0 0 {number} " if layout == "1.2" else ""
            text += f"\nwarp = {number}\ninsts = {len(lines)}\n"
            text += "".join(f"{prefix}{_with_tail(line, layout)}\n" for line in lines)
        text += "\n#END_TB\n"
    return text.encode()


def one_warp(lines, **values):
    return kernel([[lines]], **values)


FAULTY, VALID = one_warp(POST_EXIT_WARP), one_warp(VALID_WARP)


def raw_kernel(blocks=((VALID_WARP,),), layout="3", order=None, **values):
    """The same kernel as the tracer writes it. `order` names the (block, warp) of each line;
    by default the warps take turns."""
    cluster = "0 0 0 0 0 0 0 " if layout in ("5-hopper", "6") else ""
    warps = {(x, w): lines for x, block in enumerate(blocks) for w, lines in enumerate(block)}
    if order is None:
        longest = max(map(len, warps.values()))
        order = [key for turn in range(longest) for key in warps if turn < len(warps[key])]
    unread = {key: iter(lines) for key, lines in warps.items()}
    body = (f"{x} 0 0 {w} {cluster}{_with_tail(next(unread[x, w]), layout)}\n" for x, w in order)
    return (header(layout=layout, **_shape(blocks, values)) + "".join(body)).encode()


def folder(path, *kernels, suffix=".traceg", listing=None):
    """kernel-1, kernel-2 and so on, with their list. The suffix decides on xz, and on raw."""
    path.mkdir(parents=True, exist_ok=True)
    names = [f"kernel-{number}{suffix}" for number in range(1, len(kernels) + 1)]
    for name, text in zip(names, kernels, strict=True):
        (path / name).write_bytes(lzma.compress(text, preset=1) if name.endswith(".xz") else text)
    list_name = "kernelslist" if suffix in (".trace", ".trace.xz") else "kernelslist.g"
    lines = "".join(f"{name}\n" for name in names) if listing is None else listing
    (path / list_name).write_bytes(lines.encode())
    return path


def text_of(path):
    data = path.read_bytes()
    return lzma.decompress(data) if path.suffix == ".xz" else data


def without_marks(text):
    """A kernel's text without the header line in which a repair notes what it altered."""
    return re.sub(rb"(?m)^-tracefix changes = .*\n", b"", text)


def decoded(path):
    """The text of a kernel in any container, as tracefix reads it."""
    with open_stream(path) as stream:
        return b"".join(stream.chunks())


def listed_kernels(folder):
    return [line for line in (folder / "kernelslist.g").read_text().split() if line[0] == "k"]


def snapshot(path, backups=False):
    """Every file below a folder, by a digest of its bytes."""
    return {
        str(file.relative_to(path)): hashlib.sha1(file.read_bytes()).hexdigest()
        for file in sorted(path.rglob("*"))
        if file.is_file() and (backups or ".tracefix" not in file.parts)
    }


def rules_of(report, severity="error"):
    return [finding.rule for finding in report.findings if finding.severity == severity]
