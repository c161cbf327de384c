/* The synchronisation events of one instruction line, as release 2.0 reads it. */
#include "events.h"
#include "facts.h"
#include "simd.h"
#include "tokens.h"

/* An mbarrier's address has the thread block's rank above these bits. */
#define RANK_SHIFT 24
#define MAX_RANKS 16
/* SYNCS.EXCH.64 holds the expected arrivals as this number less their count. */
#define COUNT_BIAS 0x100000u

static inline void skip_token(Cursor *c) { finish_token(c, token_end(c)); }

/* Return whether the 17 bytes at `p` are spaced as the tracer's "0010 ffffffff 1 R". */
static inline bool has_usual_widths(const uint8_t *p) {
    return HEX_DIGIT[p[1]] && HEX_DIGIT[p[2]] && p[4] == ' ' && p[13] == ' ' && is_digit(p[14]) &&
           p[15] == ' ' && is_upper(p[16]);
}

/* Move to the line's opcode. Return false if the line has no active lane, or is malformed. */
static inline bool find_opcode(const LineLayout *layout, Cursor *c) {
    const uint8_t *p = c->at;
    int columns = layout->id_columns + layout->lineinfo;
    uint64_t mask, destinations;
    uint32_t usual_mask;
    if (!columns && c->end - p > 16 && has_usual_widths(p) && read_mask(p + 5, &usual_mask)) {
        mask = usual_mask;
        destinations = p[14] - '0';
        c->at = p + 16;
    } else {
        for (int i = 0; i <= columns; i++) skip_token(c);
        if (!take_mask(c, &mask) || !take_count(c, &destinations)) return false;
    }
    if (!mask) return false;
    while (destinations--) skip_token(c);
    return true;
}

/* Return the event of a BAR. `values` is at the line's register values, if it has any. */
static Event barrier_event(const LineLayout *layout, const Line *line, Cursor values) {
    const ShapeKey *key = &line->key;
    Event event = {.kind = opcode_has(line, "ARV") ? EVENT_BARRIER_ARRIVE : EVENT_BARRIER_WAIT,
                   .target = (uint32_t)key->immediate1, .amount = EVERY_THREAD};
    uint64_t id = 0;
    if (!layout->values) {
        bool lost_count = key->immediate2 || key->destinations || key->sources;
        if (layout->hopper && lost_count) event.value = MISREAD_WITHOUT_VALUES;
    } else if (key->immediate2) {
        event.amount = (uint32_t)key->immediate2;
    } else if (key->has_values && key->destinations) {
        skip_token(&values);
        take_hex(&values, UINT64_MAX, &id);
        event.target = (uint32_t)id;
        event.amount = (uint32_t)key->immediate1;
        if (!event.amount) event.value = MISREAD_REGISTER;
    } else if (key->has_values && key->sources) {
        event.value = MISREAD_REGISTER;
    }
    return event;
}

/* Return a cursor at the first group of register values, or at the end if the line has none. */
static Cursor values_of(const Line *line, const uint8_t *end) {
    return (Cursor){line->key.has_values ? line->values_at : end, end};
}

/* Read each lane's value of the second source register. Lanes above `mask` may be left out. */
static void read_second_source(const Line *line, Cursor c, uint64_t values[32]) {
    for (int operand = 0; operand <= line->key.destinations; operand++) {
        uint64_t count = 0, unused;
        take_bounded(&c, 32, &count);
        while (count--) take_value(&c, &unused);
    }
    bool is_uniform = take_word(&c, "1");
    if (!is_uniform) skip_token(&c);
    for (int lane = 0; lane < 32 && line->mask >> lane; lane++) {
        if (is_uniform && lane) values[lane] = values[0];
        else take_value(&c, &values[lane]);
    }
}

/* What one lane does. */
typedef enum {
    DO_NOTHING, DO_UNKNOWN, DO_INIT, DO_WAIT, DO_ARRIVE_AND_EXPECT, DO_ARRIVE_ONCE, DO_ARRIVE_MANY,
    DO_EXPECT_ONE, DO_EXPECT_MANY, DO_COMPLETE_ONE, DO_COMPLETE_MANY, DO_STORE,
} Operation;

