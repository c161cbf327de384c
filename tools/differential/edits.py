"""The edits that make mutants. Each takes a text and a `random.Random`, and returns a new text.

An edit that finds nothing to change returns the text as it is.
"""

import re

_INSTRUCTION = rb"(?m)^[0-9a-f]{4,} [0-9a-f]{8} .*"
_HEADER_LINE = rb"(?m)^-.*\n"
_MARKER = rb"(?m)^(?:#BEGIN_TB|#END_TB|thread block = .*|warp = .*|insts = .*)\n"
_WARP = rb"(?m)^warp = .*\ninsts = .*\n(?:.+\n)*"
_BLOCK = rb"(?s)#BEGIN_TB.*?#END_TB\n"
_LINE = rb".+\n"
_CHARACTERS = b"0123456789abcdefxRU.,-=#: \t\n\r\0\xff"
_OPCODES = b"MOV FADD DADD MUFU.RCP HMMA.884 BAR.SYNC EXIT NOP LDG.E STG.E LDS STL MEMBAR.GL BOGUS"
_MODIFIERS = b".64 .128 .256 .96 .U8 .U16 .S8 .STRONG.GPU .X"


def _replace_one(pattern, change):
    """Return an edit that replaces one match of a pattern with `change(match_text, rng)`."""

    def edit(text, rng):
        matches = list(re.finditer(pattern, text))
        if not matches:
            return text
        match = rng.choice(matches)
        return text[: match.start()] + change(match[0], rng) + text[match.end() :]

    return edit


def _replace_all(pattern, replacement):
    return lambda text, rng: re.sub(pattern, replacement, text)


def _one_of(*edits):
    return lambda text, rng: rng.choice(edits)(text, rng)


def _delete(pattern):
    return _replace_one(pattern, lambda part, rng: b"")


def _duplicate(pattern):
    return _replace_one(pattern, lambda part, rng: part * 2)


def _swap(pattern):
    """Return an edit that exchanges one match of a pattern with the next."""

    def edit(text, rng):
        matches = list(re.finditer(pattern, text))
        if len(matches) < 2:
            return text
        index = rng.randrange(len(matches) - 1)
        first, second = matches[index : index + 2]
        between = text[first.end() : second.start()]
        return text[: first.start()] + second[0] + between + first[0] + text[second.end() :]

    return edit


def _rearrange(pattern):
    return _one_of(_delete(pattern), _duplicate(pattern), _swap(pattern))


def _append(pattern, *endings):
    return _replace_one(pattern, lambda part, rng: part + rng.choice(endings))


