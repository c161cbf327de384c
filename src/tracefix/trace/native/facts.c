/* What the scanner knows of the simulator. See facts.h. */
#include "facts.h"

OpcodeRole opcode_role(const Line *line) {
    if (base_is(line, "EXIT")) return ROLE_EXIT;
    if (base_is(line, "LDGSTS")) return ROLE_LDGSTS;
    if (base_is(line, "LDGDEPBAR")) return ROLE_LDGDEPBAR;
    if (base_is(line, "DEPBAR")) return ROLE_DEPBAR;
    if (base_is(line, "BAR")) return ROLE_BAR;
    if (base_is(line, "REPLAY_START")) return ROLE_REPLAY_START;
    if (base_is(line, "REPLAY_END")) return ROLE_REPLAY_END;
    if (base_is(line, "SYNCS") && opcode_has(line, "TRYWAIT")) return ROLE_TRYWAIT;
    return ROLE_NONE;
}

/* Return whether the line is surely no branch. Uniform and predicate results are often not listed,
   so the opcodes that have only those are named. */
static bool falls_through(const Line *line) {
    return line->key.destinations || line->key.mode != MODE_NONE || line->opcode[0] == 'U' ||
           opcode_has(line, "SETP") || opcode_has(line, "LOP") || base_is(line, "SHFL") ||
           base_is(line, "VOTE") || base_is(line, "VOTEU");
}

uint64_t opcode_signature(const Line *line) {
    if (line->role == ROLE_EXIT || is_replay_marker(line->role) || base_is(line, "NOP"))
        return MADE_UP_PC;
    uint64_t hash = line->key.destinations;
    for (size_t i = 0; i < line->opcode_length; i++) {
        /* A repair turns `.S8` into `.U8` only in the lines that are misaligned. */
        bool is_signed = i && line->opcode[i - 1] == '.' && line->opcode[i] == 'S';
        hash = hash * 131 + (is_signed ? 'U' : line->opcode[i]);
    }
    return hash << 2 | 2 | (falls_through(line) ? FALLS_THROUGH : 0);
}

bool needs_alignment(const Line *line) {
    return base_is(line, "LDL") || base_is(line, "STL") || base_is(line, "LD") ||
           base_is(line, "ST") || base_is(line, "ATOM") || base_is(line, "ATOMG") ||
           base_is(line, "RED") || base_is(line, "REDG");
}

unsigned access_width(const uint8_t *opcode, size_t length) {
    const uint8_t *end = opcode + length;
    for (const uint8_t *p = opcode; (p = memchr(p, '.', end - p)) != NULL;) {
        uint64_t bits;
        p++;
        const uint8_t *after = read_digits(p + (p < end && *p == 'U'), end, &bits);
        if (after && (after == end || *after == '.')) return bits < 8 ? 1 : saturate_u8(bits / 8);
    }
    return 4;
}

void add_address_facts(const LineLayout *layout, Line *line) {
    ShapeKey *key = &line->key;
    int lanes = lane_count(line->mask);
    unsigned width = line->checked_width, word_slack = width < 4 ? 4 - width : 0;
    uint64_t any = 0;
    bool off_word = false, off_segment = false;
    for (int i = 0; i < lanes; i++) {
        any |= line->addresses[i];
        off_word |= line->addresses[i] % 4 > word_slack;
        off_segment |= line->addresses[i] % SEGMENT_BYTES + width > SEGMENT_BYTES;
    }
    key->null = lanes && !any;
    key->gapped = key->mode == MODE_STRIDE && has_gap(line->mask);
    if (width && lanes) {
        key->off_word = off_word;
        key->off_segment = off_segment;
        key->space = memory_space(layout, line->addresses[0]);
    }
}
