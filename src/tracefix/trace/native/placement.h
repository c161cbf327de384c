/* Where a kernel's work is: in which thread blocks and warps. Launches with equal totals take
   different times if one crowds its work onto a few SMs or schedulers, or leaves it to the end. */
#ifndef TRACEFIX_PLACEMENT_H
#define TRACEFIX_PLACEMENT_H

#include <stdint.h>

/* The finish times are for GPUs that run 4, 16, and so on to 4,096 thread blocks at once. */
#define GPU_SIZES 6
#define SKETCH_ROWS 4
#define SKETCH_COLUMNS 16

/* It starts as all zero. Thread blocks and warps count in file order, as the simulator issues
   them. */
typedef struct {
    /* The cost until the last thread block ends, if each starts when the GPU has done the work of
       those before it. The largest GPU's is about that of the costliest thread block. */
    double finish_times[GPU_SIZES];
    /* A count sketch of the cost of each opcode in each warp. The Euclidean distance between two
       sketches is about proportional to that between the costs, whatever the size of the grid. */
    double sketch[SKETCH_ROWS][SKETCH_COLUMNS];

    uint64_t warps, block_cost, earlier_blocks_cost;
} Placement;

/* Add the cost of an instruction of the current warp. `opcode` is any hash of its opcode. */
void placement_add(Placement *placement, uint64_t opcode, uint64_t cost);

/* End the current thread block, which may be empty. */
void placement_end_block(Placement *placement);

#endif
