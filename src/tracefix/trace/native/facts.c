/* What the scanner knows of the simulator. See facts.h. */
#include "facts.h"

#define SEGMENT 32

Role role_of(const Line *line) {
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

bool alignment_matters(const Line *line) {
    return base_is(line, "LDL") || base_is(line, "STL") || base_is(line, "LD") ||
           base_is(line, "ST") || base_is(line, "ATOM") || base_is(line, "ATOMG") ||
           base_is(line, "RED") || base_is(line, "REDG");
}

/* As the simulator works it out: the first modifier that is a number or U<number>, else 4. */
unsigned width_from_opcode(const Line *line) {
    const uint8_t *end = line->opcode + line->opcode_length;
    for (const uint8_t *p = line->opcode; (p = memchr(p, '.', end - p)) != NULL;) {
        uint64_t bits;
        p++;
        const uint8_t *after = read_digits(p + (p < end && *p == 'U'), end, &bits);
        if (after && (after == end || *after == '.')) return bits < 8 ? 1 : capped(bits / 8);
    }
    return 4;
}

void describe_addresses(const Layout *layout, Line *line) {
    Facts *facts = &line->facts;
    int lanes = lane_count(line->mask);
    unsigned width = line->measured_width, word_slack = width < 4 ? 4 - width : 0;
    uint64_t any = 0;
    bool off_word = false, off_segment = false;
    for (int i = 0; i < lanes; i++) {
        any |= line->addresses[i];
        off_word |= line->addresses[i] % 4 > word_slack;
        off_segment |= line->addresses[i] % SEGMENT + width > SEGMENT;
    }
    facts->null = lanes && !any;
    facts->gapped = facts->mode == MODE_STRIDE && has_gap(line->mask);
    if (width && lanes) {
        facts->off_word = off_word;
        facts->off_segment = off_segment;
        facts->space = space_of(layout, line->addresses[0]);
    }
}
