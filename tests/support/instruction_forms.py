"""Warps that between them use every form of line, for the properties and the fuzzers' seeds."""

from tests.support.traces import LAYOUTS

_COMMON = [
    "0000 ffffffff 1 R1 MOV 0 0",
    "0010 ffffffff 1 R2 LDG.E.128.SYS 1 R4 16 1 0x7f0000001000 16",
    "0020 00000707 1 R3 LDG.E 1 R10 4 2 0x7fa60fe01400 0 -4 16 0 4096",
    "0030 00000005 0 STG.E 2 R6 R3 4 0 0x00007f0000002000 0x00007f0000002008",
    "0040 00000000 1 R18 LDS.U 1 R18 4 1 0x0 0",
    "0050 0000000f 1 R5 LDL.64 1 R1 8 1 0x7f0012000010 8",
    "0060 00000003 1 R7 ATOMG.E.ADD 2 R2 R3 4 2 0x7f0000003000 28",
    "0070 ffffffff 0 BAR.SYNC 0 0",
    "0080 ffffffff 1 R9 FFMA 3 R2 R1 R255 0",
    "0090 ffffffff 1 R2 LDG.E 1 R4 4 2 0x7f0000001000" + " 4 128 -64" * 10 + " 4",
]
_AMPERE = [
    "00a0 ffffffff 0 LDGSTS.E.BYPASS.128 2 R1 R2 16 1 0x7f0000004000 16",
    "00b0 ffffffff 0 LDGDEPBAR 0 0",
    "00c0 ffffffff 0 DEPBAR.LE 0 0",
]
_HOPPER = [
    "00d0 ffffffff 1 UR4 ULDC.64 0 0",
    "00e0 00000001 0 UTMALDG.2D 0 32 0x00000400 0 96 0 4 0x7f4c21200000 3 32 32",
    "01a0 00000001 0 UTMASTG.2D 0 2 0x00000400 0 24 0 4 0x7f4c21200000 12 2 2 2 2 2 130 2 2 2 2 2",
    "00f0 00000001 0 UBLKCP.S.G 0 16 0x00000408 1 0x0003 32 0 3 2 0x7f4c2120 0x7f4c2130",
    "0100 ffffffff 1 R24 HGMMA.64x8x16.F32 1 R24 1 0",
    "0000 ffffffff 0 REPLAY_START 0 0 0 0",
    "0110 00000001 0 SYNCS.PHASECHK.TRANS64.TRYWAIT 1 R3 4 2 0x400",
    "0000 ffffffff 0 REPLAY_END 0 0 0 0",
]
_VALUES = [
    "0120 00000001 1 R255 SYNCS.ARRIVE.TRANS64 1 R3 4 2 0x400 0 0 Val 1 00000000 1 00004000 ",
    "0130 00000001 0 SYNCS.EXCH.64 2 UR4 UR6 8 2 0x400 0 0 Val 1 00000400 1 7ffff800001ffffe ",
    "0140 ffffffff 1 R1 BAR.SYNC 0 0 1 0 Val 32" + " 00000002" * 32 + " ",
    "0170 ffffffff 0 BAR.SYNC 0 0 0 0 Val ",
    "0180 ffffffff 1 R8 HGMMA.64x8x16.F32 1 R8 1 0 0 0 Val 32" + " 40a0717f" * 32 + " 1 00000000 ",
    "0190 00000001 0 SYNCS.PHASECHK.TRANS64 1 R3 4 2 0x400 0 0 Val 32" + " 1000000f0" * 32 + " ",
]
_EXITS = ["0150 0000ffff 0 EXIT 0 0", "0160 ffff0000 0 EXIT 0 0"]


def rich_warp(layout):
    """Lines as `traces.kernel` takes them."""
    age = list(LAYOUTS).index(layout)
    return _COMMON + _AMPERE * (age >= 3) + _HOPPER * (age >= 4) + _VALUES * (age >= 5) + _EXITS
