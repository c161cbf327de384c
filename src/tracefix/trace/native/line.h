/* The grammar of one instruction line. */
#ifndef TRACEFIX_LINE_H
#define TRACEFIX_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tokens.h"

#define MAX_LINE (16 << 20)
#define MAX_OPCODE 120

/* What the scanner counts, and keeps the first place of. Python knows them by ANOMALY_NAMES. */
#define ANOMALIES(X)                                                                         \
    X(NONE, "") X(COLUMN, "column") X(PC, "pc") X(MASK, "mask") X(COUNT, "operand-count")    \
    X(REGISTER, "register") X(OPCODE, "opcode") X(COMMIT, "commit") X(WIDTH, "width")        \
    X(IMMEDIATE, "immediate") X(VALUES, "values") X(SURPLUS, "surplus") X(JOINED, "joined")  \
    X(LONG_LINE, "long-line") X(TOO_VARIED, "too-varied") X(ADDRESS_MODE, "address-mode")    \
    X(ADDRESS, "address") X(TMA, "tma") X(MARKER, "marker") X(OUTSIDE, "outside")            \
    X(NESTED, "nested") X(NO_BLOCK_ID, "no-block-id") X(NO_COUNT, "no-count")                \
    X(CRLF, "crlf") X(STRAY, "stray") X(NO_NEWLINE, "no-newline")                            \
    X(WARP_RANGE, "warp-range") X(WARP_REPEATED, "warp-repeated")                            \
    X(WARP_MISSING, "warp-missing") X(BLOCK_OUTSIDE, "block-outside")                        \
    X(BLOCK_REPEATED, "block-repeated") X(CLUSTER, "cluster")

#define ANOMALY_ID(id, name) ANOMALY_##id,
typedef enum { ANOMALIES(ANOMALY_ID) ANOMALY_KIND_COUNT } AnomalyKind;

typedef struct {
    int id_columns;  /* the old block prefix and the core columns */
    int lineinfo;
    int immediates;  /* how many a line must have */
    int values;      /* version 6: a second immediate and register values may follow */
    int hopper;      /* the 2.0 tracer: commit flag and TMA form */
    uint64_t shared_base, local_base;
} LineLayout;

/* Opcodes whose lines take part in a count that runs through the warp. */
typedef enum {
    ROLE_NONE, ROLE_EXIT, ROLE_LDGSTS, ROLE_LDGDEPBAR, ROLE_DEPBAR, ROLE_BAR,
    ROLE_REPLAY_START, ROLE_REPLAY_END, ROLE_TRYWAIT,
} OpcodeRole;

enum { MODE_LIST, MODE_STRIDE, MODE_STEPS, MODE_TMA, MODE_NONE };
enum { SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL };

/* A line less its pc, registers and addresses. Compared as bytes, and unpacked by summaries.py. */
typedef struct {
    int64_t immediate1, immediate2; /* the immediates of BAR and DEPBAR */
    uint8_t destinations, sources, mode, numbers, space, barrier_value, tally;
    uint8_t active, special_registers, has_values, null, gapped, off_word, off_segment;
    uint8_t repeated, unmirrored;
} ShapeKey;

typedef struct {
    ShapeKey key;
    uint64_t pc;
    uint32_t mask;
    OpcodeRole role;
    unsigned checked_width; /* set only where the simulator asserts on alignment */
    const uint8_t *body, *mask_at, *opcode, *memory_at, *addresses_at, *tail_at;
    size_t opcode_length;
    uint32_t mbarrier; /* TMA form only */
    uint64_t addresses[32];
    const uint8_t *error_at;
} Line;

/* Parse [start, end), which holds no newline. Returns ANOMALY_NONE, or what is wrong at error_at. */
AnomalyKind parse_line(const LineLayout *layout, const uint8_t *start, const uint8_t *end,
                       Line *line);

/* The same from addresses_at on, for a line whose earlier fields are already filled in. */
AnomalyKind parse_from_addresses(const LineLayout *layout, const uint8_t *end, Line *line);

static inline uint8_t saturate_u8(uint64_t value) { return value < 255 ? (uint8_t)value : 255; }

static inline bool base_is(const Line *line, const char *base) {
    size_t length = strlen(base);
    return starts_with(line->opcode, line->opcode_length, base) &&
           (length == line->opcode_length || line->opcode[length] == '.');
}

bool opcode_has(const Line *line, const char *part);

static inline int lane_count(uint32_t mask) { return __builtin_popcount(mask); }

static inline bool has_gap(uint32_t mask) { return (mask & (mask + (mask & -mask))) != 0; }

/* The lanes that exist in a warp: the last warp of a block may be partial. */
static inline uint32_t existing_lanes(uint64_t threads, uint64_t warp) {
    return warp == threads / 32 && threads % 32 ? (1u << threads % 32) - 1 : UINT32_MAX;
}

#endif
