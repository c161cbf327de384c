"""Large inputs, tiled from the blocks of real kernels."""

import lzma
import math
import os
import random
import re
from itertools import count, cycle, islice

RESIDENT_WARPS = 4096
ADDRESS_HEAD = re.compile(rb"0x(0000)?7f[0-9a-f]{4}")
SMALL_KERNEL = """\
-kernel name = k
-kernel id = 1
-grid dim = (1,1,1)
-block dim = (32,1,1)
-shmem = 0
-nregs = 16
-binary version = 70
-cuda stream id = 0
-shmem base_addr = 0x00007f0010000000
-local mem base_addr = 0x00007f0012000000
-nvbit version = 1.5.5
-accelsim tracer version = 3

#traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width

#BEGIN_TB

thread block = 0,0,0

warp = 0
insts = 2
0000 ffffffff 1 R1 MOV 0 0
0010 ffffffff 0 EXIT 0 0

#END_TB
"""


def read_kernel(path):
    """The header, and each block from its first warp on."""
    data = path.read_bytes()
    text = lzma.decompress(data) if path.suffix == ".xz" else data
    header, *blocks = text.split(b"\n#BEGIN_TB\n")
    return header, [block[block.index(b"\nwarp = ") :] for block in blocks]


def with_grid(header, blocks):
    return re.sub(rb"grid dim = .*", b"grid dim = (%d,1,1)" % blocks, header)


def listed(folder, *names, list_name="kernelslist.g"):
    folder.mkdir(exist_ok=True)
    (folder / list_name).write_text("".join(f"{name}\n" for name in names))
    return folder / names[0]


