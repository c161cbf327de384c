/* The grammar of one instruction line. */
#ifndef TRACEFIX_LINE_H
#define TRACEFIX_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "layout.h"
#include "tokens.h"

#define MAX_LINE (16 << 20)
#define REPLAY_MARKER_PREFIX "0000 ffffffff 0 REPLAY_"

/* The opcodes that get special treatment. facts.c assigns the roles. */
typedef enum {
    ROLE_NONE, ROLE_EXIT, ROLE_LDGSTS, ROLE_LDGDEPBAR, ROLE_DEPBAR, ROLE_BAR,
    ROLE_REPLAY_START, ROLE_REPLAY_END, ROLE_TRYWAIT,
} OpcodeRole;

/* How a mask is written. MASK_NEAR_MISS has 7 or 9 digits, in a line that otherwise looks like the
   tracer's: its PC has 4 or more digits, and it ends in a space. */
typedef enum { MASK_EIGHT_DIGITS, MASK_NEAR_MISS, MASK_OTHER } MaskSpelling;

/* A parsed line. Its pointers lead into the line's text:

       0 0 0 3 0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 4 0 0 NoVal
               |    |             |              |                |
               body mask_at       opcode         addresses_at     tail_at

   The body starts after any id columns, and includes the line number if there is one. */
typedef struct {
    ShapeKey key;
    uint64_t pc;
    uint32_t mask;
    MaskSpelling mask_spelling;
    uint64_t registers_hash; /* Of the registers' numbers, in order. Set by `parse_line` only. */
    AnomalyKind tolerated;   /* A flaw at `tail_at` that changes no simulation. Likewise. */
    OpcodeRole role;
    unsigned checked_width; /* The access width if the opcode `needs_alignment`, or else 0. */
    const uint8_t *body, *mask_at, *opcode, *addresses_at, *tail_at;
    const uint8_t *values_at; /* What follows `Val`. Set only if the key `has_values`. */
    size_t opcode_length;   /* At most MAX_OPCODE. */
    uint32_t mbarrier;      /* Set only in the TMA form. */
    uint64_t tma_address;   /* Set only in the TMA form: one of its global addresses, or 0. */
    uint64_t addresses[32]; /* One for each active lane, in order. */
    const uint8_t *error_at;
} Line;

/* Parse the line [start, end), which has no line ending, and read nothing outside it. Return
   ANOMALY_NONE with `line` filled in, or what is wrong, with `error_at` at the token at fault. */
AnomalyKind parse_line(const LineLayout *layout, const uint8_t *start, const uint8_t *end,
                       Line *line);

/* Parse [line->addresses_at, end) as the rest of a line in list, stride or steps mode. Needs `key`,
   `mask`, `role`, `checked_width` and the opcode set. Returns as `parse_line` does, but does not
   set `error_at` and tolerates no flaw. */
AnomalyKind parse_from_addresses(const LineLayout *layout, const uint8_t *end, Line *line);

/* As `parse_from_addresses`, but from `line->tail_at`, for a caller that has read the addresses and
   needs no facts about them. */
AnomalyKind parse_from_tail(const LineLayout *layout, const uint8_t *end, Line *line);

/* Return whether lines parse alike in two layouts. The base addresses affect only `space`. */
static inline bool is_same_grammar(const LineLayout *a, const LineLayout *b) {
    return a->id_columns == b->id_columns && a->lineinfo == b->lineinfo &&
           a->immediates == b->immediates && a->values == b->values && a->hopper == b->hopper;
}
_Static_assert(0 LINE_LAYOUT_FIELDS(ADD_FIELD_SIZE) == 5 * sizeof(int) + 2 * sizeof(ull),
               "is_same_grammar must compare each new field that affects parsing");

/* Return whether the body at the cursor is a replay marker, which has no line number column. */
static inline bool starts_replay_marker(const Cursor *c) {
    return starts_with(c->at, c->end - c->at, REPLAY_MARKER_PREFIX);
}

/* Take a PC or an active mask. One that exceeds 32 bits makes the simulator misread the line. */
static inline bool take_hex32(Cursor *c, uint64_t *value) { return take_hex(c, UINT32_MAX, value); }

/* Take an active mask in any spelling. The simulator wraps a negative one, so -1 is all lanes. With
   8 or more characters, the sign is probably a damaged byte, and the mask is refused. */
static inline bool take_mask(Cursor *c, uint64_t *mask) {
    if (c->at == c->end || *c->at != '-') return take_hex32(c, mask);
    Cursor digits = {c->at + 1, c->end};
    if (token_end(c) - c->at >= 8 || after_plus(&digits) != digits.at || !take_hex32(&digits, mask))
        return false;
    *mask = (uint32_t)-*mask;
    *c = digits;
    return true;
}

/* Return the value, or 255 if it is larger. */
static inline uint8_t saturate_u8(uint64_t value) { return value < 255 ? (uint8_t)value : 255; }

/* Return whether the line's opcode, up to its first dot, is `base`. Inlining turns the comparison
   with a literal into a few instructions. */
INLINE bool base_is(const Line *line, const char *base) {
    size_t length = strlen(base);
    return starts_with(line->opcode, line->opcode_length, base) &&
           (length == line->opcode_length || line->opcode[length] == '.');
}

/* Return whether `part` occurs anywhere in the line's opcode. Opcodes are so short that this loop,
   inlined for a literal, is several times faster than `memmem`. */
INLINE bool opcode_has(const Line *line, const char *part) {
    size_t length = strlen(part);
    for (size_t at = 0; at + length <= line->opcode_length; at++)
        if (memcmp(line->opcode + at, part, length) == 0) return true;
    return false;
}

/* Return the number of active lanes. Compilers turn this into one instruction where the target has
   it. Elsewhere it stays inline, and `__builtin_popcount` would be a call. */
static inline int lane_count(uint32_t mask) {
    mask -= mask >> 1 & 0x55555555u;
    mask = (mask & 0x33333333u) + (mask >> 2 & 0x33333333u);
    return (int)(((mask + (mask >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24);
}

/* Return whether an inactive lane lies between two active ones. Adding the lowest set bit clears
   the lowest run of ones, so any bit that survives is in a second run. */
static inline bool has_gap(uint32_t mask) { return (mask & (mask + (mask & -mask))) != 0; }

/* Return the mask of the lanes that exist in a warp, which is never 0. The last warp of a thread
   block may have fewer than 32. */
static inline uint32_t existing_lanes(uint64_t threads, uint64_t warp) {
    return warp == threads / 32 && threads % 32 ? (1u << threads % 32) - 1 : UINT32_MAX;
}

#endif
