/* An external merge sort of text by warp. See sorter.h. */
#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sorter.h"

/* These sizes include the chunk's header. */
#define MIN_CHUNK 128
#define MAX_CHUNK (MIN_CHUNK << (CHUNK_SIZES - 1))
#define MIN_ARENA 2048
/* The arena grows by one slab at a time. This size is above glibc's largest threshold for mmap, so
   a slab costs only the pages that are touched, and `free` gives them back. */
#ifndef SLAB_BYTES /* The fuzzer takes small slabs, so that it fills several. */
#define SLAB_BYTES (64 << 20)
#endif
#define HUGE_PAGE (2 << 20)
#define WRITE_BUFFER (256 << 10)
#define MIN_READ 512
#define MAX_READ (1 << 20)
/* What the index and the sorted order take for each warp, at worst, outside the arena. */
#define WARP_OVERHEAD 112

struct Chunk {
    Chunk *next;
    size_t size_index; /* It takes MIN_CHUNK << size_index bytes. */
    uint8_t text[];
};

struct WarpBuffer {
    uint8_t *at, *end;
    Record record;
    Chunk *first, *last;
    WarpBuffer *next_free;
};

_Static_assert(SLAB_BYTES % 8 == 0 && SLAB_BYTES >= MAX_CHUNK,
               "a slab must be aligned, and hold any chunk");

typedef struct {
    uint64_t warp;
    WarpBuffer *buffer;
} SortEntry;

/* A sorted sequence of records, either in the arena or in the spill file. */
struct Run {
    Record record;
    uint64_t left; /* of the record's text */
    const uint8_t *at, *end;
    Chunk *chunk;
    size_t next_entry;
    uint8_t *buffer;
    size_t buffer_size;
    uint64_t file_at, file_end;
};

