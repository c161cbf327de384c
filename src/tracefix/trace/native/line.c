#include "line.h"

#include "facts.h"
#include "simd.h"
#include "tokens.h"

/* The characters of a 32-bit immediate in hex, with its 0x. */
#define MAX_HEX_IMMEDIATE 10

const uint8_t HEX_DIGIT[256] = {
    ['0'] = 1,  2,  3,  4,  5,  6, 7, 8, 9, 10,
    ['A'] = 11, 12, 13, 14, 15, 16,
    ['a'] = 11, 12, 13, 14, 15, 16,
};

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
        while (p < c->end && is_visible(*p)) p++;
    line->opcode = c->at;
    line->opcode_length = p - c->at;
    return line->opcode_length <= MAX_OPCODE && finish_token(c, p);
}

static AnomalyKind take_registers(Cursor *c, Line *line, uint8_t *count) {
    uint64_t declared, number;
    if (!take_count(c, &declared)) return ANOMALY_COUNT;
    *count = (uint8_t)declared;
    while (declared--) {
        const uint8_t *p = c->at + (c->at < c->end && *c->at == 'U');
        if (p == c->end || (*p != 'R' && *p != 'P')) return ANOMALY_REGISTER;
        line->key.special_registers |= *c->at != 'R';
        uint64_t kind = (uint64_t)(*c->at + *p) << 16;
        p = read_digits(p + 1, c->end, &number);
        line->registers_hash = (line->registers_hash + kind + number) * 0x9e3779b97f4a7c15u;
        /* The simulator ignores a suffix, as in a disassembler's `R2.64` or `R2,`. */
        if (p && p < c->end && (*p == '.' || *p == ','))
            while (p < c->end && is_visible(*p)) p++;
        if (!p || !finish_token(c, p)) return ANOMALY_REGISTER;
    }
    return ANOMALY_NONE;
}

/* Return whether the 8 bytes at `p` are four digits, each with a space after it. */
static inline bool has_four_small_numbers(const uint8_t *p) {
    uint64_t text, zeros, limits, tops;
    memcpy(&text, p, 8);
    memcpy(&zeros, "0 0 0 0 ", 8);
    /* Adding these sets a byte's top bit if it is above 9 for a digit, or above 0 for a space. */
    memcpy(&limits, "\x76\x7f\x76\x7f\x76\x7f\x76\x7f", 8);
    memset(&tops, 0x80, 8);
    text ^= zeros;
    return !((text | (text + limits)) & tops);
}

/* Take up to `max` decimal numbers, and return how many there were. A TMA line has thousands of
   steps, and nearly all are one digit: the size of an element. */
static uint64_t skip_signed(Cursor *c, uint64_t max) {
    uint64_t value, taken = 0;
    for (;; taken++) {
        const uint8_t *p = c->at;
        for (; max - taken >= 4 && c->end - p >= 8 && has_four_small_numbers(p); p += 8) taken += 4;
        c->at = p;
        skip_blanks(c);
        if (taken == max || !take_signed(c, &value)) return taken;
    }
}

/* Return how many decimal numbers come next, apart from the immediates that end the line. */
static uint64_t numbers_before_immediates(const LineLayout *layout, Cursor ahead) {
    uint64_t immediates = layout->values ? 2 : layout->immediates;
    uint64_t numbers = skip_signed(&ahead, UINT64_MAX);
    return numbers > immediates ? numbers - immediates : 0;
}

