/* Decoding instructions into columns. See decoder.h. */
#include "decoder.h"

#include <stdlib.h>

#include "tokens.h"

#ifndef CACHE_SLOTS /* The fuzzer takes fewer, so that they collide. */
#define CACHE_SLOTS 8192
#endif
#define CACHED_BYTES 84

/* A kernel has no more opcodes than shapes, so the scanner reports one that has too many. */
#define MAX_OPCODES MAX_SHAPES
_Static_assert(MAX_OPCODES <= UINT16_MAX + 1, "an opcode's id must fit its column");

/* The columns of a row that its line decides, apart from the addresses. */
typedef struct {
    uint32_t pc, mask;
    uint16_t opcode_id;
} Row;

/* A valid line without addresses. Warps run the same code, so most such lines come again. */
struct CachedLine {
    Row row;
    uint8_t length; /* Of `text`. It is 0 in a free slot. */
    uint8_t text[CACHED_BYTES - 1];
};

/* The columns of a row that its warp decides. */
typedef struct {
    uint64_t block;
    uint32_t warp;
} WarpIds;

/* Return a hash of [text, text + length), below 2^63. Reads only those bytes. */
static inline uint64_t hash_text(const uint8_t *text, size_t length) {
    uint64_t hash = length, word = 0;
    for (size_t at = 0; at + 8 < length; at += 8) {
        memcpy(&word, text + at, 8);
        hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15u;
    }
    if (length >= 8) memcpy(&word, text + length - 8, 8);
    else memcpy(&word, text, length);
    return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15u >> 1;
}

/* Return the line's opcode, adding it if it is new, and set `id`. Return NULL at MAX_OPCODES or
   without memory. The search tries at most MAX_OPCODES keys, so none reaches UINT64_MAX. */
static const Opcode *find_opcode(Decoder *d, const Line *line, uint16_t *id) {
    uint64_t key = hash_text(line->opcode, line->opcode_length), *stored;
    for (; (stored = table_find(&d->opcode_index, key)); key++) {
        const Opcode *known = (Opcode *)d->opcodes.items + *stored;
        *id = (uint16_t)*stored;
        if (known->length == line->opcode_length &&
            memcmp(known->text, line->opcode, known->length) == 0)
            return known;
    }
    if (d->opcodes.count == MAX_OPCODES) return NULL;

    Opcode *added = array_extend(&d->opcodes, 1, sizeof(Opcode));
    if (!added || !(stored = table_get(&d->opcode_index, key))) {
        d->scanner.out_of_memory = true;
        return NULL;
    }
    *added = (Opcode){.length = line->opcode_length,
                      .width = (uint8_t)access_width(line->opcode, line->opcode_length)};
    memcpy(added->text, line->opcode, line->opcode_length);
    *stored = *id = (uint16_t)(d->opcodes.count - 1);
    return added;
}

/* Append `count` items to a column, or set `out_of_memory`. It is inlined for the usual case, in
   which the column has room. Reads `count` items at `items`. */
INLINE void append(Decoder *d, Array *column, const void *items, size_t count, size_t item_size) {
    void *target;
    if (column->count + count < column->capacity) {
        target = (char *)column->items + column->count * item_size;
        column->count += count;
    } else if (!(target = array_extend(column, count, item_size))) {
        d->scanner.out_of_memory = true;
        return;
    }
    memcpy(target, items, count * item_size);
}

/* Define `append_<column>`, which appends one value of that column's type. */
#define DEFINE_APPEND(type, name)                             \
    INLINE void append_##name(Decoder *d, type value) {       \
        append(d, &d->columns.name, &value, 1, sizeof value); \
    }
ROW_COLUMN_FIELDS(DEFINE_APPEND)

/* Add a row, whose addresses have been appended already. */
INLINE void add_row(Decoder *d, WarpIds ids, Row row, uint8_t width) {
    append_pc(d, row.pc);
    append_mask(d, row.mask);
    append_opcode_id(d, row.opcode_id);
    append_block(d, ids.block);
    append_warp(d, ids.warp);
    append_width(d, width);
    append_address_offsets(d, (int64_t)d->columns.addresses.count);
}

/* Add a row for the line [start, end), if it is an instruction. The line has no line ending, and
   from 1 to MAX_LINE bytes. Reads nothing outside it. */
static void decode_line(Decoder *d, WarpIds ids, const uint8_t *start, const uint8_t *end) {
    size_t length = end - start;
    CachedLine *slot = NULL;
    if (length < CACHED_BYTES) {
        slot = &d->cache[(hash_text(start, length) >> 32) % CACHE_SLOTS];
        if (slot->length == length && memcmp(slot->text, start, length) == 0) {
            add_row(d, ids, slot->row, 0);
            return;
        }
    }

    Line line;
    if (parse_line(&d->scanner.config.layout, start, end, &line) || is_replay_marker(line.role))
        return;
    Row row = {.pc = (uint32_t)line.pc, .mask = line.mask};
    const Opcode *opcode = find_opcode(d, &line, &row.opcode_id);
    if (!opcode) return;
    if (line.key.mode <= MODE_STEPS) {
        append(d, &d->columns.addresses, line.addresses, lane_count(line.mask), sizeof(uint64_t));
        add_row(d, ids, row, opcode->width);
        return;
    }
    add_row(d, ids, row, 0);
    if (slot) {
        slot->row = row;
        slot->length = (uint8_t)length;
        memcpy(slot->text, start, length);
    }
}

