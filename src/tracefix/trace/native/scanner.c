/* The structure of a grouped kernel, and finding its thread again after damage. */
#include "scanner.h"

#include <stdlib.h>

#include "tokens.h"

static void mark(Scanner *s, MarkKind kind, const uint8_t *token, const uint8_t *end) {
    Mark *entry = &s->marks[kind];
    if (entry->count++) return;
    entry->place = current_place(s);
    entry->token_length = end - token < MAX_TOKEN_SHOWN ? end - token : MAX_TOKEN_SHOWN;
    if (entry->token_length) memcpy(entry->token, token, entry->token_length);
}

static void mark_here(Scanner *s, MarkKind kind) { mark(s, kind, NULL, NULL); }

/* Counts and lanes mean little around a broken marker, so its warp and block say so. */
static void mark_structure(Scanner *s, MarkKind kind, const Cursor *text) {
    mark(s, kind, text->at, text->end);
    s->block_damaged = true;
    s->warp.damaged = true;
}

static void leave_warp(Scanner *s) {
    if (s->state == BEFORE_COUNT && !s->warp.damaged) {
        mark_here(s, MARK_NO_COUNT);
        s->warp.damaged = true;
    }
    if (s->state >= BEFORE_COUNT) end_warp(s);
}

static uint64_t warps_per_block(const Scanner *s) { return (s->threads + 31) / 32; }

static void leave_block(Scanner *s, bool closed) {
    leave_warp(s);
    if (closed && !s->block_damaged) {
        if (s->block.id[0] == NO_ID) mark_here(s, MARK_NO_BLOCK_ID);
        if (s->block_warps < warps_per_block(s)) {
            bool first = !s->marks[MARK_WARP_MISSING].count;
            mark_here(s, MARK_WARP_MISSING);
            s->marks[MARK_WARP_MISSING].count += warps_per_block(s) - s->block_warps - 1;
            uint64_t absent = 0;
            while (first && s->warps_present[absent / 64] >> absent % 64 & 1) absent++;
            if (first) s->marks[MARK_WARP_MISSING].place.warp = absent;
        }
    }
    s->filled_blocks += s->block_filled;
    s->state = OUTSIDE_BLOCK;
}

static void enter_block(Scanner *s) {
    s->block = (Block){.id = {NO_ID, NO_ID, NO_ID}, .offset = s->offset};
    s->block_damaged = s->block_filled = false;
    s->block_warps = 0;
    memset(s->warps_present, 0, (warps_per_block(s) + 63) / 64 * sizeof(uint64_t));
    s->blocks++;
    s->state = IN_BLOCK;
}

static void need_block(Scanner *s, const Cursor *text) {
    if (s->state != OUTSIDE_BLOCK) return;
    enter_block(s);
    mark_structure(s, MARK_OUTSIDE, text);
}

static bool is_new_position(Scanner *s, uint64_t position) {
    if (s->run_start == s->run_end) s->run_start = s->run_end = position;
    if (position == s->run_end && !s->scattered_blocks.count) return ++s->run_end;
    if (position >= s->run_start && position < s->run_end) return false;
    uint64_t *bits = table_get(&s->scattered_blocks, position / 64), bit = 1ull << position % 64;
    if (!bits) return s->out_of_memory = true;
    bool is_new = !(*bits & bit);
    *bits |= bit;
    return is_new;
}

static void note_block_id(Scanner *s, const uint64_t id[3]) {
    memcpy(s->block.id, id, sizeof s->block.id);
    if (id[0] >= s->grid[0] || id[1] >= s->grid[1] || id[2] >= s->grid[2]) {
        mark_here(s, MARK_BLOCK_OUTSIDE);
        return;
    }
    uint64_t position = id[0] + s->grid[0] * (id[1] + s->grid[1] * id[2]);
    if (!is_new_position(s, position)) mark_here(s, MARK_BLOCK_REPEATED);
    if (position < s->lowest_block) s->lowest_block = position;
    if (position > s->highest_block) s->highest_block = position;
}

static void note_warp_id(Scanner *s, uint64_t id) {
    if (id >= warps_per_block(s) || s->warps_present[id / 64] >> id % 64 & 1) {
        mark_here(s, id >= warps_per_block(s) ? MARK_WARP_RANGE : MARK_WARP_REPEATED);
        s->warp.surplus = s->block_damaged = true;
        return;
    }
    s->warps_present[id / 64] |= 1ull << id % 64;
    s->block_warps++;
}

