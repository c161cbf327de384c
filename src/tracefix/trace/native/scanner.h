/* The scanner of a grouped kernel's body: blocks, warps and their lines. */
#ifndef TRACEFIX_SCANNER_H
#define TRACEFIX_SCANNER_H

#include "line.h"
#include "storage.h"

#define MAX_BLOCK_THREADS 65536
#define MAX_SHAPES 16384
#define MAX_TOKEN_BYTES 40
/* Each lane's first and last EXIT are at most 64, so compacting a full list always makes room. */
#define MAX_EXITS 96
#define NO_ID UINT64_MAX

typedef struct {
    uint64_t line, offset, block[3], warp;
} Place;

typedef struct {
    uint64_t count;
    Place place;
    size_t token_length;
    uint8_t token[MAX_TOKEN_BYTES];
} Anomaly;

typedef struct Shape {
    uint64_t lines, threads;
    Place place;
    struct Shape *next_in_bucket;
    size_t opcode_length;
    ShapeKey key; /* with the opcode that follows, the shape's key */
    uint8_t opcode[MAX_OPCODE];
} Shape;

typedef struct {
    uint64_t line, offset, end, ordinal;
    uint32_t mask, after;
} Exit;

typedef struct {
    uint64_t id[3], offset, cluster[7];
    bool has_cluster;
} Block;

typedef struct {
    Block block;
    uint64_t id, line, count_line, last_line, offset, count_offset, start, end;
    uint64_t declared, found, last_pc;
    const Shape *last_shape;
    uint32_t lanes, seen;
    size_t exit_count;
    bool damaged, surplus, unusual;
} Warp;

typedef struct TemplateCache TemplateCache;
typedef enum { PATH_PARSE, PATH_PORTABLE, PATH_VECTOR } ScanPath;

typedef struct {
    LineLayout layout;
    uint64_t grid[3], threads;
    bool every_warp, out_of_memory;
    ScanPath path;

    uint64_t line, offset; /* of the line being read */
    PartialLine partial;

    enum { OUTSIDE_BLOCK, IN_BLOCK, BEFORE_COUNT, IN_WARP } state;
    Block block;
    bool block_damaged, block_filled;
    uint64_t block_warps, warps_present[MAX_BLOCK_THREADS / 32 / 64];
    Warp warp;
    Exit exits[MAX_EXITS];
    uint32_t lanes_since_exit; /* lanes seen since the last entry of `exits` */
    uint64_t ldgsts_ordinal, ldgsts_pc;
    uint32_t ldgsts_mask;
    uint8_t ldgdepbar_count, has_trywait;

    /* Positions in the grid: an unbroken run from the first block, and then a bitmap. */
    uint64_t run_start, run_end, lowest_block, highest_block;
    Table block_bitmap;

    uint64_t blocks, filled_blocks, warps, unfinished_warps;
    Anomaly anomalies[ANOMALY_KIND_COUNT];
    Array shapes; /* Shape *, in order of appearance */
    Table shape_index;
    TemplateCache *templates;

    /* Handed to Python and emptied after each buffer. */
    Array warps_out, exits_out;
} Scanner;

/* The caller zeroes the scanner and fills in its first three rows, `line` and `offset`. */
bool scanner_start(Scanner *s);
void scanner_feed(Scanner *s, const uint8_t *start, size_t length);
/* `more_blocks`: the text goes on with a #BEGIN_TB. Returns whether it ended inside a block. */
bool scanner_finish(Scanner *s, bool more_blocks);
void scanner_free(Scanner *s);

/* warp.c: one warp's counts. */
Place current_place(const Scanner *s);
void start_warp(Scanner *s, uint64_t id, uint64_t length);
void end_warp(Scanner *s);
/* Count a parsed line of `length` bytes. `likely` may spare the search for its shape. */
Shape *count_line(Scanner *s, Line *line, uint64_t length, Shape *hint);

/* repeats.c: lines that repeat one that was already validated. */
TemplateCache *template_cache_new(void);
void fast_path_add_template(Scanner *s, const Line *line, const uint8_t *end, Shape *shape);
const uint8_t *fast_path_scan(Scanner *s, const uint8_t *start, const uint8_t *end);
bool vector_path_available(void);

#endif
