/* Following the thread blocks and warps of a grouped kernel, and resynchronizing after damage. */
#include "scanner.h"

#include <stdlib.h>

#include "tokens.h"

/* Count an anomaly. For the first of its kind, keep the place and the start of [token, end). */
static void record_anomaly(Scanner *s, AnomalyKind kind, const uint8_t *token, const uint8_t *end) {
    Anomaly *entry = &s->anomalies[kind];
    if (entry->times++) return;
    size_t length = token ? (size_t)(end - token) : 0;
    entry->place = current_place(s);
    entry->token.length = length < MAX_TOKEN_BYTES ? length : MAX_TOKEN_BYTES;
    if (length) memcpy(entry->token.bytes, token, entry->token.length);
}

static void record_anomaly_here(Scanner *s, AnomalyKind kind) {
    record_anomaly(s, kind, NULL, NULL);
}

/* Counts and masks are unreliable around a broken marker, so its warp and block are damaged. */
static void record_broken_marker(Scanner *s, AnomalyKind kind, const Cursor *text) {
    record_anomaly(s, kind, text->at, text->end);
    s->block_damaged = true;
    s->warp.damaged = true;
}

static void leave_warp(Scanner *s) {
    if (s->state == BEFORE_COUNT && !s->warp.damaged) {
        record_anomaly_here(s, ANOMALY_NO_COUNT);
        s->warp.damaged = true;
    }
    if (s->state >= BEFORE_COUNT) end_warp(s);
}

static uint64_t warps_per_block(const Scanner *s) { return (s->config.threads + 31) / 32; }

static void leave_block(Scanner *s, bool closed) {
    leave_warp(s);
    if (closed && !s->block_damaged) {
        if (s->block.id[0] == NO_ID) record_anomaly_here(s, ANOMALY_NO_BLOCK_ID);
        if (s->block_warps < warps_per_block(s)) {
            bool first = !s->anomalies[ANOMALY_WARP_MISSING].times;
            record_anomaly_here(s, ANOMALY_WARP_MISSING);
            s->anomalies[ANOMALY_WARP_MISSING].times += warps_per_block(s) - s->block_warps - 1;
            uint64_t absent = 0;
            while (first && s->warps_present[absent / 64] >> absent % 64 & 1) absent++;
            if (first) s->anomalies[ANOMALY_WARP_MISSING].place.warp = absent;
        }
    }
    s->totals.filled_blocks += s->block_filled;
    s->state = OUTSIDE_BLOCK;
}

static void enter_block(Scanner *s) {
    s->block = (Block){.id = {NO_ID, NO_ID, NO_ID}, .offset = s->offset};
    s->block_damaged = s->block_filled = false;
    s->block_warps = 0;
    memset(s->warps_present, 0, (warps_per_block(s) + 63) / 64 * sizeof(uint64_t));
    s->totals.blocks++;
    s->state = IN_BLOCK;
}

static void ensure_in_block(Scanner *s, const Cursor *text) {
    if (s->state != OUTSIDE_BLOCK) return;
    enter_block(s);
    record_broken_marker(s, ANOMALY_OUTSIDE, text);
}

/* Record a thread block's position in the grid, and return whether it was not seen before. */
static bool is_new_position(Scanner *s, uint64_t position) {
    if (s->run_start == s->run_end) s->run_start = s->run_end = position;
    if (position == s->run_end && !s->block_bitmap.count) return ++s->run_end;
    if (position >= s->run_start && position < s->run_end) return false;
    uint64_t *bits = table_get(&s->block_bitmap, position / 64), bit = 1ull << position % 64;
    if (!bits) return s->out_of_memory = true;
    bool is_new = !(*bits & bit);
    *bits |= bit;
    return is_new;
}