static bool take_tma(const LineLayout *layout, Cursor *c, Line *line) {
    uint64_t value, multicast, out_of_bounds, base, count;
    if (!take_unsigned(c, &value) || !take_address(c, &value)) return false;
    line->mbarrier = (uint32_t)value;
    line->tma_address = 0;
    if (!take_bounded(c, 1, &multicast) || (multicast && !take_address(c, &value))) return false;
    if (!take_unsigned(c, &value) || !take_unsigned(c, &out_of_bounds)) return false;
    /* The tracer counts every address, but lists only the global ones that are within bounds. */
    bool may_list_fewer = out_of_bounds || opcode_has(line, ".S.S");
    if (take_word(c, "3")) {
        if (!take_unsigned(c, &count)) return false;
        for (; count && (may_list_fewer ? take_prefixed_address : take_address)(c, &value); count--)
            line->tma_address = value;
        return !count || may_list_fewer;
    }
    if (!take_word(c, "4") || !take_address(c, &base) || !take_unsigned(c, &count)) return false;
    line->tma_address = base;
    uint64_t listed = may_list_fewer || !base ? numbers_before_immediates(layout, *c) : count;
    uint64_t steps = count > listed ? listed : count ? count - 1 : 0;
    return skip_signed(c, steps) == steps;
}

/* As `take_address`, but quicker for the tracer's spelling in list mode: 0x, 16 digits and a space.
   Reads those 19 bytes after checking that they are there. */
static inline bool take_listed_address(Cursor *c, uint64_t *value) {
    const uint8_t *p = c->at;
    uint32_t high, low;
    if (c->end - p < 19 || memcmp(p, "0x", 2) != 0 || p[18] != ' ' || !read_mask(p + 2, &high) ||
        !read_mask(p + 10, &low))
        return take_address(c, value);
    *value = (uint64_t)high << 32 | low;
    return finish_token(c, p + 18);
}

static bool take_addresses(Cursor *c, Line *line) {
    int lanes = lane_count(line->mask);
    uint64_t *addresses = line->addresses, step = 0;
    if (line->key.mode == MODE_LIST) {
        for (int i = 0; i < lanes; i++)
            if (!take_listed_address(c, &addresses[i])) return false;
        return true;
    }
    if (!take_address(c, &addresses[0])) return false;
    if (line->key.mode == MODE_STRIDE && !take_signed(c, &step)) return false;
    for (int i = 1; i < lanes; i++) {
        if (line->key.mode == MODE_STEPS && !take_signed(c, &step)) return false;
        addresses[i] = addresses[i - 1] + step;
    }
    return true;
}

static bool take_values(Cursor *c, Line *line) {
    ShapeKey *key = &line->key;
    key->has_values = true;
    line->values_at = c->at;
    for (int operand = 0; operand < key->destinations + key->sources; operand++) {
        int count = take_word(c, "1") ? 1 : take_word(c, "32") ? 32 : 0;
        if (!count) return false;
        for (int lane = 0; lane < count; lane++) {
            uint64_t value;
            if (!take_value(c, &value)) return false;
            add_value_facts(line, operand, count, lane, value);
        }
    }
    return true;
}

/* Forks append tokens, which simulators ignore. A lost newline looks the same, so look for it. */
static AnomalyKind take_surplus(Cursor *c) {
    while (c->at < c->end) {
        Cursor ahead = *c;
        uint64_t value;
        if (take_hex_digits(&ahead, 8, 8, &value) && take_bounded(&ahead, 1, &value) &&
            ahead.at < ahead.end && is_upper(*ahead.at))
            return ANOMALY_JOINED;
        const uint8_t *end = token_end(c);
        for (const uint8_t *p = c->at; p < end; p++)
            if (!is_visible(*p)) return ANOMALY_SURPLUS;
        finish_token(c, end);
    }
    return ANOMALY_NONE;
}

