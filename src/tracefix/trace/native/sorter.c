/* An external merge sort of text by warp, which writes the grouped body. See grouper.h. */
#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sorter.h"

#define SMALLEST_CHUNK 96
#define LARGEST_CHUNK 8192
#define SMALLEST_ARENA 2048
#define HUGE_PAGE (2 << 20)
#define WRITE_BUFFER (256 << 10)
#define SMALLEST_READ 512
#define LARGEST_READ (1 << 20)
/* What the index and the sorted order take for each warp, at worst, outside the arena. */
#define WARP_OVERHEAD 112

typedef struct Chunk {
    struct Chunk *next;
    size_t capacity;
    uint8_t text[];
} Chunk;

typedef struct {
    uint8_t *at, *end;
    Chunk *first, *last;
    Record record;
} Pending;

typedef struct {
    uint64_t warp;
    Pending *pending;
} Ordered;

/* A sorted sequence of records, either in the arena or in the spill file. */
struct Run {
    Record record;
    uint64_t left; /* of the record's text */
    const uint8_t *at, *end;
    Chunk *chunk;
    size_t next_ordered;
    uint8_t *buffer;
    size_t buffer_size;
    uint64_t file_at, file_end;
};

static inline size_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

bool sorter_start(Sorter *s) {
    s->pending.words = 1;
    s->arena_size = (s->memory > SMALLEST_ARENA ? s->memory : SMALLEST_ARENA) & ~(size_t)63;
    if (!(s->arena = malloc(s->arena_size))) return false;
#ifdef MADV_HUGEPAGE
    /* Thousands of warps write to as many pages in turn. A small kernel never gets this far. */
    if (s->arena_size > 4 * HUGE_PAGE)
        madvise((void *)(((uintptr_t)s->arena + 2 * HUGE_PAGE) & ~(uintptr_t)(HUGE_PAGE - 1)),
                s->arena_size - 4 * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return true;
}

static int by_warp(const void *a, const void *b) {
    uint64_t left = ((const Ordered *)a)->warp, right = ((const Ordered *)b)->warp;
    return (left > right) - (left < right);
}

static void sort_pending(Sorter *s) {
    s->order.count = 0;
    Ordered *order = array_extend(&s->order, s->pending.count, sizeof(Ordered)), *next = order;
    if (!order) {
        s->error = ENOMEM;
        return;
    }
    for (size_t i = 0; i < s->pending.capacity; i++) {
        uint64_t *slot = table_slot(&s->pending, i);
        if (*slot) *next++ = (Ordered){slot[0] - 1, (Pending *)(uintptr_t)slot[1]};
    }
    table_clear(&s->pending);
    qsort(order, s->order.count, sizeof(Ordered), by_warp);
}

static void refill(Sorter *s, Run *run) {
    if (!run->buffer) {
        run->at = run->chunk->text;
        run->end = run->at + run->chunk->capacity;
        run->chunk = run->chunk->next;
        return;
    }
    size_t wanted = smaller(run->buffer_size, run->file_end - run->file_at);
    ssize_t got = pread(s->spill_fd, run->buffer, wanted, (off_t)run->file_at);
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
        size_t part = smaller(length, run->end - run->at);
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
        if (run->next_ordered == s->order.count) return false;
        Pending *pending = ((Ordered *)s->order.items)[run->next_ordered++].pending;
        run->record = pending->record;
        run->chunk = pending->first;
        run->at = run->end;
    }
    run->left = run->record.bytes;
    return !s->error;
}