static inline size_t min_size(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint8_t *chunk_end(Chunk *chunk) {
    return (uint8_t *)chunk + (MIN_CHUNK << chunk->size_index);
}

void sorter_start(Sorter *s, const SorterConfig *config) {
    *s = (Sorter){.config = *config, .buffers.words = 1};
    s->arena_size = (config->memory > MIN_ARENA ? config->memory : MIN_ARENA) & ~(size_t)63;
}

static int compare_warps(const void *a, const void *b) {
    uint64_t left = ((const SortEntry *)a)->warp, right = ((const SortEntry *)b)->warp;
    return (left > right) - (left < right);
}

static void sort_buffers(Sorter *s) {
    s->order.count = 0;
    SortEntry *order = array_extend(&s->order, s->buffers.count, sizeof(SortEntry)), *next = order;
    if (!order) {
        s->error = ENOMEM;
        return;
    }
    for (size_t i = 0; i < s->buffers.capacity; i++) {
        uint64_t *slot = table_slot(&s->buffers, i);
        if (*slot) *next++ = (SortEntry){slot[0] - 1, (WarpBuffer *)(uintptr_t)slot[1]};
    }
    table_clear(&s->buffers);
    qsort(order, s->order.count, sizeof(SortEntry), compare_warps);
}

/* Reading the arena puts its chunks and buffers on the free lists. That is safe at once, since no
   text is added until the run has been read to its end. */
static void refill(Sorter *s, Run *run) {
    if (!run->buffer) {
        Chunk *chunk = run->chunk;
        run->at = chunk->text;
        run->end = chunk_end(chunk);
        __builtin_prefetch(run->chunk = chunk->next, 1);
        chunk->next = s->free_chunks[chunk->size_index];
        s->free_chunks[chunk->size_index] = chunk;
        return;
    }
    size_t wanted = min_size(run->buffer_size, run->file_end - run->file_at);
    ssize_t got = pread(s->config.spill_fd, run->buffer, wanted, (off_t)run->file_at);
    if (got <= 0) {
        if (got == 0 || errno != EINTR) s->error = got ? errno : EIO;
        return;
    }
    run->file_at += got;
    run->at = run->buffer;
    run->end = run->buffer + got;
}

static void take_bytes(Sorter *s, Run *run, void *target, size_t length) {
    for (uint8_t *out = target; length && !s->error;) {
        if (run->at == run->end) refill(s, run);
        size_t part = min_size(length, run->end - run->at);
        if (part) memcpy(out, run->at, part);
        run->at += part;
        out += part;
        length -= part;
    }
}

static bool next_record(Sorter *s, Run *run) {
    if (run->buffer) {
        if (run->at == run->end && run->file_at == run->file_end) return false;
        take_bytes(s, run, &run->record, sizeof(Record));
    } else {
        if (run->next_entry == s->order.count) return false;
        WarpBuffer *buffer = ((SortEntry *)s->order.items)[run->next_entry++].buffer;
        run->record = buffer->record;
        run->chunk = buffer->first;
        run->at = run->end;
        buffer->next_free = s->free_buffers;
        s->free_buffers = buffer;
    }
    run->left = run->record.bytes;
    return !s->error;
}

static void write_all(Sorter *s, const uint8_t *bytes, size_t length) {
    while (length && !s->error) {
        ssize_t written = write(s->config.spill_fd, bytes, length);
        if (written < 0) {
            if (errno != EINTR) s->error = errno;
            continue;
        }
        bytes += written;
        length -= written;
        s->spilled += written;
    }
}

static void spill(Sorter *s) {
    uint8_t *out = malloc(WRITE_BUFFER + sizeof(Record));
    uint64_t *run_end = array_extend(&s->run_ends, 1, sizeof(uint64_t));
    size_t used = 0;
    if (!out || !run_end) s->error = ENOMEM;
    sort_buffers(s);
    for (Run run = {0}; !s->error && next_record(s, &run);) {
        memcpy(out + used, &run.record, sizeof(Record));
        used += sizeof(Record);
        do {
            size_t part = used < WRITE_BUFFER ? min_size(run.left, WRITE_BUFFER - used) : 0;
            take_bytes(s, &run, out + used, part);
            run.left -= part;
            if ((used += part) >= WRITE_BUFFER) {
                write_all(s, out, used);
                used = 0;
            }
        } while (run.left && !s->error);
    }
    write_all(s, out, used);
    if (run_end) *run_end = s->spilled;
    free(out);
    s->order.count = s->slabs_used = s->slab_free = 0;
    memset(s->free_chunks, 0, sizeof s->free_chunks);
    s->free_buffers = NULL;
}

/* Thousands of warps write to as many pages in turn, so huge pages save many TLB misses. */
static void advise_huge_pages(uint8_t *slab, size_t size, size_t margin) {
#ifdef MADV_HUGEPAGE
    uintptr_t first = ((uintptr_t)slab + margin + HUGE_PAGE - 1) & ~(uintptr_t)(HUGE_PAGE - 1);
    uintptr_t end = ((uintptr_t)slab + size - margin) & ~(uintptr_t)(HUGE_PAGE - 1);
    if (size > 2 * margin && first < end) madvise((void *)first, end - first, MADV_HUGEPAGE);
#else
    (void)slab, (void)size, (void)margin;
#endif
}

/* Move on to a slab with at least `needed` bytes, and allocate it unless an earlier run did.
   Return false if the budget is used up, or with the error set if memory ran out. */
static bool next_slab(Sorter *s, size_t needed) {
    /* An eighth of the budget is left for the index. */
    size_t limit = s->arena_size - s->arena_size / 8, before = s->slabs_used * SLAB_BYTES;
    size_t size = before < limit ? min_size(limit - before, SLAB_BYTES) : 0;
    if (size < needed) return false;
    if (s->slabs_used == s->slabs.count) {
        uint8_t *slab = malloc(size);
        uint8_t **listed = slab ? array_extend(&s->slabs, 1, sizeof slab) : NULL;
        if (!listed) {
            free(slab);
            s->error = ENOMEM;
            return false;
        }
        *listed = slab;
        /* A small kernel touches only the two ends of the first slab, which keep small pages. */
        advise_huge_pages(slab, size, s->slabs_used ? 0 : HUGE_PAGE);
    }
    s->slab_at = ((uint8_t **)s->slabs.items)[s->slabs_used++];
    s->slab_free = size;
    return true;
}

static void free_slabs(Sorter *s) {
    for (size_t i = 0; i < s->slabs.count; i++) free(((uint8_t **)s->slabs.items)[i]);
    s->slabs.count = s->slabs_used = s->slab_free = 0;
}

/* Count `size` more bytes of a slab as used. Return false as `next_slab` does. Chunks fill a slab
   from its start, and buffers from its end, where they stay close together in the cache. */
static bool reserve(Sorter *s, size_t size) {
    if (size > s->slab_free && !next_slab(s, size)) return false;
    s->slab_free -= size;
    return true;
}

/* Return an empty chunk for a warp that holds `held` bytes, or NULL if there is no room. */
static Chunk *new_chunk(Sorter *s, uint64_t held) {
    size_t wanted = min_size(MIN_CHUNK + held, min_size(MAX_CHUNK, s->arena_size / 4));
    size_t size_index = 63 - __builtin_clzll(wanted / MIN_CHUNK);
    Chunk *chunk = s->free_chunks[size_index];
    if (chunk) {
        __builtin_prefetch(s->free_chunks[size_index] = chunk->next, 1);
    } else {
        if (!reserve(s, MIN_CHUNK << size_index)) return NULL;
        chunk = (Chunk *)s->slab_at;
        s->slab_at += MIN_CHUNK << size_index;
    }
    *chunk = (Chunk){NULL, size_index};
    return chunk;
}

/* Add a warp to the index, with its first chunk. Return NULL if there is no room. */
static WarpBuffer *new_buffer(Sorter *s, const Fragment *fragment, Chunk *first) {
    if ((s->buffers.count + 1) * WARP_OVERHEAD > s->arena_size / 8) return NULL;
    WarpBuffer *buffer = s->free_buffers;
    if (buffer)
        s->free_buffers = buffer->next_free;
    else if (reserve(s, sizeof(WarpBuffer)))
        buffer = (WarpBuffer *)(s->slab_at + s->slab_free);
    else
        return NULL;
    uint64_t *slot = table_get(&s->buffers, fragment->warp);
    if (!slot) {
        s->error = ENOMEM;
        return NULL;
    }
    *slot = (uintptr_t)buffer;
    *buffer = (WarpBuffer){.first = first, .record.warp = fragment->warp};
    memcpy(buffer->record.cluster, fragment->cluster, sizeof fragment->cluster);
    return buffer;
}

/* Give a warp room for more text, and return its buffer, which is made if `buffer` is NULL. Return
   NULL if the arena is full or on an error; an empty arena always has room. */
static WarpBuffer *add_chunk(Sorter *s, WarpBuffer *buffer, const Fragment *fragment) {
    Chunk *chunk = new_chunk(s, buffer ? buffer->record.bytes : 0);
    if (!chunk) return NULL;
    if (buffer)
        buffer->last->next = chunk;
    else if (!(buffer = new_buffer(s, fragment, chunk)))
        return NULL;
    buffer->last = chunk;
    buffer->at = chunk->text;
    buffer->end = chunk_end(chunk);
    return buffer;
}

static inline WarpBuffer *find_buffer(const Sorter *s, uint64_t warp) {
    uint64_t *slot = table_find(&s->buffers, warp);
    return slot ? (WarpBuffer *)(uintptr_t)*slot : NULL;
}

static inline void store(Sorter *s, WarpBuffer *buffer, const Fragment *fragment) {
    const uint8_t *text = fragment->text;
    size_t length = fragment->length;
    bool new_line = fragment->new_line;
    while (length && !s->error) {
        if ((!buffer || buffer->at == buffer->end) &&
            !(buffer = add_chunk(s, buffer, fragment))) {
            spill(s); /* a line may straddle two runs: the merge joins them again */
            continue;
        }
        size_t part = min_size(length, buffer->end - buffer->at);
        memcpy(buffer->at, text, part);
        buffer->at += part;
        buffer->record.bytes += part;
        buffer->record.lines += new_line;
        new_line = false;
        text += part;
        length -= part;
    }
}

/* Each piece leads to three places that are not in the cache. Taken a step at a time for the whole
   queue, those misses overlap. */
void sorter_flush(Sorter *s) {
    WarpBuffer *found[QUEUE_LENGTH];
    for (size_t i = 0; i < s->queued; i++)
        __builtin_prefetch(found[i] = find_buffer(s, s->queue[i].warp), 1);
    for (size_t i = 0; i < s->queued; i++) {
        if (!found[i]) continue;
        __builtin_prefetch(found[i]->at, 1);
        __builtin_prefetch(found[i]->at + 63, 1);
    }
    size_t runs = s->run_ends.count; /* A spill takes away the buffers that were found. */
    for (size_t i = 0; i < s->queued; i++) {
        bool is_found = found[i] && s->run_ends.count == runs;
        store(s, is_found ? found[i] : find_buffer(s, s->queue[i].warp), &s->queue[i]);
    }
    s->queued = 0;
}

/* Earlier runs hold a warp's earlier lines. */
static inline bool run_precedes(const Run *a, const Run *b) {
    return a->record.warp != b->record.warp ? a->record.warp < b->record.warp : a < b;
}

static void push_next_record(Sorter *s, Run *run) {
    if (!next_record(s, run)) return;
    size_t i = s->heap_size++;
    for (; i && run_precedes(run, s->heap[(i - 1) / 2]); i = (i - 1) / 2)
        s->heap[i] = s->heap[(i - 1) / 2];
    s->heap[i] = run;
}

static Run *pop_run(Sorter *s) {
    Run *first = s->heap[0], *moved = s->heap[--s->heap_size];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < s->heap_size; i = child) {
        child += child + 1 < s->heap_size && run_precedes(s->heap[child + 1], s->heap[child]);
        if (!run_precedes(s->heap[child], moved)) break;
        s->heap[i] = s->heap[child];
    }
    s->heap[i] = moved;
    return first;
}