static void record_block_id(Scanner *s, const uint64_t id[3]) {
    memcpy(s->block.id, id, sizeof s->block.id);
    if (id[0] >= s->config.grid[0] || id[1] >= s->config.grid[1] || id[2] >= s->config.grid[2]) {
        record_anomaly_here(s, ANOMALY_BLOCK_OUTSIDE);
        return;
    }
    uint64_t position = id[0] + s->config.grid[0] * (id[1] + s->config.grid[1] * id[2]);
    if (!is_new_position(s, position)) record_anomaly_here(s, ANOMALY_BLOCK_REPEATED);
    BlockSpan *span = &s->totals.span;
    if (position < span->lowest) span->lowest = position;
    if (position > span->highest) span->highest = position;
}

static void record_warp_id(Scanner *s, uint64_t id) {
    if (id >= warps_per_block(s) || s->warps_present[id / 64] >> id % 64 & 1) {
        record_anomaly_here(s,
                            id >= warps_per_block(s) ? ANOMALY_WARP_RANGE : ANOMALY_WARP_REPEATED);
        s->warp.surplus = s->block_damaged = true;
        return;
    }
    s->warps_present[id / 64] |= 1ull << id % 64;
    s->block_warps++;
}

/* Take `key [more] =`. The simulator needs a blank after each word, but none after the =. */
static bool take_key(Cursor *c, const char *key, const char *more) {
    if (!take_word(c, key) || (more && !take_word(c, more)) || c->at == c->end || *c->at != '=')
        return false;
    c->at++;
    return true;
}

/* Read up to `count` numbers with commas between them, and return how many there were. The rest
   of `values` is left alone, and the cursor ends after the last digit or comma. */
static int read_numbers(Cursor *c, int count, uint64_t *values) {
    for (int found = 0; found < count; found++) {
        if (found && (c->at == c->end || *c->at++ != ',')) return found;
        skip_blanks(c);
        uint64_t value;
        const uint8_t *p = read_digits(after_plus(c), c->end, &value);
        if (!p) return found;
        values[found] = value;
        c->at = p;
    }
    return count;
}

bool parse_assignment(Cursor c, const char *key, const char *more, int count, uint64_t max,
                      uint64_t *values) {
    if (!take_key(&c, key, more) || read_numbers(&c, count, values) < count) return false;
    for (int i = 0; i < count; i++)
        if (values[i] > max) return false;
    uint64_t number;
    skip_blanks(&c);
    return !take_hex(&c, UINT64_MAX, &number);
}

bool parse_block_id(Cursor c, uint64_t id[3]) {
    if (!take_key(&c, "thread", "block")) return false;
    skip_blanks(&c);
    c.at += c.at < c.end && *c.at == '(';
    id[0] = id[1] = id[2] = 0;
    read_numbers(&c, 3, id);
    return (id[0] | id[1] | id[2]) <= UINT32_MAX;
}

/* Set a value from a marker. If the line is indented, the simulator keeps the value that it had. */
static void assign(Scanner *s, const Cursor *text, bool indented, uint64_t *target,
                   uint64_t value) {
    if (indented && value != *target) record_anomaly(s, ANOMALY_INDENTED, text->at, text->end);
    *target = value;
}

static bool read_cluster(Scanner *s, const Cursor *text, bool indented) {
    uint64_t values[3];
    int at = parse_assignment(*text, "cluster", "id", 3, UINT32_MAX, values)     ? 0
             : parse_assignment(*text, "cluster", "cta", 3, UINT32_MAX, values)  ? 3
             : parse_assignment(*text, "cluster", "rank", 1, UINT32_MAX, values) ? 6
                                                                                 : -1;
    if (at < 0) return false;
    ensure_in_block(s, text);
    if (s->state != IN_BLOCK) record_broken_marker(s, ANOMALY_MARKER, text);
    record_anomaly_here(s, ANOMALY_CLUSTER);
    uint64_t *target = s->block.cluster.values + at;
    size_t size = (at == 6 ? 1 : 3) * sizeof *values;
    if (indented && memcmp(target, values, size) != 0)
        record_anomaly(s, ANOMALY_INDENTED, text->at, text->end);
    memcpy(target, values, size);
    s->block.cluster.present = true;
    return true;
}

