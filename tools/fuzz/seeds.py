"""Each fuzzer's first inputs, and the words that it may splice into them."""

import lzma
import re
import tempfile
from itertools import product
from pathlib import Path

from tests.support import launches, sync_lines, traces
from tests.support.instruction_forms import rich_warp
from tracefix.diagnosis.known_failures import KNOWN_FAILURES
from tracefix.rules.registry import CAUSES
from tracefix.trace.containers import write_container

# The first option byte of the compiled harnesses: see `layout_from` in harness.h.
LAYOUT_BITS = {"1.2": 2, "3": 0, "5": 8, "5-hopper": 80, "6": 104}
LINEINFO = 4
SMALL = [[traces.VALID_WARP, traces.POST_EXIT_WARP], [traces.VALID_WARP[:3], traces.VALID_WARP]]


def _body(text):
    return text.partition(b"#traces")[2].partition(b"\n")[2]


def _with_line_column(body):
    return re.sub(rb"(?m)(^| )([0-9a-f]{4} [0-9a-f]{8} \d (?!REPLAY))", rb"\g<1>57 \2", body)


def kernel():
    """Later warps repeat the first one's lines, and so take the fast path."""
    for layout, bits in LAYOUT_BITS.items():
        warp = rich_warp(layout)
        some = [
            [[line, line, line.replace("ffffffff", "0000ffff"), *warp[-2:]] * 2] for line in warp
        ]
        for blocks in ([[warp] * 3], SMALL, *([each] for each in some)):
            body = _body(traces.kernel(blocks, layout))
            yield bytes([bits, 0, 60]) + body
            yield bytes([bits | LINEINFO, 1, 41]) + _with_line_column(body)
    yield bytes(3) + _body(traces.one_warp([f"0010 {n:08x} 0 EXIT 0 0" for n in range(1, 120)]))


def footprint():
    """Each kind of access, in patterns that fill the tables and leave gaps between the ranges."""
    yield from kernel()
    opcodes = "LDG.E STG.E.64 LD.E ST.E.U8 ATOM.E ATOMG.E RED.E LDS STS ATOMS LDL.128 STL LDGSTS.E"
    # The last two are the shared and the local base in harness.h.
    bases = launches.BASE, 2**64 - 64, 0x7F0010000000, 0x7F0012000000
    for opcode, base in product(opcodes.split(), bases):
        lines = [launches.load(base + 4 * n, 2**n - 1, opcode) for n in range(12)]
        yield bytes([0, 0, 20]) + _body(traces.kernel([[lines * 2, lines[:3]], [lines[3:5]] * 2]))


def raw():
    for layout, bits in LAYOUT_BITS.items():
        cluster = 8 if bits & 64 else 0
        for blocks in ([[rich_warp(layout)] * 2], SMALL):
            body = _body(traces.raw_kernel(blocks, layout))
            yield bytes([bits & ~3 | (layout == "1.2"), cluster | 16, 9]) + body
            yield bytes([bits & ~3 | LINEINFO, cluster | 4, 200]) + _with_line_column(body)
        # Blocks that finish in turn are read early. Then one kernel spills, and one has late lines.
        for last in (traces.VALID_WARP, traces.VALID_WARP[:1] * 60, traces.POST_EXIT_WARP):
            warps = [traces.VALID_WARP, traces.VARIED_WARP, last, traces.VALID_WARP]
            order = [(x, 0) for x, lines in enumerate(warps) for _ in lines]
            body = _body(traces.raw_kernel([[lines] for lines in warps], layout, order))
            yield bytes([bits & ~3 | (layout == "1.2"), cluster | 4 | 1, 9]) + body


def events():
    lanes = [sync_lines.MBARRIER + 8 * (lane % 3) for lane in range(32)]
    forms = ("A1T0", "ART0", "A0TR", "A0TX", "A0T1", "RED")
    warps = [
        [sync_lines.init(2), sync_lines.wait(), sync_lines.wait([0, 1] * 16, lanes)],
        [sync_lines.arrive(lanes, form, list(range(32))) for form in forms],
        [sync_lines.load(8, ranks=0xFFFF), sync_lines.load(8, opcode="UBLKCP.S.S")],
        [sync_lines.async_arrive(lanes), sync_lines.async_store(), sync_lines.expect(8)],
        [sync_lines.init(), sync_lines.expect(8), sync_lines.load(8), sync_lines.wait()],
        [sync_lines.bar(1, 64, "ARV"), sync_lines.bar_in_register(2), sync_lines.bar()],
    ]
    for warp in warps:
        body = _body(sync_lines.hopper([warp, warp[:1]], [warp[-1:]] * 2))
        yield bytes([LAYOUT_BITS["6"], 0, 9]) + body
        yield bytes([LAYOUT_BITS["5-hopper"], 1, 0]) + body
        yield bytes([LAYOUT_BITS["6"] | LINEINFO, 2, 40]) + _with_line_column(body)


