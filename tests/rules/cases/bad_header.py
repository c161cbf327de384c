"""Cases for the `bad-header` rule."""

from tests.support.cases import Case, dropped, edited, first, having, near_miss
from tests.support.traces import kernel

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
