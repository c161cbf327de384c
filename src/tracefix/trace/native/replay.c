/* Replaying the events of one cluster. See replay.h. */
#include "replay.h"

#include <stdlib.h>

#include "events.h"

#define WARP_SIZE 32

typedef struct ReplayWarp ReplayWarp;

/* A warp is in at most one queue: of those that are ready, or of those that one thing blocks. */
typedef struct {
    ReplayWarp *first, *last;
} Queue;

typedef struct {
    uint64_t openings;
    /* Since it last opened. A warp that arrives and then waits is two arrivals, but one warp. */
    uint64_t arrivals, warps;
    bool has_finished_warp;
    Queue waiting;
} Barrier;

typedef struct {
    uint64_t unfinished_warps;
    Barrier barriers[BLOCK_BARRIERS];
} ReplayBlock;

struct ReplayWarp {
    const Event *line, *end;
    ReplayBlock *block;
    ReplayWarp *next;
    bool is_at_barrier, is_finished;
    /* For each barrier, the number of the opening that its last BAR.ARV counted towards, from 1. */
    uint64_t arrived_for[BLOCK_BARRIERS];
};

typedef struct {
    uint32_t address;
    const Event *init; /* NULL until it has been initialised. */
    uint64_t phases;   /* That have ended. */
    uint64_t arrivals, expected_bytes, completed_bytes; /* Since the last phase ended. */
    Queue waiting;
} Mbarrier;

typedef struct {
    ReplayBlock *blocks;
    ReplayWarp *warps;
    Mbarrier *mbarriers; /* One for each initialisation, sorted by address. */
    size_t warp_count, mbarrier_count;
    Queue ready;
} Replay;

static void enqueue(Queue *queue, ReplayWarp *warp) {
    warp->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = warp;
    queue->last = warp;
}

static ReplayWarp *dequeue(Queue *queue) {
    ReplayWarp *warp = queue->first;
    if (warp) queue->first = warp->next;
    return warp;
}

static void wake(Replay *r, Queue *waiting) {
    for (ReplayWarp *warp; (warp = dequeue(waiting));) enqueue(&r->ready, warp);
}

/* ---- Barriers ---- */

static void try_to_open(Replay *r, const ReplayBlock *block, Barrier *barrier, uint32_t threads) {
    bool has_every_warp = barrier->warps == block->unfinished_warps && !barrier->has_finished_warp;
    bool has_count = barrier->arrivals * WARP_SIZE == threads;
    if (!(threads == EVERY_THREAD ? has_every_warp : has_count)) return;
    wake(r, &barrier->waiting);
    *barrier = (Barrier){.openings = barrier->openings + 1};
}

static bool has_arrived(const ReplayWarp *warp, uint32_t id) {
    return warp->arrived_for[id] == warp->block->barriers[id].openings + 1;
}

/* Return whether the warp goes on. One that waits is queued, even if it opens the barrier. */
static bool reach_barrier(Replay *r, ReplayWarp *warp) {
    const Event *event = warp->line;
    if (event->target >= BLOCK_BARRIERS) return false;
    if (warp->is_at_barrier) {
        warp->is_at_barrier = false;
        return true;
    }
    Barrier *barrier = &warp->block->barriers[event->target];
    bool waits = event->kind == EVENT_BARRIER_WAIT, is_new = !has_arrived(warp, event->target);
    barrier->arrivals += waits || is_new;
    barrier->warps += is_new;
    warp->is_at_barrier = waits;
    if (waits) enqueue(&barrier->waiting, warp);
    else warp->arrived_for[event->target] = barrier->openings + 1;
    try_to_open(r, warp->block, barrier, event->amount);
    return !waits;
}

/* The end of a warp opens any barrier at which all the others are, even one with a thread count. */
static void finish(Replay *r, ReplayWarp *warp) {
    warp->is_finished = true;
    warp->block->unfinished_warps--;
    for (uint32_t id = 0; id < BLOCK_BARRIERS; id++) {
        Barrier *barrier = &warp->block->barriers[id];
        barrier->has_finished_warp |= has_arrived(warp, id);
        try_to_open(r, warp->block, barrier, EVERY_THREAD);
    }
}

