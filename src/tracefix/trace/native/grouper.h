/* Sorting a raw kernel's interleaved lines by warp, in bounded memory.

   raw.c reads each line's ids and follows which warps have started and finished. sorter.c keeps
   each warp's text in an arena. When that is full, the warps go to the spill file in order, as one
   run, and at the end the runs are merged. */
#ifndef TRACEFIX_GROUPER_H
#define TRACEFIX_GROUPER_H

#include "line.h"
#include "storage.h"

#define MAX_RAW_WARPS (1ull << 62)
#define CLUSTER_COLUMNS 7

/* One warp's share of one run. In the spill file its text follows. */
typedef struct {
    uint64_t warp, lines, bytes;
    uint32_t cluster[CLUSTER_COLUMNS], unused;
} Record;

typedef struct Run Run;

#define QUEUED 32

/* Text on its way into the arena. */
typedef struct {
    uint64_t warp;
    const uint8_t *text;
    size_t length;
    bool new_line;
    uint32_t cluster[CLUSTER_COLUMNS];
} Piece;

typedef struct {
    uint64_t grid[3], warps_per_block;
    int with_cluster, spill_fd;
    size_t memory;

    Piece queue[QUEUED];
    size_t queued;
    uint8_t *arena;
    size_t arena_size, arena_used;
    Table pending; /* warp -> its place in the arena */
    Array run_ends;
    uint64_t spilled;

    Run *runs, **heap, **current;
    size_t run_count, heap_size, current_count, current_at;
    Array order;
    uint64_t next_warp;
    bool in_block;
    char markers[320];
    size_t markers_at, markers_length;
    int error; /* an errno */
} Sorter;

bool sorter_start(Sorter *sorter);
/* The text must stay where it is until `sorter_flush`. */
void sorter_add(Sorter *sorter, uint64_t warp, const uint64_t *cluster, const uint8_t *text,
                size_t length, bool new_line);
void sorter_flush(Sorter *sorter);
/* The next bytes of the grouped body; 0 at its end. The first call ends the adding. */
size_t sorter_read(Sorter *sorter, uint8_t *out, size_t capacity);
void sorter_free(Sorter *sorter);

typedef struct {
    uint64_t count, line;
} Tally;

typedef struct {
    Layout layout; /* of a line's body */
    uint64_t threads;
    int core_columns, keep_prefix, sorting;
    Sorter sorter;

    uint64_t line, lines, comments, started, finished;
    /* The sum of a hash of each line, which is the same however the warps took turns. */
    uint64_t lines_digest;
    /* Lines that a correct grouped file may lack: those of a finished warp, and the LDGSTS halves,
       waits and replay markers that post-processors drop. */
    uint64_t optional_lines;
    Tally unreadable, out_of_range;
    Carry carry;
    Table warp_bits; /* for each 64 warps: started, finished, inside a pair of LDGSTS lines */
    Table exited;    /* the lanes gone, for warps that have only lost some */
    Table mbarriers; /* what the kernel does with each: MBARRIER_* */
    bool arrivals_unknown; /* a line that may be one is outside the grammar */
    uint64_t last_warp;
    bool last_warp_finished;
} Grouper;

enum { MBARRIER_ARRIVED = 1, MBARRIER_AWAITED = 2, MBARRIER_DROP_WAITS = 4 };

bool grouper_start(Grouper *grouper);
void grouper_feed(Grouper *grouper, const uint8_t *start, size_t length);
void grouper_free(Grouper *grouper);

#endif
