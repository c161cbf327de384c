/* Raw text: the grouped text must be the same whether or not the sort spills, and whether or not
   finished thread blocks are read early, unless the grouper then reports a late line. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "grouper.h"
#include "harness.h"

#define ENOUGH_MEMORY (1 << 17)

typedef struct {
    size_t memory, piece;
    bool reads_early;
} Method;

typedef struct {
    Array totals, text;
    bool has_late_line;
} Result;

static void put_totals(Grouper *g, Array *out) {
    const RawTotals *t = grouper_totals(g);
    REQUIRE(t);
    uint64_t counts[] = {t->end_line, t->lines, t->started_warps, t->finished_warps,
                         t->lines_digest, t->optional_lines, t->comments, t->orphans.count,
                         g->partial.length, g->mbarriers.count};
    PUT(out, counts);
    PUT(out, t->unreadable);
    PUT(out, t->out_of_range);
    REQUIRE(t->finished_warps <= t->started_warps && t->started_warps <= t->lines &&
            t->lines <= t->end_line);
}

static void put_finished_blocks(Grouper *g, Array *out, uint8_t *buffer, size_t capacity) {
    size_t before = out->count, length;
    bool has_some = grouper_has_finished_block(g);
    do {
        put(out, buffer, length = grouper_read_finished(g, buffer, capacity));
    } while (length == capacity);
    REQUIRE(has_some == (out->count > before) && !grouper_has_finished_block(g));
}

static Result group(const uint8_t *options, const uint8_t *text, size_t size, Method method) {
    Result result = {0};
    GrouperConfig config = {
        .layout = layout_from(options[0] & ~3), .threads = threads_from((options[1] & 3) % 3),
        .with_cluster = options[1] & 8, .core_columns = options[0] & 2,
        .keep_prefix = options[0] & 1, .memory = method.memory,
        .spill_fd = memfd_create("spill", 0)};
    grid_from(options[1], config.grid);
    REQUIRE(config.spill_fd >= 0);
    Grouper g;
    grouper_start(&g, &config);
    if (options[1] & 16) REQUIRE(grouper_drop_waits_on(&g, 0x400));
    uint8_t *output = malloc(method.piece);
    for (size_t at = 0; at < size; at += method.piece) {
        size_t length = size - at < method.piece ? size - at : method.piece;
        uint8_t *input = copy_of(text + at, length);
        grouper_feed(&g, input, length);
        free(input);
        if (method.reads_early) put_finished_blocks(&g, &result.text, output, method.piece);
    }
    put_totals(&g, &result.totals);
    result.has_late_line = g.has_late_line;
    REQUIRE(!g.has_late_line || (result.text.count && g.totals.optional_lines));

    size_t length;
    do {
        put(&result.text, output, length = sorter_read(&g.sorter, output, method.piece));
    } while (length);
    free(output);
    REQUIRE(!g.sorter.error);
    close(config.spill_fd);
    grouper_free(&g);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size <= OPTION_BYTES) return -1;
    const uint8_t *text = data + OPTION_BYTES;
    size -= OPTION_BYTES;
    size_t little_memory = 1 + (data[1] >> 5) * 999, piece = 1 + data[2] * 3;
    Result expected = group(data, text, size, (Method){ENOUGH_MEMORY, size, false});
    const Method methods[] = {
        {little_memory, piece, false}, {little_memory, piece, true}, {ENOUGH_MEMORY, piece, true}};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        Result found = group(data, text, size, methods[i]);
        REQUIRE(agree(&expected.totals, found.totals));
        REQUIRE(agree(&expected.text, found.text) || found.has_late_line);
    }
    free(expected.totals.items);
    free(expected.text.items);
    return 0;
}
