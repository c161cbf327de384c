/* See l1_model.h. */
#include "l1_model.h"

static const uint64_t CAPACITY_IN_SECTORS[L1_SIZES] = {256, 1024, 4096};
/* This bounds the memory. Few of so many sectors are still in any cache. */
#ifndef MAX_REMEMBERED_SECTORS /* The fuzzer takes fewer, so that it gets there. */
#define MAX_REMEMBERED_SECTORS (1 << 16)
#endif

bool l1_model_load(L1Model *model, uint64_t sector) {
    if (model->last_misses.count == MAX_REMEMBERED_SECTORS) l1_model_flush(model);
    model->last_misses.words = L1_SIZES;
    uint64_t *last = table_get(&model->last_misses, sector);
    if (!last) return false;
    for (int size = 0; size < L1_SIZES; size++)
        if (!last[size] || model->misses[size] - last[size] >= CAPACITY_IN_SECTORS[size])
            last[size] = ++model->misses[size];
    return true;
}

void l1_model_flush(L1Model *model) { table_clear(&model->last_misses); }
