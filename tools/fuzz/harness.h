/* What the compiled harnesses share. An input is OPTION_BYTES of options, then a body. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "line.h"
#include "storage.h"

#define OPTION_BYTES 3

#define REQUIRE(test) ((test) ? (void)0 : (fprintf(stderr, "failed: %s\n", #test), abort()))

static inline LineLayout layout_from(uint8_t bits) {
    return (LineLayout){.id_columns = (bits & 3) * 2, .lineinfo = bits >> 2 & 1,
                    .immediates = (bits >> 3 & 3) % 3, .values = bits >> 5 & 1,
                    .hopper = bits >> 6 & 1, .shared_base = bits >> 7 ? 0 : 0x7f0010000000,
                    .local_base = 0x7f0012000000};
}

static inline uint64_t threads_from(uint8_t bits) {
    return (uint64_t[]){96, 32, 70, 2080}[bits & 3];
}

static inline void grid_from(uint8_t bits, uint64_t grid[3]) {
    static const uint64_t grids[2][3] = {{2, 1, 1}, {2147483647, 1000, 3}};
    memcpy(grid, grids[bits >> 2 & 1], sizeof grids[0]);
}

/* A buffer of its own for each piece, so that ASan sees a read past either end. */
static inline uint8_t *copy_of(const uint8_t *data, size_t length) {
    return memcpy(malloc(length), data, length);
}

static inline void put(Array *out, const void *data, size_t length) {
    memcpy(array_extend(out, length, 1), data, length);
}

#define PUT(out, field) put(out, &(field), sizeof(field))

/* Frees the second. */
static inline bool agree(const Array *expected, Array found) {
    bool same = expected->count == found.count &&
                !memcmp(expected->items, found.items, found.count);
    free(found.items);
    return same;
}