/* Return the `block` column of a warp: the position of `id` in the grid or, if it has none, the
   number of earlier thread blocks. Call it for every warp, in order. The grid's product fits in 63
   bits, so a position cannot overflow. NO_ID is outside every grid. */
static uint64_t block_number(Decoder *d, const BlockId id, uint64_t block_offset) {
    const uint64_t *grid = d->scanner.config.grid;
    d->blocks_seen += !d->blocks_seen || block_offset != d->last_block_offset;
    d->last_block_offset = block_offset;
    if (id[0] >= grid[0] || id[1] >= grid[1] || id[2] >= grid[2]) return d->blocks_seen - 1;
    return id[0] + grid[0] * (id[1] + grid[1] * id[2]);
}

/* The complete lines of a buffer: the bytes at `text` are those from offset `start` to `end`. */
typedef struct {
    const uint8_t *text;
    uint64_t start, end;
} Window;

/* Add the rows of those lines of a warp that are in the window. The warp's range is first narrowed
   to the window's, so nothing outside that is read. Both ranges start at the start of a line. */
static void decode_warp(Decoder *d, const Warp *warp, uint64_t block, Window window) {
    uint64_t from = warp->start > window.start ? warp->start : window.start;
    uint64_t to = warp->end < window.end ? warp->end : window.end;
    if (from >= to) return;
    WarpIds ids = {block, (uint32_t)warp->id};
    const uint8_t *p = window.text + (from - window.start), *end = p + (to - from), *newline;
    for (; (newline = memchr(p, '\n', end - p)); p = newline + 1) {
        const uint8_t *stop = newline - (newline > p && newline[-1] == '\r');
        if (stop > p && newline - p <= MAX_LINE) decode_line(d, ids, p, stop);
    }
}

/* Return whether a warp that has ended shows any sign of lines that are lost or are not its own.
   `_may_lack_lines` in analysis/kernel_reader.py is the same. */
static bool may_lack_lines(const Warp *warp) {
    uint32_t exited = 0;
    for (size_t i = 0; i < warp->exits.count; i++) exited |= warp->exits.items[i].mask;
    return warp->damaged || warp->surplus || warp->found != warp->declared || warp->lanes & ~exited;
}

void decoder_feed(Decoder *d, const uint8_t *start, size_t length) {
    Scanner *s = &d->scanner;
    if (s->partial.length) {
        /* The rest of a line that began in an earlier buffer is only scanned. */
        const uint8_t *newline = memchr(start, '\n', length);
        size_t rest = newline ? (size_t)(newline + 1 - start) : length;
        scanner_feed(s, start, rest);
        start += rest;
        length -= rest;
    }
    /* The scanner's offset moves only by the complete lines that it is fed. */
    Window window = {.text = start, .start = s->offset};
    scanner_feed(s, start, length);
    window.end = s->offset;
    if (s->out_of_memory) return;

    size_t count;
    const Warp *ended = scanner_take_warps(s, &count);
    for (const Warp *warp = ended; count; warp++, count--) {
        decode_warp(d, warp, block_number(d, warp->block, warp->block_offset), window);
        d->has_doubtful_warp |= may_lack_lines(warp);
    }
    if (s->state == IN_WARP) {
        decode_warp(d, &s->warp, block_number(d, s->block.id, s->block.offset), window);
        d->has_doubtful_warp |= s->warp.damaged || s->warp.surplus;
    }
}

#define CLEAR_COLUMN(type, name) d->columns.name.count = 0;

void decoder_clear_rows(Decoder *d) {
    COLUMN_FIELDS(CLEAR_COLUMN)
    append_address_offsets(d, 0);
}

bool decoder_start(Decoder *d, const ScannerConfig *config) {
    *d = (Decoder){.opcode_index.words = 1, .cache = calloc(CACHE_SLOTS, sizeof(CachedLine))};
    if (!scanner_start(&d->scanner, config)) return false;
    d->scanner.config.every_warp = true;
    decoder_clear_rows(d);
    return d->cache && !d->scanner.out_of_memory;
}

#define FREE_COLUMN(type, name) free(d->columns.name.items);

void decoder_free(Decoder *d) {
    COLUMN_FIELDS(FREE_COLUMN)
    free(d->opcodes.items);
    free(d->cache);
    table_clear(&d->opcode_index);
    scanner_free(&d->scanner);
}