def file():
    for layout in traces.LAYOUTS:
        for options in (0, 3, 13):
            yield bytes([options]) + traces.kernel(SMALL, layout)
        yield b"\x01" + traces.one_warp(rich_warp(layout), layout=layout, binary_version=90)
        yield b"\x31" + traces.raw_kernel(SMALL, layout)
    yield b"\xe5" + traces.kernel(SMALL)
    yield b"\x21" + lzma.compress(traces.kernel(SMALL), preset=0) + lzma.compress(b"\n", preset=0)


def tracez():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "kernel")
        for layout in ("3", "6"):
            for blocks in (SMALL, [[traces.VALID_WARP]], [[rich_warp(layout), []]]):
                with path.open("wb") as out:
                    write_container(out, "tracez", [traces.kernel(blocks, layout)])
                yield from (bytes([options]) + path.read_bytes() for options in (0, 1, 13))


def kernel_list():
    copy = b"MemcpyHtoD,0x0000000502000000,800000\n"
    for options in range(8):
        yield bytes([options]) + copy + b"kernel-1.traceg\nkernel-2.traceg\n" + copy
        yield (
            bytes([options]) + b'\xef\xbb\xbf "./kernel-1.traceg.xz"\r\nkernel-3.trace\nkernel-2.tr'
        )


def statistics():
    row = (
        b"kernel-1-ctx_0x6165bdd7ec90.trace.xz, _Z6vecAddPdS_S_i, 98, 1, 1, 98, 1024, 1, 1, 1024, "
    )
    yield b"kernel id, kernel mangled name\n" + row + b"50066,-50066\n" + row + row


def gpu_config():
    yield (
        b"-gpgpu_shader_core_pipeline 2048:32 # threads\n-gpgpu_shader_registers 65536\n"
        b"-gpgpu_shmem_size 98304\n-gpgpu_ignore_resources_limitation 0\n"
        b"-gpgpu_concurrent_kernel_sm 1\n-trace_opcode_latency_initiation_sp 2,2\n"
        b'-specialized_unit_1 1,4,4,4,4,BRA\n-specialized_unit_2 "1,4,200,4,4,TEX"\n'
    )


def log():
    start = (
        "Accel-Sim [build accelsim-commit-2260456]\nProcessing kernel ./traces/kernel-1.traceg\n"
        "-kernel id = 1\nlaunching kernel name: k uid: 1\n"
    )
    symptoms = (symptom for cause in CAUSES.values() for symptom in cause.symptoms)
    endings = {message for symptom in symptoms for message in symptom.messages}
    endings |= {"\n".join(other.signs) for other in KNOWN_FAILURES}
    endings |= {
        "*** exit detected ***",
        "Unable to open file: a/kernel-2.traceg",
        "Last 9 lines of",
    }
    return (f"{start}{ending}\n".encode() for ending in sorted(endings))


def settings():
    yield b"sim: '1.3'\nstrict: yes\nselect: [post-exit]\nignore: a, b\nplugins: [~/x.py]\n"
    yield b"sim: 2.0\nseverity: &a\n  post-exit: warning\nkinds:\n  mine: [vec*, '*Add']\n"
    yield b"fork:\n  opcodes: [F2FP]\n  binary-versions: {89: 86}\n  max-sources: !!int 5\n"
    yield b'gpu-config: "a\\x41"\nselect: |\n  post-exit\n'


SEEDS = {
    "kernel": kernel,
    "decoder": kernel,
    "footprint": footprint,
    "raw": raw,
    "events": events,
    "file": file,
    "tracez": tracez,
    "tracez-blocks": kernel,
    "list": kernel_list,
    "statistics": statistics,
    "gpu-config": gpu_config,
    "log": log,
    "settings": settings,
}


def dictionary(seeds):
    words = {word for seed in seeds for word in re.findall(rb"[A-Za-z#-][\w.#-]{2,40}", seed)}
    words |= {b"%d" % (2**bits - less) for bits in (16, 31, 32, 63, 64) for less in (0, 1)}
    return "".join(f'"{word.decode()}"\n' for word in sorted(words))
