/* The compiled reader and writer of .tracez: what one writes, the other reads back.

   zstd is left out. A frame here is a zstd header that states the size, and then the content. */
#include "harness.h"
#include "tracez.h"

#define FRAME_START "\x28\xb5\x2f\xfd\xa0"
#define FRAME_HEADER_BYTES 9
#define RECORDS_START 100
#define FRAME_LINES 4

static bool store(void *context, Cursor input, Array *out) {
    uint32_t size = (uint32_t)(input.end - input.at);
    put(out, FRAME_START, strlen(FRAME_START));
    PUT(out, size);
    put(out, input.at, size);
    return true;
}

static bool load(void *context, Cursor input, Array *out) {
    if (input.end - input.at > FRAME_HEADER_BYTES)
        put(out, input.at + FRAME_HEADER_BYTES, input.end - input.at - FRAME_HEADER_BYTES);
    return true;
}

static TracezWriter write_blocks(const uint8_t *text, size_t size) {
    uint8_t *copy = copy_of(text, size);
    TracezWriter writer = {{copy, copy + size}, RECORDS_START, FRAME_LINES, 4096, {store}};
    REQUIRE(tracez_find_frames(&writer) && tracez_write_blocks(&writer));
    free(writer.frames.items);
    free(copy);
    return writer;
}

/* Read what `writer` wrote, but for the last `lost` bytes of the index or else of the records. */
static TracezReader read_blocks(const TracezWriter *writer, size_t lost, bool of_index) {
    size_t index_size = writer->index.count - (of_index ? lost % writer->index.count : 0);
    size_t records_size = writer->records.count - (of_index ? 0 : lost % writer->records.count);
    uint8_t *index = copy_of(writer->index.items, index_size);
    uint8_t *records = copy_of(writer->records.items, records_size);
    TracezReader reader = {{index, index + index_size}, {records, records + records_size},
                           RECORDS_START, false, {load}};
    REQUIRE(tracez_read_warps(&reader, SIZE_MAX));
    free(index);
    free(records);
    return reader;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size <= OPTION_BYTES) return -1;
    TracezWriter writer = write_blocks(data + OPTION_BYTES, size - OPTION_BYTES);
    if (writer.records.count) {
        TracezReader reader = read_blocks(&writer, 0, false);
        REQUIRE(reader.blocks == writer.blocks);
        TracezWriter again = write_blocks(reader.text.items, reader.text.count);
        REQUIRE(agree(&writer.records, again.records) && agree(&writer.index, again.index));
        free(reader.text.items);

        /* The options choose one wrong byte, and how much is lost. */
        Array *damaged = data[0] & 1 ? &writer.index : &writer.records;
        ((uint8_t *)damaged->items)[data[1] % damaged->count] ^= data[2];
        free(read_blocks(&writer, data[0] >> 2, data[0] & 2).text.items);
    }
    free(writer.records.items);
    free(writer.index.items);
    return 0;
}
