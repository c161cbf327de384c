"""Kernels for hypothesis: valid ones in every layout, and ways to damage them."""

import re
from typing import NamedTuple

from hypothesis import strategies as st

from tests.support import traces
from tests.support.instruction_forms import rich_warp

FULL = 0xFFFFFFFF
masks = st.sampled_from([FULL, FULL, 0, 1, 0xFF, 0xFFFF0000, 0x505]) | st.integers(0, FULL)
# Opcode, with its operands, and the width of its access.
_OPERATIONS = [
    ("1 R1 MOV 0", 0),
    ("1 R9 FFMA 3 R2 R1 R255", 0),
    ("0 BAR.SYNC 0", 0),
    ("1 R2 LDG.E.SYS 1 R4", 4),
    ("0 STG.E.64 2 R6 R3", 8),
    ("1 R5 LDS.U.128 1 R1", 16),
    ("1 R7 ATOMG.E.ADD 2 R2 R3", 4),
]
_NOISE = [
    *(b"\n", b"\r\n", b" ", b"\t", b"\0", b"\xff", b"-", b"=", b"0", b"7", b"f", b"F", b"0x0 "),
    *(b"#", b"9" * 16, b"9" * 21, b" NoVal ", b" Val 1 0 ", b"\n#BEGIN_TB\n", b"\n#END_TB\n"),
    *(b"\nwarp = 0\n", b"\nwarp = 9\n", b"\ninsts = 2\n", b"\nthread block = 0,0,0\n"),
    *(b"\nthread block = 7,0,0\n", b"\ncluster rank = 1\n", b"00000000", b"\n \n"),
    *(b"+", b"0x", b".", b",", b"\v", b"(", b" 1.5 ", b" 0x10 ", b" -1 "),
]
# Other spellings of a kernel's body that the simulator reads alike: a pattern and its replacement.
RESPELLINGS = {
    "short PCs": (rb"\b0+([0-9a-f]+ [0-9a-f]{8} [01] (?!REPLAY_))", rb"\1"),
    "short masks": (rb" 0{1,7}([0-9a-f]+ [01] [A-Z])", rb" \1"),
    "masks of -1": (rb" ffffffff ([01] (?!REPLAY_))", rb" -1 \1"),
    "long PCs and masks": (rb"\b(\w{4}) (\w{8} [01] (?!REPLAY_)[A-Z])", rb"00000000\1 000\2"),
    "0x before PCs and masks": (rb"\b(\w{4}) (\w{8} [01] (?!REPLAY_)[A-Z])", rb"0x\1 0X\2"),
    "addresses without 0x": (rb" 0x", b" "),
    "upper-case hex": (rb"\b0x\w+|ffffffff(?! 0 REPLAY_)", lambda match: match[0].upper()),
    "plus signs": (rb" (\d\d?) (?!REPLAY_)(?=[A-Z]|\d 0x)", rb" +\1 "),
    "tabs": (rb"(?<=\w) (?!ffffffff 0 REPLAY_|0 REPLAY_|REPLAY_)", b"\t\v "),
    "no blank after a count": (rb" (\d) (R\d|EXIT)", rb" \1\2"),
    "no blank before a sign": (rb"(\d) (-\d)", rb"\1\2"),
    "register suffixes": (rb"(R\d+) ", rb"\1.reuse, "),
    "no blank after =": (rb"= (\d)", rb"=\1"),
    "text after markers": (rb"(?m)^((?:warp|insts|thread|#END).*)", rb"\1 # a remark"),
    "block ids in brackets": (rb"block = (.*)", rb"block = (\1)"),
    "block ids of one number": (rb"(block = \d+),0,0", rb"\1"),
    "no line for warp 0": (rb"warp = 0\n", b""),
    "doubled markers": (rb"(?m)^((?:warp|insts|thread).*\n)", rb"\1\1"),
    "doubled pairs of markers": (rb"(warp.*\n)insts", rb"\1insts = 99\n\1insts"),
    "text after the last block": (rb"#END_TB\n\Z", b"#END_TB\n#END_TB\n# done\nThe end"),
}


