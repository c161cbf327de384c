/* See l1_model.h. */
#include "l1_model.h"

static const uint64_t CAPACITY_IN_SECTORS[L1_SIZES] = {256, 1024, 4096};
/* The model starts again after so many sectors, which bounds its memory. */
#ifndef MAX_REMEMBERED_SECTORS /* The fuzzer takes fewer, so that it gets there. */
#define MAX_REMEMBERED_SECTORS (1 << 16)
#endif

/* It is all zero for a new sector. */
typedef struct {
    uint64_t block;
    /* The number of that thread block's last miss on the sector in each cache, counted from 1. */
    uint64_t misses[L1_SIZES];
} LastUse;

static int distance_class(uint64_t distance) {
    int doublings = 63 - __builtin_clzll(distance);
    return doublings < BLOCK_DISTANCES ? doublings : BLOCK_DISTANCES - 1;
}

bool l1_model_access(L1Model *model, uint64_t sector, bool is_load) {
    if (model->last_uses.count == MAX_REMEMBERED_SECTORS) table_clear(&model->last_uses);
    model->last_uses.words = sizeof(LastUse) / sizeof(uint64_t);
    LastUse *last = (LastUse *)table_get(&model->last_uses, sector);
    if (!last) return false;
    if (last->block != model->block) {
        if (last->misses[0]) model->shared_sectors[distance_class(model->block - last->block)]++;
        *last = (LastUse){.block = model->block};
    }
    for (int size = 0; size < L1_SIZES; size++) {
        uint64_t *missed = &last->misses[size];
        if (*missed && model->misses[size] - *missed < CAPACITY_IN_SECTORS[size]) continue;
        *missed = ++model->misses[size];
        model->load_misses[size] += is_load;
    }
    return true;
}

void l1_model_end_block(L1Model *model) { model->block++; }

void l1_model_free(L1Model *model) { table_clear(&model->last_uses); }