/* Allocate `count` runs, each of which reads the arena until it is given a buffer. */
static void make_runs(Sorter *s, size_t count) {
    s->run_count = count;
    s->runs = calloc(count, sizeof(Run));
    s->heap = calloc(count, sizeof(Run *));
    s->current = calloc(count, sizeof(Run *));
    if (!s->runs || !s->heap || !s->current) s->error = ENOMEM;
}

static void free_runs(Sorter *s) {
    free(s->runs);
    free(s->heap);
    free(s->current);
    s->runs = NULL;
    s->heap = s->current = NULL;
    s->run_count = 0;
}

static void start_merge(Sorter *s) {
    size_t share = 0;
    if (s->run_ends.count) {
        spill(s);
        free_slabs(s);
        share = min_size(s->arena_size / 2 / s->run_ends.count, MAX_READ) + MIN_READ;
        if (!(s->read_buffers = malloc(share * s->run_ends.count))) s->error = ENOMEM;
    } else {
        sort_buffers(s);
    }
    make_runs(s, s->run_ends.count ? s->run_ends.count : 1);
    const uint64_t *ends = s->run_ends.items;
    for (size_t i = 0; i < s->run_count && !s->error; i++) {
        if (share)
            s->runs[i] = (Run){.buffer = s->read_buffers + i * share, .buffer_size = share,
                               .file_at = i ? ends[i - 1] : 0, .file_end = ends[i]};
        push_next_record(s, &s->runs[i]);
    }
}

