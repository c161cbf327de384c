/* Decoding the regular warps of a .tracez. See tracez.h. */
#include "tracez.h"

#define ZSTD_MAGIC 0xfd2fb528u
/* More than the marker lines of one entry: 10 ids with a separator, and under 100 other bytes. */
#define MAX_MARKER_BYTES 256

uint64_t count_newlines(Cursor text) {
    uint64_t total = 0;
    while (text.at < text.end) {
        /* Compilers keep a count of one byte in each lane of a vector. */
        size_t length = text.end - text.at < 240 ? text.end - text.at : 240;
        uint8_t count = 0;
        for (size_t i = 0; i < length; i++) count += text.at[i] == '\n';
        total += count;
        text.at += length;
    }
    return total;
}

/* Take a little-endian integer of up to 8 bytes, if they are there. */
INLINE bool take_integer(Cursor *c, int bytes, uint64_t *value) {
    if (c->end - c->at < bytes) return false;
    *value = 0;
    for (int i = 0; i < bytes; i++) *value |= (uint64_t)c->at[i] << 8 * i;
    c->at += bytes;
    return true;
}

/* Return the content size in a zstd frame's header (RFC 8878). Return 0 if it has none. */
static uint64_t content_size(Cursor frame) {
    uint64_t magic, flags, window, dictionary_id, size;
    if (!take_integer(&frame, 4, &magic) || magic != ZSTD_MAGIC || !take_integer(&frame, 1, &flags))
        return 0;
    bool is_single_segment = flags >> 5 & 1;
    int size_bytes = flags >> 6 ? 1 << (flags >> 6) : is_single_segment;
    if (!take_integer(&frame, !is_single_segment, &window) ||
        !take_integer(&frame, (1 << (flags & 3)) / 2, &dictionary_id) ||
        !take_integer(&frame, size_bytes, &size))
        return 0;
    return size_bytes == 2 ? size + 256 : size;
}

/* The marker lines of one entry, which are appended to the text together. */
typedef struct {
    char bytes[MAX_MARKER_BYTES];
    size_t length;
} Markers;

INLINE void add_text(Markers *markers, const char *text) {
    memcpy(markers->bytes + markers->length, text, strlen(text));
    markers->length += strlen(text);
}

/* Add the line `key` with `count` numbers, which have 32 bits. */
INLINE void add_line(Markers *markers, const char *key, const uint64_t *numbers, int count) {
    add_text(markers, key);
    for (int i = 0; i < count; i++) {
        char digits[10];
        int length = 0;
        for (uint32_t rest = (uint32_t)numbers[i]; rest || !length; rest /= 10)
            digits[length++] = (char)('0' + rest % 10);
        while (length) markers->bytes[markers->length++] = digits[--length];
        markers->bytes[markers->length++] = i == count - 1 ? '\n' : ',';
    }
}

/* How reading something ended. */
typedef enum { TAKEN, LEFT_TO_PYTHON, FAILED } Outcome;

INLINE Outcome append(TracezReader *reader, const char *text, size_t length) {
    void *target = array_extend(&reader->text, length, 1);
    if (target) memcpy(target, text, length);
    return target ? TAKEN : FAILED;
}

static Outcome read_block_entry(TracezReader *reader) {
    Cursor index = reader->index;
    uint64_t ids[BLOCK_IDS], warps;
    bool has_cluster = reader->has_clusters;
    for (int i = 0; i < BLOCK_IDS; i++) {
        if (!take_integer(&index, COUNT_BYTES, &ids[i])) return LEFT_TO_PYTHON;
        has_cluster |= i >= ID_LINES[1].first_id && ids[i];
    }
    if (!take_integer(&index, COUNT_BYTES, &warps)) return LEFT_TO_PYTHON;
    Markers markers;
    markers.length = 0;
    add_text(&markers, "\n#BEGIN_TB\n\n");
    for (size_t i = 0; i < (has_cluster ? ID_LINE_COUNT : 1); i++)
        add_line(&markers, ID_LINES[i].key, ids + ID_LINES[i].first_id, ID_LINES[i].ids);
    reader->index = index;
    reader->warp = 0;
    reader->warps = warps;
    reader->blocks++;
    return append(reader, markers.bytes, markers.length);
}

