"""A plain reading of a grouped kernel's body: slow, in memory, and sharing no code with src/.

`instruction` is the grammar of one line. `read` is the structure, and how reading goes on after
damage.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

BLANK = r"[ \t\v\f]"
UNSIGNED = r"\+?\d{1,20}"
SIGNED = r"[-+]?\d{1,20}"
ADDRESS = r"\+?(0[xX])?0*[0-9a-fA-F]{1,16}"
PREFIXED_ADDRESS = r"0[xX]0*[0-9a-fA-F]{1,16}"
# What may follow a number or a count of registers without a blank.
NEXT_NUMBER, NEXT_WORD = r"[-+]\d.*", r"[A-Z].*"
TMA = ("UTMALDG", "UTMASTG", "UTMAPF", "UTMAREDG", "UBLKCP", "UBLKPF", "UBLKRED")
REPLAY_MARKERS = ("REPLAY_START", "REPLAY_END")
SETTINGS = {
    "warp": 1,
    "insts": 1,
    "cluster id": 3,
    "cluster cta": 3,
    "cluster rank": 1,
}


class Line(NamedTuple):
    pc: int
    mask: int
    opcode: str
    destinations: int
    sources: int
    mode: str
    # Integers after the addresses.
    numbers: int
    addresses: list[int]
    # "mask-digit" or "other-mask" if the mask is not 8 digits.
    spelling: str | None
    # The name of a flaw that the simulator's result does not depend on.
    tolerated: str | None = None

    @property
    def base(self):
        return self.opcode.partition(".")[0]

    @property
    def lanes(self):
        """The lanes that run the line."""
        return 0 if self.base in REPLAY_MARKERS else self.mask


class _Tokens:
    def __init__(self, text):
        self.left = re.findall(r"[^ \t\v\f]+", text)

    def maybe(self, pattern, joined="(?!)"):
        """`joined` is what may follow within the same word, as the next token."""
        pattern = f"(?P<token>{pattern})(?P<rest>{joined})?"
        if match := self.left and re.fullmatch(pattern, self.left[0], re.ASCII):
            self.left[:1] = filter(None, [match["rest"]])
            return match["token"]
        return None

    def take(self, pattern, joined="(?!)"):
        if (token := self.maybe(pattern, joined)) is None:
            raise ValueError(pattern)
        return token

    def number(self, most=10**20, joined="(?!)"):
        if (value := int(self.take(UNSIGNED, joined))) > most:
            raise ValueError(value)
        return value

    def hex(self, bits=64):
        if (value := int(self.take(ADDRESS, NEXT_NUMBER), 16)) >> bits:
            raise ValueError(value)
        return value

    def mask(self):
        if self.left and len(self.left[0]) < 8 and re.match("-[^+]", self.left[0]):
            self.left[0] = self.left[0][1:]
            return -self.hex(32) % 2**32
        return self.hex(32)

    def registers(self):
        count = self.number(255, NEXT_WORD)
        return len([self.take(r"U?[RP]\d{1,20}([.,][!-~]*)?") for _ in range(count)])

    def step(self):
        value = int(self.take(SIGNED, NEXT_NUMBER))
        return max(-(2**64) + 1, min(value, 2**64 - 1))


def instruction(text, layout):
    """None if the line is not one."""
    try:
        return _instruction(text, layout)
    except ValueError:
        return None


def _instruction(text, layout):
    tokens = _Tokens(text)
    for _ in range(layout.id_columns):
        tokens.number()
    ids = rf"{BLANK}*({UNSIGNED}{BLANK}+){{{layout.id_columns}}}"
    if layout.lineinfo and not re.match(ids + "0000 ffffffff 0 REPLAY_", text):
        tokens.step()
    spelled = " ".join(tokens.left[:2]) if text.endswith(" ") else ""
    pc = tokens.hex(32)
    spelling = None
    if not (tokens.left and re.fullmatch("[0-9a-fA-F]{8}", tokens.left[0])):
        is_near = re.fullmatch("[0-9a-fA-F]{4,16} [0-9a-fA-F]{7,9}", spelled)
        spelling = "mask-digit" if is_near else "other-mask"
    mask = tokens.mask()
    destinations = tokens.registers()
    opcode = tokens.take(r"(?=.{1,120}$)[A-Z][A-Z0-9_]*(\.[!-~]*)?")
    is_lenient = not (layout.hopper or layout.values or re.match(r"(DEP)?BAR(\.|$)", opcode))

    def tolerated(flaw, sources, mode="none", addresses=()):
        _surplus(tokens)
        operands = destinations, sources, mode, layout.immediates, list(addresses)
        return Line(pc, mask, opcode, *operands, spelling, flaw)

    if is_lenient and tokens.left[:3] == [opcode, "0", "0"]:
        return tolerated("opcode-twice", 0)
    sources = tokens.registers()
    if layout.hopper and "GMMA" in opcode:
        tokens.number(1)
    if layout.hopper and opcode.partition(".")[0] in TMA:
        mode, addresses = _transfer(tokens, opcode, layout)
    elif is_lenient and _is_read_as_no_width(tokens.left):
        return tolerated("unread", sources)
    else:
        mode, addresses = _memory(tokens, mask.bit_count())
    if is_lenient and layout.immediates == 1 and _lacks_only_immediate(tokens.left, mode, mask):
        flaw = "ends-early" if tokens.left in ([], ["-"]) else "unused-immediate"
        return tolerated(flaw, sources, mode, addresses)
    numbers = _tail(tokens, layout, destinations + sources)
    return Line(pc, mask, opcode, destinations, sources, mode, numbers, addresses, spelling)


def _lacks_only_immediate(words, mode, mask):
    if _Tokens(" ".join(words)).maybe(SIGNED, NEXT_NUMBER):
        return False
    if mode == "none" or not (words or mask):
        return True
    if len(words) != 1:
        return False
    return len(words[0]) <= 10 or not _Tokens(words[0]).maybe(ADDRESS, NEXT_NUMBER)


def _is_read_as_no_width(words):
    if not words:
        return False
    return not re.fullmatch(UNSIGNED, words[0], re.ASCII) and not re.match("[+-]?0*[1-9]", words[0])


def _transfer(tokens, opcode, layout):
    tokens.number()
    tokens.hex()
    if tokens.number(1):
        tokens.hex()
    tokens.number()
    may_list_fewer = tokens.number() or ".S.S" in opcode
    if tokens.take("3|4") == "3":
        count = tokens.number()
        while count and tokens.maybe(PREFIXED_ADDRESS if may_list_fewer else ADDRESS, NEXT_NUMBER):
            count -= 1
        if count and not may_list_fewer:
            raise ValueError(count)
    else:
        base, steps = tokens.hex(), tokens.number() - 1
        if may_list_fewer or not base:
            numbers = _skip_numbers(_Tokens(" ".join(tokens.left)))
            steps = min(steps, numbers - (2 if layout.values else layout.immediates))
        for _ in range(steps):
            tokens.step()
    return "tma", []


def _memory(tokens, lanes):
    if tokens.number() == 0:
        return "none", []
    mode = ("list", "stride", "steps")[tokens.number(2)]
    if mode == "list":
        return mode, [tokens.hex() for _ in range(lanes)]
    base = tokens.hex()
    steps = [tokens.step()] * 31 if mode == "stride" else [tokens.step() for _ in range(lanes - 1)]
    return mode, [address % 2**64 for address in accumulate(steps, initial=base)][:lanes]


def _skip_numbers(tokens):
    numbers = 0
    while tokens.maybe(SIGNED, NEXT_NUMBER):
        numbers += 1
    return numbers


def _tail(tokens, layout, registers):
    numbers = _skip_numbers(tokens)
    if numbers < layout.immediates:
        raise ValueError("immediates")
    while tokens.maybe(PREFIXED_ADDRESS, NEXT_NUMBER):
        numbers += 1
    if layout.values and tokens.maybe("NoVal|Val") == "Val":
        for _ in range(registers):
            for _ in range(int(tokens.take("1|32"))):
                tokens.hex()
    _surplus(tokens)
    return min(numbers, 255)


def _surplus(tokens):
    # Forks append fields. A mask, a count and an opcode among them is a second line.
    surplus = " ".join(tokens.left)
    if re.search(r"[^ -~]|(^| )[0-9a-fA-F]{8} \+?0{0,19}[01] [A-Z]", surplus):
        raise ValueError(surplus)


def _setting(text):
    number = rf"{BLANK}*({UNSIGNED})(?!\d)"
    start = rf"thread{BLANK}+block{BLANK}+={BLANK}*\(?"
    if match := re.match(rf"{start}(?:{number}(?:,{number}(?:,{number})?)?)?", text, re.ASCII):
        ids = tuple(map(int, match.groups("0")))
        return ("thread block", ids) if max(ids) < 2**32 else (None, ())
    for key, count in SETTINGS.items():
        pattern = f"{BLANK}+".join([*key.split(), "="]) + ",".join([number] * count)
        match = re.match(pattern, text, re.ASCII)
        if match and not _Tokens(text[match.end() :]).maybe(ADDRESS, NEXT_NUMBER):
            numbers = tuple(min(int(value), 2**64 - 1) for value in match.groups())
            if key == "insts" or max(numbers) < 2**32:
                return key, numbers
    return None, ()


@dataclass
class Warp:
    block: tuple | None
    id: int | None
    line: int
    lanes: int
    declared: int = 0
    found: int = 0
    last_line: int = 0
    counted: bool = False
    damaged: bool = False
    surplus: bool = False
    # Each readable instruction, with its line number.
    lines: list[tuple[int, Line]] = field(default_factory=list)

    def lanes_of(self, after=0):
        lanes = 0
        for number, line in self.lines:
            if number > after:
                lanes |= line.lanes
        return lanes

    def exits(self):
        """Line, mask and later lanes of each EXIT that is some lane's first or last."""
        every = [(n, line.mask) for n, line in self.lines if line.base == "EXIT"]
        kept = set()
        for lane in range(32):
            taken = [(n, mask) for n, mask in every if mask >> lane & 1]
            kept.update(taken[:1] + taken[-1:])
        exits = [(n, mask, self.lanes_of(after=n)) for n, mask in sorted(kept)]
        edges = [(n, line.base) for n, line in self.lines if line.base in REPLAY_MARKERS]
        if edges and edges[-1][1] == "REPLAY_START":
            live = reduce(lambda lanes, each: lanes & ~each[1], every, self.lanes)
            if live and any(mask and n > edges[-1][0] for n, mask in every):
                exits.append((self.last_line, live, 0))
        return exits