static AnomalyKind take_tail(const LineLayout *layout, Cursor *c, Line *line) {
    ShapeKey *key = &line->key;
    uint64_t value, immediates[2] = {0, 0}, numbers = 0;
    line->tail_at = c->at;
    for (; take_signed(c, &value); numbers++)
        if (numbers < (layout->values ? 2u : (unsigned)layout->immediates))
            immediates[numbers] = value;
    if (numbers < (unsigned)layout->immediates) {
        /* A missing step swallows the immediate, and a surplus address stands in its place. */
        Cursor ahead = *c;
        bool listed = key->mode < MODE_TMA && (c->at == c->end || take_address(&ahead, &value));
        return listed ? ANOMALY_ADDRESS : key->mode == MODE_TMA ? ANOMALY_TMA : ANOMALY_IMMEDIATE;
    }
    while (take_prefixed_address(c, &value)) numbers++;
    key->numbers = saturate_u8(numbers);
    if (immediates_matter(line->role)) {
        key->immediate1 = (int64_t)immediates[0];
        key->immediate2 = (int64_t)immediates[1];
    }
    if (layout->values && !take_word(c, "NoVal") && take_word(c, "Val") && !take_values(c, line))
        return ANOMALY_VALUES;
    return take_surplus(c);
}

static AnomalyKind take_from_addresses(const LineLayout *layout, Cursor *c, Line *line) {
    if (!take_addresses(c, line)) return ANOMALY_ADDRESS;
    add_address_facts(layout, line);
    return take_tail(layout, c, line);
}

/* Return whether the simulator uses nothing that follows the line's addresses. */
static bool is_tail_unused(const LineLayout *layout, const Line *line) {
    return !layout->hopper && !layout->values && !immediates_matter(line->role);
}

/* Take the rest of a line, from a flaw that does not change what the simulator runs. */
static AnomalyKind tolerate(AnomalyKind flaw, const LineLayout *layout, Cursor *c, Line *line) {
    line->key.numbers = saturate_u8(layout->immediates);
    line->tolerated = flaw;
    line->tail_at = c->at;
    return take_surplus(c);
}

/* Take text that stands in place of the memory width, if the simulator reads it as a width of 0
   and needs nothing after that. A line that just ends here may be truncated, and is refused. */
static AnomalyKind take_unread_text(const LineLayout *layout, Cursor *c, Line *line) {
    if (c->at == c->end || !is_tail_unused(layout, line)) return ANOMALY_WIDTH;
    const uint8_t *p = c->at + (*c->at == '+' || *c->at == '-');
    while (p < c->end && *p == '0') p++;
    if (p < c->end && is_digit(*p)) return ANOMALY_WIDTH;
    line->key.mode = MODE_NONE;
    return tolerate(ANOMALY_UNREAD, layout, c, line);
}

/* Return whether the cursor is where the immediate is due, and all before it is surely complete.
   After the addresses of active lanes, only a last token that is no address shows that: a line that
   ends there may have lost a step, or digits of its last number. */
static bool lacks_only_immediate(const LineLayout *layout, Cursor c, const Line *line) {
    if (c.at != line->tail_at || layout->immediates != 1) return false;
    if (line->key.mode == MODE_NONE || (!line->mask && c.at == c.end)) return true;
    uint64_t value;
    Cursor token = {c.at, token_end(&c)};
    finish_token(&c, token.end);
    bool is_address = token.end - token.at > MAX_HEX_IMMEDIATE && take_address(&token, &value);
    return token.at < token.end && c.at == c.end && !is_address;
}

/* Return whether the opcode comes again, in a line with no sources and no addresses. The simulator
   reads no further, and so loses nothing. */
static bool repeats_opcode(Cursor c, const Line *line) {
    size_t length = token_end(&c) - c.at;
    return length == line->opcode_length && memcmp(c.at, line->opcode, length) == 0 &&
           finish_token(&c, c.at + length) && take_word(&c, "0") && take_word(&c, "0");
}

