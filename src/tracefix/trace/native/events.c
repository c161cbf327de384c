/* Collecting the synchronisation events of each thread block. See events.h. */
#include "events.h"

#include <stdlib.h>

#include "scanner.h"
#include "simd.h"
#include "tokens.h"

static void add_events(EventScanner *s, const Event *events, size_t count) {
    if (s->block.event_count + count > s->config.max_events) {
        s->too_many_events = true;
        return;
    }
    Event *added = array_extend(&s->events, count, sizeof(Event));
    size_t place_count = s->config.with_places ? count : 0;
    EventPlace *places = array_extend(&s->places, place_count, sizeof *places);
    if (!added || !places) {
        s->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        added[i] = events[i];
        added[i].parts = i ? 0 : (uint8_t)count;
        if (s->config.with_places) places[i] = (EventPlace){s->line, s->offset};
    }
    s->block.event_count += count;
}

/* Return whether the warp's last event line waited for all that these events wait for. A poll that
   is repeated can pass at the same moment as the first, so it tells nothing new. */
static bool repeats_last_wait(const EventScanner *s, const Event *events, size_t count) {
    if (!s->last_wait_events) return false;
    const Event *last = (Event *)s->events.items + s->events.count - s->last_wait_events;
    for (size_t i = 0; i < count; i++) {
        bool is_repeat = false;
        for (size_t j = 0; j < s->last_wait_events; j++)
            is_repeat |= last[j].target == events[i].target && last[j].value == events[i].value;
        if (!is_repeat) return false;
    }
    return true;
}

static void read_instruction(EventScanner *s, const Cursor *text) {
    size_t length = text->end - text->at;
    /* A warp can poll thousands of times, and comparing is much faster than parsing. */
    if (s->last_wait_events && length == s->poll_length && memcmp(text->at, s->poll, length) == 0)
        return;
    Event events[MAX_LINE_EVENTS];
    size_t count = line_events(&s->config, (uint32_t)s->block.rank, text->at, text->end, events);
    if (!count) return;
    bool is_wait = events[0].kind == EVENT_WAIT;
    s->poll_length = is_wait && length <= POLL_BYTES ? length : 0;
    memcpy(s->poll, text->at, s->poll_length);
    if (is_wait && repeats_last_wait(s, events, count)) return;
    add_events(s, events, count);
    s->last_wait_events = is_wait ? count : 0;
}

static void read_block_delimiter(EventScanner *s, Cursor text) {
    if (!s->in_block && take_word(&text, "#BEGIN_TB")) {
        s->block = (EventBlock){.line = s->line, .offset = s->offset, .id = {NO_ID, NO_ID, NO_ID}};
        s->in_block = true;
        s->warp = 0; /* The first warp needs no `warp` line. */
    } else if (s->in_block && take_word(&text, "#END_TB")) {
        EventBlock *block = array_extend(&s->blocks, 1, sizeof(EventBlock));
        if (block) *block = s->block;
        else s->out_of_memory = true;
        s->block.event_count = 0;
        s->in_block = s->in_warp = false;
    }
}

/* Read a `warp`, `insts`, `thread block` or `cluster` line. Return false for any other line. */
static bool read_assignment(EventScanner *s, Cursor text) {
    uint64_t values[3];
    if (parse_assignment(text, "warp", NULL, 1, UINT32_MAX, values)) {
        s->warp = (uint32_t)values[0];
        s->in_warp = false;
    } else if (parse_assignment(text, "insts", NULL, 1, UINT64_MAX, values)) {
        Event start = {.kind = EVENT_WARP, .target = s->warp, .value = !s->block.event_count};
        if (!s->in_warp) add_events(s, &start, 1);
        s->in_warp = true;
        s->last_wait_events = 0;
    } else if (parse_block_id(text, values)) {
        memcpy(s->block.id, values, sizeof values);
    } else if (parse_assignment(text, "cluster", "id", 3, UINT32_MAX, values)) {
        memcpy(s->block.cluster, values, sizeof values);
    } else if (parse_assignment(text, "cluster", "rank", 1, UINT32_MAX, values)) {
        s->block.rank = values[0];
    } else {
        return false;
    }
    return true;
}