static void write_all(Sorter *s, const uint8_t *bytes, size_t length) {
    while (length && !s->error) {
        ssize_t written = write(s->spill_fd, bytes, length);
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
    uint8_t *buffer = malloc(WRITE_BUFFER + sizeof(Record));
    uint64_t *run_end = array_extend(&s->run_ends, 1, sizeof(uint64_t));
    size_t used = 0;
    if (!buffer || !run_end) s->error = ENOMEM;
    sort_pending(s);
    for (Run run = {0}; !s->error && next_record(s, &run);) {
        memcpy(buffer + used, &run.record, sizeof(Record));
        used += sizeof(Record);
        do {
            size_t part = used < WRITE_BUFFER ? smaller(run.left, WRITE_BUFFER - used) : 0;
            take_bytes(s, &run, buffer + used, part);
            run.left -= part;
            if ((used += part) >= WRITE_BUFFER) {
                write_all(s, buffer, used);
                used = 0;
            }
        } while (run.left && !s->error);
    }
    write_all(s, buffer, used);
    if (run_end) *run_end = s->spilled;
    free(buffer);
    s->arena_used = s->order.count = 0;
}

/* An eighth of the memory is left untouched, for the index. */
static size_t usable(const Sorter *s) { return s->arena_size - s->arena_size / 8; }

/* The warp's text with room for more, or NULL if the arena is full. Text fills the arena from its
   start, and the warps' entries from its end, where they stay close together in the cache. */
static Pending *make_room(Sorter *s, Pending *pending, const Piece *piece) {
    uint64_t held = pending ? pending->record.bytes : 0;
    size_t capacity = smaller(SMALLEST_CHUNK + held / 2, smaller(LARGEST_CHUNK, s->arena_size / 4));
    capacity &= ~(size_t)7;
    size_t warps = s->pending.count + !pending;
    if (s->arena_used + sizeof(Chunk) + capacity + warps * sizeof(Pending) > usable(s) ||
        warps * WARP_OVERHEAD > s->arena_size / 8)
        return NULL;
    Chunk *chunk = (Chunk *)(s->arena + s->arena_used);
    s->arena_used += sizeof(Chunk) + capacity;
    *chunk = (Chunk){NULL, capacity};
    if (pending) {
        pending->last->next = chunk;
    } else {
        uint64_t *slot = table_get(&s->pending, piece->warp);
        if (!slot) {
            s->error = ENOMEM;
            return NULL;
        }
        *slot = (uintptr_t)(pending = (Pending *)(s->arena + usable(s)) - warps);
        *pending = (Pending){.first = chunk, .record.warp = piece->warp};
        memcpy(pending->record.cluster, piece->cluster, sizeof piece->cluster);
    }
    pending->last = chunk;
    pending->at = chunk->text;
    pending->end = chunk->text + capacity;
    return pending;
}

static inline Pending *pending_of(const Sorter *s, uint64_t warp) {
    uint64_t *slot = table_find(&s->pending, warp);
    return slot ? (Pending *)(uintptr_t)*slot : NULL;
}

static void store(Sorter *s, const Piece *piece) {
    Pending *pending = pending_of(s, piece->warp);
    const uint8_t *text = piece->text;
    size_t length = piece->length;
    bool new_line = piece->new_line;
    while (length && !s->error) {
        if ((!pending || pending->at == pending->end) &&
            !(pending = make_room(s, pending, piece))) {
            spill(s); /* a line may straddle two runs: the merge joins them again */
            continue;
        }
        size_t part = smaller(length, pending->end - pending->at);
        memcpy(pending->at, text, part);
        pending->at += part;
        pending->record.bytes += part;
        pending->record.lines += new_line;
        new_line = false;
        text += part;
        length -= part;
    }
}

/* Each piece leads to three places that are not in the cache. Taken a step at a time for the whole
   queue, those misses overlap. */
void sorter_flush(Sorter *s) {
    Pending *found[QUEUED];
    for (size_t i = 0; i < s->queued; i++)
        __builtin_prefetch(found[i] = pending_of(s, s->queue[i].warp), 1);
    for (size_t i = 0; i < s->queued; i++) {
        if (!found[i]) continue;
        __builtin_prefetch(found[i]->at, 1);
        __builtin_prefetch(found[i]->at + 40, 1);
        __builtin_prefetch(&found[i]->record.bytes, 1);
    }
    for (size_t i = 0; i < s->queued; i++) store(s, &s->queue[i]);
    s->queued = 0;
}

void sorter_add(Sorter *s, uint64_t warp, const uint64_t *cluster, const uint8_t *text,
                size_t length, bool new_line) {
    Piece *piece = &s->queue[s->queued++];
    *piece = (Piece){warp, text, length, new_line, {0}};
    for (int i = 0; s->with_cluster && i < CLUSTER_COLUMNS; i++)
        piece->cluster[i] = (uint32_t)cluster[i];
    if (s->pending.count)
        __builtin_prefetch(table_slot(&s->pending, table_home(&s->pending, warp + 1)));
    if (s->queued == QUEUED) sorter_flush(s);
}

/* Earlier runs hold a warp's earlier lines. */
static inline bool comes_first(const Run *a, const Run *b) {
    return a->record.warp != b->record.warp ? a->record.warp < b->record.warp : a < b;
}

static void push_next_record(Sorter *s, Run *run) {
    if (!next_record(s, run)) return;
    size_t i = s->heap_size++;
    for (; i && comes_first(run, s->heap[(i - 1) / 2]); i = (i - 1) / 2)
        s->heap[i] = s->heap[(i - 1) / 2];
    s->heap[i] = run;
}

static Run *pop_run(Sorter *s) {
    Run *first = s->heap[0], *moved = s->heap[--s->heap_size];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < s->heap_size; i = child) {
        child += child + 1 < s->heap_size && comes_first(s->heap[child + 1], s->heap[child]);
        if (!comes_first(s->heap[child], moved)) break;
        s->heap[i] = s->heap[child];
    }
    s->heap[i] = moved;
    return first;
}

