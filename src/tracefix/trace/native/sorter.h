/* An external merge sort of text by warp. */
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

#define QUEUE_LENGTH 32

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
    uint8_t *arena;
    size_t arena_size, arena_used;
    Table buffers; /* warp -> its place in the arena */
    Array run_ends;
    uint64_t spilled;

    Run *runs, **heap, **current;
    size_t run_count, heap_size, current_count, current_at;
    Array order;
    uint64_t next_warp;
    bool in_block;
    char markers[320];
    size_t markers_at, markers_length;
    int error; /* an errno */
} Sorter;

void sorter_start(Sorter *sorter, const SorterConfig *config);
/* The text must stay where it is until `sorter_flush`. */
void sorter_add(Sorter *sorter, uint64_t warp, const uint64_t *cluster, const uint8_t *text,
                size_t length, bool new_line);
void sorter_flush(Sorter *sorter);
/* The next bytes of the grouped body; 0 at its end. The first call ends the adding. */
size_t sorter_read(Sorter *sorter, uint8_t *out, size_t capacity);
void sorter_free(Sorter *sorter);

#endif
