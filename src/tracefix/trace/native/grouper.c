/* Reading raw lines: which warp each belongs to, and which warps have started and finished.

     x y z warp [7 cluster ids] [2 core ids] [line number] PC mask ...
     |<------- prefix -------->|             |<-------- body -------->| */
#include <errno.h>
#include <stdlib.h>

#include "grouper.h"
#include "tokens.h"

/* The words of `warp_bits`. IN_PAIR is between the two lines of an LDGSTS. A warp that has
   EXITED_IN_REPLAY counts as finished while that region stays open: see `end_warp` in warp.c. */
enum { STARTED, FINISHED, IN_PAIR, IN_REPLAY, EXITED_IN_REPLAY, WARP_BITS };
enum { MBARRIER_ARRIVED = 1, MBARRIER_AWAITED = 2, MBARRIER_DROP_WAITS = 4 };

/* Count a line, and keep its number if it is the first. */
static void count_bad_line(LineCount *entry, uint64_t line) {
    if (!entry->count++) entry->line = line;
}

/* As `table_get`, but a failure sets the error. */
static inline uint64_t *get_or_fail(Grouper *g, Table *table, uint64_t key) {
    uint64_t *values = table_find(table, key);
    if (!values && !(values = table_get(table, key))) g->sorter.error = ENOMEM;
    return values;
}

/* Record that the lanes in `mask` exit. `bits` is the warp's entry in `warp_bits`. */
static void record_exit(Grouper *g, uint64_t warp, uint64_t warp_in_block, uint64_t *bits,
                        uint32_t mask) {
    uint64_t bit = 1ull << warp % 64, *exited = table_find(&g->exited, warp);
    uint32_t lanes = existing_lanes(g->config.threads, warp_in_block);
    if (bits[FINISHED] & bit) return;
    if (exited) mask |= (uint32_t)*exited;
    bool was_counted = bits[EXITED_IN_REPLAY] & bit, is_last = (mask & lanes) == lanes;
    bits[EXITED_IN_REPLAY] |= bits[IN_REPLAY] & bit;
    g->totals.finished_warps += !was_counted && (is_last || bits[IN_REPLAY] & bit);
    if (is_last) {
        bits[FINISHED] |= bit;
        g->last_warp_finished = true;
        table_remove(&g->exited, warp);
    } else if ((exited = get_or_fail(g, &g->exited, warp))) {
        *exited = mask;
    }
}

/* Record that a replay region starts or ends. */
static void record_replay_marker(Grouper *g, uint64_t warp, bool starts) {
    uint64_t *bits = table_find(&g->warp_bits, warp / 64), bit = 1ull << warp % 64;
    g->totals.optional_lines++;
    if (bits[EXITED_IN_REPLAY] & ~bits[FINISHED] & bit) g->totals.finished_warps--;
    bits[EXITED_IN_REPLAY] &= ~bit;
    bits[IN_REPLAY] = starts ? bits[IN_REPLAY] | bit : bits[IN_REPLAY] & ~bit;
}

/* Record an arrival or a wait, and return whether waits on that mbarrier are to be dropped. */
static bool record_mbarrier_use(Grouper *g, uint32_t address, uint64_t use) {
    uint64_t *uses = address ? get_or_fail(g, &g->mbarriers, address) : NULL;
    return uses && (*uses |= use) & MBARRIER_DROP_WAITS;
}

/* Record the line's arrivals and waits, by every lane's address. Return whether to drop it. */
static bool is_dropped_wait(Grouper *g, const uint8_t *body, const uint8_t *end) {
    Line line;
    if (parse_line(&g->config.layout, body, end, &line)) {
        g->arrivals_unknown = true;
        return false;
    }
    if (line.key.mode == MODE_NONE) return false;
    if (line.key.mode == MODE_TMA) {
        record_mbarrier_use(g, line.mbarrier, MBARRIER_ARRIVED);
        return false;
    }
    bool waits = line.role == ROLE_TRYWAIT, dropped = waits && line.mask;
    if (!waits && !starts_with(line.opcode, line.opcode_length, "SYNCS.ARRIVE") &&
        !starts_with(line.opcode, line.opcode_length, "ARRIVES.LDGSTSBAR"))
        return false;
    for (int i = 0; i < lane_count(line.mask); i++)
        dropped &= record_mbarrier_use(g, (uint32_t)line.addresses[i],
                                       waits ? MBARRIER_AWAITED : MBARRIER_ARRIVED);
    return dropped;
}

static inline void skip_token(Cursor *c) { finish_token(c, token_end(c)); }

