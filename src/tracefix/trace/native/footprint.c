/* See footprint.h. */
#include "footprint.h"

#include <stdlib.h>

#include "facts.h"

/* Ranges are merged when there are this many. It is far above MAX_RANGES, because later thread
   blocks usually fill the gaps that earlier ones leave. */
#ifndef MAX_PENDING_RANGES /* The fuzzer takes fewer, so that it gets there. */
#define MAX_PENDING_RANGES (1 << 17)
#endif
/* Shared memory has banks of one word. The L1 cache has banks of one sector, as since Volta. */
#define SHARED_BANKS 32
#define SHARED_WORD_BYTES 4
#define L1_BANKS 4

static int compare_numbers(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Join each of the sorted ranges to the one before it, if they are less than `max_gap` bytes
   apart, or the gap is one of the first `ties` of exactly that size. Return the bytes in the gaps
   that were closed. */
static uint64_t close_gaps(Array *array, uint64_t max_gap, size_t ties) {
    Range *ranges = array->items;
    uint64_t closed = 0;
    size_t last = 0;
    for (size_t i = 1; i < array->count; i++) {
        uint64_t gap = ranges[i].start > ranges[last].end ? ranges[i].start - ranges[last].end : 0;
        if (gap > max_gap || (gap == max_gap && !ties)) {
            ranges[++last] = ranges[i];
            continue;
        }
        ties -= gap == max_gap;
        closed += gap;
        if (ranges[i].end > ranges[last].end) ranges[last].end = ranges[i].end;
    }
    array->count = last + 1;
    return closed;
}

/* Sort and merge the ranges, and close the smallest gaps until `limit` ranges are left. Add the
   bytes in those gaps to `closed`. Return false if memory ran out. */
static bool reduce_ranges(Array *array, size_t limit, uint64_t *closed) {
    if (!array->count) return true;
    qsort(array->items, array->count, sizeof(Range), compare_numbers); /* `start` comes first. */
    close_gaps(array, 0, SIZE_MAX);
    if (array->count <= limit) return true;

    const Range *ranges = array->items;
    size_t gap_count = array->count - 1, surplus = array->count - limit, ties = 1;
    uint64_t *gaps = malloc(gap_count * sizeof *gaps);
    if (!gaps) return false;
    for (size_t i = 0; i < gap_count; i++) gaps[i] = ranges[i + 1].start - ranges[i].end;
    qsort(gaps, gap_count, sizeof *gaps, compare_numbers);
    uint64_t max_gap = gaps[surplus - 1];
    while (ties < surplus && gaps[surplus - 1 - ties] == max_gap) ties++;
    free(gaps);
    *closed += close_gaps(array, max_gap, ties);
    return true;
}

static bool add_range(Array *array, uint64_t start, uint64_t end) {
    Range *last = array->count ? (Range *)array->items + array->count - 1 : NULL;
    if (last && last->start <= start && start <= last->end) {
        if (end > last->end) last->end = end;
        return true;
    }
    /* Gaps closed here are not counted. If they stay untouched, so do the far larger ones that
       `footprint_finish` closes. */
    uint64_t closed = 0;
    if (array->count == MAX_PENDING_RANGES &&
        !reduce_ranges(array, MAX_PENDING_RANGES / 2, &closed))
        return false;
    Range *added = array_extend(array, 1, sizeof(Range));
    if (added) *added = (Range){start, end};
    return added != NULL;
}

/* Write the distinct values of `address / unit` to `units`, and return their number. */
static int distinct_units(const Line *line, unsigned unit, uint64_t units[32]) {
    uint64_t highest = 0;
    int count = 0;
    for (int lane = 0, lanes = lane_count(line->mask); lane < lanes; lane++) {
        uint64_t value = line->addresses[lane] / unit;
        int earlier = value > highest ? 0 : count;
        while (earlier && units[earlier - 1] != value) earlier--;
        if (!earlier) units[count++] = value;
        if (value > highest) highest = value;
    }
    return count;
}

/* Return the most of `count` distinct units that are in one bank. There are at most 32 banks. */
static unsigned bank_passes(const uint64_t *units, int count, unsigned banks) {
    unsigned in_bank[32] = {0}, most = 0;
    for (int i = 0; i < count; i++)
        if (++in_bank[units[i] % banks] > most) most++;
    return most;
}

/* Return the requests that an atomic sends to one sector. Lanes with the same address take turns,
   so it is the most lanes that any address has. */
static unsigned atomic_requests(const Line *line, uint64_t sector) {
    unsigned at_byte[SECTOR_BYTES] = {0}, most = 0;
    for (int lane = 0, lanes = lane_count(line->mask); lane < lanes; lane++) {
        uint64_t address = line->addresses[lane];
        if (address / SECTOR_BYTES == sector && ++at_byte[address % SECTOR_BYTES] > most) most++;
    }
    return most;
}

static bool add_accesses(Footprint *footprint, const LineLayout *layout, const Line *line) {
    int lanes = lane_count(line->mask);
    unsigned width = access_width(line->opcode, line->opcode_length);
    bool is_generic = base_is(line, "LD") || base_is(line, "ST") || base_is(line, "ATOM");
    bool is_store = base_is(line, "STG") || base_is(line, "ST") || base_is(line, "STL");
    uint8_t space = is_generic ? memory_space(layout, line->addresses[0]) : SPACE_GLOBAL;
    if (space == SPACE_LOCAL || base_is(line, "LDL") || base_is(line, "STL")) {
        /* The simulator interleaves the lanes' local memory, wherever the trace puts it. */
        footprint->sector_accesses += (lanes * width + SECTOR_BYTES - 1) / SECTOR_BYTES;
        return local_memory_add(&footprint->local, line, width, is_store);
    }
    if (space == SPACE_SHARED || base_is(line, "LDS") || base_is(line, "STS") ||
        base_is(line, "ATOMS")) {
        uint64_t words[32];
        int count = distinct_units(line, SHARED_WORD_BYTES, words);
        footprint->bank_passes += bank_passes(words, count, SHARED_BANKS);
        return true;
    }
    bool is_atomic = base_is(line, "ATOM") || base_is(line, "ATOMG") || base_is(line, "RED") ||
                     base_is(line, "REDG");
    bool is_load =
        is_atomic || base_is(line, "LD") || base_is(line, "LDG") || line->role == ROLE_LDGSTS;
    if (!is_load && !is_store) return true;

    uint64_t sectors[32];
    int count = distinct_units(line, SECTOR_BYTES, sectors);
    footprint->bank_passes += bank_passes(sectors, count, L1_BANKS);
    for (int i = 0; i < count; i++) {
        footprint->sector_accesses += is_atomic ? atomic_requests(line, sectors[i]) : 1;
        if (!is_atomic && !l1_model_access(&footprint->l1, sectors[i], is_load)) return false;
    }
    for (int lane = 0; lane < lanes; lane++) {
        uint64_t start = line->addresses[lane] % ADDRESS_LIMIT, end = start + width;
        if (is_load) {
            start -= start % SECTOR_BYTES;
            end += -end % SECTOR_BYTES;
        }
        if (!add_range(is_load ? &footprint->loads : &footprint->stores, start, end)) return false;
    }
    return true;
}

static bool add_instruction(Footprint *footprint, const LineLayout *layout, const Line *line) {
    if (++footprint->warp_length > footprint->longest_warp) footprint->longest_warp++;
    if (!line->mask || line->key.mode == MODE_NONE) return true;
    if (line->key.mode != MODE_TMA) return add_accesses(footprint, layout, line);
    /* One address is enough to tell a transfer of new data from a repeated one. */
    footprint->tma_lines++;
    uint64_t sector = line->tma_address % ADDRESS_LIMIT / SECTOR_BYTES * SECTOR_BYTES;
    return !sector || add_range(&footprint->loads, sector, sector + SECTOR_BYTES);
}

/* Add a line that is not an instruction. */
static void add_structure(Footprint *footprint, const uint8_t *start, size_t length) {
    if (starts_with(start, length, "#BEGIN_TB")) {
        placement_end_block(&footprint->placement);
        l1_model_end_block(&footprint->l1);
    } else if (starts_with(start, length, "warp")) {
        footprint->warp_length = 0;
        placement_start_warp(&footprint->placement);
        local_memory_end_warp(&footprint->local);
    }
}

static bool add_line(Footprint *footprint, const LineLayout *layout, const uint8_t *start,
                     const uint8_t *end) {
    Line line;
    if (end > start && end[-1] == '\r') end--;
    if (end - start > MAX_LINE || parse_line(layout, start, end, &line)) {
        add_structure(footprint, start, end - start);
        return true;
    }
    uint64_t before = footprint->sector_accesses + footprint->bank_passes;
    if (!add_instruction(footprint, layout, &line)) return false;
    /* An instruction costs 1 to issue, and 1 more for each sector and each pass. */
    uint64_t cost = 1 + footprint->sector_accesses + footprint->bank_passes - before;
    placement_add(&footprint->placement, &line, cost);
    return true;
}

bool footprint_add(Footprint *footprint, const LineLayout *layout, const uint8_t *start,
                   const uint8_t *end) {
    while (start < end) {
        const uint8_t *newline = memchr(start, '\n', end - start);
        if (!add_line(footprint, layout, start, newline ? newline : end)) return false;
        start = newline ? newline + 1 : end;
    }
    return true;
}

bool footprint_finish(Footprint *footprint) {
    placement_end_block(&footprint->placement);
    return reduce_ranges(&footprint->loads, MAX_RANGES, &footprint->gap_bytes) &&
           reduce_ranges(&footprint->stores, MAX_RANGES, &footprint->gap_bytes);
}

void footprint_free(Footprint *footprint) {
    free(footprint->loads.items);
    free(footprint->stores.items);
    l1_model_free(&footprint->l1);
    local_memory_end_warp(&footprint->local);
}
