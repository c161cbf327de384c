#define _GNU_SOURCE
#include "line.h"

#include "facts.h"
#include "tokens.h"

const uint8_t HEX_DIGIT[256] = {
    ['0'] = 1,  2,  3,  4,  5,  6, 7, 8, 9, 10,
    ['A'] = 11, 12, 13, 14, 15, 16,
    ['a'] = 11, 12, 13, 14, 15, 16,
};

bool opcode_has(const Line *line, const char *part) {
    return memmem(line->opcode, line->opcode_length, part, strlen(part)) != NULL;
}

static bool is_tma(const Line *line) {
    return line->opcode[0] == 'U' &&
           (base_is(line, "UTMALDG") || base_is(line, "UTMASTG") || base_is(line, "UTMAPF") ||
            base_is(line, "UTMAREDG") || base_is(line, "UBLKCP") || base_is(line, "UBLKPF") ||
            base_is(line, "UBLKRED"));
}

static bool take_opcode(Cursor *c, Line *line) {
    const uint8_t *p = c->at;
    if (p == c->end || !is_upper(*p)) return false;
    while (p < c->end && (is_upper(*p) || is_digit(*p) || *p == '_')) p++;
    if (p < c->end && *p == '.')
        while (p < c->end && (is_upper(*p & ~0x20) || is_digit(*p) || *p == '_' || *p == '.')) p++;
    line->opcode = c->at;
    line->opcode_length = p - c->at;
    return line->opcode_length <= MAX_OPCODE && finish_token(c, p);
}

static MarkKind take_registers(Cursor *c, Facts *facts, uint8_t *count) {
    uint64_t declared, number;
    if (!take_at_most(c, 255, &declared)) return MARK_COUNT;
    *count = (uint8_t)declared;
    while (declared--) {
        const uint8_t *p = c->at + (c->at < c->end && *c->at == 'U');
        if (p == c->end || (*p != 'R' && *p != 'P')) return MARK_REGISTER;
        facts->special_registers |= *c->at != 'R';
        p = read_digits(p + 1, c->end, &number);
        if (!p || !finish_token(c, p)) return MARK_REGISTER;
    }
    return MARK_NONE;
}

static bool take_tma(Cursor *c, Line *line) {
    uint64_t value, multicast, mode, count;
    if (!take_unsigned(c, &value) || !take_address(c, &value)) return false;
    line->mbarrier = (uint32_t)value;
    if (!take_at_most(c, 1, &multicast) || (multicast && !take_address(c, &value))) return false;
    if (!take_unsigned(c, &value) || !take_unsigned(c, &value)) return false;
    mode = take_word(c, "3") ? 3 : take_word(c, "4") ? 4 : 0;
    if (!mode || (mode == 4 && !take_address(c, &value)) || !take_unsigned(c, &count)) return false;
    for (uint64_t i = mode == 4; i < count; i++)
        if (!(mode == 3 ? take_address(c, &value) : take_signed(c, &value))) return false;
    return true;
}

static bool take_addresses(Cursor *c, Line *line) {
    int lanes = lane_count(line->mask);
    uint64_t *addresses = line->addresses, step = 0;
    if (line->facts.mode == MODE_LIST) {
        for (int i = 0; i < lanes; i++)
            if (!take_address(c, &addresses[i])) return false;
        return true;
    }
    if (!take_address(c, &addresses[0])) return false;
    if (line->facts.mode == MODE_STRIDE && !take_signed(c, &step)) return false;
    for (int i = 1; i < lanes; i++) {
        if (line->facts.mode == MODE_STEPS && !take_signed(c, &step)) return false;
        addresses[i] = addresses[i - 1] + step;
    }
    return true;
}

static bool take_values(Cursor *c, Line *line) {
    Facts *facts = &line->facts;
    facts->has_values = true;
    for (int group = 0; group < facts->destinations + facts->sources; group++) {
        int count = take_word(c, "1") ? 1 : take_word(c, "32") ? 32 : 0;
        if (!count) return false;
        for (int lane = 0; lane < count; lane++) {
            uint64_t value;
            if (!take_hex(c, 1, 16, &value)) return false;
            describe_value(line, group, count, lane, value);
        }
    }
    return true;
}

