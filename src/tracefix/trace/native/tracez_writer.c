/* Encoding the regular thread blocks of grouped text as a .tracez. See tracez.h. */
#include "tracez.h"

/* One walk over the blocks. They are walked twice: first to check their text and find their
   frames, and then to append their records and entries. */
typedef struct {
    TracezWriter *writer;
    bool appends;
    Cursor text;
    const TracezFrame *next_frame; /* Only if it appends. */
    bool out_of_memory;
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

/* Return whether a line starts with a PC or an id, which no marker and no empty line does. */
static bool is_instruction(const uint8_t *line, const uint8_t *newline) {
    return is_digit(*line) ||
           (*line >= 'a' && *line <= 'f' && !starts_with(line, newline - line, "cluster"));
}

static bool take_lines(Cursor *c, uint64_t count) {
    for (; count > 0; count--) {
        const uint8_t *newline = memchr(c->at, '\n', c->end - c->at);
        if (!newline || !is_instruction(c->at, newline)) return false;
        c->at = newline + 1;
    }
    return true;
}

uint64_t skip_lines(Cursor *text, uint64_t count, uint64_t bytes) {
    const uint8_t *start = text->at, *newline;
    uint64_t lines = 0;
    while (lines < count && (uint64_t)(text->at - start) < bytes &&
           (newline = memchr(text->at, '\n', text->end - text->at))) {
        text->at = newline + 1;
        lines++;
    }
    return lines;
}

static bool has_replay_marker(Cursor c) {
    /* Hardly any other line has a Y, so this is faster than a search for the whole word. */
    for (; (c.at = memchr(c.at, 'Y', c.end - c.at)); c.at++)
        if (starts_with(c.at, c.end - c.at, "Y_START ")) return true;
    return false;
}

/* Take a warp's lines, and add their frames to the writer's. */
static bool find_frames_of_warp(Walk *walk, uint64_t lines) {
    TracezWriter *writer = walk->writer;
    Cursor *c = &walk->text;
    while (lines) {
        const uint8_t *start = c->at;
        uint64_t count = lines < writer->frame_lines ? lines : writer->frame_lines;
        if (!take_lines(c, count) || (size_t)(c->at - start) >= writer->frame_bytes) return false;
        lines -= count;
        /* A replay region may have to extend the frame, which Python decides. */
        if (lines && has_replay_marker((Cursor){start, c->at})) return false;
        TracezFrame *frame = array_extend(&writer->frames, 1, sizeof *frame);
        walk->out_of_memory = !frame;
        if (!frame) return false;
        *frame = (TracezFrame){{start, c->at - 1}, count};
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

static bool append_frame(TracezWriter *writer, const TracezFrame *frame) {
    Array *records = &writer->records;
    if (!append_integer(&writer->index, COUNT_BYTES, frame->lines) ||
        !append_integer(records, COUNT_BYTES, 0))
        return false;
    size_t start = records->count;
    if (!writer->compress.run(writer->compress.context, frame->content, records)) return false;
    set_integer(records, start - COUNT_BYTES, COUNT_BYTES, records->count - start);
    return true;
}

/* Take the lines of a warp whose frames have been found, and append its record and its entry. */
static bool append_warp(Walk *walk, uint64_t lines) {
    TracezWriter *writer = walk->writer;
    Array *records = &writer->records, *index = &writer->index;
    uint64_t offset = writer->records_start + records->count;
    uint64_t frames = (lines - 1) / writer->frame_lines + 1;
    if (!append_integer(index, COUNT_BYTES, lines) || !append_integer(index, COUNT_BYTES, frames) ||
        !append_integer(index, OFFSET_BYTES, offset) ||
        !append_integer(records, COUNT_BYTES, lines) ||
        !append_integer(records, COUNT_BYTES, frames))
        return false;
    for (; frames > 0; frames--, walk->next_frame++) {
        if (!append_frame(writer, walk->next_frame)) return false;
        walk->text.at = walk->next_frame->content.end + 1;
    }
    return true;
}

/* Take a warp from after its `warp = `. */
static bool walk_warp(Walk *walk, uint64_t expected_id) {
    Cursor *c = &walk->text;
    uint64_t id, lines;
    if (!take_numbers(c, &id, 1) || id != expected_id || !take_text(c, "insts = ") ||
        !take_numbers(c, &lines, 1) || !lines)
        return false;
    return walk->appends ? append_warp(walk, lines) : find_frames_of_warp(walk, lines);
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

bool tracez_find_frames(TracezWriter *writer) {
    Walk walk = {.writer = writer, .text = writer->text};
    size_t frames = 0;
    for (; walk_block(&walk); writer->blocks++) frames = writer->frames.count;
    writer->frames.count = frames;
    return !walk.out_of_memory;
}

bool tracez_write_blocks(TracezWriter *writer) {
    Walk walk = {writer, .appends = true, writer->text, writer->frames.items};
    for (uint64_t block = 0; block < writer->blocks; block++)
        if (!walk_block(&walk)) return false;
    writer->text = walk.text;
    return true;
}
