/* Grouped text: every path of the scanner and every buffer size must give the same account. */
#include "harness.h"
#include "scanner.h"

static void put_warps(Array *out, Scanner *s) {
    const Exit *exits = s->exits_out.items;
    for (size_t i = 0; i < s->warps_out.count; i++) {
        const Warp *w = (Warp *)s->warps_out.items + i;
        uint64_t fields[] = {w->block.offset, w->block.has_cluster, w->id, w->line, w->count_line,
                             w->last_line, w->offset, w->count_offset, w->start, w->end,
                             w->declared, w->found, w->last_pc, w->lanes, w->seen, w->damaged,
                             w->surplus, w->last_shape ? w->last_shape->place.line : 0};
        PUT(out, fields);
        PUT(out, w->block.id);
        PUT(out, w->block.cluster);
        REQUIRE(w->exit_count <= 64 && w->offset <= w->count_offset && w->start <= w->end);
        put(out, exits, w->exit_count * sizeof(Exit));
        exits += w->exit_count;
    }
    s->warps_out.count = s->exits_out.count = 0;
}

static Array scan(const uint8_t *options, const uint8_t *text, size_t size, ScanPath path,
                  size_t piece) {
    Array out = {0};
    Scanner *s = calloc(1, sizeof(Scanner));
    s->layout = layout_from(options[0]);
    s->threads = threads_from(options[1]);
    grid_from(options[1], s->grid);
    s->every_warp = !(options[1] & 8);
    s->line = 1;
    s->path = path;
    REQUIRE(scanner_start(s));
    for (size_t at = 0; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece;
        uint8_t *buffer = copy_of(text + at, length);
        scanner_feed(s, buffer, length);
        free(buffer);
        put_warps(&out, s);
    }
    bool ends_in_block = scanner_finish(s, options[1] & 16);
    put_warps(&out, s);
    uint64_t totals[] = {ends_in_block, s->line, s->offset, s->blocks, s->filled_blocks, s->warps,
                         s->unfinished_warps, s->lowest_block, s->highest_block};
    PUT(&out, totals);
    PUT(&out, s->anomalies);
    for (size_t i = 0; i < s->shapes.count; i++) {
        const Shape *shape = ((Shape **)s->shapes.items)[i];
        PUT(&out, shape->lines);
        PUT(&out, shape->threads);
        PUT(&out, shape->place);
        PUT(&out, shape->key);
        put(&out, shape->opcode, shape->opcode_length);
    }
    REQUIRE(!s->out_of_memory && s->offset <= size);
    scanner_free(s);
    free(s);
    return out;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max);

/* Half the time, follow a line with a changed copy of it: that is what tests the fast path. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max, unsigned seed) {
    size_t start = size ? seed / 2 % size : 0;
    while (start > OPTION_BYTES && data[start - 1] != '\n') start--;
    uint8_t *newline = seed % 2 && size ? memchr(data + start, '\n', size - start) : NULL;
    size_t length = newline ? newline - data - start : 0, room = length + 24;
    if (!length || size + room >= max) return LLVMFuzzerMutate(data, size, max);

    uint8_t *copy = memcpy(malloc(room), data + start, length);
    length = LLVMFuzzerMutate(copy, length, room);
    memmove(newline + 1 + length, newline, data + size - newline);
    memcpy(newline + 1, copy, length);
    free(copy);
    return size + 1 + length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < OPTION_BYTES) return -1;
    const uint8_t *text = data + OPTION_BYTES;
    size -= OPTION_BYTES;
    size_t piece = 1 + data[2] * 5;
    Array parsed = scan(data, text, size, PATH_PARSE, size);
    REQUIRE(agree(&parsed, scan(data, text, size, PATH_PORTABLE, data[2] & 1 ? piece : size)));
    REQUIRE(agree(&parsed, scan(data, text, size, PATH_VECTOR, size)));
    REQUIRE(agree(&parsed, scan(data, text, size, PATH_VECTOR, piece)));
    free(parsed.items);
    return 0;
}