static void start_merge(Sorter *s) {
    size_t share = 0;
    if (s->run_ends.count) {
        spill(s);
        free(s->arena);
        share = smaller(s->arena_size / 2 / s->run_ends.count, LARGEST_READ) + SMALLEST_READ;
        s->arena = malloc(share * s->run_ends.count);
    } else {
        sort_pending(s);
    }
    s->run_count = s->run_ends.count ? s->run_ends.count : 1;
    s->runs = calloc(s->run_count, sizeof(Run));
    s->heap = calloc(s->run_count, sizeof(Run *));
    s->current = calloc(s->run_count, sizeof(Run *));
    if (!s->arena || !s->runs || !s->heap || !s->current) s->error = ENOMEM;
    const uint64_t *ends = s->run_ends.items;
    for (size_t i = 0; i < s->run_count && !s->error; i++) {
        if (share)
            s->runs[i] = (Run){.buffer = s->arena + i * share, .buffer_size = share,
                               .file_at = i ? ends[i - 1] : 0, .file_end = ends[i]};
        push_next_record(s, &s->runs[i]);
    }
}

#define PRINT(s, ...)                                                      \
    ((s)->markers_length += snprintf((s)->markers + (s)->markers_length,   \
                                     sizeof (s)->markers - (s)->markers_length, __VA_ARGS__))

static void open_block(Sorter *s, const Record *record) {
    uint64_t block = record->warp / s->warps_per_block;
    const uint32_t *c = record->cluster;
    s->next_warp = block * s->warps_per_block;
    s->in_block = true;
    PRINT(s, "\n#BEGIN_TB\n\nthread block = %" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
          block % s->grid[0], block / s->grid[0] % s->grid[1], block / s->grid[0] / s->grid[1]);
    if (s->with_cluster)
        PRINT(s, "cluster id = %u,%u,%u\ncluster cta = %u,%u,%u\ncluster rank = %u\n", c[0], c[1],
              c[2], c[3], c[4], c[5], c[6]);
}

/* Write the markers up to the next warp's text and line up its runs. False at the end. */
static bool next_markers(Sorter *s) {
    s->markers_at = s->markers_length = s->current_at = s->current_count = 0;
    if (s->in_block && s->next_warp % s->warps_per_block == 0) {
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
    PRINT(s, "\nwarp = %" PRIu64 "\ninsts = %" PRIu64 "\n", s->next_warp++ % s->warps_per_block,
          lines);
    return true;
}

size_t sorter_read(Sorter *s, uint8_t *out, size_t capacity) {
    size_t used = 0;
    if (!s->run_count) start_merge(s);
    while (used < capacity && !s->error) {
        if (s->markers_at < s->markers_length) {
            size_t part = smaller(s->markers_length - s->markers_at, capacity - used);
            memcpy(out + used, s->markers + s->markers_at, part);
            s->markers_at += part;
            used += part;
        } else if (s->current_at < s->current_count) {
            Run *run = s->current[s->current_at];
            size_t part = smaller(run->left, capacity - used);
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

void sorter_free(Sorter *s) {
    free(s->arena);
    free(s->run_ends.items);
    free(s->order.items);
    free(s->runs);
    free(s->heap);
    free(s->current);
    table_clear(&s->pending);
}
