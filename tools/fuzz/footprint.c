/* Grouped text: the footprint's ranges must be in order and cover every global load and store,
   and it must be the same however the text is divided at line ends. */
#include <math.h>

#include "facts.h"
#include "footprint.h"
#include "harness.h"

/* Return the bytes in the ranges, each of which must start and end at a multiple of `unit`. */
static uint64_t checked_size(const Array *array, uint64_t unit) {
    const Range *ranges = array->items;
    uint64_t size = 0;
    REQUIRE(array->count <= MAX_RANGES);
    for (size_t i = 0; i < array->count; i++) {
        REQUIRE(ranges[i].start < ranges[i].end && (!i || ranges[i - 1].end < ranges[i].start));
        REQUIRE(ranges[i].start % unit == 0 && ranges[i].end % unit == 0);
        size += ranges[i].end - ranges[i].start;
    }
    return size;
}

static bool covers(const Array *array, uint64_t start, uint64_t end) {
    const Range *ranges = array->items;
    for (size_t i = 0; i < array->count; i++)
        if (ranges[i].start <= start && end <= ranges[i].end) return true;
    return false;
}

/* Check one line against a finished footprint, and return its active lanes if it is a load. */
static int check_line(const Footprint *footprint, const Line *line) {
    bool is_load = base_is(line, "LDG") || line->role == ROLE_LDGSTS;
    if (line->key.mode > MODE_STEPS) return 0;
    int lanes = lane_count(line->mask);
    unsigned width = access_width(line->opcode, line->opcode_length);
    for (int lane = 0; lane < lanes && (is_load || base_is(line, "STG")); lane++) {
        uint64_t start = line->addresses[lane] % ADDRESS_LIMIT;
        REQUIRE(covers(is_load ? &footprint->loads : &footprint->stores, start, start + width));
    }
    return is_load ? lanes : 0;
}

static void check_sketch(const Sketch sketch, uint64_t cost) {
    for (int row = 0; row < SKETCH_ROWS; row++) {
        double sum = 0;
        for (int i = 0; i < SKETCH_COLUMNS; i++) sum += fabs(sketch[row][i]);
        REQUIRE(sum <= cost);
    }
}

static void check(const Footprint *footprint, const LineLayout *layout, const uint8_t *text,
                  size_t size) {
    uint64_t instructions = 0, loads = 0;
    for (size_t at = 0, end; at < size; at = end + 1) {
        for (end = at; end < size && text[end] != '\n';) end++;
        Line line;
        if (parse_line(layout, text + at, text + end - (end > at && text[end - 1] == '\r'), &line))
            continue;
        instructions++;
        loads += check_line(footprint, &line);
    }
    uint64_t bytes = checked_size(&footprint->loads, SECTOR_BYTES);
    bytes += checked_size(&footprint->stores, 1);
    REQUIRE(!footprint->gap_bytes || footprint->gap_bytes < bytes);
    REQUIRE(footprint->longest_warp <= instructions && !footprint->longest_warp == !instructions);

    const L1Model *l1 = &footprint->l1;
    uint64_t shared = 0;
    for (int i = 0; i < BLOCK_DISTANCES; i++) shared += l1->shared_sectors[i];
    for (int i = 0; i < L1_SIZES; i++) {
        REQUIRE(l1->load_misses[i] <= l1->misses[i] && l1->misses[i] <= footprint->sector_accesses);
        REQUIRE(shared <= l1->misses[i] && (l1->misses[i] || !loads));
    }

    const Placement *placement = &footprint->placement;
    uint64_t cost = instructions + footprint->sector_accesses + footprint->bank_passes;
    REQUIRE(placement->earlier_blocks_cost == cost);
    /* No GPU finishes later than a smaller one, or than one that runs a single thread block. */
    for (int i = 0; i < GPU_SIZES; i++)
        REQUIRE(placement->finish_times[i] <= (i ? placement->finish_times[i - 1] : cost));
    check_sketch(placement->sketch, cost);
    check_sketch(placement->path_sketch, cost);
}

static void put_ranges(Array *out, const Array *ranges) {
    PUT(out, ranges->count);
    if (ranges->count) put(out, ranges->items, ranges->count * sizeof(Range));
}

/* Feed pieces of `piece` bytes, each extended to a line's end, and return all of the result. */
static Array measure(const LineLayout *layout, const uint8_t *text, size_t size, size_t piece) {
    Footprint footprint = {0};
    for (size_t at = 0, end; at < size; at = end) {
        end = size - at < piece ? size : at + piece;
        while (end < size && text[end - 1] != '\n') end++;
        uint8_t *buffer = copy_of(text + at, end - at);
        REQUIRE(footprint_add(&footprint, layout, buffer, buffer + (end - at)));
        free(buffer);
    }
    REQUIRE(footprint_finish(&footprint));
    if (piece == size) check(&footprint, layout, text, size);

    Array out = {0};
    put_ranges(&out, &footprint.loads);
    put_ranges(&out, &footprint.stores);
    uint64_t counts[] = {footprint.sector_accesses, footprint.bank_passes, footprint.gap_bytes,
                         footprint.tma_lines, footprint.longest_warp,
                         footprint.local.unstored_sectors};
    PUT(&out, counts);
    PUT(&out, footprint.l1.load_misses);
    PUT(&out, footprint.l1.misses);
    PUT(&out, footprint.l1.shared_sectors);
    PUT(&out, footprint.placement);
    footprint_free(&footprint);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < OPTION_BYTES) return -1;
    LineLayout layout = layout_from(data[0]);
    const uint8_t *text = data + OPTION_BYTES;
    size -= OPTION_BYTES;
    Array whole = measure(&layout, text, size, size);
    REQUIRE(agree(&whole, measure(&layout, text, size, 1 + data[2] * 5)));
    free(whole.items);
    return 0;
}