def tiles(source, size):
    """A kernel of about that size. Addresses move from tile to tile, as they would on a GPU."""
    header, blocks = read_kernel(source)
    total = max(size * len(blocks) // sum(map(len, blocks)), 1)
    copies = max(min(16, (8 << 20) // sum(map(len, blocks))), 1)
    moved = [
        ADDRESS_HEAD.sub(rb"0x\g<1>7f%04x" % (shift * 977), block)
        for shift in range(1, copies + 1)
        for block in blocks
    ]
    yield with_grid(header, total)
    for number, block in zip(range(total), cycle(moved)):
        yield b"\n#BEGIN_TB\n\nthread block = %d,0,0\n" % number + block


def tiled(folder, source, size):
    with listed(folder, "kernel-1.traceg").open("wb") as file:
        file.writelines(tiles(source, size))
    return folder


def copies(kernels, size):
    """The number of files that repeat all of these kernels to at least that size."""
    return len(kernels) * math.ceil(size / sum(path.stat().st_size for path in kernels))


def repeated(folder, kernels, files, copy=os.link):
    """Whole kernels, again and again under new names."""
    names = [f"kernel-{number}{kernels[0].suffix}" for number in range(1, files + 1)]
    listed(folder, *names)
    for name, original in zip(names, cycle(kernels)):
        copy(original, folder / name)
    return folder


def long_list(folder, memcpys):
    lines = (
        f"MemcpyHtoD,0x{0x7F0000000000 + 4096 * number:016x},4096" for number in range(memcpys)
    )
    listed(folder, *lines, "kernel-1.traceg")
    (folder / "kernel-1.traceg").write_text(SMALL_KERNEL)
    return folder


def one_warp_blocks(folder, lines, size):
    """A kernel in which each block is one warp, with that many different lines."""
    forms = cycle(
        [
            "1 R{0} IMAD 3 R{1} R2 R3 0",
            "1 R{0} LDG.E 1 R{1} 4 1 0x7f0000{2:06x} 4",
            "1 R{0} FFMA 3 R{1} R4 R5 0",
            "0 ISETP.GE.AND 2 R{0} R{1} 0",
        ]
    )
    text = "".join(
        f"{16 * pc:04x} ffffffff {form.format(6 + pc % 9, 6 + pc % 7, 128 * pc)} \n"
        for pc, form in zip(range(lines - 1), forms, strict=False)
    )
    warp = f"\nwarp = 0\ninsts = {lines}\n{text}{16 * (lines - 1):04x} ffffffff 0 EXIT 0 0 \n"
    blocks = max(size // len(warp), 1)
    header = SMALL_KERNEL.partition("\n#BEGIN_TB")[0].encode()
    with listed(folder, "kernel-1.traceg").open("w") as file:
        file.write(with_grid(header, blocks).decode())
        for number in range(blocks):
            file.write(f"\n#BEGIN_TB\n\nthread block = {number},0,0\n{warp}\n#END_TB\n")
    return folder


def raw_tiles(source, size, resident_blocks):
    """As a GPU writes it: thousands of warps take turns, and a block enters as others leave."""
    header, blocks = read_kernel(source)
    warps = [
        [text.split(b"\n\n")[0].splitlines(keepends=True)[2:] for text in _warps_of(block)]
        for block in blocks
    ]
    for lines in (lines for block in warps for lines in block):
        lines[-1] = lines[-1].rstrip(b"\n") + b"\n"
        lines[:] = [copy for line in lines for copy in [line] * (1 + (b" LDGSTS" in line))]
    wave = list(islice(cycle(warps), resident_blocks or max(RESIDENT_WARPS // len(warps[0]), 1)))
    while len(wave) > 1 and sum(len(lines) for block in wave for lines in block) > 2_000_000:
        del wave[len(wave) // 2 :]
    # One shuffled wave is the pattern of all: its block numbers get the wave's number in front.
    turns = [(b, w) for b, block in enumerate(wave) for w, lines in enumerate(block) for _ in lines]
    random.Random(0).shuffle(turns)
    unread = {(b, w): iter(lines) for b, block in enumerate(wave) for w, lines in enumerate(block)}
    pattern = b"".join(b"%d @ 0 %d %b" % (b, w, next(unread[b, w])) for b, w in turns)
    waves = max(size // len(pattern), 1)
    grid = b"grid dim = (%d,%d,1)" % (len(wave), waves)
    yield re.sub(rb"grid dim = .*", grid, header).rstrip(b"\n") + b"\n\n"
    for number in range(waves):
        yield pattern.replace(b"@", b"%d" % number)


def _warps_of(block):
    return [b"warp = " + text for text in block.split(b"\nwarp = ")[1:]]


def raw(folder, source, size, resident_blocks=None):
    with listed(folder, "kernel-1.trace", list_name="kernelslist").open("wb") as file:
        file.writelines(raw_tiles(source, size, resident_blocks))
    return folder


def faulty(folder, source, warps, lines):
    """Warps of one real line, again and again, in which lane 0 goes on after the EXIT."""
    header, blocks = read_kernel(source)
    header = re.sub(rb"block dim = .*", b"block dim = (32,1,1)", with_grid(header, warps))
    # Not the kernel's entry, since that after an EXIT is the sign of a CUDA graph.
    first = blocks[0].split(b"\n")[4] + b"\n"
    exit_line = next(line for line in blocks[0].split(b"\n") if b" EXIT " in line) + b"\n"

    def for_lanes(line, mask):
        return re.sub(rb" [0-9a-f]{8} ", b" %08x " % mask, line, count=1)

    ending = for_lanes(exit_line, 2**32 - 1) + for_lanes(first, 1) + for_lanes(exit_line, 1)
    with listed(folder, "kernel-1.traceg").open("wb") as file:
        file.write(header)
        for number in islice(count(), warps):
            file.write(b"\n#BEGIN_TB\n\nthread block = %d,0,0\n\nwarp = 0\n" % number)
            file.write(b"insts = %d\n" % lines)
            for done in range(0, lines - 3, 100_000):
                file.write(first * min(100_000, lines - 3 - done))
            file.write(ending + b"\n#END_TB\n")
    return folder


def made_up_statistics():
    """As many bytes as follow each kernel on a QV100, in a few repeated lines: about 125 kB."""
    cache = "Access = 5120, Miss = 1280, Miss_rate = 0.250, Pending_hits = 0, Reservation_fails = 0"
    lines = [f"\tL1D_cache_core[{core}]: {cache}" for core in range(80)]
    lines += [f"dram[{channel % 32}]: " + "       128" * 16 for channel in range(256)]
    for channel in range(32):
        lines += [f"Memory Partition {channel}: ", "bk0: 12a 5310i " * 16, "-" * 72]
        lines += [f"Row_Buffer_Locality_{number} = 0.937500" for number in range(48)]
    lines += [f"L2_cache_bank[{bank}]: {cache}" for bank in range(64)]
    return "\n".join(lines) + "\n"


def long_run(folder, size, statistics):
    """A run's folder with a log of that size, in which one small kernel is launched many times."""
    path = "./traces/kernel-1.traceg"
    echo = "".join(line for line in SMALL_KERNEL.splitlines(True) if line.startswith("-"))
    launches = size // (len(statistics) + len(echo))
    folder.mkdir()
    kernel = listed(folder / "traces", *["kernel-1.traceg"] * launches)
    kernel.write_text(SMALL_KERNEL)
    with (folder / "app.o1").open("w") as log:
        log.write("Accel-Sim [build accelsim-commit-d1697c7_modified_0.0]\n")
        for uid in range(1, launches + 1):
            log.write(
                f"Processing kernel {path}\n{echo}Header info loaded for kernel command : {path}\n"
                f"launching kernel name: k uid: {uid} cuda_stream_id: 0\n"
                f"Destroy streams for kernel {uid}: size 0\n"
                f"kernel_name = k \nkernel_launch_uid = {uid} \n"
                f"gpu_sim_cycle = 5310\ngpu_sim_insn = 64\ngpu_tot_sim_insn = {64 * uid}\n"
                f"{statistics}"
            )
        log.write("GPGPU-Sim: *** exit detected ***\n")
    return folder
