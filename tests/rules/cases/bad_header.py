"""Cases for the `bad-header` rule."""

import re

from tests.support.cases import Case, dropped, edited, first, having, near_miss
from tests.support.traces import VALID, kernel

CASES = [
    dropped(
        "bad-header", "no binary version", first(kernel(binary_version=None)), cause="no-version"
    ),
    dropped(
        "bad-header", "no threads", first(kernel(threads=0)), cause="empty-block", at="-block dim"
    ),
    dropped(
        "bad-header", "no blocks", first(kernel(grid=(0, 1, 1))), cause="empty-grid", at="-grid dim"
    ),
    dropped(
        "bad-header",
        "no format line",
        edited("#traces format", "-traces format"),
        cause="no-format-line",
    ),
    dropped("bad-header", "no register count", first(kernel(nregs=None)), cause="unset-value"),
    dropped("bad-header", "a word for a number", first(kernel(shmem="lots")), at="-shmem"),
    dropped("bad-header", "a number in hex", first(kernel(shmem="0x400")), at="-shmem"),
    dropped("bad-header", "no blank after =", edited("-shmem = ", "-shmem ="), at="-shmem"),
    dropped("bad-header", "no blank before =", edited("-nregs = ", "-nregs= "), at="-nregs"),
    dropped("bad-header", "a blank after the dash", edited("-nregs", "- nregs"), at="- nregs"),
    dropped(
        "bad-header",
        "nothing after the name's =",
        edited(" _Z6vecAddPdS_S_i", ""),
        cause="empty-name",
    ),
    *(
        Case("bad-header", what, files, "warning", at=at, fix=None)
        for what, files, at in [
            ("a unit", first(kernel(shmem="48K")), "-shmem"),
            ("a word for a label", first(kernel(cuda_stream_id="default")), "-cuda"),
            ("a line of other text", edited("-nregs", "made by gen.py\n-nregs"), "made by"),
            ("an unreadable repeat", edited("-nregs", "-shmem = lots\n-nregs"), "-shmem = lots"),
        ]
    ),
    near_miss(
        "bad-header",
        "text after each value",
        first(re.sub(rb"(?m)^-.*", rb"\g<0> # 1 of 2", VALID)),
    ),
    near_miss(
        "bad-header",
        "other blanks, signs and zeros",
        first(
            kernel(shmem="+00", nregs="\t16.0;", shmem_base_addr="7f0010000000")
            .replace(b"-grid dim = (", b"-grid\tdim\t=( ")
            .replace(b"tracer version = ", b"tracer version=")
        ),
    ),
    dropped("bad-header", "JSON", first('{"kernel": 1}\n')),
    Case(
        "bad-header",
        "a generic access without base addresses",
        having("0010 ffffffff 1 R2 LD.E 1 R4 4 1 0x7f0000001000 4", shmem_base_addr=None),
        "warning",
        fix=None,
    ),
    near_miss(
        "bad-header",
        "harmless keys absent, and one unknown",
        first(kernel(kernel_name=None, kernel_id=None, nvbit_version=None, colour="red")),
    ),
    near_miss(
        "bad-header",
        "the local base below the shared",
        first(kernel(local_mem_base_addr="0x00007f000e000000", cuda_stream_id=2**63)),
    ),
]