/* `KEY = a,b,c` and nothing more. The cursor is a copy, so a failure moves nothing. */
static bool is_setting(Cursor c, const char *key, const char *more, int count, uint64_t most,
                       uint64_t *values) {
    if (!take_word(&c, key) || (more && !take_word(&c, more)) || !take_word(&c, "=")) return false;
    for (int i = 0; i < count - 1; i++) {
        const uint8_t *p = read_digits(c.at, c.end, &values[i]);
        if (!p || values[i] > most || p == c.end || *p != ',') return false;
        c.at = p + 1;
        skip_blanks(&c);
    }
    return take_at_most(&c, most, &values[count - 1]) && c.at == c.end;
}

static bool read_cluster(Scanner *s, const Cursor *text) {
    uint64_t values[3];
    int at = is_setting(*text, "cluster", "id", 3, UINT32_MAX, values)     ? 0
             : is_setting(*text, "cluster", "cta", 3, UINT32_MAX, values)  ? 3
             : is_setting(*text, "cluster", "rank", 1, UINT32_MAX, values) ? 6
                                                                           : -1;
    if (at < 0) return false;
    need_block(s, text);
    if (s->state != IN_BLOCK) mark_structure(s, MARK_MARKER, text);
    mark_here(s, MARK_CLUSTER);
    memcpy(s->block.cluster + at, values, (at == 6 ? 1 : 3) * sizeof(uint64_t));
    s->block.has_cluster = true;
    return true;
}

static bool read_setting(Scanner *s, const Cursor *text, uint64_t length) {
    uint64_t values[3];
    uint8_t first = *text->at;
    if (first == 'w' && is_setting(*text, "warp", NULL, 1, UINT32_MAX, values)) {
        need_block(s, text);
        leave_warp(s);
        start_warp(s, values[0], length);
        note_warp_id(s, values[0]);
    } else if (first == 'i' && is_setting(*text, "insts", NULL, 1, UINT64_MAX, values)) {
        need_block(s, text);
        if (s->state != BEFORE_COUNT) {
            mark_structure(s, MARK_MARKER, text);
            leave_warp(s);
            start_warp(s, NO_ID, length);
            s->warp.damaged = s->warp.surplus = true;
        }
        s->warp.declared = values[0];
        s->warp.count_start = s->offset;
        s->warp.count_end = s->warp.end = s->offset + length;
        s->warp.count_line = s->warp.last_line = s->line;
        s->state = IN_WARP;
    } else if (first == 't' && is_setting(*text, "thread", "block", 3, UINT32_MAX, values)) {
        need_block(s, text);
        if (s->state != IN_BLOCK || s->block.id[0] != NO_ID) {
            mark_structure(s, MARK_MARKER, text);
            leave_block(s, false);
            enter_block(s);
        }
        note_block_id(s, values);
    } else {
        return first == 'c' && read_cluster(s, text);
    }
    return true;
}

static void break_off_block(Scanner *s) {
    if (s->state == OUTSIDE_BLOCK) return;
    mark_here(s, MARK_NESTED);
    leave_block(s, false);
}

static void read_hash_line(Scanner *s, const Cursor *text) {
    Cursor c = *text;
    if (take_word(&c, "#BEGIN_TB")) {
        break_off_block(s);
        enter_block(s);
    } else if (!take_word(&c, "#END_TB")) {
        mark(s, MARK_STRAY, text->at, text->end);
    } else if (s->state == OUTSIDE_BLOCK) {
        mark_structure(s, MARK_OUTSIDE, text);
    } else {
        leave_block(s, true);
    }
}

/* Whether a line that can only be an instruction has a warp to belong to. If so, it is counted. */
static bool claim_instruction(Scanner *s, const Cursor *text, uint64_t length) {
    if (s->state == BEFORE_COUNT) {
        mark_structure(s, MARK_NO_COUNT, text);
        s->state = IN_WARP;
    } else if (s->state != IN_WARP) {
        mark_structure(s, MARK_OUTSIDE, text);
        return false;
    }
    s->warp.found++;
    s->warp.end = s->offset + length;
    s->warp.last_line = s->line;
    return true;
}

