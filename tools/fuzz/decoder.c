/* Grouped text: the decoder's rows must be the lines that its scanner counted, however the text is
   divided at line ends. Any other division may lose rows, but must be safe. */
#include "decoder.h"
#include "harness.h"

#define ITEM(type, column, index) ((const type *)d->columns.column.items)[index]
#define REQUIRE_ROWS(type, name) \
    REQUIRE(d->columns.name.count == rows + (&d->columns.name == &d->columns.address_offsets));

typedef struct {
    Array bytes;
    uint64_t rows, lanes;
} Rows;

/* Move the decoder's rows to `out`, in a form that does not depend on where a batch ends. */
static void take_rows(Decoder *d, Rows *out) {
    size_t rows = d->columns.pc.count;
    ROW_COLUMN_FIELDS(REQUIRE_ROWS)
    REQUIRE(ITEM(int64_t, address_offsets, 0) == 0);
    REQUIRE(ITEM(int64_t, address_offsets, rows) == (int64_t)d->columns.addresses.count);
    for (size_t i = 0; i < rows; i++) {
        uint64_t fields[] = {ITEM(uint32_t, pc, i), ITEM(uint32_t, mask, i),
                             ITEM(uint16_t, opcode_id, i), ITEM(uint64_t, block, i),
                             ITEM(uint32_t, warp, i), ITEM(uint8_t, width, i)};
        int64_t first = ITEM(int64_t, address_offsets, i);
        int64_t count = ITEM(int64_t, address_offsets, i + 1) - first;
        int lanes = lane_count(ITEM(uint32_t, mask, i));
        REQUIRE(count == (ITEM(uint8_t, width, i) ? lanes : 0));
        REQUIRE(ITEM(uint16_t, opcode_id, i) < d->opcodes.count);
        PUT(&out->bytes, fields);
        if (count) put(&out->bytes, &ITEM(uint64_t, addresses, first), count * sizeof(uint64_t));
        out->lanes += lanes;
    }
    out->rows += rows;
    decoder_clear_rows(d);
}

/* Feed pieces of `piece` bytes, each extended to a line's end if `whole_lines`. */
static Array decode(const uint8_t *options, const uint8_t *text, size_t size, ScanPath path,
                    size_t piece, bool whole_lines) {
    ScannerConfig config = {.layout = layout_from(options[0]), .threads = threads_from(options[1]),
                            .line = 1, .offset = options[2], .path = path};
    grid_from(options[1], config.grid);
    Decoder *d = malloc(sizeof(Decoder));
    REQUIRE(decoder_start(d, &config));
    Rows out = {0};
    for (size_t at = 0, end; at < size; at = end) {
        end = size - at < piece ? size : at + piece;
        while (whole_lines && end < size && text[end - 1] != '\n') end++;
        uint8_t *buffer = copy_of(text + at, end - at);
        decoder_feed(d, buffer, end - at);
        free(buffer);
        take_rows(d, &out);
    }
    scanner_finish(&d->scanner, false);
    const BodyTotals *totals = &d->scanner.totals;
    REQUIRE(!d->scanner.out_of_memory && out.rows <= totals->warp_instructions);
    REQUIRE(!whole_lines || out.rows == totals->warp_instructions);
    REQUIRE(!whole_lines || out.lanes == totals->thread_instructions);
    PUT(&out.bytes, d->has_doubtful_warp);
    for (size_t i = 0; i < d->opcodes.count; i++)
        PUT(&out.bytes, ((Opcode *)d->opcodes.items)[i].text);
    decoder_free(d);
    free(d);
    return out.bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < OPTION_BYTES) return -1;
    const uint8_t *text = data + OPTION_BYTES;
    size -= OPTION_BYTES;
    size_t piece = 1 + data[2] * 5;
    Array whole = decode(data, text, size, PATH_PARSE, size, true);
    REQUIRE(agree(&whole, decode(data, text, size, PATH_VECTOR, piece, true)));
    free(decode(data, text, size, PATH_VECTOR, piece, false).items);
    free(whole.items);
    return 0;
}
