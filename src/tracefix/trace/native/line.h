/* The grammar of one instruction line. */
#ifndef TRACEFIX_LINE_H
#define TRACEFIX_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "layout.h"
#include "tokens.h"

#define MAX_LINE (16 << 20)

/* Opcodes whose lines take part in a count that runs through the warp. */
typedef enum {
    ROLE_NONE, ROLE_EXIT, ROLE_LDGSTS, ROLE_LDGDEPBAR, ROLE_DEPBAR, ROLE_BAR,
    ROLE_REPLAY_START, ROLE_REPLAY_END, ROLE_TRYWAIT,
} OpcodeRole;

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

/* Parse [start, end), which holds no newline. Returns what is wrong at error_at, if anything. */
AnomalyKind parse_line(const LineLayout *layout, const uint8_t *start, const uint8_t *end,
                       Line *line);

/* The same from addresses_at on, for a line whose earlier fields are already filled in. */
AnomalyKind parse_from_addresses(const LineLayout *layout, const uint8_t *end, Line *line);

static inline uint8_t saturate_u8(uint64_t value) { return value < 255 ? (uint8_t)value : 255; }

INLINE bool base_is(const Line *line, const char *base) {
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