/* `size` leaves out the newline. Past MAX_LINE, `start` is only a prefix, and is not read. */
static inline void read_line(EventScanner *s, const uint8_t *start, uint64_t size) {
    if (size && size <= MAX_LINE) {
        Cursor text = {start, start + size - (start[size - 1] == '\r')};
        skip_blanks(&text);
        if (text.at < text.end && *text.at == '#') {
            read_block_delimiter(s, text);
        } else if (text.at < text.end && s->in_block) {
            bool is_assignment = !is_digit(*text.at) && read_assignment(s, text);
            if (!is_assignment && s->in_warp) read_instruction(s, &text);
        }
    }
    s->line++;
    s->offset += size + 1;
}

#ifdef HAVE_AVX2
AVX2 INLINE __m256i bytes_are(__m256i bytes, char c) {
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
}

/* Pass over the lines from `start` on that cannot matter, and return the start of the next line.

   Such a line begins with a digit, so it is no marker. And it has none of Y, K, AR, TA and TM, one
   of which is in each opcode that `line_events` reads: SYNCS, UBLK, BAR, ARRIVES, STAS and UTMALDG.
   Needs `start` at the beginning of a line. Reads only [start, end), 33 bytes at a time. */
AVX2 static const uint8_t *skip_plain_lines(EventScanner *s, const uint8_t *start,
                                            const uint8_t *end) {
    const uint8_t *line_start = start;
    uint64_t lines = 0;
    uint32_t stops = !is_digit(*start);
    for (const uint8_t *p = start; !stops && end - p > 32; p += 32) {
        __m256i bytes = load32(p), next = load32(p + 1), is_newline = bytes_are(bytes, '\n');
        stops = (uint32_t)_mm256_movemask_epi8(
            bytes_are(bytes, 'Y') | bytes_are(bytes, 'K') |
            (bytes_are(bytes, 'A') & bytes_are(next, 'R')) |
            (bytes_are(bytes, 'T') & (bytes_are(next, 'A') | bytes_are(next, 'M'))) |
            (is_newline & ~within32(next, '0', 9)));
        /* This keeps the newlines up to and including the first stop, or all if there is none. */
        uint32_t newlines = (uint32_t)_mm256_movemask_epi8(is_newline) & _blsmsk_u32(stops);
        lines += _mm_popcnt_u32(newlines);
        const uint8_t *after_last = p + 63 - __builtin_clzll(2ull * newlines + 1);
        line_start = newlines ? after_last : line_start;
    }
    s->line += lines;
    s->offset += line_start - start;
    return line_start;
}
#endif

void event_scanner_feed(EventScanner *s, const uint8_t *p, size_t length) {
    const uint8_t *end = p + length;
    while (p < end && !s->out_of_memory && !s->too_many_events) {
#ifdef HAVE_AVX2
        if (s->has_vector_path && !s->partial.length) p = skip_plain_lines(s, p, end);
#endif
        const uint8_t *newline = memchr(p, '\n', end - p), *stop = newline ? newline : end;
        if (newline && !s->partial.length) {
            read_line(s, p, stop - p);
        } else if (!partial_line_add(&s->partial, p, stop - p)) {
            s->out_of_memory = true;
        } else if (newline) {
            read_line(s, s->partial.bytes.items, s->partial.length);
            s->partial.length = 0;
        }
        p = stop + (newline != NULL);
    }
}

/* Keep only the last `count` items of an array. */
static void keep_last(Array *array, size_t count, size_t item_size) {
    if (count && count < array->count)
        memmove(array->items, (char *)array->items + (array->count - count) * item_size,
                count * item_size);
    array->count = count;
}

void event_scanner_drop_blocks(EventScanner *s) {
    s->blocks.count = 0;
    keep_last(&s->events, s->block.event_count, sizeof(Event));
    if (s->config.with_places) keep_last(&s->places, s->block.event_count, sizeof(EventPlace));
}

void event_scanner_start(EventScanner *s, const EventScannerConfig *config) {
    *s = (EventScanner){.config = *config, .line = config->line, .offset = config->offset,
                        .has_vector_path = vector_path_available()};
}

void event_scanner_free(EventScanner *s) {
    free(s->partial.bytes.items);
    free(s->blocks.items);
    free(s->events.items);
    free(s->places.items);
}