#define PRINT(s, ...)                                                      \
    ((s)->markers_length += snprintf((s)->markers + (s)->markers_length,   \
                                     sizeof (s)->markers - (s)->markers_length, __VA_ARGS__))

static void open_block(Sorter *s, const Record *record) {
    uint64_t block = record->warp / s->config.warps_per_block;
    const uint32_t *c = record->cluster;
    s->next_warp = block * s->config.warps_per_block;
    s->in_block = true;
    PRINT(s, "\n#BEGIN_TB\n\nthread block = %" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
          block % s->config.grid[0], block / s->config.grid[0] % s->config.grid[1],
          block / s->config.grid[0] / s->config.grid[1]);
    if (s->config.with_cluster)
        PRINT(s, "cluster id = %u,%u,%u\ncluster cta = %u,%u,%u\ncluster rank = %u\n", c[0], c[1],
              c[2], c[3], c[4], c[5], c[6]);
}

/* Write the markers up to the next warp's text and line up its runs. False at the end. */
static bool next_markers(Sorter *s) {
    s->markers_at = s->markers_length = s->current_at = s->current_count = 0;
    if (s->in_block && s->next_warp % s->config.warps_per_block == 0) {
        s->in_block = false;
        PRINT(s, "\n#END_TB\n");
        return true;
    }
    if (!s->in_block && !s->heap_size) return false;
    if (!s->in_block) open_block(s, &s->heap[0]->record);
    uint64_t lines = 0;
    while (s->heap_size && s->heap[0]->record.warp == s->next_warp) {
        lines += s->heap[0]->record.lines;
        s->current[s->current_count++] = pop_run(s);
    }
    PRINT(s, "\nwarp = %" PRIu64 "\ninsts = %" PRIu64 "\n",
          s->next_warp++ % s->config.warps_per_block, lines);
    return true;
}