class Made(NamedTuple):
    blocks: list
    layout: str
    lineinfo: bool

    def _values(self):
        hopper = self.layout in ("5-hopper", "6")
        return {
            "binary_version": 90 if hopper else 70,
            "enable_lineinfo": self.lineinfo * 1 or None,
        }

    def grouped(self):
        return traces.kernel(self.blocks, self.layout, **self._values())

    def raw(self, order=None):
        return traces.raw_kernel(self.blocks, self.layout, order, **self._values())


def _addresses(random, mask, width):
    lanes, base = mask.bit_count(), 0x7F0000000000 + random.randrange(64) * 4096
    if not lanes:
        return f"{width} 1 0x0 0"
    form = random.randrange(4)
    if form == 0:
        return f"{width} 0" + "".join(f" 0x{base + width * n:016x}" for n in range(lanes))
    if form == 1 and mask in (FULL, 0xFF):
        return f"{width} 1 0x{base:x} {width}"
    steps = (random.choice([width, width, -width, 0, 2**40]) for _ in range(lanes - 1))
    return f"{width} 2 0x{base:x}" + "".join(f" {step}" for step in steps)


def _warp(random, program, after_exit):
    """Warps share a program, as the fast path expects, and differ in masks and addresses."""
    lines, exit_at = [], random.randrange(len(program) + 1) if after_exit else None
    for at, ((operation, width), mask) in enumerate(program * random.choice([1, 1, 3])):
        if at == exit_at:
            lines.append(f"0ff0 {random.choice([FULL, 0xFFFF]):08x} 0 EXIT 0 0")
        mask = mask if random.random() < 0.8 else random.choice([0, 3, FULL])
        memory = _addresses(random, mask, width) if width else "0"
        lines.append(f"{at % len(program) * 16:04x} {mask:08x} {operation} {memory}")
    return [*lines, "1000 ffffffff 0 EXIT 0 0"]


@st.composite
def kernels(draw, after_exit=False, rich=False, most_blocks=3):
    """Valid, unless `after_exit` lets lanes outlive an EXIT or `rich` adds every form of line."""
    layout = draw(st.sampled_from(list(traces.LAYOUTS)))
    lineinfo = layout not in ("1.2", "3") and draw(st.booleans())
    program = draw(st.lists(st.tuples(st.sampled_from(_OPERATIONS), masks), min_size=1, max_size=8))
    random = draw(st.randoms(use_true_random=True))
    more = rich_warp(layout)[:-2] if rich and draw(st.booleans()) else []

    def warp():
        lines = more + _warp(random, program, after_exit and random.random() < 0.5)
        return [line if "REPLAY_" in line else "57 " * lineinfo + line for line in lines]

    warps, blocks = draw(st.integers(1, 3)), draw(st.integers(1, most_blocks))
    return Made([[warp() for _ in range(warps)] for _ in range(blocks)], layout, lineinfo)


def respelled(text, name):
    """The same kernel in one of the `RESPELLINGS`."""
    start = text.index(b"\n", text.index(b"#traces")) + 1
    return text[:start] + re.sub(*RESPELLINGS[name], text[start:])


@st.composite
def damaged(draw, text):
    """Any spelling, and up to four changes to the body, at any byte, token or line."""
    for name in draw(st.lists(st.sampled_from(list(RESPELLINGS)), max_size=2)):
        text = respelled(text, name)
    start = text.index(b"\n", text.index(b"#traces")) + 1
    head, body = text[:start], text[start:]
    random = draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(0, 4))):
        unit = random.choice([rb"(?s).", rb"\S+ ?", rb"\S+", rb".*\n", rb"(?m)^[#twi].*\n"])
        spans = [match.span() for match in re.finditer(unit, body)] or [(0, 0)]
        (at, end), other = random.choice(spans), body[slice(*random.choice(spans))]
        noise, rest = random.choice(_NOISE), body[end:]
        new = [rest, noise + rest, noise + body[at:], other + rest, other + body[at:]] * 2
        body = body[:at] + random.choice([*new, b""])
    return head + body
