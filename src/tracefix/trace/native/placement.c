/* See placement.h. */
#include "placement.h"

/* Return a number in which each bit depends on all bits of `x`. This is SplitMix64's mixer. */
static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

void placement_add(Placement *placement, uint64_t opcode, uint64_t cost) {
    /* Each row takes its column and its sign from one byte of the hash. */
    uint64_t hash = scramble(scramble(placement->warps) + opcode);
    for (int row = 0; row < SKETCH_ROWS; row++, hash >>= 8)
        placement->sketch[row][hash % SKETCH_COLUMNS] += (int64_t)(hash & 0x80 ? cost : -cost);
    placement->block_cost += cost;
}

void placement_end_block(Placement *placement) {
    double blocks_at_once = 4;
    for (int size = 0; size < GPU_SIZES; size++, blocks_at_once *= 4) {
        double end = placement->earlier_blocks_cost / blocks_at_once + placement->block_cost;
        if (end > placement->finish_times[size]) placement->finish_times[size] = end;
    }
    placement->earlier_blocks_cost += placement->block_cost;
    placement->block_cost = 0;
}