/* Return whether the token at the cursor is `base`, with or without modifiers. */
static inline bool is_opcode(const Cursor *c, const char *base) {
    const uint8_t *after = c->at + strlen(base);
    return starts_with(c->at, c->end - c->at, base) &&
           (after == c->end || is_blank(*after) || *after == '.');
}

/* Return true only if the text at `p` has the tracer's usual spacing, and an opcode that
   `track_line` ignores. False means that the caller must look properly. Lines of all kinds come in
   no order, so this avoids branches on what the line holds.

     0   4        13 16
     |   |        |  |
     0040 ffffffff 0 EXIT 0 0          p[14] is the number of destinations, 0 or 1.
     0020 ffffffff 1 R3 FADD ...       A register has 2 to 4 characters and a space, so
     0020 ffffffff 1 R123 FADD ...     p[18] and p[19] tell its length.

   The opcode starts at offset 16, or at most 21 after a register, and 4 bytes of it are read. */
static inline bool is_untracked(const uint8_t *p, const uint8_t *end, bool hopper) {
    if (end - p < 20 || end - p < 20 + 5 * (p[14] & 1)) return false;
    /* Every hex digit has bit 4 or bit 6 set, and no blank has. So the mask is not a short one. */
    const uint64_t fourth_bits = 0x1010101010101010u;
    uint64_t mask_text;
    memcpy(&mask_text, p + 5, sizeof mask_text);
    bool has_full_mask = ((mask_text | mask_text >> 2) & fourth_bits) == fourth_bits;
    unsigned has_register = p[14] - '0';
    unsigned length = 3 + (p[18] > ' ') + ((p[18] > ' ') & (p[19] > ' '));
    const uint8_t *opcode = p + 16 + (has_register & 1) * length;
    if (hopper && (*opcode == 'U') | (*opcode == 'A') | (memcmp(opcode, "SYNC", 4) == 0) |
                      (memcmp(opcode, "REPL", 4) == 0))
        return false;
    return (p[4] == ' ') & (p[13] == ' ') & (p[15] == ' ') & (has_register <= 1) & (p[16] > ' ') &
           (p[17] > ' ') & (opcode[-1] == ' ') & (*opcode > ' ') & has_full_mask &
           (memcmp(opcode, "EXIT", 4) != 0) & (memcmp(opcode, "LDGS", 4) != 0);
}

/* Update the warp's state for the body at `c`, and return whether the grouped text keeps the line.
   Only the opcode is looked for here: the scanner validates the rest in the grouped text. */
static bool track_line(Grouper *g, uint64_t warp, uint64_t warp_in_block, Cursor c) {
    const uint8_t *body = c.at;
    uint64_t *bits = NULL, bit = 1ull << warp % 64, count, mask;
    if (warp != g->last_warp) {
        if (!(bits = get_or_fail(g, &g->warp_bits, warp / 64))) return false;
        g->totals.started_warps += !(bits[STARTED] & bit);
        bits[STARTED] |= bit;
        g->last_warp = warp;
        g->last_warp_finished = bits[FINISHED] & bit;
    }
    if (g->last_warp_finished) {
        g->totals.optional_lines++;
        g->has_line_after_exit = true;
        g->has_late_line |= warp < g->sorter.early_end;
    }
    if (g->config.layout.lineinfo && !starts_replay_marker(&c)) skip_token(&c);
    if (is_untracked(c.at, c.end, g->config.layout.hopper)) return true;
    skip_token(&c);
    Cursor at_mask = c;
    skip_token(&c);
    if (!take_count(&c, &count)) return true;
    while (count--) skip_token(&c);
    if (c.at == c.end) return true;

    if (is_opcode(&c, "EXIT")) {
        if (take_mask(&at_mask, &mask) && mask)
            record_exit(g, warp, warp_in_block, table_find(&g->warp_bits, warp / 64),
                        (uint32_t)mask);
    } else if (is_opcode(&c, "LDGSTS")) {
        /* The tracer writes the shared address first, on a line of its own. */
        bits = table_find(&g->warp_bits, warp / 64);
        g->totals.optional_lines++;
        return !((bits[IN_PAIR] ^= bit) & bit);
    } else if (g->config.layout.hopper &&
               (*c.at == 'U' || *c.at == 'A' || is_opcode(&c, "SYNCS"))) {
        g->totals.optional_lines += *c.at == 'S';
        return !is_dropped_wait(g, body, c.end);
    } else if (starts_with(c.at, c.end - c.at, "REPLAY_")) {
        record_replay_marker(g, warp, is_opcode(&c, "REPLAY_START"));
    }
    return true;
}