/* Forks append tokens, which simulators ignore. A lost newline looks the same, so look for it. */
static MarkKind take_surplus(Cursor *c) {
    while (c->at < c->end) {
        Cursor ahead = *c;
        uint64_t value;
        if (take_hex(&ahead, 8, 8, &value) && take_at_most(&ahead, 1, &value) &&
            ahead.at < ahead.end && is_upper(*ahead.at))
            return MARK_JOINED;
        const uint8_t *end = token_end(c);
        for (const uint8_t *p = c->at; p < end; p++)
            if (*p < '!' || *p > '~') return MARK_SURPLUS;
        finish_token(c, end);
    }
    return MARK_NONE;
}

static MarkKind take_tail(const Layout *layout, Cursor *c, Line *line) {
    Facts *facts = &line->facts;
    uint64_t value, immediates[2] = {0, 0}, numbers = 0;
    line->tail_at = c->at;
    for (; take_signed(c, &value); numbers++)
        if (numbers < (layout->values ? 2u : (unsigned)layout->immediates))
            immediates[numbers] = value;
    if (numbers < (unsigned)layout->immediates) {
        /* A missing step swallows the immediate, and a surplus address stands in its place. */
        Cursor ahead = *c;
        bool listed = facts->mode < MODE_TMA && (c->at == c->end || take_address(&ahead, &value));
        return listed ? MARK_ADDRESS : facts->mode == MODE_TMA ? MARK_TMA : MARK_IMMEDIATE;
    }
    while (take_address(c, &value)) numbers++;
    facts->numbers = capped(numbers);
    if (line->role == ROLE_BAR || line->role == ROLE_DEPBAR) {
        facts->first = (int64_t)immediates[0];
        facts->second = (int64_t)immediates[1];
    }
    if (layout->values && !take_word(c, "NoVal") && take_word(c, "Val") && !take_values(c, line))
        return MARK_VALUES;
    return take_surplus(c);
}

static MarkKind take_from_addresses(const Layout *layout, Cursor *c, Line *line) {
    if (!take_addresses(c, line)) return MARK_ADDRESS;
    describe_addresses(layout, line);
    return take_tail(layout, c, line);
}

static MarkKind take_memory(const Layout *layout, Cursor *c, Line *line) {
    uint64_t value;
    line->memory_at = line->addresses_at = c->at;
    if (layout->hopper && is_tma(line)) {
        line->facts.mode = MODE_TMA;
        return take_tma(c, line) ? take_tail(layout, c, line) : MARK_TMA;
    }
    if (!take_unsigned(c, &value)) return MARK_WIDTH;
    if (value == 0) {
        line->facts.mode = MODE_NONE;
        return take_tail(layout, c, line);
    }
    if (!take_at_most(c, MODE_STEPS, &value)) return MARK_ADDRESS_MODE;
    line->facts.mode = (uint8_t)value;
    line->addresses_at = c->at;
    if (alignment_matters(line)) line->measured_width = width_from_opcode(line);
    return take_from_addresses(layout, c, line);
}

static MarkKind take_line(const Layout *layout, Cursor *c, Line *line) {
    uint64_t value;
    MarkKind fault;
    for (int i = 0; i < layout->id_columns; i++)
        if (!take_unsigned(c, &value)) return MARK_COLUMN;
    line->body = c->at;
    /* Replay markers have no line column, and no immediates worth the name. */
    bool marker = starts_with(c->at, c->end - c->at, "0000 ffffffff 0 REPLAY_");
    if (layout->lineinfo && !marker && !take_unsigned(c, &value)) return MARK_COLUMN;
    if (!take_hex(c, 4, 16, &line->pc)) return MARK_PC;
    line->mask_at = c->at;
    if (!take_hex(c, 8, 8, &value)) return MARK_MASK;
    line->mask = (uint32_t)value;
    line->facts.active = value != 0;
    if ((fault = take_registers(c, &line->facts, &line->facts.destinations))) return fault;
    if (!take_opcode(c, line)) return MARK_OPCODE;
    line->role = role_of(line);
    if ((fault = take_registers(c, &line->facts, &line->facts.sources))) return fault;
    if (layout->hopper && opcode_has(line, "GMMA") && !take_at_most(c, 1, &value))
        return MARK_COMMIT;
    return take_memory(layout, c, line);
}

MarkKind parse_line(const Layout *layout, const uint8_t *start, const uint8_t *end, Line *line) {
    Cursor c = {start, end};
    line->facts = (Facts){0};
    line->measured_width = 0;
    skip_blanks(&c);
    MarkKind fault = take_line(layout, &c, line);
    line->fault_at = c.at;
    return fault;
}

MarkKind parse_from_addresses(const Layout *layout, const uint8_t *end, Line *line) {
    Cursor c = {line->addresses_at, end};
    skip_blanks(&c);
    return take_from_addresses(layout, &c, line);
}