/* Let the open warp's instructions start after this line, which has `length` bytes. */
static void start_instructions(Scanner *s, uint64_t length) {
    s->warp.start = s->warp.end = s->offset + length;
    s->warp.count_line = s->warp.last_line = s->line;
}

static void read_warp_id(Scanner *s, const Cursor *text, uint64_t id, uint64_t length) {
    if (s->state >= BEFORE_COUNT && !s->warp.found && s->warp.id == id) {
        record_anomaly(s, ANOMALY_DOUBLED, text->at, text->end);
        if (s->state == BEFORE_COUNT) s->warp.count_offset = s->offset + length;
        start_instructions(s, length);
        return;
    }
    leave_warp(s);
    start_warp(s, id, length);
    record_warp_id(s, id);
    s->block.has_warps = true;
}

static void read_count(Scanner *s, const Cursor *text, uint64_t count, uint64_t length) {
    if (!s->block.has_warps) {
        read_warp_id(s, text, 0, length); /* The simulator begins each block at warp 0. */
    } else if (s->state == IN_WARP && !s->warp.found) {
        record_anomaly(s, ANOMALY_DOUBLED, text->at, text->end);
    } else if (s->state != BEFORE_COUNT) {
        record_broken_marker(s, ANOMALY_MARKER, text);
        leave_warp(s);
        start_warp(s, NO_ID, length);
        s->warp.damaged = s->warp.surplus = true;
    }
    s->warp.declared = count;
    s->warp.count_offset = s->offset;
    start_instructions(s, length);
    s->state = IN_WARP;
}

static void read_block_id(Scanner *s, const Cursor *text, const uint64_t id[3]) {
    /* The id is only a label, so it may be late as long as no warp's lines have begun. */
    bool is_late = s->block.id[0] == NO_ID && s->state == BEFORE_COUNT && s->block_warps == 1;
    if (s->block.has_warps && !is_late) {
        record_broken_marker(s, ANOMALY_MARKER, text);
        leave_block(s, false);
        enter_block(s);
    }
    if (s->block.id[0] == NO_ID)
        record_block_id(s, id);
    else
        record_anomaly(s, ANOMALY_DOUBLED, text->at, text->end);
}

/* Read a `warp`, `insts`, `thread block` or `cluster` line. Return false for any other line. */
static bool read_assignment(Scanner *s, const Cursor *text, uint64_t length, bool indented) {
    uint64_t values[3];
    uint8_t first = *text->at;
    if (first == 'w' && parse_assignment(*text, "warp", NULL, 1, UINT32_MAX, values)) {
        ensure_in_block(s, text);
        read_warp_id(s, text, values[0], length);
        assign(s, text, indented, &s->block.last_warp, values[0]);
    } else if (first == 'i' && parse_assignment(*text, "insts", NULL, 1, UINT64_MAX, values)) {
        ensure_in_block(s, text);
        read_count(s, text, values[0], length);
        assign(s, text, indented, &s->block.last_count, values[0]);
    } else if (first == 't' && parse_block_id(*text, values)) {
        ensure_in_block(s, text);
        read_block_id(s, text, values);
    } else if (first != 'c' || !read_cluster(s, text, indented)) {
        return false;
    }
    s->block.has_markers = true;
    return true;
}

static void close_unterminated_block(Scanner *s) {
    if (s->state == OUTSIDE_BLOCK) return;
    bool is_doubled = !s->block.has_markers && !s->block_damaged;
    record_anomaly_here(s, is_doubled ? ANOMALY_DOUBLED_EDGE : ANOMALY_NESTED);
    s->totals.blocks -= is_doubled;
    leave_block(s, false);
}

static void read_block_delimiter(Scanner *s, const Cursor *text, uint64_t length) {
    Cursor c = *text;
    if (take_word(&c, "#BEGIN_TB")) {
        close_unterminated_block(s);
        enter_block(s);
    } else if (!take_word(&c, "#END_TB")) {
        record_anomaly(s, ANOMALY_STRAY, text->at, text->end);
    } else if (s->state == OUTSIDE_BLOCK) {
        record_anomaly_here(s, ANOMALY_DOUBLED_EDGE);
    } else {
        leave_block(s, true);
        s->totals.blocks_end = s->offset + length;
    }
}

