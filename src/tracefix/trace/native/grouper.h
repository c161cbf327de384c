/* Grouping a raw kernel's interleaved lines by warp, in bounded memory.

   The grouper reads each line's ids, follows which warps have started and finished, and passes the
   lines on to its sorter. Call `grouper_start`, then `grouper_feed` for each buffer, `sorter_read`
   for the grouped text, and `grouper_free`. One grouper must not be used by two threads at once.

   A GPU runs thread blocks roughly in order, so the first are finished long before the text ends.
   `grouper_read_finished` takes those out between two buffers, and then little is ever held. */
#ifndef TRACEFIX_GROUPER_H
#define TRACEFIX_GROUPER_H

#include "layout.h"
#include "line.h"
#include "sorter.h"
#include "storage.h"

#define MAX_RAW_WARPS (1ull << 62)

typedef struct {
    LineLayout layout; /* Of a line after its ids, so `id_columns` is 0. */
    uint64_t grid[3];  /* It has from 1 to MAX_RAW_WARPS warps. */
    uint64_t threads;  /* In each thread block: at least 1. */
    uint64_t line;     /* The number of the first line that will be fed. */
    bool with_cluster; /* CLUSTER_COLUMNS ids follow those of the block and the warp. */
    int core_columns;  /* How many more ids follow those. They are dropped. */
    bool keep_prefix;  /* Grouped lines keep their ids, as old tracers have it. */
    size_t memory;     /* The sorter's budget in bytes. With 0, lines are only counted. */
    int spill_fd;      /* An empty file for what exceeds the budget. The caller closes it. */
} GrouperConfig;

typedef struct {
    GrouperConfig config;
    /* `sorter.error` is the grouper's error too. */
    Sorter sorter;
    /* `end_line` is the line being read. `grouper_totals` fills in what is not a counter. */
    RawTotals totals;

    PartialLine partial;
    Table warp_bits;       /* For each 64 warps, the words that grouper.c lists. */
    Table exited;          /* The lanes that have exited, for warps in which some have not. */
    Table mbarriers;       /* From an mbarrier's address to its MBARRIER_* flags. */
    bool arrivals_unknown; /* A line that may be an arrival could not be parsed. */
    uint64_t last_warp;
    bool last_warp_finished;
    uint64_t first_unfinished; /* Every warp below this one is finished. */
    bool has_line_after_exit;  /* So a warp that is finished may still get lines. */
    bool has_late_line;        /* A warp got a line after it was read, so the output is wrong. */
} Grouper;

/* Initialize `g`. It allocates nothing yet. */
void grouper_start(Grouper *g, const GrouperConfig *config);

/* Leave out each TRYWAIT whose active lanes all wait on mbarriers that were named here. Call it
   before the first `grouper_feed`. Return false if memory ran out. */
bool grouper_drop_waits_on(Grouper *g, uint32_t address);

/* Read the next `length` bytes, which may begin and end inside a line. Reads no other bytes, and
   keeps no pointer to them. Not allowed after `sorter_read`. Check `sorter.error` afterwards. */
void grouper_feed(Grouper *g, const uint8_t *start, size_t length);

/* Return whether `grouper_read_finished` would give any text. */
bool grouper_has_finished_block(Grouper *g);

/* Write up to `capacity` bytes of the thread blocks that come next in the grouped text and are
   finished, and return their number. Call it again until it returns less, before anything else.
   The text is valid only if `has_late_line` is still false after the last `grouper_feed`. */
size_t grouper_read_finished(Grouper *g, uint8_t *out, size_t capacity);

/* Return the totals so far, or NULL if memory ran out. They are valid until the next call of any
   function on `g`. */
const RawTotals *grouper_totals(Grouper *g);

/* Free what the grouper owns, but not `g` itself. A grouper that is all zero is accepted. */
void grouper_free(Grouper *g);

#endif
