/* The scanner of a grouped kernel's body: thread blocks, warps and their lines.

   Call `scanner_start`, then `scanner_feed` for each buffer, `scanner_finish` once, and
   `scanner_free`. One scanner must not be used by two threads at once. */
#ifndef TRACEFIX_SCANNER_H
#define TRACEFIX_SCANNER_H

#include "facts.h"
#include "layout.h"
#include "line.h"
#include "pc_table.h"
#include "storage.h"

#define MAX_BLOCK_THREADS 65536
#define MAX_SHAPES 16384
/* Each lane's first and last EXIT are at most 64, so compacting a full list always makes room. */
#define MAX_EXITS 96
#define NO_PC_ENTRY UINT16_MAX

typedef struct {
    LineLayout layout;
    uint64_t grid[3];      /* Its product is from 1 to INT64_MAX. */
    uint64_t threads;      /* In each thread block: from 1 to MAX_BLOCK_THREADS. */
    uint64_t line, offset; /* Of the first byte that will be fed, which is outside any block. */
    bool every_warp;       /* Report the usual warps too. */
    ScanPath path;
    uint64_t code_hash; /* Equal for the launches of one kernel. It affects only the speed. */
} ScannerConfig;

typedef struct {
    BlockId id;
    uint64_t offset;
    Cluster cluster;
    bool has_markers, has_warps;
    uint64_t last_warp, last_count; /* The values of its latest `warp` and `insts` lines, or 0. */
} Block;

typedef struct TemplateCache TemplateCache;

typedef struct {
    ScannerConfig config;
    /* Once this is set, the results are incomplete and the scanner reads no more. */
    bool out_of_memory;

    uint64_t line, offset; /* Of the line being read. */
    PartialLine partial;
    /* BEFORE_COUNT is between a `warp` line and its `insts` line. Each state is nested in the one
       before it, so they can be compared. */
    enum { OUTSIDE_BLOCK, IN_BLOCK, BEFORE_COUNT, IN_WARP } state;

    /* The current thread block. */
    Block block;
    bool block_damaged, block_filled;
    uint64_t block_warps, warps_present[MAX_BLOCK_THREADS / 32 / 64];

    /* The current warp. `warp.exits` points into `exits`. */
    Warp warp;
    Exit exits[MAX_EXITS];
    uint32_t lanes_since_exit; /* The lanes that were active since the last entry of `exits`. */
    WarpHistory history;

    /* The grid positions seen so far: one unbroken run from the first block, then a bitmap. */
    uint64_t run_start, run_end;
    Table block_bitmap;

    Table shape_index; /* From a shape's hash to the first Shape with that hash. */
    TemplateCache *templates;

    /* The results, which are complete after `scanner_finish`. */
    BodyTotals totals;
    Anomaly anomalies[ANOMALY_KIND_COUNT];
    Array shapes; /* Shape *, in order of appearance. */
    PcTable pcs;
    /* The warps that wait for `scanner_take_warps`, and their EXITs in the same order. */
    Array warps_out, exits_out;
} Scanner;

/* ---- scanner.c ---- */

/* Initialize `s`, which must not move afterwards. Return false if memory ran out; `scanner_free`
   is needed either way. */
bool scanner_start(Scanner *s, const ScannerConfig *config);

/* Scan the next `length` bytes, which may begin and end inside a line. Reads no other bytes, and
   keeps no pointer to them. Check `out_of_memory` afterwards. */
void scanner_feed(Scanner *s, const uint8_t *start, size_t length);

/* End the open line, warp and block, and complete the results. `more_blocks` says that this was a
   part of a file, which goes on with a #BEGIN_TB. Nothing may be fed afterwards. */
void scanner_finish(Scanner *s, bool more_blocks);

/* Return the warps that were reported since the last call, and set `count`. They are valid until
   the next call of `scanner_feed`, `scanner_finish` or `scanner_free`. */
const Warp *scanner_take_warps(Scanner *s, size_t *count);

/* Free what the scanner owns, but not `s` itself. A scanner that is all zero is accepted. */
void scanner_free(Scanner *s);

/* Return whether the line is `key [more] = a,b,c`, with `count` values up to `max`. The simulator
   ignores any text after them. A hex number there is refused, since it is probably an instruction
   that has lost the newline before it. */
bool parse_assignment(Cursor c, const char *key, const char *more, int count, uint64_t max,
                      uint64_t *values);

/* Return whether the line is `thread block = ...`. Its id is only a label, so any text will do, and
   the numbers that cannot be read are 0. */
bool parse_block_id(Cursor c, uint64_t id[3]);

/* ---- warp.c ---- */

/* Return the place of the line being read, with the ids of the open block and warp, if any. */
Place current_place(const Scanner *s);

/* Open a warp at the current line, which has `length` bytes. Needs an open block and no open warp.
   The state becomes BEFORE_COUNT. */
void start_warp(Scanner *s, uint64_t id, uint64_t length);

/* Close the open warp, and report it if it is unusual or `every_warp` is set. The state becomes
   IN_BLOCK. May set `out_of_memory`. */
void end_warp(Scanner *s);

/* Count a parsed line of `length` bytes under its shape, and return the shape. Return NULL if it
   would be one more than MAX_SHAPES, or if memory ran out.

   Needs the state IN_WARP, with `line` and `offset` at this line and `warp.found` including it.
   `hint` is a shape to try before the lookup, or NULL. */
Shape *count_line(Scanner *s, Line *line, uint64_t length, Shape *hint);

/* Add a line that was counted under `shape` to the table of PCs. Needs its `pc` and
   `registers_hash`. Return the index of its entry if that must be told of the line's next
   occurrence, or else NO_PC_ENTRY. */
size_t record_pc(Scanner *s, const Line *line, const Shape *shape);

/* ---- fast_path.c ---- */

/* Return a cache for one scanner, or NULL if memory ran out. It may have the templates of earlier
   scanners. Any thread may call this and the next function. */
TemplateCache *template_cache_take(const ScannerConfig *config);

/* Keep a cache for the next scanner, or free it. It may be NULL. */
void template_cache_release(TemplateCache *templates);

/* Cache a line that `parse_line` accepted and that was counted under `shape`, if its form allows.
   `end` is where the line ended, with no CR after it. The mask must be 8 digits, since the fast
   path overwrites it in place. `pc_entry` is from `record_pc`. Reads only [line->body, end). */
void fast_path_add_template(Scanner *s, const Line *line, const uint8_t *end, Shape *shape,
                            size_t pc_entry);

/* Count the complete lines from `start` on that match a cached template, exactly as the parser
   would. Return the first byte that was not consumed, which is `start` or follows a newline.

   Needs the state IN_WARP, `start` at the beginning of a line, and no partial line. Reads only
   [start, end), and so leaves the last few lines of a buffer to the parser. */
const uint8_t *fast_path_scan(Scanner *s, const uint8_t *start, const uint8_t *end);

/* Return whether this processor can run PATH_VECTOR. */
bool vector_path_available(void);

#endif
