/* See placement.h. */
#include "placement.h"

#include "facts.h"

/* Return a number in which each bit depends on all bits of `x`. This is SplitMix64's mixer. */
static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/* Each row takes its column and its sign from one byte of the hash. */
static void add_to_sketch(Sketch sketch, uint64_t hash, uint64_t cost) {
    for (int row = 0; row < SKETCH_ROWS; row++, hash >>= 8)
        sketch[row][hash % SKETCH_COLUMNS] += (int64_t)(hash & 0x80 ? cost : -cost);
}

void placement_start_warp(Placement *placement) {
    placement->warps++;
    placement->barriers_passed = 0;
}

void placement_add(Placement *placement, const Line *line, uint64_t cost) {
    uint64_t opcode = scramble(scramble(placement->warps) + opcode_signature(line));
    uint64_t path = scramble((opcode ^ line->registers_hash) + placement->barriers_passed);
    add_to_sketch(placement->sketch, opcode, cost);
    add_to_sketch(placement->path_sketch, path, cost);
    placement->barriers_passed += line->role == ROLE_BAR && line->mask;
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
