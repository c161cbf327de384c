/* Decoding instructions into columns. See decoder.h. */
#include "decoder.h"

#include <stdlib.h>

#include "simd.h"
#include "tokens.h"

#ifndef CACHE_SLOTS /* The fuzzer takes fewer, so that they collide. */
#define CACHE_SLOTS 16384
#endif
#define CACHED_BYTES 78

/* A kernel has no more opcodes than shapes, so the scanner reports one that has too many. */
#define MAX_OPCODES MAX_SHAPES
_Static_assert(MAX_OPCODES <= UINT16_MAX + 1, "an opcode's id must fit its column");

/* The columns of a row that its line decides, apart from the addresses. */
typedef struct {
    uint32_t pc, mask;
    uint16_t opcode_id;
    uint8_t width;
} Row;

/* The last line that was parsed at some PC. Warps run the same code, so most lines come again with
   at most another mask and other addresses. `text` is the line's body up to its addresses, or all
   of it if it has none. */
struct CachedLine {
    Row row;
    uint8_t length;             /* Of `text`. It is 0 in a free slot. */
    uint8_t mask_at, opcode_at; /* Offsets in `text`. The mask has 8 digits, all within `length`. */
    uint8_t mode, destinations, sources;
    uint8_t text[CACHED_BYTES];
};

/* The columns of a row that its warp decides. */
typedef struct {
    uint64_t block;
    uint32_t warp;
} WarpIds;

/* Return the line's opcode, adding it if it is new, and set `id`. Return NULL at MAX_OPCODES or
   without memory. The search starts below 2^63 and tries at most MAX_OPCODES keys, so it never
   reaches UINT64_MAX, which cannot be a key of a Table. */
static const Opcode *find_opcode(Decoder *d, const Line *line, uint16_t *id) {
    uint64_t key = 0, *stored;
    for (size_t i = 0; i < line->opcode_length; i++) key = key * 131 + line->opcode[i];
    for (key >>= 1; (stored = table_find(&d->opcode_index, key)); key++) {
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

/* Add a row. If it has a width, reads one of `addresses` for each active lane. */
INLINE void add_row(Decoder *d, WarpIds ids, const Row *row, const uint64_t *addresses) {
    if (row->width)
        append(d, &d->columns.addresses, addresses, lane_count(row->mask), sizeof *addresses);
    append_pc(d, row->pc);
    append_mask(d, row->mask);
    append_opcode_id(d, row->opcode_id);
    append_block(d, ids.block);
    append_warp(d, ids.warp);
    append_width(d, row->width);
    append_address_offsets(d, (int64_t)d->columns.addresses.count);
}

/* Move past a line's id columns, and return the cache's slot for the PC that follows. Return NULL
   if the line does not start that way. Reads only within the cursor. */
INLINE CachedLine *find_slot(Decoder *d, Cursor *c) {
    const LineLayout *layout = &d->scanner.config.layout;
    uint64_t value;
    for (int i = 0; i < layout->id_columns; i++)
        if (!take_unsigned(c, &value)) return NULL;
    Cursor ahead = *c;
    if (layout->lineinfo && !take_signed(&ahead, &value)) return NULL;
    if (!read_hex_digits(ahead.at, ahead.end, &value)) return NULL;
    /* Instructions are 16 bytes apart, or 8 before Volta. Neighbours get neighbouring slots. */
    return &d->cache[(value >> 4 ^ (value & 8) << 10) % CACHE_SLOTS];
}

/* As `parse_from_addresses`, but it may leave out the facts about them, which no column has. */
INLINE AnomalyKind parse_rest(const ScannerConfig *config, const uint8_t *end, Line *line) {
#ifdef HAVE_AVX2
    if (config->path == PATH_VECTOR && line->key.mode == MODE_LIST) {
        line->tail_at = read_address_list_avx2(line->addresses_at, end, lane_count(line->mask),
                                               line->addresses);
        if (line->tail_at) return parse_from_tail(&config->layout, end, line);
    }
#endif
    return parse_from_addresses(&config->layout, end, line);
}

/* Add the row of a body that matches the cached line, and return whether it did. The cached line
   takes the body's mask if that is well-formed, and so stays valid. Reads `cached->length` bytes of
   the body after checking that it has them, and leaves the rest to `parse_rest`. */
INLINE bool add_cached_row(Decoder *d, WarpIds ids, CachedLine *cached, Cursor body) {
    size_t length = body.end - body.at;
    bool has_addresses = cached->row.width;
    if (!cached->length || (has_addresses ? length < cached->length : length != cached->length))
        return false;
    if (memcmp(body.at, cached->text, cached->length) != 0) {
        if (!read_mask(body.at + cached->mask_at, &cached->row.mask)) return false;
        memcpy(cached->text + cached->mask_at, body.at + cached->mask_at, 8);
        if (memcmp(body.at, cached->text, cached->length) != 0) return false;
    }
    Line line;
    if (has_addresses) {
        line.key = (ShapeKey){.mode = cached->mode, .destinations = cached->destinations,
                              .sources = cached->sources};
        line.mask = cached->row.mask;
        line.role = ROLE_NONE; /* This and the width decide only facts that no column has. */
        line.checked_width = 0;
        line.opcode = body.at + cached->opcode_at;
        line.opcode_length = ((Opcode *)d->opcodes.items)[cached->row.opcode_id].length;
        line.addresses_at = body.at + cached->length;
        if (parse_rest(&d->scanner.config, body.end, &line)) return false;
    }
    add_row(d, ids, &cached->row, line.addresses);
    return true;
}

/* Cache a parsed line that ends at `end`, if its form allows. Reads only [line->body, end). */
static void cache_line(CachedLine *slot, const Line *line, const uint8_t *end, const Row *row) {
    const uint8_t *stop = row->width ? line->addresses_at : end;
    /* Without a blank after the address mode, another line could continue that token. What looks
       like a replay marker is parsed by its mask, which must therefore not change. */
    if (stop - line->body > CACHED_BYTES || line->mask_spelling != MASK_EIGHT_DIGITS ||
        (row->width && !is_blank(stop[-1])) || starts_replay_marker(&(Cursor){line->body, end}))
        return;
    *slot = (CachedLine){.row = *row, .length = (uint8_t)(stop - line->body),
                         .mask_at = (uint8_t)(line->mask_at - line->body),
                         .opcode_at = (uint8_t)(line->opcode - line->body), .mode = line->key.mode,
                         .destinations = line->key.destinations, .sources = line->key.sources};
    memcpy(slot->text, line->body, slot->length);
}

/* Add a row for the line [start, end), if it is an instruction. The line has no line ending, and at
   most MAX_LINE bytes. Reads nothing outside it. */
INLINE void decode_line(Decoder *d, WarpIds ids, const uint8_t *start, const uint8_t *end) {
    Cursor body = {start, end};
    CachedLine *slot = find_slot(d, &body);
    if (slot && add_cached_row(d, ids, slot, body)) return;

    Line line;
    if (parse_line(&d->scanner.config.layout, start, end, &line) || is_replay_marker(line.role))
        return;
    Row row = {.pc = (uint32_t)line.pc, .mask = line.mask};
    const Opcode *opcode = find_opcode(d, &line, &row.opcode_id);
    if (!opcode) return;
    if (line.key.mode <= MODE_STEPS) row.width = opcode->width;
    add_row(d, ids, &row, line.addresses);
    if (slot) cache_line(slot, &line, end, &row);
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
        if (newline - p <= MAX_LINE) decode_line(d, ids, p, stop);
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
