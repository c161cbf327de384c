/* The local memory that a kernel loads without having stored it.

   The simulator gives each of an SM's thread slots its own local memory. Whether such a load hits
   therefore depends on what ran in that slot before, which a trace does not say. */
#ifndef TRACEFIX_LOCAL_MEMORY_H
#define TRACEFIX_LOCAL_MEMORY_H

#include "line.h"
#include "storage.h"

/* It starts as all zero. */
typedef struct {
    /* The sectors that a warp loaded before it had stored all their bytes, summed over warps. */
    uint64_t unstored_sectors;
    /* From the index of a word to the lanes of the current warp whose word is in the cache. */
    Table cached_lanes;
} LocalMemory;

/* Add a line that accesses `width` bytes of local memory in each active lane. Return false if
   memory ran out. */
bool local_memory_add(LocalMemory *local, const Line *line, unsigned width, bool is_store);

/* Forget the current warp, and free its memory. */
void local_memory_end_warp(LocalMemory *local);

#endif