/* Take the next frame of a record, if it is all there. */
INLINE bool take_frame(Cursor *record, Cursor *frame) {
    uint64_t length;
    if (!take_integer(record, COUNT_BYTES, &length) || length > (size_t)(record->end - record->at))
        return false;
    *frame = (Cursor){record->at, record->at + length};
    record->at = frame->end;
    return true;
}

/* Return whether the next frames are all there, state their sizes, and are small together. Asking
   this first means that nothing is decompressed in vain. */
static bool are_small_frames(Cursor record, uint64_t frames) {
    Cursor frame;
    for (uint64_t room = MAX_TRACEZ_WARP_BYTES; frames > 0; frames--) {
        uint64_t size = take_frame(&record, &frame) ? content_size(frame) : 0;
        if (!size || size > room) return false;
        room -= size;
    }
    return true;
}

/* Append the text of a frame, which must be intact and have that many lines. */
static Outcome read_frame(TracezReader *reader, Cursor frame, uint64_t lines) {
    Array *text = &reader->text;
    size_t before = text->count;
    if (!reader->decompress.run(reader->decompress.context, frame, text)) return FAILED;
    if (text->count == before) return LEFT_TO_PYTHON;
    Cursor content = {(uint8_t *)text->items + before, (uint8_t *)text->items + text->count};
    /* The format leaves out a frame's last newline, but a frame may have it. */
    bool lacks_newline = content.end[-1] != '\n';
    if (count_newlines(content) + lacks_newline != lines) return LEFT_TO_PYTHON;
    return lacks_newline ? append(reader, "\n", 1) : TAKEN;
}

/* Read a warp whose entry and record agree in every count. Otherwise only `text` may change. */
static Outcome read_warp(TracezReader *reader) {
    Cursor index = reader->index, record = reader->records, frame;
    uint64_t lines, frames, offset, recorded_lines, recorded_frames, total = 0;
    if (!take_integer(&index, COUNT_BYTES, &lines) || !take_integer(&index, COUNT_BYTES, &frames) ||
        !take_integer(&index, OFFSET_BYTES, &offset) || offset < reader->records_start ||
        offset - reader->records_start > (size_t)(record.end - record.at))
        return LEFT_TO_PYTHON;
    record.at += offset - reader->records_start;
    if (!take_integer(&record, COUNT_BYTES, &recorded_lines) || recorded_lines != lines ||
        !take_integer(&record, COUNT_BYTES, &recorded_frames) || recorded_frames != frames ||
        !are_small_frames(record, frames))
        return LEFT_TO_PYTHON;

    Markers markers;
    markers.length = 0;
    add_line(&markers, "\nwarp = ", &reader->warp, 1);
    add_line(&markers, "insts = ", &lines, 1);
    Outcome outcome = append(reader, markers.bytes, markers.length);
    for (uint64_t frame_lines; outcome == TAKEN && frames > 0; frames--, total += frame_lines) {
        if (!take_integer(&index, COUNT_BYTES, &frame_lines) || !take_frame(&record, &frame))
            return LEFT_TO_PYTHON;
        outcome = read_frame(reader, frame, frame_lines);
    }
    if (outcome != TAKEN) return outcome;
    if (total != lines) return LEFT_TO_PYTHON;
    reader->index = index;
    reader->records_end = reader->records_start + (record.at - reader->records.at);
    reader->warp++;
    return TAKEN;
}

bool tracez_read_warps(TracezReader *reader, size_t wanted) {
    static const char END_BLOCK[] = "\n#END_TB\n";
    Outcome outcome = TAKEN;
    while (outcome == TAKEN && reader->text.count < wanted) {
        size_t before = reader->text.count;
        outcome = reader->warp == reader->warps ? read_block_entry(reader) : read_warp(reader);
        if (outcome != TAKEN)
            reader->text.count = before;
        else if (reader->warp == reader->warps)
            outcome = append(reader, END_BLOCK, strlen(END_BLOCK));
    }
    return outcome != FAILED;
}
