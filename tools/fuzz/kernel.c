/* Grouped text: every path of the scanner and every buffer size must give the same result. */
#include "harness.h"
#include "scanner.h"

#define PUT_TOTAL(type, name) PUT(&out, totals->name);

static void put_warps(Array *out, Scanner *s) {
    size_t count;
    const Warp *warps = scanner_take_warps(s, &count);
    for (size_t i = 0; i < count; i++) {
        const Warp *w = &warps[i];
        uint64_t fields[] = {w->block_offset, w->cluster.present, w->id, w->line, w->count_line,
                             w->last_line, w->offset, w->count_offset, w->start, w->end,
                             w->declared, w->found, w->last_pc, w->lanes, w->seen, w->damaged,
                             w->surplus, w->unusual};
        PUT(out, fields);
        PUT(out, w->block);
        PUT(out, w->cluster.values);
        if (w->last_opcode) put(out, w->last_opcode, strlen(w->last_opcode));
        REQUIRE(w->exits.count <= 64 && w->offset <= w->count_offset && w->start <= w->end);
        put(out, w->exits.items, w->exits.count * sizeof(Exit));
    }
}

static Array scan(const uint8_t *options, const uint8_t *text, size_t size, ScanPath path,
                  size_t piece) {
    Array out = {0};
    ScannerConfig config = {.layout = layout_from(options[0]), .threads = threads_from(options[1]),
                            .line = 1, .every_warp = !(options[1] & 8), .path = path};
    grid_from(options[1], config.grid);
    Scanner *s = malloc(sizeof(Scanner));
    REQUIRE(scanner_start(s, &config));
    for (size_t at = 0; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece;
        uint8_t *buffer = copy_of(text + at, length);
        scanner_feed(s, buffer, length);
        free(buffer);
        put_warps(&out, s);
    }
    scanner_finish(s, options[1] & 16);
    put_warps(&out, s);
    const BodyTotals *totals = &s->totals;
    BODY_TOTALS_FIELDS(PUT_TOTAL)
    PUT(&out, s->anomalies);
    for (size_t i = 0; i < s->shapes.count; i++) {
        const Shape *shape = ((Shape **)s->shapes.items)[i];
        PUT(&out, shape->use);
        PUT(&out, shape->key);
        put(&out, shape->opcode, shape->opcode_length);
    }
    PUT(&out, s->pcs.is_abandoned);
    if (s->pcs.entries.count)
        put(&out, s->pcs.entries.items, s->pcs.entries.count * sizeof(PcEntry));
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
    /* Start without the templates of earlier inputs, so that a failure can be replayed. Later scans
       inherit those of the second half of the text, under other options, and then of each other. */
    free(template_cache_take(&(ScannerConfig){0}));
    uint8_t other[OPTION_BYTES] = {data[0] ^ (data[2] & 2 ? data[1] : 128), data[1]};
    Array earlier = {0};
    put(&earlier, "insts = 1\n", strlen("insts = 1\n"));
    put(&earlier, text + size / 2, size - size / 2);
    free(scan(other, earlier.items, earlier.count, PATH_VECTOR, earlier.count).items);
    free(earlier.items);

    Array parsed = scan(data, text, size, PATH_PARSE, size);
    REQUIRE(agree(&parsed, scan(data, text, size, PATH_PORTABLE, data[2] & 1 ? piece : size)));
    REQUIRE(agree(&parsed, scan(data, text, size, PATH_VECTOR, size)));
    REQUIRE(agree(&parsed, scan(data, text, size, PATH_VECTOR, piece)));
    free(parsed.items);
    return 0;
}
