"""What each release does about each cause. A release that is not named runs as it should.

Findings, `diagnose` and the manual's table of messages all read this table.
"""

from typing import NamedTuple

from tracefix.findings import Severity

ALL = ("1.2", "1.3", "dev25", "2.0")
ONLY_12, TO_13, TO_DEV25 = ALL[:1], ALL[:2], ALL[:3]
FROM_13, FROM_DEV25, ONLY_20 = ALL[1:], ALL[2:], ALL[3:]
BETWEEN = ALL[1:3]

DEADLOCK = "ERROR ** deadlock detected"
SEGFAULT = "Segmentation fault"
NO_VERSION = "unsupported binary version"


class Symptom(NamedTuple):
    releases: tuple[str, ...]
    # The simulator's own words, any one of which it may print.
    messages: tuple[str, ...]
    remark: str = ""
    severity: Severity = "error"

    @property
    def may_finish(self) -> bool:
        """Whether the run can reach its end, with nothing in the log to show the fault."""
        return not self.messages or self.remark.startswith("or it runs")

    def __str__(self) -> str:
        printed = ", or ".join(self.messages)
        return f"{printed} ({self.remark})" if printed and self.remark else printed or self.remark


class Cause(NamedTuple):
    rule: str
    symptoms: tuple[Symptom, ...]


def _says(releases: tuple[str, ...], *messages: str, remark: str = "") -> Symptom:
    return Symptom(releases, messages, remark)


def _silent(releases: tuple[str, ...], remark: str, severity: Severity = "error") -> Symptom:
    return Symptom(releases, (), remark, severity)


def _failed(condition: str) -> str:
    return f"Assertion `{condition}' failed"


def _cause(rule: str, *symptoms: Symptom) -> Cause:
    return Cause(rule, symptoms)


_NO_ROOM = "Kernel requires more resources than shader has"
_LANE_GONE = _failed("m_active_threads.test(lane)")
_LANES_LEFT = _failed("active.any() == false")
_NO_LINES = _failed("warp_traces.size() > 0")
_NO_NEWLINE = _failed("line.back() == '\\n'")
_NO_BLOCK = _failed("start_of_tb_stream_found")
_SOURCES, _DESTINATIONS = _failed("reg_srcs_num <= MAX_SRC"), _failed("reg_dsts_num <= MAX_DST")
_NO_SPACE = "generate_mem_accesses(): " + _failed("0")
_RANGE, _NO_FILE, _FILE_TYPE = (
    "vector::_M_range_check",
    "Unable to open file",
    "Unsupported file type!",
)
_SHORT, _WRONG = "runs silently short", "runs, with wrong results"
_SKIPS = "exit status 0; later kernels are skipped"
_ABSENT_WARP = (_says(TO_DEV25, _NO_LINES), _silent(ONLY_20, "crashes, or silently skips it"))
_ABSENT_FILE = (
    _says(ONLY_12, _NO_FILE),
    _says(FROM_13, NO_VERSION, "TracezReader: cannot open", remark=_SKIPS),
)
_LEFT_WAITING = _says(
    ("dev25",), DEADLOCK, _failed("at_barrier.any() == false"), remark=f"or it {_SHORT}"
)
_CUT_TEXT = (SEGFAULT, _NO_LINES, _NO_NEWLINE, _LANES_LEFT)
_CUT_ON_20 = _says(ONLY_20, _NO_NEWLINE, remark=f"or it {_SHORT}")
_UNDEFINED = ("ERROR:  undefined instruction", _failed('0 && "undefined instruction"'))
# A release that cannot read a kind of file never gets to the damage in it.
_UNREAD_XZ = _says(ONLY_12, NO_VERSION, remark=_SKIPS)
_UNREAD_TRACEZ = (_says(ONLY_12, _NO_BLOCK, SEGFAULT, NO_VERSION), _says(BETWEEN, _FILE_TYPE))
_UNREAD_RAW = (_says(ONLY_12, _NO_FILE, _NO_BLOCK), _says(FROM_13, _NO_FILE, _NO_BLOCK, _FILE_TYPE))

