/* An external merge sort of text by warp, which writes the grouped body.

   Each warp's text is kept in an arena. When that is full, the warps go to the spill file in order,
   as one run, and at the end the runs are merged. A warp is named by its index in the whole grid.
   Until the first spill, thread blocks that are complete can be read early, which frees their room.
   After a failure, `error` is set and the output is incomplete. */
#ifndef TRACEFIX_SORTER_H
#define TRACEFIX_SORTER_H

#include "layout.h"
#include "storage.h"

/* One warp's share of one run. In the spill file its text follows. */
typedef struct {
    uint64_t warp, lines, bytes;
    uint32_t cluster[CLUSTER_COLUMNS], unused;
} Record;

_Static_assert(sizeof(Record) == 3 * 8 + (CLUSTER_COLUMNS + 1) * 4,
               "padding would put uninitialized bytes in the spill file");

typedef struct Run Run;
typedef struct Chunk Chunk;
typedef struct WarpBuffer WarpBuffer;

#define QUEUE_LENGTH 128
/* Each size of chunk is twice the one before. */
#define CHUNK_SIZES 7

/* Text on its way into the arena. */
typedef struct {
    uint64_t warp;
    const uint8_t *text;
    size_t length;
    bool new_line;
    uint32_t cluster[CLUSTER_COLUMNS];
} Fragment;

typedef struct {
    uint64_t grid[3], warps_per_block;
    bool with_cluster; /* Write the `cluster` lines of each thread block. */
    size_t memory;     /* The budget in bytes. */
    int spill_fd;      /* An empty file, open for reading and writing. */
} SorterConfig;

typedef struct {
    SorterConfig config;

    Fragment queue[QUEUE_LENGTH];
    size_t queued;

    /* The arena is a list of slabs, which are allocated as needed and used again after a spill. */
    size_t arena_size; /* The budget, rounded. */
    Array slabs;       /* uint8_t * */
    size_t slabs_used; /* In this run. The last of them has `slab_free` bytes at `slab_at`. */
    uint8_t *slab_at;
    size_t slab_free;
    Table buffers;  /* From a warp to its WarpBuffer in the arena. */
    Array order;    /* The same, sorted by warp. */
    Array run_ends; /* uint64_t: where each run ends in the spill file. */
    uint64_t spilled;

    /* Reading early. The warps below `early_end` have left the index, and take no more text. */
    uint64_t early_end;
    bool is_reading_early;
    Chunk *free_chunks[CHUNK_SIZES];
    WarpBuffer *free_buffers;

    /* The merge. `heap` orders the runs by their next warp; `current` has those of this warp. */
    Run *runs, **heap, **current;
    size_t run_count, heap_size, current_count, current_at;
    uint8_t *read_buffers;
    uint64_t next_warp;
    bool in_block;
    char markers[320];
    size_t markers_at, markers_length;
    int error; /* An errno value, or 0. */
} Sorter;

/* Initialize the sorter. It allocates nothing until text is added. */
void sorter_start(Sorter *sorter, const SorterConfig *config);

/* Copy all queued text into the arena, spilling if that is full. */
void sorter_flush(Sorter *sorter);

/* Append `length` bytes to a warp's text. `new_line` adds one to its count of lines. `cluster` has
   CLUSTER_COLUMNS values, and is read only `with_cluster`. The text is queued, not copied, so it
   must stay where it is until `sorter_flush`. Not allowed after `sorter_read`. */
static inline void sorter_add(Sorter *s, uint64_t warp, const uint64_t *cluster,
                              const uint8_t *text, size_t length, bool new_line) {
    Fragment *fragment = &s->queue[s->queued++];
    fragment->warp = warp;
    fragment->text = text;
    fragment->length = length;
    fragment->new_line = new_line;
    for (int i = 0; s->config.with_cluster && i < CLUSTER_COLUMNS; i++)
        fragment->cluster[i] = (uint32_t)cluster[i];
    if (s->queued == QUEUE_LENGTH) sorter_flush(s);
}

/* Return whether any warp below `end` is unread, and no spill has taken its text away. */
bool sorter_can_read_early(const Sorter *sorter, uint64_t end);

/* As `sorter_read`, but only for the warps below `end`, which is the first warp of a thread block.
   Each of them must have text. Once a call returns less than `capacity`, text may be added again,
   to later warps. After a spill it returns 0. */
size_t sorter_read_early(Sorter *sorter, uint64_t end, uint8_t *out, size_t capacity);

/* Write up to `capacity` further bytes of the grouped body to `out`, and return their number, which
   is 0 at the end. Needs an empty queue. The first call ends the adding. */
size_t sorter_read(Sorter *sorter, uint8_t *out, size_t capacity);

/* Free what the sorter owns. The spill file stays open. A sorter that is all zero is accepted. */
void sorter_free(Sorter *sorter);

#endif
