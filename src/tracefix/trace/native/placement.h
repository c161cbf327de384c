/* Where a kernel's work is: in which thread blocks, warps and code. Launches with equal totals take
   different times if one crowds its work onto a few SMs or schedulers, leaves it to the end, or
   makes its warps take turns between barriers. */
#ifndef TRACEFIX_PLACEMENT_H
#define TRACEFIX_PLACEMENT_H

#include "line.h"

/* The finish times are for GPUs that run 4, 16, and so on to 4,096 thread blocks at once. */
#define GPU_SIZES 6
#define SKETCH_ROWS 4
#define SKETCH_COLUMNS 16

/* A count sketch of costs. The Euclidean distance between two sketches is about proportional to
   that between the costs, however many of them there are. */
typedef double Sketch[SKETCH_ROWS][SKETCH_COLUMNS];

/* It starts as all zero. Thread blocks and warps count in file order, as the simulator issues
   them. */
typedef struct {
    /* The cost until the last thread block ends, if each starts when the GPU has done the work of
       those before it. The largest GPU's is about that of the costliest thread block. */
    double finish_times[GPU_SIZES];
    /* The cost of each opcode in each warp. */
    Sketch sketch;
    /* The same for each opcode with its registers, between each two barriers of the warp. */
    Sketch path_sketch;

    uint64_t warps, barriers_passed, block_cost, earlier_blocks_cost;
} Placement;

void placement_start_warp(Placement *placement);

/* Add the cost of an instruction of the current warp. */
void placement_add(Placement *placement, const Line *line, uint64_t cost);

/* End the current thread block, which may be empty. */
void placement_end_block(Placement *placement);

#endif
