/* Reading and writing the regular warps of a .tracez, many at a time.

   containers/tracez_format.py describes the layout. These functions are a fast path: they stop
   before whatever is faulty, large or unusual, and Python takes that and words any error. For what
   they take, they give the same bytes as Python would. */
#ifndef TRACEFIX_TRACEZ_H
#define TRACEFIX_TRACEZ_H

#include "storage.h"
#include "tokens.h"

/* A warp with more text is left to Python, which reads it frame by frame. */
#define MAX_TRACEZ_WARP_BYTES (128 << 10)

/* Compresses or decompresses one zstd frame. `run` appends the result to `out`. It appends nothing
   for a corrupt frame, and returns false only if the whole call must fail. */
typedef struct {
    bool (*run)(void *context, Cursor input, Array *out);
    void *context;
} FrameCodec;

typedef struct {
    Cursor index;           /* At the next entry. It moves past each entry that is read. */
    Cursor records;         /* Some part of the warps' records. */
    uint64_t records_start; /* The file offset of `records.at`. */
    bool has_clusters;      /* Write `cluster` lines even if their ids are all zero. */
    FrameCodec decompress;
    /* How many warps of the open block have been read, and how many it has. They are equal between
       blocks, where the next entry is a block's. */
    uint64_t warp, warps;
    uint64_t records_end; /* It is set to the file offset after each record that is read. */

    /* The results, which start as zero. The caller frees `text.items`. */
    Array text;
    uint64_t blocks; /* How many were begun. */
} TracezReader;

/* Decode entries until `text` has `wanted` bytes. Reads only `index` and `records`, and stops
   before a warp that is not all in them. Return false if memory ran out or the codec failed. */
bool tracez_read_warps(TracezReader *reader, size_t wanted);

/* The lines of one frame, without the last newline. */
typedef struct {
    Cursor content;
    uint64_t lines;
} TracezFrame;

/* Blocks are written in two steps, between which the caller may compress all frames at once. */
typedef struct {
    Cursor text; /* At the start of a line between blocks. It moves past each block written. */
    uint64_t records_start; /* The file offset at which `records` will be written. */
    /* The lines in a full frame. A warp is regular only if each frame has fewer bytes than this. */
    uint64_t frame_lines, frame_bytes;
    FrameCodec compress; /* It is called for each of `frames`, in order. */

    /* The results, which start as zero. The caller frees the items of all three arrays. */
    Array frames; /* Of TracezFrame. */
    uint64_t blocks;
    Array records, index;
} TracezWriter;

/* Set `frames` and `blocks` for the complete blocks at the start of `text` whose markers are
   spelled as upstream spells them. Reads only `text`. Return false if memory ran out. */
bool tracez_find_frames(TracezWriter *writer);

/* Encode those blocks. Return false if memory ran out or the codec failed. */
bool tracez_write_blocks(TracezWriter *writer);

/* Move past `count` lines, or until `bytes` have been passed, and return the number of lines. */
uint64_t skip_lines(Cursor *text, uint64_t count, uint64_t bytes);

/* Return the number of newlines in the text. */
uint64_t count_newlines(Cursor text);

/* The sizes of the layout's integers, and the numbers of ids in a block's entry. */
enum { COUNT_BYTES = 4, OFFSET_BYTES = 8, BLOCK_IDS = 10 };

/* The marker lines with a block's ids, in order. All but the first are `cluster` lines. */
static const struct {
    const char *key;
    int first_id, ids;
} ID_LINES[] = {
    {"thread block = ", 0, 3}, {"cluster id = ", 3, 3}, {"cluster cta = ", 6, 3},
    {"cluster rank = ", 9, 1},
};
#define ID_LINE_COUNT (sizeof ID_LINES / sizeof *ID_LINES)

#endif
