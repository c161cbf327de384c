/* Encoding the regular thread blocks of grouped text as a .tracez. See tracez.h. */
#include "tracez.h"

/* One walk over a block. It is walked twice, so that nothing is compressed in vain: first only to
   check its text, and then to append its records and its entry. */
typedef struct {
    TracezWriter *writer;
    bool appends;
    Cursor text;
} Walk;

/* Take exactly `text` after any empty lines. Only those are taken if it does not follow. */
static bool take_text(Cursor *c, const char *text) {
    while (c->at < c->end && *c->at == '\n') c->at++;
    if (!starts_with(c->at, c->end - c->at, text)) return false;
    c->at += strlen(text);
    return true;
}

/* Take the rest of a marker line: `count` numbers of 32 bits, with commas between them. */
static bool take_numbers(Cursor *c, uint64_t *numbers, int count) {
    for (int i = 0; i < count; i++) {
        const uint8_t *p = read_digits(c->at, c->end, &numbers[i]);
        if (!p || p == c->end || *p != (i == count - 1 ? '\n' : ',') || numbers[i] > UINT32_MAX)
            return false;
        c->at = p + 1;
    }
    return true;
}

/* Take `count` lines that begin with a digit, which no marker and no empty line does. */
static bool take_lines(Cursor *c, uint64_t count) {
    for (; count > 0; count--) {
        const uint8_t *newline = memchr(c->at, '\n', c->end - c->at);
        if (!newline || !is_digit(*c->at)) return false;
        c->at = newline + 1;
    }
    return true;
}

/* Write a little-endian integer over the bytes at `offset`, which the array must have. */
static void set_integer(Array *array, size_t offset, int bytes, uint64_t value) {
    uint8_t *target = (uint8_t *)array->items + offset;
    for (int i = 0; i < bytes; i++) target[i] = (uint8_t)(value >> 8 * i);
}

static bool append_integer(Array *array, int bytes, uint64_t value) {
    if (!array_extend(array, bytes, 1)) return false;
    set_integer(array, array->count - bytes, bytes, value);
    return true;
}

/* Append the record and the entry of a warp with one frame. `content` has no last newline. */
static bool append_warp(TracezWriter *writer, Cursor content, uint64_t lines) {
    Array *records = &writer->records, *index = &writer->index;
    uint64_t offset = writer->records_start + records->count;
    if (!append_integer(index, COUNT_BYTES, lines) || !append_integer(index, COUNT_BYTES, 1) ||
        !append_integer(index, OFFSET_BYTES, offset) || !append_integer(index, COUNT_BYTES, lines))
        return false;
    if (!append_integer(records, COUNT_BYTES, lines) || !append_integer(records, COUNT_BYTES, 1) ||
        !append_integer(records, COUNT_BYTES, 0))
        return false;
    size_t frame_start = records->count;
    if (!writer->compress.run(writer->compress.context, content, records)) return false;
    set_integer(records, frame_start - COUNT_BYTES, COUNT_BYTES, records->count - frame_start);
    return true;
}

/* Take a warp from after its `warp = `. */
static bool walk_warp(Walk *walk, uint64_t expected_id) {
    Cursor *c = &walk->text;
    uint64_t id, lines;
    if (!take_numbers(c, &id, 1) || id != expected_id || !take_text(c, "insts = ") ||
        !take_numbers(c, &lines, 1) || !lines || lines >= walk->writer->frame_lines)
        return false;
    const uint8_t *start = c->at;
    if (!take_lines(c, lines) || (size_t)(c->at - start) >= walk->writer->frame_bytes) return false;
    return !walk->appends || append_warp(walk->writer, (Cursor){start, c->at - 1}, lines);
}

static bool walk_block(Walk *walk) {
    Cursor *c = &walk->text;
    Array *index = &walk->writer->index;
    uint64_t ids[BLOCK_IDS] = {0}, warps = 0;
    if (!take_text(c, "#BEGIN_TB\n")) return false;
    for (size_t i = 0; i < ID_LINE_COUNT && take_text(c, ID_LINES[i].key); i++)
        if (!take_numbers(c, ids + ID_LINES[i].first_id, ID_LINES[i].ids)) return false;
    /* The number of warps follows the ids, and is set at the end. */
    for (int i = 0; walk->appends && i <= BLOCK_IDS; i++)
        if (!append_integer(index, COUNT_BYTES, i < BLOCK_IDS ? ids[i] : 0)) return false;
    size_t entry_end = index->count;
    while (take_text(c, "warp = "))
        if (!walk_warp(walk, warps++)) return false;
    if (walk->appends) set_integer(index, entry_end - COUNT_BYTES, COUNT_BYTES, warps);
    return take_text(c, "#END_TB\n");
}

bool tracez_write_blocks(TracezWriter *writer) {
    while (walk_block(&(Walk){writer, .appends = false, writer->text})) {
        Walk walk = {writer, .appends = true, writer->text};
        if (!walk_block(&walk)) return false;
        writer->text = walk.text;
        writer->blocks++;
    }
    return true;
}
