/* The global memory that a kernel loads and stores, as a bounded number of address ranges, and the
   other facts by which sampling compares launches. */
#ifndef TRACEFIX_FOOTPRINT_H
#define TRACEFIX_FOOTPRINT_H

#include "l1_model.h"
#include "line.h"
#include "local_memory.h"
#include "placement.h"
#include "storage.h"

/* The unit in which the caches fetch data. */
#define SECTOR_BYTES 32
/* The most ranges that a finished footprint has for loads, and again for stores. */
#ifndef MAX_RANGES /* The fuzzer takes fewer, so that it gets there. */
#define MAX_RANGES 256
#endif
/* No GPU has addresses this high, and below it no sum overflows. */
#define ADDRESS_LIMIT (1ull << 62)

/* The bytes from `start` up to, but not including, `end`. */
typedef struct {
    uint64_t start, end;
} Range;

/* It starts as all zero. */
typedef struct {
    /* Arrays of Range. Loads are rounded out to sectors, and stores are exact. */
    Array loads, stores;
    /* The sectors that each instruction touches, summed over all instructions. An atomic touches a
       sector again for each lane that has to wait for another. */
    uint64_t sector_accesses;
    /* The passes that each shared or global access needs because of bank conflicts, summed. */
    uint64_t bank_passes;
    /* The untouched bytes within the ranges, which are there only to bound their number. */
    uint64_t gap_bytes;
    /* The active TMA instructions, of which the loads have only one sector each. */
    uint64_t tma_lines;
    /* The instructions of the longest warp, and of the current one. */
    uint64_t longest_warp, warp_length;
    L1Model l1;
    LocalMemory local;
    Placement placement;
} Footprint;

/* Add the complete lines in [start, end). Return false if memory ran out. */
bool footprint_add(Footprint *footprint, const LineLayout *layout, const uint8_t *start,
                   const uint8_t *end);

/* End the last thread block, and reduce the ranges to MAX_RANGES, sorted and merged. Return false
   if memory ran out. */
bool footprint_finish(Footprint *footprint);

void footprint_free(Footprint *footprint);

#endif