CAUSES = {
    "other-run": _cause("stale-kernel", _silent(ALL, "runs, with the results of the other run")),
    "lines-after-exit": _cause("post-exit", _says(TO_13, _LANES_LEFT, DEADLOCK)),
    "second-exit": _cause("post-exit", _says(TO_13, _LANE_GONE)),
    "barrier-after-exit": _cause(
        "post-exit", _says(TO_13, _LANES_LEFT, _LANE_GONE, DEADLOCK), _LEFT_WAITING
    ),
    "lane-after-exit": _cause("post-exit", _silent(TO_13, "runs as it should", "warning")),
    "no-exit": _cause("missing-exit", _says(TO_13, SEGFAULT), _silent(FROM_DEV25, _SHORT)),
    "ends-too-soon": _cause(
        "missing-exit",
        _says(TO_13, SEGFAULT),
        _LEFT_WAITING,
        _silent(ONLY_20, _SHORT),
    ),
    "empty-warp": _cause("missing-exit", *_ABSENT_WARP),
    "lone-exit": _cause("lone-exit", _says(("dev25",), DEADLOCK)),
    "absent-lane": _cause("lane-range", _says(TO_13, _LANE_GONE), _silent(FROM_DEV25, _WRONG)),
    "absent-lane-runs": _cause("lane-range", _silent(ALL, _WRONG)),
    "cut": _cause(
        "truncated-kernel",
        # It reads the last fragment, and takes what is missing from uninitialised memory.
        _says(
            ONLY_12,
            SEGFAULT,
            _NO_LINES,
            _LANES_LEFT,
            _SOURCES,
            _DESTINATIONS,
            remark=f"or it {_SHORT}",
        ),
        _says(BETWEEN, *_CUT_TEXT, remark=f"or it {_SHORT}"),
        _CUT_ON_20,
    ),
    "cut-xz": _cause(
        "truncated-kernel",
        _UNREAD_XZ,
        _says(BETWEEN, *_CUT_TEXT, remark=f"or it {_SHORT}"),
        _CUT_ON_20,
    ),
    "cut-raw": _cause("truncated-kernel", *_UNREAD_RAW),
    "empty-file": _cause("truncated-kernel", _says(ALL, NO_VERSION, remark=_SKIPS)),
    "cut-tracez": _cause(
        "truncated-kernel",
        *_UNREAD_TRACEZ,
        _says(ONLY_20, "std::bad_alloc", "TracezReader: short read", remark="or a crash"),
    ),
    "corrupt-xz": _cause(
        "bad-container",
        _UNREAD_XZ,
        _says(FROM_13, "Compressed data is corrupt", _NO_NEWLINE, remark="or as for a cut file"),
    ),
    "corrupt-tracez": _cause(
        "bad-container",
        *_UNREAD_TRACEZ,
        _says(
            ONLY_20,
            "FATAL: zstd decompression error",
            "FATAL: zstd frame missing content size",
            "FATAL: pread failed at offset",
            _failed("local < buf_[active_].insts.size()"),
        ),
    ),
    "unreadable": _cause("unreadable-file", *_ABSENT_FILE),
    "unset-value": _cause(
        "bad-header", _says(ALL, _NO_ROOM, remark="or it runs with what was in memory")
    ),
    "no-version": _cause("bad-header", _says(ALL, NO_VERSION, remark=_SKIPS)),
    "empty-block": _cause("bad-header", _says(ALL, "Floating point exception")),
    "empty-grid": _cause(
        "bad-header", _silent(ONLY_12, "hangs"), _silent(FROM_13, "simulates nothing")
    ),
    "no-format-line": _cause("bad-header", _says(ALL, _NO_BLOCK)),
    "outside-block": _cause("bad-structure", _says(ALL, _NO_BLOCK, _RANGE)),
    "nested-block": _cause(
        "bad-structure", _says(ALL, "thread block start before the previous one", _RANGE)
    ),
    "no-block-id": _cause("bad-structure", _silent(ALL, "runs, with a block that has no id")),
    "joined-lines": _cause("bad-instruction", _says(ALL, SEGFAULT, _LANES_LEFT)),
    "shifted": _cause(
        "bad-instruction", _says(ALL, _SOURCES, _DESTINATIONS, SEGFAULT, remark=f"or it {_WRONG}")
    ),
    "bad-register": _cause(
        "bad-instruction", _silent(TO_DEV25, _WRONG), _says(ONLY_20, "std::invalid_argument")
    ),
    "bad-values": _cause("bad-instruction", _says(ONLY_20, "Invalid number of distinct values")),
    "address-mode": _cause(
        "bad-addresses",
        _silent(TO_DEV25, "runs, with all of the line's addresses 0"),
        _says(ONLY_20, "Unsupported address mode"),
    ),
    "address-count": _cause("bad-addresses", _silent(ALL, "runs, with wrong addresses")),
    "no-addresses": _cause("bad-addresses", _says(ALL, _failed("data_size > 0"))),
    "null-address": _cause(
        "null-address", _silent(ALL, "runs, and its cache statistics are wrong")
    ),
    "extra-lines": _cause("inst-count", _says(ALL, _RANGE)),
    "lacking-lines": _cause("inst-count", _says(ALL, SEGFAULT, _LANES_LEFT)),
    "lacking-blocks": _cause("block-count", *_ABSENT_WARP),
    "extra-blocks": _cause("block-count", _silent(ALL, "never reads the last blocks")),
    "block-id": _cause(
        "block-id", _silent(TO_DEV25, "runs as it should", "warning"), _silent(ONLY_20, _WRONG)
    ),
    "raw-id": _cause("block-id", *_UNREAD_RAW),
    "repeated-warp": _cause(
        "warp-id", _says(ALL, _NO_LINES, remark="or it runs only the later of the two")
    ),
    "warp-range": _cause("warp-id", _says(ALL, SEGFAULT)),
    "lacking-warp": _cause("warp-id", *_ABSENT_WARP),
    "crlf": _cause("line-endings", _says(ALL, _NO_BLOCK, _RANGE)),
    "some-crlf": _cause(
        "line-endings",
        _says(ALL, _NO_BLOCK, _RANGE, remark="or it runs, if only instructions have them"),
    ),
    "marked-kernel": _cause("line-endings", _silent(ALL, "runs, and loses the kernel's name")),
    "marked-list": _cause("line-endings", _silent(ALL, "silently skips the first line")),
    "stray-line": _cause("line-endings", _says(ALL, _RANGE, _NO_BLOCK)),
    "no-final-newline": _cause("line-endings", _says(FROM_13, _NO_NEWLINE)),
    "crlf-list": _cause("line-endings", _says(ONLY_12, _NO_FILE), _says(FROM_13, _FILE_TYPE)),
    "no-list": _cause("missing-list", _says(ALL, _NO_FILE)),
    "raw": _cause("not-grouped", *_UNREAD_RAW),
    "no-kernels": _cause("empty-list", _silent(ALL, "simulates nothing, with exit status 0")),
    "only-copies": _cause(
        "empty-list",
        _silent(("1.2", "2.0"), "simulates nothing, with exit status 0"),
        _says(BETWEEN, _failed("k")),
    ),
    "cut-word": _cause("truncated-list", _silent(ALL, _SHORT)),
    "cut-copy": _cause("truncated-list", _says(ALL, _failed("params.size() == 3"), _failed("k"))),
    "cut-list": _cause("truncated-list", _says(ONLY_12, _NO_FILE), _says(FROM_13, _FILE_TYPE)),
    "skipped-line": _cause("bad-list-line", _silent(ALL, "silently skips the line")),
    "odd-ending": _cause("bad-list-line", _says(ONLY_12, _NO_FILE), _says(FROM_13, _FILE_TYPE)),
    "copy-fields": _cause("bad-memcpy", _says(ALL, _failed("params.size() == 3"))),
    "copy-numbers": _cause("bad-memcpy", _silent(ALL, "runs, and copies the wrong bytes")),
    "huge-copy": _cause("huge-memcpy", _silent(BETWEEN, "never ends, if it simulates copies")),
    "no-kernel-file": _cause("missing-kernel", *_ABSENT_FILE),
    "lying-suffix": _cause(
        "wrong-container", _UNREAD_XZ, _says(FROM_13, _NO_NEWLINE, NO_VERSION, _NO_BLOCK)
    ),
    "misnamed-text": _cause("wrong-container", _says(FROM_13, NO_VERSION, _FILE_TYPE)),
    "unknown-suffix": _cause("wrong-container", _says(FROM_13, _FILE_TYPE)),
    "shell": _cause(
        "unsafe-name",
        _says(FROM_13, NO_VERSION, remark="after its shell has split or run the name"),
    ),
    "trailing-copy": _cause(
        "trailing-memcpy",
        _says(BETWEEN, _failed("k"), remark="after the last kernel's results"),
        _silent(ONLY_20, "not established; its predecessors abort", "warning"),
    ),
    "binary-version": _cause("unsupported-arch", _says(ALL, NO_VERSION, remark=_SKIPS)),
    "opcode": _cause("unknown-opcode", _says(ALL, *_UNDEFINED)),
    "unmodelled": _cause("unknown-opcode", _says(ALL, _NO_SPACE)),
    "ldgsts": _cause("unknown-opcode", _says(ONLY_12, _NO_SPACE)),
    "xz": _cause("unsupported-format", _UNREAD_XZ),
    "tracez": _cause("unsupported-format", *_UNREAD_TRACEZ),
    "lineinfo": _cause("unsupported-format", _says(ONLY_12, _SOURCES, _DESTINATIONS, SEGFAULT)),
    "cluster-lines": _cause("unsupported-format", _says(TO_DEV25, _RANGE)),
    "replay-marker": _cause("unsupported-format", _says(TO_DEV25, *_UNDEFINED)),
    "marker-without-line": _cause("unsupported-format", _silent(ONLY_20, "misreads the marker")),
    "special-register": _cause("unsupported-format", _silent(TO_DEV25, _WRONG)),
    "old-hopper-line": _cause(
        "unsupported-format", _says(ONLY_20, "Unsupported address mode", remark=f"or it {_WRONG}")
    ),
    "no-values": _cause("unsupported-format", _says(ONLY_20, "require register value tracing")),
    "syncs-form": _cause("unsupported-variant", _says(ONLY_20, "Unsupported SYNCS instruction")),
    "arrive-form": _cause(
        "unsupported-variant", _says(ONLY_20, "Unsupported SYNCS ARRIVE variant")
    ),
    "syncs-operand": _cause("unsupported-variant", _says(ONLY_20, SEGFAULT)),
    "unmirrored": _cause(
        "unsupported-variant", _says(ONLY_20, "pending-thread-count lower 20 bits do not mirror")
    ),
    "gmma-shape": _cause(
        "unsupported-variant",
        _says(ONLY_20, "Failed to extract M, N, K values", "Unsupported GMMA N size"),
    ),
    "sources": _cause("too-many-operands", _says(ALL, _SOURCES)),
    "destinations": _cause("too-many-operands", _says(ALL, _DESTINATIONS)),
    "local-alignment": _cause(
        "misaligned-access", _says(ALL, _failed("localaddr % 4 == 0"), "local_word")
    ),
    "atomic-alignment": _cause(
        "misaligned-access", _says(ALL, "block_address == line_size_based_tag_func")
    ),
    "barrier-id": _cause("barrier-id", _says(ONLY_20, "Named barrier id is 0~15")),
    "depbar": _cause("depbar-range", _says(BETWEEN, SEGFAULT)),
    "doubled-ldgsts": _cause(
        "doubled-ldgsts", _silent(FROM_13, "loads twice, once from a shared address")
    ),
    "no-trywait": _cause(
        "missing-trywait", _says(ONLY_20, DEADLOCK, "warp stuck in replay region")
    ),
    "block-size": _cause("does-not-fit", _says(ALL, "Shader kernel CTA (block) size is too large")),
    "resources": _cause("does-not-fit", _says(ALL, _NO_ROOM)),
    "absent-unit": _cause(
        "does-not-fit",
        _says(ALL, _failed("spec_id < m_shader->m_config->m_specialized_unit.size()"), SEGFAULT),
    ),
    "empty-unit": _cause("does-not-fit", _says(ALL, DEADLOCK)),
    "half-interval": _cause(
        "does-not-fit",
        _says(ONLY_12, _failed("dst->empty()"), remark="or it runs, if no FP32 comes close behind"),
    ),
    "concurrent-copy": _cause("does-not-fit", _says(ONLY_12, _NO_FILE)),
}


def symptom_on(cause: str, release: str) -> Symptom | None:
    return next((item for item in CAUSES[cause].symptoms if release in item.releases), None)