static bool opcode_is(const Line *line, const char *opcode) {
    return line->opcode_length == strlen(opcode) &&
           starts_with(line->opcode, line->opcode_length, opcode);
}

static Operation operation_of(const Line *line) {
    if (base_is(line, "STAS")) return DO_STORE;
    if (opcode_has(line, "ARRIVES.LDGSTSBAR.64.ARVCNT")) return DO_ARRIVE_ONCE;
    if (opcode_has(line, "ARRIVES.LDGSTSBAR.64.TRANSCNT")) return DO_COMPLETE_ONE;
    if (!line->key.has_values) return DO_UNKNOWN;
    if (opcode_is(line, "SYNCS.PHASECHK.TRANS64.TRYWAIT")) return DO_WAIT;
    if (opcode_is(line, "SYNCS.PHASECHK.TRANS64")) return DO_NOTHING;
    if (opcode_is(line, "SYNCS.EXCH.64")) return line->key.unmirrored ? DO_UNKNOWN : DO_INIT;
    if (opcode_is(line, "SYNCS.ARRIVE.TRANS64") || opcode_is(line, "SYNCS.ARRIVE.TRANS64.RED"))
        return DO_ARRIVE_AND_EXPECT;
    if (!opcode_has(line, "SYNCS.ARRIVE")) return DO_UNKNOWN;
    if (opcode_has(line, "ART0")) return DO_ARRIVE_MANY;
    if (opcode_has(line, "A1T0")) return DO_ARRIVE_ONCE;
    if (opcode_has(line, "A0TR")) return DO_EXPECT_MANY;
    if (opcode_has(line, "A0TX")) return DO_COMPLETE_MANY;
    return opcode_has(line, "A0T1") ? DO_EXPECT_ONE : DO_UNKNOWN;
}

static bool needs_value(Operation operation) {
    return operation != DO_ARRIVE_ONCE && operation != DO_EXPECT_ONE &&
           operation != DO_COMPLETE_ONE && operation != DO_STORE;
}

static Event lane_event(const Line *line, Operation operation, uint64_t address, uint64_t value) {
    Event event = {.kind = EVENT_ARRIVE, .is_async = !base_is(line, "SYNCS"), .lanes = 1,
                   .target = (uint32_t)address};
    uint32_t low = (uint32_t)value;
    switch (operation) {
    case DO_INIT:
        event.kind = EVENT_INIT;
        event.amount = COUNT_BIAS - (low >> 1) % COUNT_BIAS;
        /* cuBLAS sets the top bit, so that its first wait for an empty buffer passes. */
        event.value = (uint32_t)(value >> 63);
        break;
    case DO_WAIT:
        event.kind = EVENT_WAIT;
        event.value = low >> 31;
        break;
    case DO_ARRIVE_AND_EXPECT:
        event.amount = 1;
        event.value = low;
        break;
    case DO_ARRIVE_ONCE:
    case DO_ARRIVE_MANY:
        event.amount = operation == DO_ARRIVE_ONCE ? 1 : low;
        break;
    case DO_EXPECT_ONE:
    case DO_EXPECT_MANY:
        event.value = operation == DO_EXPECT_ONE ? 1 : low;
        break;
    case DO_COMPLETE_ONE:
    case DO_COMPLETE_MANY:
        event.kind = EVENT_COMPLETE;
        event.value = operation == DO_COMPLETE_ONE ? 1 : low;
        break;
    default:
        /* STAS has the mbarrier in the upper half of its address. */
        event.kind = EVENT_COMPLETE;
        event.target = (uint32_t)(address >> 32);
        event.value = access_width(line->opcode, line->opcode_length);
    }
    return event;
}

/* Return whether `count` values are equal, for a `count` of at least 1. */
static inline bool are_all_equal(const uint64_t *values, int count) {
    return memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
}

