/* Sorting a raw kernel's interleaved lines by warp, in bounded memory.

   grouper.c reads each line's ids and follows which warps have started and finished. sorter.c keeps
   each warp's text in an arena. When that is full, the warps go to the spill file in order, as one
   run, and at the end the runs are merged. */
#ifndef TRACEFIX_GROUPER_H
#define TRACEFIX_GROUPER_H

#include "line.h"
#include "sorter.h"
#include "storage.h"

#define MAX_RAW_WARPS (1ull << 62)

typedef struct {
    uint64_t count, line;
} LineCount;

typedef struct {
    LineLayout layout; /* of a line's body */
    uint64_t threads;
    int core_columns, keep_prefix, sorting;
    Sorter sorter;

    uint64_t line, lines, comments, started, finished;
    /* The sum of a hash of each line, which is the same however the warps took turns. */
    uint64_t lines_digest;
    /* Lines that a correct grouped file may lack: those of a finished warp, and the LDGSTS halves,
       waits and replay markers that post-processors drop. */
    uint64_t optional_lines;
    LineCount unreadable, out_of_range;
    PartialLine partial;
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
