/* Raw text: a sort that spills and one that does not must give the same grouped text. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "grouper.h"
#include "harness.h"

static Array group(const uint8_t *options, const uint8_t *text, size_t size, size_t memory,
                   size_t piece) {
    Array out = {0};
    GrouperConfig config = {
        .layout = layout_from(options[0] & ~3), .threads = threads_from(options[1] & 2),
        .with_cluster = options[1] & 8, .core_columns = options[0] & 2,
        .keep_prefix = options[0] & 1, .memory = memory, .spill_fd = memfd_create("spill", 0)};
    grid_from(options[1], config.grid);
    REQUIRE(config.spill_fd >= 0);
    Grouper g;
    grouper_start(&g, &config);
    if (options[1] & 16) REQUIRE(grouper_drop_waits_on(&g, 0x400));
    for (size_t at = 0; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece;
        uint8_t *buffer = copy_of(text + at, length);
        grouper_feed(&g, buffer, length);
        free(buffer);
    }
    const RawTotals *t = grouper_totals(&g);
    REQUIRE(t);
    uint64_t counts[] = {t->end_line, t->lines, t->started_warps, t->finished_warps,
                         t->lines_digest, t->optional_lines, t->comments, t->orphans.count,
                         g.partial.length, g.mbarriers.count};
    PUT(&out, counts);
    PUT(&out, t->unreadable);
    PUT(&out, t->out_of_range);
    REQUIRE(t->finished_warps <= t->started_warps && t->started_warps <= t->lines &&
            t->lines <= t->end_line);

    uint8_t *buffer = malloc(piece);
    for (size_t length; (length = sorter_read(&g.sorter, buffer, piece));)
        put(&out, buffer, length);
    free(buffer);
    REQUIRE(!g.sorter.error);
    close(config.spill_fd);
    grouper_free(&g);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size <= OPTION_BYTES) return -1;
    const uint8_t *text = data + OPTION_BYTES;
    size -= OPTION_BYTES;
    Array in_memory = group(data, text, size, 1 << 17, size);
    REQUIRE(agree(&in_memory, group(data, text, size, 1 + (data[1] >> 5) * 999, 1 + data[2] * 3)));
    free(in_memory.items);
    return 0;
}
