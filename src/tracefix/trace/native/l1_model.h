/* A rough model of the L1 cache, in which each thread block starts with an empty one and runs its
   warps one after another. It does not predict misses. It tells apart launches that access the same
   sectors equally often, but in other thread blocks or in another order. */
#ifndef TRACEFIX_L1_MODEL_H
#define TRACEFIX_L1_MODEL_H

#include "storage.h"

/* The caches have 8, 32 and 128 KiB, are fully associative, and evict their oldest sector. */
#define L1_SIZES 3
/* Thread blocks are 1, 2 to 3, 4 to 7, and so on apart. The last class is for 2,048 and more. */
#define BLOCK_DISTANCES 12

/* It starts as all zero. */
typedef struct {
    /* The misses of loads in each cache, and those of loads and stores together. */
    uint64_t load_misses[L1_SIZES], misses[L1_SIZES];
    /* The sectors that a thread block accesses after an earlier one, by the distance to the latest
       such block. They hit if the two share an SM. */
    uint64_t shared_sectors[BLOCK_DISTANCES];

    uint64_t block;
    /* From a sector to its LastUse. */
    Table last_uses;
} L1Model;

/* Add an access to a sector, which is not UINT64_MAX. Return false if memory ran out. */
bool l1_model_access(L1Model *model, uint64_t sector, bool is_load);

/* End the current thread block. */
void l1_model_end_block(L1Model *model);

void l1_model_free(L1Model *model);

#endif
