"""Cases for the `does-not-fit` rule."""

from tests.support.cases import (
    HALF,
    HOPPER,
    K1,
    K2,
    LIST,
    TWO_WARPS,
    UNIFORM,
    Case,
    first,
    having,
    listed,
    near_miss,
)
from tests.support.traces import MEMCPY, VALID, VALID_WARP, kernel

GMMA = "0100 ffffffff 1 R24 HGMMA.64x64x16.F32 1 R24 1 0 0 0 Val 1 00000000 1 00000000 "
FOURTH_UNIT = {"-specialized_unit_4": "1,4,4,4,4,UDP"}
IGNORE_LIMITS = {"-gpgpu_ignore_resources_limitation": "1"}

CASES = [
    Case(
        "does-not-fit",
        "threads",
        first(TWO_WARPS),
        cause="block-size",
        at="-block dim",
        fix=None,
        gpu={"-gpgpu_shader_core_pipeline": "32:32"},
    ),
    Case(
        "does-not-fit",
        "registers, in fours",
        first(kernel([[VALID_WARP] * 28], nregs=73)),
        cause="resources",
        at="-nregs",
        gpu={},
        fix=None,
    ),
    Case(
        "does-not-fit", "shared memory", first(kernel(shmem=98305)), at="-shmem", gpu={}, fix=None
    ),
    Case(
        "does-not-fit",
        "Turing code on Volta",
        having(UNIFORM, binary_version=75),
        cause="absent-unit",
        gpu={},
        fix=None,
    ),
    Case(
        "does-not-fit",
        "a unit with no instances",
        having("0010 ffffffff 1 R2 HMMA.884 1 R1 0"),
        cause="empty-unit",
        gpu={"-specialized_unit_3": "1,0,8,4,4,TENSOR"},
        fix=None,
    ),
    Case(
        "does-not-fit",
        "no SFU",
        having("0010 ffffffff 1 R2 MUFU.RCP 1 R1 0"),
        cause="empty-unit",
        gpu={"-gpgpu_num_sfu_units": "0"},
        fix=None,
    ),
    Case(
        "does-not-fit",
        "a GMMA without the fifth unit",
        having(GMMA, **HOPPER),
        cause="absent-unit",
        sim="2.0",
        gpu=FOURTH_UNIT,
        fix=None,
    ),
    Case(
        "does-not-fit",
        "ignored limits with concurrent kernels",
        {K1: kernel(shmem=98305), LIST: f"{K1}\n"},
        cause="never-resident",
        gpu=IGNORE_LIMITS | {"-gpgpu_concurrent_kernel_sm": "1"},
        fix=None,
    ),
    Case(
        "does-not-fit",
        "half of an interval of 1",
        HALF,
        cause="half-interval",
        sim="1.2",
        gpu={"-trace_opcode_latency_initiation_sp": "2,1"},
        fix=None,
    ),
    Case(
        "does-not-fit",
        "a memcpy among concurrent kernels",
        listed(f"{K1}\n{MEMCPY}{K2}\n") | {K2: kernel(number=2, cuda_stream_id=1)},
        "warning",
        "concurrent-memcpy",
        also=("warning bad-config",),
        gpu={"-gpgpu_concurrent_kernel_sm": "1"},
        fix=None,
    ),
    near_miss(
        "does-not-fit",
        "all that a core has",
        first(kernel([[VALID_WARP] * 32], nregs=64, shmem=98304)),
        gpu={},
    ),
    near_miss(
        "does-not-fit",
        "a memcpy before the kernels",
        {K1: VALID, LIST: MEMCPY + K1},
        gpu={"-gpgpu_concurrent_kernel_sm": "1"},
    ),
    near_miss("does-not-fit", "ignored limits", first(kernel(shmem=98305)), gpu=IGNORE_LIMITS),
    near_miss(
        "does-not-fit",
        "a GMMA on the fifth unit",
        having(GMMA, **HOPPER),
        sim="2.0",
        gpu=FOURTH_UNIT | {"-specialized_unit_5": "1,4,128,4,4,GMMA"},
    ),
    near_miss("does-not-fit", "half of an interval of 2", HALF, gpu={}),
]