/* Eight bytes as a little-endian number, since journals keep the digest across machines. */
static inline uint64_t load_word(const uint8_t *p) {
    uint64_t word;
    memcpy(&word, p, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

/* Part of the backup format: a change here makes every recorded raw file look like another. */
static inline uint64_t hash_line(uint64_t warp, const uint8_t *text, size_t length) {
    uint64_t hash = mix(mix(0, length), warp), last = 0;
    for (size_t at = 0; at + 8 < length; at += 8) hash = mix(hash, load_word(text + at));
    if (length >= 8)
        last = load_word(text + length - 8);
    else
        for (size_t at = 0; at < length; at++) last = last << 8 | text[at];
    return mix(mix(hash, last), 0);
}

/* Return a bit for each byte of the word that is not a decimal digit. */
static inline unsigned non_digits(uint64_t word) {
    const uint64_t ones = 0x0101010101010101u, x = word ^ ones * '0';
    uint64_t tops = (((x & ones * 127) + ones * (128 - 10)) | x) & ones << 7;
    return (tops >> 7) * 0x0102040810204080u >> 56;
}

/* Return the value of the first 1 to 4 bytes of the word, which are decimal digits. */
static inline uint32_t value_of_digits(uint32_t word, unsigned digits) {
    uint32_t x = word << (32 - 8 * digits) & 0x0f0f0f0f;
    x = x * (10 << 8 | 1) >> 8 & 0x00ff00ff;
    return x * (100 << 16 | 1) >> 16;
}

/* As `take_ids`, for ids of up to 8 digits with one space after each, all in 16 bytes. It refuses
   anything else. The ids are found at once, with no branch for each digit, since their lengths
   differ from line to line. Reads 25 bytes at most, after checking that they are there. */
INLINE bool take_short_ids(Cursor *c, int count, uint64_t *values) {
    static const uint32_t POWERS_OF_TEN[] = {1, 10, 100, 1000, 10000};
    const uint8_t *p = c->at;
    if (c->end - p < 25) return false;
    /* The bit after the 16 bytes ends any id, and the bits after that are empty ids. */
    unsigned ends = non_digits(load_word(p)) | non_digits(load_word(p + 8)) << 8 | 0xf0000;
    unsigned start = 0;
    for (int i = 0; i < count; i++, ends &= ends - 1) {
        unsigned end = __builtin_ctz(ends), digits = end - start;
        uint64_t word = load_word(p + start);
        if (p[end] != ' ') return false;
        if (__builtin_expect(digits - 1 < 4, true))
            values[i] = value_of_digits(word, digits);
        else if (digits - 1 < 8)
            values[i] = value_of_digits(word, 4) * POWERS_OF_TEN[digits - 4] +
                        value_of_digits(word >> 32, digits - 4);
        else
            return false;
        start = end + 1;
    }
    if (is_blank(p[start])) return false;
    c->at += start;
    return true;
}

/* Take a decimal id of up to 19 digits, which cannot overflow. A blank must follow it. */
static bool take_id(Cursor *c, uint64_t *value) {
    const uint8_t *p = c->at;
    uint64_t sum = 0;
    for (; p < c->end && is_digit(*p); p++) sum = sum * 10 + (*p - '0');
    *value = sum;
    return p > c->at && p - c->at < MAX_DIGITS && p < c->end && finish_token(c, p);
}

/* Take up to four ids. */
INLINE bool take_ids(Cursor *c, int count, uint64_t *values) {
    if (take_short_ids(c, count, values)) return true;
    Cursor rest = *c; /* A copy, so that the caller's cursor can stay in registers. */
    for (int i = 0; i < count; i++)
        if (!take_id(&rest, &values[i])) return false;
    *c = rest;
    return true;
}

/* `size` leaves out the newline, which follows in memory. */
static void read_line(Grouper *g, const uint8_t *start, size_t size) {
    Sorter *sorter = &g->sorter;
    bool crlf = size && start[size - 1] == '\r';
    Cursor c = {start, start + size - crlf};
    uint64_t ids[4 + CLUSTER_COLUMNS], core;
    skip_blanks(&c);
    if (c.at == c.end) return;
    if (*c.at == '#') {
        g->totals.comments++;
        return;
    }

    bool readable = take_ids(&c, 4, ids);
    if (g->config.with_cluster)
        readable &= take_ids(&c, 3, ids + 4) && take_ids(&c, CLUSTER_COLUMNS - 3, ids + 7);
    const uint8_t *prefix_end = c.at;
    for (int i = 0; i < g->config.core_columns; i++) readable &= take_ids(&c, 1, &core);
    if (!readable || c.at == c.end) {
        count_bad_line(&g->totals.unreadable, g->totals.end_line);
        return;
    }
    const uint64_t *grid = g->config.grid;
    uint64_t cluster_bits = 0;
    for (int i = 0; g->config.with_cluster && i < CLUSTER_COLUMNS; i++) cluster_bits |= ids[4 + i];
    if (ids[0] >= grid[0] || ids[1] >= grid[1] || ids[2] >= grid[2] ||
        ids[3] >= sorter->config.warps_per_block || cluster_bits > UINT32_MAX) {
        count_bad_line(&g->totals.out_of_range, g->totals.end_line);
        return;
    }

    uint64_t block = ids[0] + grid[0] * (ids[1] + grid[1] * ids[2]);
    uint64_t warp = block * sorter->config.warps_per_block + ids[3];
    g->totals.lines++;
    g->totals.lines_digest += hash_line(warp, c.at, c.end - c.at);
    if (!track_line(g, warp, ids[3], c) || !g->config.memory) return;
    if (g->config.keep_prefix) sorter_add(sorter, warp, ids + 4, start, prefix_end - start, false);
    sorter_add(sorter, warp, ids + 4, c.at, c.end - c.at + !crlf, true);
    if (crlf) sorter_add(sorter, warp, ids + 4, start + size, 1, false);
}

void grouper_feed(Grouper *g, const uint8_t *p, size_t length) {
    const uint8_t *end = p + length;
    while (p < end && !g->sorter.error) {
        const uint8_t *newline = memchr(p, '\n', end - p), *next = newline ? newline + 1 : end;
        const uint8_t *line = p;
        uint64_t size = next - p;
        if (!newline || g->partial.length) {
            sorter_flush(&g->sorter);
            if (!partial_line_add(&g->partial, p, next - p)) g->sorter.error = ENOMEM;
            if (!newline || g->sorter.error) return;
            line = g->partial.bytes.items;
            size = g->partial.length;
            g->partial.length = 0;
        }
        if (size > MAX_LINE)
            count_bad_line(&g->totals.unreadable, g->totals.end_line);
        else
            read_line(g, line, size - 1);
        g->totals.end_line++;
        p = next;
    }
    sorter_flush(&g->sorter);
}

static bool is_finished(const Grouper *g, uint64_t warp) {
    const uint64_t *bits = table_find(&g->warp_bits, warp / 64);
    return bits && bits[FINISHED] >> warp % 64 & 1;
}

/* Return the first warp of the first thread block that may still get lines. */
static uint64_t end_of_finished_blocks(Grouper *g) {
    while (!g->has_line_after_exit && is_finished(g, g->first_unfinished)) g->first_unfinished++;
    return g->first_unfinished - g->first_unfinished % g->sorter.config.warps_per_block;
}

bool grouper_has_finished_block(Grouper *g) {
    return sorter_can_read_early(&g->sorter, end_of_finished_blocks(g));
}

size_t grouper_read_finished(Grouper *g, uint8_t *out, size_t capacity) {
    return sorter_read_early(&g->sorter, end_of_finished_blocks(g), out, capacity);
}

void grouper_start(Grouper *g, const GrouperConfig *config) {
    *g = (Grouper){.config = *config, .totals.end_line = config->line, .last_warp = UINT64_MAX,
                   .warp_bits.words = WARP_BITS, .exited.words = 1, .mbarriers.words = 1};
    SorterConfig sorting = {.warps_per_block = (config->threads + 31) / 32,
                            .with_cluster = config->with_cluster,
                            .memory = config->memory, .spill_fd = config->spill_fd};
    memcpy(sorting.grid, config->grid, sizeof sorting.grid);
    sorter_start(&g->sorter, &sorting);
}

bool grouper_drop_waits_on(Grouper *g, uint32_t address) {
    uint64_t *uses = table_get(&g->mbarriers, address);
    if (uses) *uses = MBARRIER_DROP_WAITS;
    return uses != NULL;
}

const RawTotals *grouper_totals(Grouper *g) {
    g->totals.ends_inside_line = g->partial.length > 0;
    g->totals.orphans.count = 0;
    for (size_t i = 0; !g->arrivals_unknown && i < g->mbarriers.capacity; i++) {
        const uint64_t *slot = table_slot(&g->mbarriers, i);
        if (slot[1] != MBARRIER_AWAITED) continue;
        uint32_t *orphan = array_extend(&g->totals.orphans, 1, sizeof(uint32_t));
        if (!orphan) return NULL;
        *orphan = (uint32_t)(slot[0] - 1);
    }
    return &g->totals;
}

void grouper_free(Grouper *g) {
    free(g->partial.bytes.items);
    free(g->totals.orphans.items);
    table_clear(&g->warp_bits);
    table_clear(&g->exited);
    table_clear(&g->mbarriers);
    sorter_free(&g->sorter);
}
