/* A rough model of the L1 cache, in which each thread block starts with an empty one and runs its
   warps one after another. It does not predict misses. It tells apart launches that load the same
   sectors equally often, but in other thread blocks or in another order. */
#ifndef TRACEFIX_L1_MODEL_H
#define TRACEFIX_L1_MODEL_H

#include "storage.h"

/* The caches have 8, 32 and 128 KiB, are fully associative, and evict their oldest sector. */
#define L1_SIZES 3

/* It starts as all zero. */
typedef struct {
    uint64_t misses[L1_SIZES];
    /* From a sector to the number of its last miss in each cache, counted from 1. */
    Table last_misses;
} L1Model;

/* Add a load of a sector, which is not UINT64_MAX. Return false if memory ran out. */
bool l1_model_load(L1Model *model, uint64_t sector);

/* Empty the caches, and free their memory. */
void l1_model_flush(L1Model *model);

#endif