/* Count a line that can only be an instruction in the open warp. Return false if there is none. */
static bool assign_to_warp(Scanner *s, const Cursor *text, uint64_t length) {
    if (s->state == BEFORE_COUNT) {
        record_broken_marker(s, ANOMALY_NO_COUNT, text);
        s->state = IN_WARP;
    } else if (s->state != IN_WARP) {
        record_broken_marker(s, ANOMALY_OUTSIDE, text);
        return false;
    }
    s->warp.found++;
    s->warp.end = s->offset + length;
    s->warp.last_line = s->line;
    return true;
}

/* Record a mask that is not 8 digits. One of no lanes or of all lanes is as it was meant. */
static void record_mask_spelling(Scanner *s, const Line *line, const uint8_t *end) {
    Cursor mask = {line->mask_at, end};
    bool is_doubtful =
        line->mask_spelling == MASK_NEAR_MISS && line->mask && line->mask != s->warp.lanes;
    record_anomaly(s, is_doubtful ? ANOMALY_MASK_DIGIT : ANOMALY_OTHER_MASK, mask.at,
                   token_end(&mask));
}

/* Record a flaw that the parser tolerated. Grouping a truncated raw file leaves the fragment as the
   last line of a warp, so a line that ends early is told apart there. */
static void record_flaw(Scanner *s, const Line *line, const uint8_t *end) {
    Cursor tail = {line->tail_at, end};
    take_word(&tail, "-"); /* The start of a negative immediate. */
    bool may_be_truncated = line->tolerated == ANOMALY_UNUSED && tail.at == end &&
                            s->warp.found >= s->warp.declared;
    record_anomaly(s, may_be_truncated ? ANOMALY_ENDS_EARLY : line->tolerated, line->tail_at, end);
}

static void read_instruction(Scanner *s, const Cursor *text, uint64_t length, bool cacheable) {
    Line line;
    AnomalyKind error = parse_line(&s->config.layout, text->at, text->end, &line);
    if (error && memchr(text->at, '=', text->end - text->at)) {
        record_broken_marker(s, ANOMALY_MARKER, text);
        return;
    }
    if (!assign_to_warp(s, text, length)) return;
    Shape *shape = error ? NULL : count_line(s, &line, length, NULL);
    if (!shape) {
        Cursor rest = {line.error_at, text->end};
        record_anomaly(s, error ? error : ANOMALY_TOO_VARIED, rest.at, token_end(&rest));
        s->warp.damaged = true;
        return;
    }
    size_t pc_entry = record_pc(s, &line, shape);
    if (line.tolerated) record_flaw(s, &line, text->end);
    if (line.mask_spelling != MASK_EIGHT_DIGITS)
        record_mask_spelling(s, &line, text->end);
    else if (cacheable && !line.tolerated && s->config.path != PATH_PARSE)
        fast_path_add_template(s, &line, text->end, shape, pc_entry);
}

/* `size` leaves out the newline and `length` does not. Past MAX_LINE, `start` is only a prefix. */
static void read_line(Scanner *s, const uint8_t *start, uint64_t size, uint64_t length) {
    if (size > MAX_LINE) {
        Cursor text = {start, start + MAX_TOKEN_BYTES};
        if (assign_to_warp(s, &text, length)) record_anomaly_here(s, ANOMALY_LONG_LINE);
        s->warp.damaged = true;
    } else {
        bool crlf = size && start[size - 1] == '\r';
        Cursor text = {start, start + size - crlf};
        if (crlf) record_anomaly_here(s, ANOMALY_CRLF);
        skip_blanks(&text);
        if (text.at == text.end) {
            if (text.at != start) record_anomaly_here(s, ANOMALY_STRAY);
        } else if (*text.at == '#') {
            read_block_delimiter(s, &text, length);
        } else if (is_digit(*text.at) || !read_assignment(s, &text, length, text.at != start)) {
            read_instruction(s, &text, length, !crlf);
        }
    }
    s->line++;
    s->offset += length;
}