/* ---- mbarriers ---- */

static int compare_addresses(const void *a, const void *b) {
    uint32_t left = ((const Mbarrier *)a)->address, right = ((const Mbarrier *)b)->address;
    return (left > right) - (left < right);
}

/* Return the mbarrier that an event uses, or NULL if no warp ever initialises it. */
static Mbarrier *mbarrier_of(const Replay *r, const Event *event) {
    Mbarrier key = {.address = event->target};
    return bsearch(&key, r->mbarriers, r->mbarrier_count, sizeof key, compare_addresses);
}

static bool blocks(const Replay *r, const Event *event) {
    const Mbarrier *mbarrier = mbarrier_of(r, event);
    /* A multicast passes over a rank that has no such mbarrier. */
    if (!mbarrier) return event->kind != EVENT_MULTICAST;
    if (event->kind == EVENT_INIT) return mbarrier->init != NULL;
    if (!mbarrier->init) return true;
    uint64_t parity = (mbarrier->init->value + mbarrier->phases) % 2;
    return event->kind == EVENT_WAIT && parity == event->value;
}

/* Return the first event of a line that blocks it, or NULL. */
static const Event *blocking_part(const Replay *r, const Event *line) {
    for (const Event *event = line; event < line + line->parts; event++)
        if (blocks(r, event)) return event;
    return NULL;
}

static void update(Replay *r, const Event *event) {
    Mbarrier *mbarrier = mbarrier_of(r, event);
    if (!mbarrier || event->kind == EVENT_WAIT) return;
    if (event->kind == EVENT_INIT) {
        mbarrier->init = event;
        wake(r, &mbarrier->waiting);
        return;
    }
    /* Each lane acts in turn, so one line can end several phases. */
    for (int lane = 0; lane < event->lanes; lane++) {
        mbarrier->arrivals += event->amount;
        if (event->kind == EVENT_ARRIVE) mbarrier->expected_bytes += event->value;
        else mbarrier->completed_bytes += event->value;
        if (mbarrier->arrivals == mbarrier->init->amount &&
            mbarrier->completed_bytes == mbarrier->expected_bytes) {
            mbarrier->arrivals = mbarrier->expected_bytes = mbarrier->completed_bytes = 0;
            mbarrier->phases++;
            wake(r, &mbarrier->waiting);
        }
    }
}

/* Return whether the warp goes on. If not, it is queued at the mbarrier, if there is one. */
static bool use_mbarriers(Replay *r, ReplayWarp *warp) {
    const Event *blocking = blocking_part(r, warp->line);
    if (blocking) {
        Mbarrier *mbarrier = mbarrier_of(r, blocking);
        if (mbarrier) enqueue(&mbarrier->waiting, warp);
        return false;
    }
    for (int part = 0; part < warp->line->parts; part++) update(r, &warp->line[part]);
    return true;
}

/* ---- The cluster ---- */

/* Do what the warp's line does, and return whether the warp goes on. */
static bool execute(Replay *r, ReplayWarp *warp) {
    switch (warp->line->kind) {
    case EVENT_BARRIER_WAIT:
    case EVENT_BARRIER_ARRIVE:
        return reach_barrier(r, warp);
    case EVENT_SHARED_COPY:
        return true;
    case EVENT_UNKNOWN:
        return false;
    default:
        return use_mbarriers(r, warp);
    }
}

static void take_turn(Replay *r, ReplayWarp *warp, uint64_t lines) {
    for (; lines; lines--, warp->line += warp->line->parts) {
        if (warp->line == warp->end) {
            finish(r, warp);
            return;
        }
        if (!execute(r, warp)) return;
    }
    enqueue(&r->ready, warp);
}

