/* Grouped text: the synchronisation events must be well formed, and the same at any buffer size.
   They are also replayed. */
#include "events.h"
#include "harness.h"
#include "replay.h"

static void require_well_formed(const Event *events, const EventPlace *places, size_t count) {
    REQUIRE(are_whole_blocks(events, count));
    for (size_t i = 0; i < count; i += events[i].parts) {
        REQUIRE(events[i].parts <= MAX_LINE_EVENTS);
        REQUIRE(!i || places[i].line > places[i - 1].line);
        for (size_t part = i; part < i + events[i].parts; part++) {
            REQUIRE((part == i || !events[part].parts) && places[part].line == places[i].line);
            REQUIRE(events[part].kind <= EVENT_UNKNOWN && events[part].lanes <= 32);
        }
    }
}

/* Replay all thread blocks as one cluster. Python looks up the event of each stall. */
static void replay(const Array *cluster, Schedule schedule) {
    const Event *events = cluster->items;
    size_t count = cluster->count / sizeof *events;
    Array stalls = {0};
    REQUIRE(!count || replay_cluster(events, count, schedule, &stalls));
    for (size_t i = 0; i < stalls.count; i++) {
        const ReplayStall *stall = (ReplayStall *)stalls.items + i;
        REQUIRE(stall->position < count && stall->part < events[stall->position].parts);
    }
    free(stalls.items);
}

static Array scan(const uint8_t *options, const uint8_t *text, size_t size, size_t piece) {
    Array out = {0}, cluster = {0};
    EventScannerConfig config = {.layout = layout_from(options[0]), .line = 1,
                                 .max_events = options[1] & 1 ? 12 : 1 << 20,
                                 .with_barriers = !(options[1] & 2), .with_places = true};
    EventScanner s;
    event_scanner_start(&s, &config);
    s.has_vector_path &= piece == size || options[2] & 2;
    for (size_t at = 0; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece;
        uint8_t *buffer = copy_of(text + at, length);
        event_scanner_feed(&s, buffer, length);
        free(buffer);
        for (size_t i = 0, first = 0; i < s.blocks.count; i++) {
            const EventBlock *block = (EventBlock *)s.blocks.items + i;
            PUT(&out, *block);
            if (!block->event_count) continue;
            const Event *events = (Event *)s.events.items + first;
            const EventPlace *places = (EventPlace *)s.places.items + first;
            REQUIRE(block->event_count <= config.max_events);
            require_well_formed(events, places, block->event_count);
            put(&out, events, block->event_count * sizeof *events);
            put(&cluster, events, block->event_count * sizeof *events);
            put(&out, places, block->event_count * sizeof *places);
            first += block->event_count;
        }
        event_scanner_drop_blocks(&s);
    }
    PUT(&out, s.too_many_events);
    REQUIRE(!s.out_of_memory);
    event_scanner_free(&s);
    replay(&cluster, (Schedule){.turn = piece, .in_reverse = options[2] & 1});
    free(cluster.items);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < OPTION_BYTES) return -1;
    const uint8_t *text = data + OPTION_BYTES;
    size -= OPTION_BYTES;
    Array whole = scan(data, text, size, size);
    REQUIRE(agree(&whole, scan(data, text, size, 1 + data[2] * 5)));
    free(whole.items);

    /* Each line again in a buffer of its own, so that ASan sees a read past its end. */
    EventScannerConfig config = {.layout = layout_from(data[0]), .with_barriers = true};
    for (const uint8_t *p = text, *end; (end = memchr(p, '\n', text + size - p)); p = end + 1) {
        Event events[MAX_LINE_EVENTS];
        uint8_t *line = copy_of(p, end - p);
        REQUIRE(line_events(&config, data[1], line, line + (end - p), events) <= MAX_LINE_EVENTS);
        free(line);
    }
    return 0;
}