static void read_instruction(Scanner *s, const Cursor *text, uint64_t length, bool repeatable) {
    Line line;
    MarkKind fault = parse_line(&s->layout, text->at, text->end, &line);
    if (fault && memchr(text->at, '=', text->end - text->at)) {
        mark_structure(s, MARK_MARKER, text);
        return;
    }
    if (!claim_instruction(s, text, length)) return;
    Shape *shape = fault ? NULL : count_line(s, &line, length, NULL);
    if (!shape) {
        Cursor rest = {line.fault_at, text->end};
        mark(s, fault ? fault : MARK_TOO_VARIED, rest.at, token_end(&rest));
        s->warp.damaged = true;
    } else if (repeatable && s->path != PATH_PARSE) {
        remember_line(s, &line, text->end, shape);
    }
}

/* `size` leaves out the newline and `length` does not. Past MAX_LINE, `start` is only a prefix. */
static void read_line(Scanner *s, const uint8_t *start, uint64_t size, uint64_t length) {
    if (size > MAX_LINE) {
        Cursor text = {start, start + MAX_TOKEN_SHOWN};
        if (claim_instruction(s, &text, length)) mark_here(s, MARK_LONG_LINE);
        s->warp.damaged = true;
    } else {
        bool crlf = size && start[size - 1] == '\r';
        Cursor text = {start, start + size - crlf};
        if (crlf) mark_here(s, MARK_CRLF);
        skip_blanks(&text);
        if (text.at == text.end) {
            if (text.at != start) mark_here(s, MARK_STRAY);
        } else if (*text.at == '#') {
            read_hash_line(s, &text);
        } else if (is_digit(*text.at) || !read_setting(s, &text, length)) {
            read_instruction(s, &text, length, !crlf);
        }
    }
    s->line++;
    s->offset += length;
}

void scanner_feed(Scanner *s, const uint8_t *p, size_t length) {
    const uint8_t *end = p + length;
    while (p < end && !s->out_of_memory) {
        if (*p == '\n' && !s->carry.length) {
            s->line++;
            s->offset++;
            p++;
            continue;
        }
        if (s->state == IN_WARP && !s->carry.length && s->path != PATH_PARSE)
            p = scan_repeats(s, p, end);
        const uint8_t *newline = memchr(p, '\n', end - p), *stop = newline ? newline : end;
        if (newline && !s->carry.length) {
            read_line(s, p, stop - p, stop - p + 1);
        } else if (!carry_add(&s->carry, p, stop - p)) {
            s->out_of_memory = true;
        } else if (newline) {
            read_line(s, s->carry.bytes.items, s->carry.length, s->carry.length + 1);
            s->carry.length = 0;
        }
        p = stop + (newline != NULL);
    }
}

bool scanner_finish(Scanner *s, bool more_blocks) {
    if (s->carry.length) {
        const uint8_t *start = s->carry.bytes.items;
        Cursor text = {start, start + s->carry.bytes.count};
        text.end -= text.end[-1] == '\r';
        skip_blanks(&text);
        mark_here(s, MARK_NO_NEWLINE);
        /* Inside a block, anything but its end marker is the fragment of a cut line. */
        if (s->state == OUTSIDE_BLOCK || take_word(&text, "#END_TB"))
            read_line(s, start, s->carry.length, s->carry.length);
        s->carry.length = 0;
    }
    if (more_blocks) break_off_block(s);
    if (s->state == OUTSIDE_BLOCK) return false;
    if (s->state == BEFORE_COUNT) s->state = IN_WARP;
    leave_block(s, false);
    return true;
}

bool scanner_start(Scanner *s) {
    s->shape_index.words = s->scattered_blocks.words = 1;
    s->lowest_block = NO_ID;
    if (s->path == PATH_VECTOR && !vector_path_available()) s->path = PATH_PORTABLE;
    return (s->templates = templates_new()) != NULL;
}

void scanner_free(Scanner *s) {
    for (size_t i = 0; i < s->shapes.count; i++) free(((Shape **)s->shapes.items)[i]);
    free(s->shapes.items);
    free(s->carry.bytes.items);
    free(s->warps_out.items);
    free(s->exits_out.items);
    free(s->templates);
    table_clear(&s->shape_index);
    table_clear(&s->scattered_blocks);
}