static ReplayStall stall_of(const Replay *r, const ReplayWarp *warp, const Event *events) {
    const Event *event = warp->line;
    ReplayStall stall = {.warp = warp - r->warps, .position = event - events};
    if (warp->is_at_barrier) {
        stall.exists = true;
        stall.arrivals = warp->block->barriers[event->target].arrivals;
        stall.needed_arrivals = event->amount == EVERY_THREAD ? warp->block->unfinished_warps
                                                              : event->amount / WARP_SIZE;
    } else if ((event = blocking_part(r, warp->line))) {
        const Mbarrier *mbarrier = mbarrier_of(r, event);
        stall.part = event - warp->line;
        stall.exists = mbarrier && mbarrier->init;
        if (!stall.exists) return stall;
        stall.arrivals = mbarrier->arrivals;
        stall.needed_arrivals = mbarrier->init->amount;
        stall.completed_bytes = mbarrier->completed_bytes;
        stall.expected_bytes = mbarrier->expected_bytes;
        stall.phase = mbarrier->phases + 1;
    }
    return stall;
}

/* Allocate the blocks, the warps and the mbarriers. Return false if memory ran out. */
static bool start(Replay *r, const Event *events, const Event *end) {
    size_t block_count = 0, warp_count = 0, mbarrier_count = 0;
    for (const Event *event = events; event < end; event++) {
        block_count += event->kind == EVENT_WARP && event->value;
        warp_count += event->kind == EVENT_WARP;
        mbarrier_count += event->kind == EVENT_INIT;
    }
    /* One more of each, so that NULL always means a failure. */
    r->blocks = calloc(block_count + 1, sizeof *r->blocks);
    r->warps = calloc(warp_count + 1, sizeof *r->warps);
    r->mbarriers = calloc(mbarrier_count + 1, sizeof *r->mbarriers);
    if (!r->blocks || !r->warps || !r->mbarriers) return false;

    ReplayBlock *block = NULL;
    for (const Event *event = events; event < end; event++) {
        if (event->kind == EVENT_INIT) r->mbarriers[r->mbarrier_count++].address = event->target;
        if (event->kind != EVENT_WARP) continue;
        if (event->value) block = block ? block + 1 : r->blocks;
        block->unfinished_warps++;
        if (r->warp_count) r->warps[r->warp_count - 1].end = event;
        r->warps[r->warp_count++] = (ReplayWarp){.line = event + 1, .end = end, .block = block};
    }
    qsort(r->mbarriers, r->mbarrier_count, sizeof *r->mbarriers, compare_addresses);
    return true;
}

bool are_whole_blocks(const Event *events, size_t count) {
    if (count && !(events[0].kind == EVENT_WARP && events[0].value)) return false;
    for (size_t first = 0, parts; first < count; first += parts) {
        parts = events[first].parts;
        if (!parts || parts > count - first || events[first].kind > EVENT_UNKNOWN) return false;
        for (size_t i = first; parts > 1 && i < first + parts; i++)
            if (events[i].kind == EVENT_WARP) return false;
    }
    return true;
}

bool replay_cluster(const Event *events, size_t count, Schedule schedule, Array *stalls) {
    Replay r = {0};
    bool has_memory = start(&r, events, events + count);
    for (size_t i = 0; i < r.warp_count; i++)
        enqueue(&r.ready, &r.warps[schedule.in_reverse ? r.warp_count - 1 - i : i]);
    for (ReplayWarp *warp; (warp = dequeue(&r.ready));) take_turn(&r, warp, schedule.turn);
    for (size_t i = 0; has_memory && i < r.warp_count; i++) {
        if (r.warps[i].is_finished) continue;
        ReplayStall *stall = array_extend(stalls, 1, sizeof *stall);
        if (stall) *stall = stall_of(&r, &r.warps[i], events);
        else has_memory = false;
    }
    free(r.blocks);
    free(r.warps);
    free(r.mbarriers);
    return has_memory;
}
