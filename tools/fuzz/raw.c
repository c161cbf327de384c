/* Raw text: a sort that spills and one that does not must give the same grouped text. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "grouper.h"
#include "harness.h"

static Array group(const uint8_t *options, const uint8_t *text, size_t size, size_t memory,
                   size_t piece) {
    Array out = {0};
    Grouper g = {.layout = layout_from(options[0] & ~3), .threads = threads_from(options[1] & 2),
                 .core_columns = options[0] & 2, .keep_prefix = options[0] & 1, .sorting = true};
    grid_from(options[1], g.sorter.grid);
    g.sorter.with_cluster = options[1] & 8;
    g.sorter.memory = memory;
    g.sorter.spill_fd = memfd_create("spill", 0);
    REQUIRE(g.sorter.spill_fd >= 0 && grouper_start(&g));
    if (options[1] & 16) *table_get(&g.mbarriers, 0x400) = MBARRIER_DROP_WAITS;
    for (size_t at = 0; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece;
        uint8_t *buffer = copy_of(text + at, length);
        grouper_feed(&g, buffer, length);
        free(buffer);
    }
    uint64_t totals[] = {g.line,     g.lines,          g.started,
                         g.finished, g.partial.length, g.mbarriers.count};
    PUT(&out, totals);
    PUT(&out, g.lines_digest);
    PUT(&out, g.optional_lines);
    PUT(&out, g.unreadable);
    PUT(&out, g.out_of_range);
    REQUIRE(g.finished <= g.started && g.started <= g.lines && g.lines <= g.line);

    uint8_t *buffer = malloc(piece);
    for (size_t length; (length = sorter_read(&g.sorter, buffer, piece));)
        put(&out, buffer, length);
    free(buffer);
    REQUIRE(!g.sorter.error);
    close(g.sorter.spill_fd);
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
