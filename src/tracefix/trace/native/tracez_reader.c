/* Decoding the regular thread blocks of a .tracez. See tracez.h. */
#include "tracez.h"

#define ZSTD_MAGIC 0xfd2fb528u
/* zstd's own default limit. Python decides about a frame that asks for more. */
#define MAX_WINDOW_LOG 27
/* The longest marker line is a key of 15 bytes, and three ids of 10 digits with a separator. */
#define MAX_MARKER_BYTES 48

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

/* Return the content size in a zstd frame's header (RFC 8878). Return 0 if it has none, or if the
   frame is not a usual one. */
static uint64_t content_size(Cursor frame) {
    uint64_t magic, flags, window = 0, dictionary_id, size;
    if (!take_integer(&frame, 4, &magic) || magic != ZSTD_MAGIC || !take_integer(&frame, 1, &flags))
        return 0;
    bool is_single_segment = flags >> 5 & 1;
    int size_bytes = flags >> 6 ? 1 << (flags >> 6) : is_single_segment;
    if (!take_integer(&frame, !is_single_segment, &window) ||
        10 + (window >> 3) >= MAX_WINDOW_LOG ||
        !take_integer(&frame, (1 << (flags & 3)) / 2, &dictionary_id) ||
        !take_integer(&frame, size_bytes, &size))
        return 0;
    return size_bytes == 2 ? size + 256 : size;
}

/* One walk over a block. It is walked twice, so that nothing is decompressed in vain: first only to
   check its layout, and then to append its text. */
typedef struct {
    TracezReader *reader;
    bool appends;
    Cursor index;
    uint64_t size; /* An upper bound of the block's text so far. */
    uint64_t records_end;
    bool failed; /* Memory ran out, or the codec failed. */
} Walk;

static bool append(Walk *walk, const char *text, size_t length) {
    if (!walk->appends) return true;
    void *target = array_extend(&walk->reader->text, length, 1);
    if (target) memcpy(target, text, length);
    else walk->failed = true;
    return target != NULL;
}

static bool append_text(Walk *walk, const char *text) { return append(walk, text, strlen(text)); }

/* Append the line `key` with up to three numbers, which have 32 bits. */
static bool append_marker(Walk *walk, const char *key, const uint64_t *numbers, int count) {
    walk->size += MAX_MARKER_BYTES;
    if (!walk->appends) return true;
    char line[MAX_MARKER_BYTES], *end = line + sizeof line, *p = end;
    for (int i = count - 1; i >= 0; i--) {
        *--p = i == count - 1 ? '\n' : ',';
        uint32_t number = (uint32_t)numbers[i];
        do *--p = (char)('0' + number % 10);
        while (number /= 10);
    }
    return append_text(walk, key) && append(walk, p, end - p);
}

/* Take the next frame of a record, and return whether it is intact and has that many lines. */
static bool walk_frame(Walk *walk, Cursor *record, uint64_t lines) {
    uint64_t length;
    if (!take_integer(record, COUNT_BYTES, &length) || length > (size_t)(record->end - record->at))
        return false;
    Cursor frame = {record->at, record->at + length};
    record->at = frame.end;
    uint64_t size = content_size(frame);
    if (!size || size > MAX_TRACEZ_BLOCK_BYTES || (walk->size += size) > MAX_TRACEZ_BLOCK_BYTES)
        return false;
    if (!walk->appends) return true;

    Array *text = &walk->reader->text;
    FrameCodec codec = walk->reader->decompress;
    size_t before = text->count;
    walk->failed = !codec.run(codec.context, frame, text);
    if (walk->failed || text->count - before != size) return false;
    Cursor content = {(uint8_t *)text->items + before, (uint8_t *)text->items + text->count};
    /* The format leaves out a frame's last newline, but a frame may have it. */
    bool lacks_newline = content.end[-1] != '\n';
    return count_newlines(content) + lacks_newline == lines && append(walk, "\n", lacks_newline);
}

/* Take a warp's entry, and return whether its record agrees with it in every count. */
static bool walk_warp(Walk *walk, uint64_t warp) {
    const TracezReader *reader = walk->reader;
    Cursor *index = &walk->index, record = reader->records;
    uint64_t lines, frames, offset, recorded_lines, recorded_frames, total = 0;
    if (!take_integer(index, COUNT_BYTES, &lines) || !take_integer(index, COUNT_BYTES, &frames) ||
        !take_integer(index, OFFSET_BYTES, &offset) || offset < reader->records_start ||
        offset - reader->records_start > (size_t)(record.end - record.at))
        return false;
    record.at += offset - reader->records_start;
    if (!take_integer(&record, COUNT_BYTES, &recorded_lines) || recorded_lines != lines ||
        !take_integer(&record, COUNT_BYTES, &recorded_frames) || recorded_frames != frames ||
        !append_marker(walk, "\nwarp = ", &warp, 1) || !append_marker(walk, "insts = ", &lines, 1))
        return false;
    for (uint64_t frame_lines; frames > 0; frames--, total += frame_lines)
        if (!take_integer(index, COUNT_BYTES, &frame_lines) ||
            !walk_frame(walk, &record, frame_lines))
            return false;
    walk->records_end = reader->records_start + (record.at - reader->records.at);
    return total == lines;
}

static bool walk_block(Walk *walk) {
    uint64_t ids[BLOCK_IDS], warps;
    bool has_cluster = walk->reader->has_clusters;
    for (int i = 0; i < BLOCK_IDS; i++) {
        if (!take_integer(&walk->index, COUNT_BYTES, &ids[i])) return false;
        has_cluster |= i >= ID_LINES[1].first_id && ids[i];
    }
    if (!take_integer(&walk->index, COUNT_BYTES, &warps) || !append_text(walk, "\n#BEGIN_TB\n\n"))
        return false;
    for (size_t i = 0; i < (has_cluster ? ID_LINE_COUNT : 1); i++)
        if (!append_marker(walk, ID_LINES[i].key, ids + ID_LINES[i].first_id, ID_LINES[i].ids))
            return false;
    for (uint64_t warp = 0; warp < warps; warp++)
        if (!walk_warp(walk, warp)) return false;
    return append_text(walk, "\n#END_TB\n");
}

bool tracez_read_blocks(TracezReader *reader, size_t wanted) {
    while (reader->text.count < wanted) {
        Walk check = {reader, .index = reader->index, .records_end = reader->records_end};
        Walk walk = check;
        walk.appends = true;
        size_t before = reader->text.count;
        if (!walk_block(&check) || !walk_block(&walk)) {
            reader->text.count = before;
            return !walk.failed;
        }
        reader->index = walk.index;
        reader->records_end = walk.records_end;
        reader->blocks++;
    }
    return true;
}
