/* One schedule of a cluster's events, by the rules of release 2.0, without timing.

   The schedule is a favourable one. A transfer ends at once, and a warp that is about to use an
   mbarrier is held back until that exists. A warp also stalls at any line that would stop the
   release, such as a second initialisation. So if no warp stalls, the cluster can run. */
#ifndef TRACEFIX_REPLAY_H
#define TRACEFIX_REPLAY_H

#include "layout.h"
#include "storage.h"

typedef struct {
    uint64_t turn; /* A warp runs this many lines at a time, or until it blocks. It is not 0. */
    bool in_reverse; /* The last warp has the first turn. */
} Schedule;

/* Return whether the events are whole lines of whole thread blocks, as the scanner writes them. */
bool are_whole_blocks(const Event *events, size_t count);

/* Replay the thread blocks of one cluster, which must pass `are_whole_blocks`. Append a ReplayStall
   to `stalls` for each warp that never finishes. Return false if memory ran out. */
bool replay_cluster(const Event *events, size_t count, Schedule schedule, Array *stalls);

#endif