/* Write the events of a SYNCS, ARRIVES or STAS. Neighbouring lanes that do the same share one. */
static size_t mbarrier_events(const Line *line, const uint8_t *end, Event *events) {
    Operation operation = operation_of(line);
    if (operation == DO_NOTHING) return 0;
    if (operation == DO_UNKNOWN || line->key.mode > MODE_STEPS || line->key.gapped ||
        (needs_value(operation) && line->key.sources < 2)) {
        events[0] = (Event){.kind = EVENT_UNKNOWN};
        return 1;
    }
    uint64_t values[32] = {0};
    if (needs_value(operation)) read_second_source(line, values_of(line, end), values);

    size_t count = 0;
    uint32_t lanes = line->mask;
    /* Usually all lanes wait for the same thing, and then the first gives the only event. */
    if (operation == DO_WAIT && are_all_equal(values, 32) &&
        are_all_equal(line->addresses, lane_count(lanes)))
        lanes &= -lanes;
    for (int active = 0; lanes; active++, lanes &= lanes - 1) {
        uint64_t value = values[__builtin_ctz(lanes)];
        Event event = lane_event(line, operation, line->addresses[active], value);
        Event *last = count ? &events[count - 1] : NULL;
        if (operation == DO_STORE && !event.target) continue;
        if (last && last->target == event.target && last->amount == event.amount &&
            last->value == event.value)
            last->lanes += operation != DO_WAIT;
        else
            events[count++] = event;
        if (operation == DO_INIT) break;
    }
    return count;
}

/* Write the events of a TMA line, with `c` at its opcode. Its many addresses are not read. */
static size_t tma_events(Cursor c, uint32_t rank, Event *events) {
    Line line;
    line.opcode = c.at;
    line.opcode_length = token_end(&c) - c.at;
    bool is_load =
        base_is(&line, "UTMALDG") || (base_is(&line, "UBLKCP") && opcode_has(&line, "S.G"));
    bool is_shared_copy = !is_load && opcode_has(&line, ".S.S");
    if (!is_load && !is_shared_copy) return 0;

    uint64_t sources, size, mbarrier, multicast, ranks = 0, bytes, out_of_bounds;
    skip_token(&c);
    if (!take_count(&c, &sources)) return 0;
    while (sources--) skip_token(&c);
    if (!take_unsigned(&c, &size) || !take_address(&c, &mbarrier) ||
        !take_bounded(&c, 1, &multicast) || (multicast && !take_address(&c, &ranks)) ||
        !take_unsigned(&c, &bytes) || !take_unsigned(&c, &out_of_bounds))
        return 0;

    Event event = {.kind = is_load ? EVENT_COMPLETE : EVENT_SHARED_COPY, .is_async = true,
                   .lanes = 1, .target = (uint32_t)mbarrier,
                   .value = (uint32_t)(bytes + out_of_bounds)};
    if (!event.value) return 0;
    size_t count = 0;
    events[count++] = event;
    for (uint32_t other = 0; is_load && other < MAX_RANKS; other++) {
        if (other == rank || !(ranks >> other & 1)) continue;
        event.kind = EVENT_MULTICAST;
        event.target = other << RANK_SHIFT | (event.target & ((1u << RANK_SHIFT) - 1));
        events[count++] = event;
    }
    return count;
}

size_t line_events(const EventScannerConfig *config, uint32_t rank, const uint8_t *start,
                   const uint8_t *end, Event events[MAX_LINE_EVENTS]) {
    const LineLayout *layout = &config->layout;
    Cursor c = {start, end};
    if (!find_opcode(layout, &c)) return 0;
    size_t rest = end - c.at;
    if (starts_with(c.at, rest, "UTMALDG") || starts_with(c.at, rest, "UBLK"))
        return layout->hopper ? tma_events(c, rank, events) : 0;
    bool may_be_barrier = config->with_barriers && starts_with(c.at, rest, "BAR");
    if (!may_be_barrier && !starts_with(c.at, rest, "SYNCS") && !starts_with(c.at, rest, "STAS") &&
        !starts_with(c.at, rest, "ARRIVES"))
        return 0;
    /* A test that does not block is as common as the waits, and need not be parsed. */
    if (take_word(&c, "SYNCS.PHASECHK.TRANS64")) return 0;

    Line line;
    if (parse_line(layout, start, end, &line) || !line.mask) return 0;
    if (line.role == ROLE_BAR) {
        events[0] = barrier_event(layout, &line, values_of(&line, end));
        return 1;
    }
    bool uses_mbarrier =
        base_is(&line, "SYNCS") || base_is(&line, "STAS") || base_is(&line, "ARRIVES");
    return uses_mbarrier ? mbarrier_events(&line, end, events) : 0;
}