@dataclass
class _Block:
    id: tuple | None = None
    damaged: bool = False
    warps: set = field(default_factory=set)
    # The latest numbers of each marker that it has had.
    settings: dict = field(default_factory=dict)


class Reading:
    """`marks` counts each oddity, and `first` has its line. Any broken instruction is "broken"."""

    def __init__(self, layout, grid, threads, line):
        self.warps, self.anomalies, self.first = [], Counter(), {}
        self.blocks, self.ends_in_block, self.line = 0, False, line
        self._layout, self._grid, self._threads = layout, grid, threads
        self._per_block = -(-threads // 32)
        self._block = self._warp = None
        self._ids = set()

    def mark(self, name, times=1):
        self.anomalies[name] += times
        self.first.setdefault(name, self.line)

    def _spoil(self, name):
        self.mark(name)
        for part in filter(None, (self._block, self._warp)):
            part.damaged = True

    def _open_block(self):
        self._block = _Block()
        self.blocks += 1

    def _open_warp(self, number):
        self._close_warp()
        left = 32 if number is None else self._threads - 32 * number
        lanes = 2**left - 1 if 0 < left < 32 else 2**32 - 1
        self._warp = Warp(self._block.id, number, self.line, lanes)
        self.warps.append(self._warp)
        return self._warp

    def _close_warp(self):
        if self._warp and not self._warp.counted and not self._warp.damaged:
            self.mark("no-count")
            self._warp.damaged = True
        self._warp = None

    def _end_block(self):
        self._close_warp()
        block, self._block = self._block, None
        if not block.damaged and block.id is None:
            self.mark("no-block-id")
        if not block.damaged and len(block.warps) < self._per_block:
            self.mark("warp-missing", self._per_block - len(block.warps))

    def add(self, text):
        if text.endswith("\r"):
            self.mark("crlf")
            text = text[:-1]
        bare = text.lstrip(" \t\v\f")
        key, values = _setting(bare)
        if bare.startswith("#") or (text and not bare):
            self._edge(re.split(BLANK, bare)[0])
        elif key:
            if not self._block:
                self._open_block()
                self._spoil("outside")
            self._set(key, values)
            before = self._block.settings.get(key, (0,) * len(values))
            if bare != text and values != before and key != "thread block":
                self.mark("indented")
            self._block.settings[key] = values
        elif bare:
            self._instruction(bare)
        self.line += 1

    def _edge(self, word):
        if word == "#BEGIN_TB":
            if self._block and not (self._block.settings or self._block.damaged):
                self.mark("doubled-edge")
                self.blocks -= 1
            elif self._block:
                self.mark("nested")
                self._close_warp()
            self._open_block()
        elif word != "#END_TB":
            self.mark("stray")
        elif self._block:
            self._end_block()
        else:
            self.mark("doubled-edge")

    def _set(self, key, values):
        is_new_warp = self._warp and not self._warp.found
        if key == "warp" and is_new_warp and self._warp.id == values[0]:
            self.mark("doubled")
        elif key == "warp":
            self._number_warp(values[0])
        elif key == "insts":
            if not self._warp:
                self._number_warp(0)
            elif self._warp.counted and is_new_warp:
                self.mark("doubled")
            elif self._warp.counted:
                self._spoil("marker")
                warp = self._open_warp(None)
                warp.damaged = warp.surplus = True
            self._warp.counted, self._warp.declared = True, values[0]
        elif key == "thread block":
            self._name_block(values)
        else:
            if self._warp:
                self._spoil("marker")
            self.mark("cluster")

    def _number_warp(self, number):
        warp = self._open_warp(number)
        if number >= self._per_block or number in self._block.warps:
            self.mark("warp-range" if number >= self._per_block else "warp-repeated")
            warp.surplus = self._block.damaged = True
        else:
            self._block.warps.add(number)

    def _name_block(self, ids):
        is_uncounted = self._warp and not self._warp.counted
        if is_uncounted and self._block.id is None and len(self._block.warps) == 1:
            self._warp.block = ids
        elif self._warp:
            self._spoil("marker")
            self._close_warp()
            self._open_block()
        elif self._block.id:
            self.mark("doubled")
            return
        self._block.id = ids
        if any(at >= size for at, size in zip(ids, self._grid, strict=True)):
            self.mark("block-outside")
        elif ids in self._ids:
            self.mark("block-repeated")
        self._ids.add(ids)

    def _instruction(self, text):
        line, warp = instruction(text, self._layout), self._warp
        if line is None and "=" in text:
            self._spoil("marker")
        elif warp is None:
            self._spoil("outside")
        else:
            if not warp.counted:
                self._spoil("no-count")
                warp.counted = True
            warp.found += 1
            warp.last_line = self.line
            if line:
                warp.lines.append((self.line, line))
                if line.tolerated == "ends-early" and warp.found < (warp.declared or 0):
                    self.mark("unused-immediate")
                elif line.tolerated:
                    self.mark(line.tolerated)
                if line.spelling:
                    self.mark("other-mask" if line.mask in (0, warp.lanes) else line.spelling)
            else:
                self.mark("broken")
                warp.damaged = True

    def finish(self, fragment):
        """A last line without its newline is believed only outside a block, or if it ends one."""
        if fragment:
            self.mark("no-newline")
            if not self._block or re.match(rf"{BLANK}*#END_TB({BLANK}|\r?$)", fragment):
                self.add(fragment)
        self.ends_in_block = self._block is not None


def read(body, layout, grid, threads, first_line):
    reading = Reading(layout, grid, threads, first_line)
    *lines, fragment = body.decode("latin-1").split("\n")
    for line in lines:
        reading.add(line)
    reading.finish(fragment)
    return reading