void scanner_feed(Scanner *s, const uint8_t *p, size_t length) {
    const uint8_t *end = p + length;
    while (p < end && !s->out_of_memory) {
        if (*p == '\n' && !s->partial.length) {
            s->line++;
            s->offset++;
            p++;
            continue;
        }
        if (s->state == IN_WARP && !s->partial.length && s->config.path != PATH_PARSE)
            p = fast_path_scan(s, p, end);
        const uint8_t *newline = memchr(p, '\n', end - p), *stop = newline ? newline : end;
        if (newline && !s->partial.length) {
            read_line(s, p, stop - p, stop - p + 1);
        } else if (!partial_line_add(&s->partial, p, stop - p)) {
            s->out_of_memory = true;
        } else if (newline) {
            read_line(s, s->partial.bytes.items, s->partial.length, s->partial.length + 1);
            s->partial.length = 0;
        }
        p = stop + (newline != NULL);
    }
}

/* Read a last line that has no newline. */
static void read_partial_line(Scanner *s) {
    const uint8_t *start = s->partial.bytes.items;
    Cursor text = {start, start + s->partial.bytes.count};
    text.end -= text.end[-1] == '\r';
    skip_blanks(&text);
    record_anomaly_here(s, ANOMALY_NO_NEWLINE);
    /* Inside a block, anything but its end marker is what remains of a truncated line. */
    if (s->state == OUTSIDE_BLOCK || take_word(&text, "#END_TB"))
        read_line(s, start, s->partial.length, s->partial.length);
    s->partial.length = 0;
}

void scanner_finish(Scanner *s, bool more_blocks) {
    BodyTotals *totals = &s->totals;
    if (s->partial.length) read_partial_line(s);
    if (more_blocks) close_unterminated_block(s);
    totals->ends_in_block = s->state != OUTSIDE_BLOCK;
    if (totals->ends_in_block) {
        /* The truncation explains a missing `insts` line, so that is no anomaly of its own. */
        if (s->state == BEFORE_COUNT) s->state = IN_WARP;
        leave_block(s, false);
    }
    totals->end_line = s->line;
    totals->end_offset = s->offset;
    for (size_t i = 0; i < s->shapes.count; i++) {
        const Shape *shape = ((Shape **)s->shapes.items)[i];
        totals->warp_instructions += shape->use.lines;
        totals->thread_instructions += shape->use.threads;
    }
    totals->warp_instructions -= totals->replay_markers;
}

const Warp *scanner_take_warps(Scanner *s, size_t *count) {
    /* `exits_out` moves as it grows, so the warps can point into it only now. */
    Warp *warps = s->warps_out.items;
    Exit *exits = s->exits_out.items;
    *count = s->warps_out.count;
    for (size_t i = 0; i < *count; i++) {
        warps[i].exits.items = exits;
        exits += warps[i].exits.count;
    }
    s->warps_out.count = s->exits_out.count = 0;
    return warps;
}

bool scanner_start(Scanner *s, const ScannerConfig *config) {
    *s = (Scanner){.config = *config, .line = config->line, .offset = config->offset,
                   .shape_index.words = 1, .block_bitmap.words = 1, .totals.span.lowest = NO_ID,
                   .totals.first_odd_warp.line = NO_ID};
    if (config->path == PATH_VECTOR && !vector_path_available()) s->config.path = PATH_PORTABLE;
    s->templates = template_cache_take(config);
    return s->templates != NULL;
}

void scanner_free(Scanner *s) {
    for (size_t i = 0; i < s->shapes.count; i++) free(((Shape **)s->shapes.items)[i]);
    free(s->shapes.items);
    free(s->partial.bytes.items);
    free(s->warps_out.items);
    free(s->exits_out.items);
    template_cache_release(s->templates);
    pc_table_free(&s->pcs);
    table_clear(&s->shape_index);
    table_clear(&s->block_bitmap);
}