static AnomalyKind take_memory(const LineLayout *layout, Cursor *c, Line *line) {
    uint64_t value;
    line->addresses_at = c->at;
    if (layout->hopper && is_tma(line)) {
        line->key.mode = MODE_TMA;
        return take_tma(layout, c, line) ? take_tail(layout, c, line) : ANOMALY_TMA;
    }
    if (!take_unsigned(c, &value)) return take_unread_text(layout, c, line);
    if (value == 0) {
        line->key.mode = MODE_NONE;
        return take_tail(layout, c, line);
    }
    if (!take_bounded(c, MODE_STEPS, &value)) return ANOMALY_ADDRESS_MODE;
    line->key.mode = (uint8_t)value;
    line->addresses_at = c->at;
    if (needs_alignment(line))
        line->checked_width = access_width(line->opcode, line->opcode_length);
    return take_from_addresses(layout, c, line);
}

/* Take a mask that is not 8 digits. `pc_at` is the start of the token before it. */
static bool take_other_mask(Cursor *c, const uint8_t *pc_at, Line *line, uint64_t *mask) {
    Cursor ahead = {pc_at, c->end};
    bool is_near_miss = c->end[-1] == ' ' && take_hex_digits(&ahead, 4, 16, mask) &&
                        take_hex_digits(&ahead, 7, 9, mask);
    line->mask_spelling = is_near_miss ? MASK_NEAR_MISS : MASK_OTHER;
    return take_mask(c, mask);
}

static AnomalyKind take_line(const LineLayout *layout, Cursor *c, Line *line) {
    uint64_t value;
    AnomalyKind error;
    for (int i = 0; i < layout->id_columns; i++)
        if (!take_unsigned(c, &value)) return ANOMALY_COLUMN;
    line->body = c->at;
    if (layout->lineinfo && !starts_replay_marker(c) && !take_signed(c, &value))
        return ANOMALY_COLUMN;
    const uint8_t *pc_at = c->at;
    if (!take_hex32(c, &line->pc)) return ANOMALY_PC;
    line->mask_at = c->at;
    line->mask_spelling = MASK_EIGHT_DIGITS;
    if (!take_hex_digits(c, 8, 8, &value) && !take_other_mask(c, pc_at, line, &value))
        return ANOMALY_MASK;
    line->mask = (uint32_t)value;
    line->key.active = value != 0;
    if ((error = take_registers(c, line, &line->key.destinations))) return error;
    if (!take_opcode(c, line)) return ANOMALY_OPCODE;
    line->role = opcode_role(line);
    if ((error = take_registers(c, line, &line->key.sources))) {
        if (error != ANOMALY_COUNT || !is_tail_unused(layout, line) || !repeats_opcode(*c, line))
            return error;
        line->key.mode = MODE_NONE;
        line->addresses_at = c->at;
        return tolerate(ANOMALY_OPCODE_TWICE, layout, c, line);
    }
    if (layout->hopper && opcode_has(line, "GMMA") && !take_bounded(c, 1, &value))
        return ANOMALY_COMMIT;
    error = take_memory(layout, c, line);
    if (error && !line->tolerated && is_tail_unused(layout, line) &&
        lacks_only_immediate(layout, *c, line))
        return tolerate(ANOMALY_UNUSED, layout, c, line);
    return error;
}

AnomalyKind parse_line(const LineLayout *layout, const uint8_t *start, const uint8_t *end,
                       Line *line) {
    Cursor c = {start, end};
    line->key = (ShapeKey){0};
    line->checked_width = 0;
    line->registers_hash = 0;
    line->tolerated = ANOMALY_NONE;
    line->tail_at = NULL;
    skip_blanks(&c);
    AnomalyKind error = take_line(layout, &c, line);
    line->error_at = c.at;
    return error;
}

AnomalyKind parse_from_addresses(const LineLayout *layout, const uint8_t *end, Line *line) {
    Cursor c = {line->addresses_at, end};
    skip_blanks(&c);
    return take_from_addresses(layout, &c, line);
}

AnomalyKind parse_from_tail(const LineLayout *layout, const uint8_t *end, Line *line) {
    Cursor c = {line->tail_at, end};
    skip_blanks(&c);
    return take_tail(layout, &c, line);
}