def _other_number(digits, rng):
    value = int(digits)
    near = (0, 1, value + 1, max(value - 1, 0), value * 2, value // 2, value * 10, value + 32)
    return b"%d" % rng.choice(near)


def _other_mask(start, rng):
    pc, mask = start.split()
    value = int(mask, 16)
    masks = (0, 0xFFFFFFFF, value ^ 1 << rng.randrange(32), value >> 16, rng.getrandbits(32))
    return b"%s %08x" % (pc, rng.choice(masks))


def _as_address_list(match):
    """Return a line with a base and a stride as one that lists every address."""
    start, mask, base, stride = match.groups()
    lanes = range(int(mask, 16).bit_count())
    addresses = ((int(base, 16) + lane * int(stride)) % 2**64 for lane in lanes)
    return start + b" 0" + b"".join(b" 0x%016x" % address for address in addresses)


def flip_bit(text, rng):
    """Invert one bit."""
    at = rng.randrange(len(text))
    return text[:at] + bytes([text[at] ^ 1 << rng.randrange(8)]) + text[at + 1 :]


def edit_byte(text, rng):
    """Delete, replace or insert one byte."""
    at, new = rng.randrange(len(text)), bytes([rng.choice(_CHARACTERS)])
    inserted, removed = rng.choice(((b"", 1), (new, 1), (new, 0)))
    return text[:at] + inserted + text[at + removed :]


def truncate(text, rng):
    """Cut the text short, anywhere or at the end of a line."""
    start = text[: rng.randrange(len(text))]
    return start if rng.random() < 0.5 else start[: start.rfind(b"\n") + 1]


_edit_number = _replace_one(rb"(?<![\w.])\d+(?!\w)", _other_number)
_crlf = _replace_all(rb"\n", b"\r\n")
_no_final_newline = _replace_all(rb"\n\Z", b"")
_byte_order_mark = _replace_all(rb"\A", b"\xef\xbb\xbf")

KERNEL_EDITS = {
    "bit flip": flip_bit,
    "byte": edit_byte,
    "token deleted": _replace_one(_INSTRUCTION, _delete(rb"\S+ ?")),
    "token repeated": _replace_one(_INSTRUCTION, _duplicate(rb"\S+ ")),
    "tokens swapped": _replace_one(_INSTRUCTION, _swap(rb"\S+")),
    "number": _replace_one(_INSTRUCTION, _edit_number),
    "mask": _replace_one(rb"(?m)^[0-9a-f]{4,} [0-9a-f]{8}", _other_mask),
    "opcode": _one_of(
        _replace_one(
            rb"(?<= )(?!R\d)[A-Z][\w.]+(?= \d)", lambda _, rng: rng.choice(_OPCODES.split())
        ),
        _append(rb" (?:LD|ST|ATOM|RED)[A-Z]*(?=[. ])", *_MODIFIERS.split()),
    ),
    "operand": _one_of(
        _replace_one(rb"(?<=[0-9a-f]{8}) 0 (?=[A-Z])", lambda *_: b" 1 R7 "),
        _replace_one(rb"(?<=[0-9a-f]{8}) 1 R\d+ ", lambda *_: b" 0 "),
        _replace_one(
            rb"\bR\d+", lambda _, rng: rng.choice((b"R0", b"R255", b"R300", b"UR4", b"P0"))
        ),
    ),
    "address": _replace_one(
        rb"(?<=\d )0x[0-9a-f]+",
        lambda old, rng: b"0x%x" % rng.choice((0, int(old, 16) + 1, int(old, 16) ^ 1 << 40)),
    ),
    "line deleted": _delete(_LINE),
    "line repeated": _duplicate(_LINE),
    "lines swapped": _swap(_LINE),
    "line inserted": _append(_LINE, b"\n", b" \n", b"# A comment\n", b"text\n"),
    "lines joined or split": _one_of(_delete(rb"\n"), _append(rb" ", b"\n")),
    "warp or block": _one_of(_rearrange(_WARP), _rearrange(_BLOCK)),
    "truncation": truncate,
    "respelling": _one_of(
        _replace_all(rb"(?m)^0*([0-9a-f]+) 0*([0-9a-f]+) ", rb"\1 \2 "),
        _replace_all(rb"(?m)^([0-9a-f]{4,}) ([0-9a-f]{8}) ", rb"0x\1 0x\2 "),
        _replace_all(rb"(?m)^[0-9a-f]{4,} [0-9a-f]{8} ", lambda match: match[0].upper()),
        _replace_all(rb"(?<=\d )0x(?=[0-9a-f])", b""),
        _replace_all(rb" \n", b"\n"),
        _replace_all(_INSTRUCTION, lambda match: match[0].replace(b" ", b"\t")),
        _replace_all(_INSTRUCTION, lambda match: match[0].replace(b" ", b"  ")),
        _replace_all(_INSTRUCTION, rb"  \g<0>"),
        _replace_all(rb"\n\n+", b"\n"),
        _replace_all(rb"(?m)^(\w+ (\w{8}) .* [1-9]\d*) 1 (0x\w+) (-?\d+)", _as_address_list),
        _crlf,
        _no_final_newline,
    ),
    "header value": _replace_one(
        _HEADER_LINE,
        _one_of(_edit_number, _delete(rb"(?<== ).+"), _append(rb".+", b" ", b" # note", b" bytes")),
    ),
    "header line": _one_of(
        _rearrange(_HEADER_LINE),
        _append(_HEADER_LINE, b"-generator = mine\n", b"\n", b"text\n"),
        _replace_one(_HEADER_LINE, _one_of(_delete(rb" "), _duplicate(rb" "))),
        _replace_one(rb"#traces format.*\n", lambda _, rng: rng.choice((b"", b"#traces\n"))),
    ),
    "marker": _one_of(
        _rearrange(_MARKER),
        _replace_one(_MARKER, _edit_number),
        _replace_one(_MARKER, _one_of(_delete(rb" "), _duplicate(rb" "), _append(rb".+", b" "))),
    ),
}

# These work on the compressed bytes.
XZ_EDITS = {"xz stream": _one_of(flip_bit, truncate, _append(rb"\Z", b"\n", b"\0" * 4, b"junk"))}

LIST_EDITS = {
    "byte": _one_of(flip_bit, edit_byte),
    "line": _one_of(
        _rearrange(_LINE),
        _append(_LINE, b"\n", b"# A comment\n", b"MemcpyDtoH,0x0,4\n", b"kernel-9.traceg\n"),
        truncate,
    ),
    "respelling": _one_of(
        _append(rb".+", b" ", b","),
        _replace_one(rb"(?m)^(?=.)", lambda _, rng: rng.choice((b" ", b"./"))),
        _replace_all(rb",0x0*", b","),
        _replace_all(rb",", b", "),
        _edit_number,
        _crlf,
        _no_final_newline,
        _byte_order_mark,
    ),
}

CONFIG_EDITS = {
    "byte": _one_of(flip_bit, edit_byte),
    "value": _replace_one(rb"(?m)^-.*", _edit_number),
    "line": _one_of(
        _rearrange(_LINE),
        _delete(rb"(?m) \S+$"),
        _append(_LINE, b"text\n", b"-gpgpu_concurrent_kernel_sm 1\n", b"-gpgpu_flush_l1_cache\n"),
    ),
    "respelling": _one_of(
        _replace_one(rb"(?m)(?<= )\d+$", lambda digits, rng: b"0x%x" % int(digits)),
        _replace_one(rb"(?m)(?<= )\S+$", lambda value, rng: b'"%s"' % value),
        _replace_one(rb" ", lambda _, rng: rng.choice((b"\t", b"\n", b"=", b"  "))),
        _append(rb".+", b" # note", b"#note", b";"),
        _crlf,
        _byte_order_mark,
    ),
}