static size_t read_runs(Sorter *s, uint8_t *out, size_t capacity) {
    size_t used = 0;
    while (used < capacity && !s->error) {
        if (s->markers_at < s->markers_length) {
            size_t part = min_size(s->markers_length - s->markers_at, capacity - used);
            memcpy(out + used, s->markers + s->markers_at, part);
            s->markers_at += part;
            used += part;
        } else if (s->current_at < s->current_count) {
            Run *run = s->current[s->current_at];
            size_t part = min_size(run->left, capacity - used);
            take_bytes(s, run, out + used, part);
            used += part;
            if (!(run->left -= part)) {
                push_next_record(s, run);
                s->current_at++;
            }
        } else if (!next_markers(s)) {
            break;
        }
    }
    return used;
}

size_t sorter_read(Sorter *s, uint8_t *out, size_t capacity) {
    if (!s->run_count) start_merge(s);
    return read_runs(s, out, capacity);
}

/* Move the warps below `end` from the index to a run of their own. */
static void start_early_run(Sorter *s, uint64_t end) {
    s->is_reading_early = true;
    make_runs(s, 1);
    SortEntry *entry = array_extend(&s->order, end - s->early_end, sizeof(SortEntry));
    if (!entry) s->error = ENOMEM;
    if (s->error) return;
    for (; s->early_end < end; s->early_end++) {
        *entry++ = (SortEntry){s->early_end, find_buffer(s, s->early_end)};
        table_remove(&s->buffers, s->early_end);
    }
    push_next_record(s, s->runs);
}

static void end_early_run(Sorter *s) {
    s->order.count = 0;
    free_runs(s);
    s->is_reading_early = false;
}

bool sorter_can_read_early(const Sorter *s, uint64_t end) {
    return end > s->early_end && !s->run_ends.count && !s->error;
}

size_t sorter_read_early(Sorter *s, uint64_t end, uint8_t *out, size_t capacity) {
    if (!s->is_reading_early) {
        if (!sorter_can_read_early(s, end)) return 0;
        start_early_run(s, end);
    }
    size_t used = read_runs(s, out, capacity);
    if (used < capacity && !s->error) end_early_run(s);
    return used;
}

void sorter_free(Sorter *s) {
    free_slabs(s);
    free(s->slabs.items);
    free(s->read_buffers);
    free(s->run_ends.items);
    free(s->order.items);
    free_runs(s);
    table_clear(&s->buffers);
}
