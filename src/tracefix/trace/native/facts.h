/* What the scanner knows of the simulator.

   The rules are in Python, but they cannot afford to see each line or warp. So the facts that they
   need are worked out here, and stored in a line's ShapeKey or in a Warp. The functions in this
   header run in hot loops; the others are in facts.c. */
#ifndef TRACEFIX_FACTS_H
#define TRACEFIX_FACTS_H

#include "line.h"

/* A generic address is local if it is less than this far above the local base address. */
#define LOCAL_WINDOW_BYTES (1 << 14)
/* The simulator asserts that an atomic stays within one segment. */
#define SEGMENT_BYTES 32

/* What a warp's earlier lines mean for its next one. It is all zero at the start of a warp. */
typedef struct {
    /* The ordinal of the line after the last LDGSTS, and that LDGSTS's PC and mask. */
    uint64_t after_ldgsts, ldgsts_pc;
    uint32_t ldgsts_mask;
    uint8_t ldgdepbar_count; /* It stops at 255. */
    bool needs_trywait;      /* A replay region is open, and has had no TRYWAIT. */
    bool in_replay;          /* A replay region is open. */
    bool exited_in_replay;   /* Some lane has exited in the open replay region. */
} WarpHistory;

/* Return the role of the line's opcode, which must be set. */
OpcodeRole opcode_role(const Line *line);

/* Return a hash of the line's opcode and its number of destinations, with FALLS_THROUGH as the
   lowest bit. Return MADE_UP_PC for the opcodes that a tracer or a repair may add. */
uint64_t opcode_signature(const Line *line);

/* Return whether lines of this role only mark a replay region. They count for `insts`, but no lane
   runs them, whatever their mask says. */
static inline bool is_replay_marker(OpcodeRole role) {
    return role == ROLE_REPLAY_START || role == ROLE_REPLAY_END;
}

/* Return whether the simulator may assert on the alignment of this opcode's addresses. */
bool needs_alignment(const Line *line);

/* Return the bytes that each lane accesses, from 1 to 255, as the simulator works them out: from
   the first modifier that is N or UN bits, and otherwise 4. Reads `length` bytes at `opcode`. */
unsigned access_width(const uint8_t *opcode, size_t length);

/* Set the key's facts about addresses. Needs the line's mask, mode and `checked_width`, and one
   entry of `addresses` for each active lane. */
void add_address_facts(const LineLayout *layout, Line *line);

/* Return the SPACE_* of a generic address. Without both base addresses, the simulator takes every
   generic access for a shared one. */
static inline uint8_t memory_space(const LineLayout *layout, uint64_t address) {
    if (!layout->shared_base || !layout->local_base) return SPACE_SHARED;
    if (address < layout->local_base)
        return address >= layout->shared_base ? SPACE_SHARED : SPACE_GLOBAL;
    return address - layout->local_base < LOCAL_WINDOW_BYTES ? SPACE_LOCAL : SPACE_GLOBAL;
}

/* Return true only if `add_address_facts` would set neither `off_word` nor `off_segment`.
   `address_bits` is the OR of the addresses, or of a base address and its steps. Only its low 8
   bits matter. `width` is not 0. */
static inline bool is_naturally_aligned(uint64_t address_bits, unsigned width) {
    return width <= SEGMENT_BYTES && !((address_bits | width) & (width - 1));
}

/* Return whether the immediates of this role are part of the shape. */
static inline bool immediates_matter(OpcodeRole role) {
    return role == ROLE_BAR || role == ROLE_DEPBAR;
}

/* Return whether the line initializes an mbarrier. */
static inline bool is_mbarrier_init(const Line *line) {
    return starts_with(line->opcode, line->opcode_length, "SYNCS.EXCH.64");
}

/* Return false only if `add_value_facts` sets nothing for this line, whatever its values. */
static inline bool values_matter(const Line *line) {
    return (line->role == ROLE_BAR && line->key.destinations) || is_mbarrier_init(line);
}

/* Set the key's facts about one register value. `operand` counts the destinations and then the
   sources, from 0. `count` is 32, or 1 where all lanes share the value, and `lane` is below it. */
static inline void add_value_facts(Line *line, int operand, int count, int lane, uint64_t value) {
    ShapeKey *key = &line->key;
    if (line->role == ROLE_BAR && key->destinations && operand == 0 && lane == 0)
        key->barrier_value = saturate_u8(value);
    if (operand == key->destinations + 1 && is_mbarrier_init(line)) {
        /* An mbarrier's state has the thread count in bits 1 to 20, and again in bits 43 to 62. */
        bool is_active = count == 1 ? line->mask != 0 : line->mask >> lane & 1;
        key->unmirrored |= is_active && (value >> 1 & 0xfffff) != (value >> 43 & 0xfffff);
    }
}

/* Return whether a line with this role and mask must go through `count_line`, because the warp's
   history or its list of EXITs depends on it. */
static inline bool needs_history(OpcodeRole role, uint32_t mask) {
    return role == ROLE_EXIT ? mask != 0 : role != ROLE_NONE && role != ROLE_BAR;
}

/* Set the key's facts that depend on earlier lines, and add the line to the history. Call it in
   order, for at least the lines that `needs_history`. `ordinal` counts the warp's lines from 1. */
static inline void add_history_facts(WarpHistory *history, Line *line, uint64_t ordinal) {
    ShapeKey *key = &line->key;
    switch (line->role) {
    case ROLE_LDGSTS:
        key->repeated = history->after_ldgsts == ordinal && history->ldgsts_pc == line->pc &&
                        history->ldgsts_mask == line->mask;
        history->after_ldgsts = ordinal + 1;
        history->ldgsts_pc = line->pc;
        history->ldgsts_mask = line->mask;
        break;
    case ROLE_LDGDEPBAR:
        history->ldgdepbar_count += history->ldgdepbar_count < 255;
        break;
    case ROLE_DEPBAR:
        /* Stopping at the immediate gives one shape to all runs of a valid DEPBAR. */
        key->tally = (uint64_t)key->immediate1 < history->ldgdepbar_count
                         ? (uint8_t)key->immediate1
                         : history->ldgdepbar_count;
        break;
    case ROLE_EXIT:
        history->exited_in_replay |= history->in_replay && line->mask;
        break;
    case ROLE_REPLAY_START:
        history->needs_trywait = history->in_replay = true;
        history->exited_in_replay = false;
        break;
    case ROLE_TRYWAIT:
        history->needs_trywait = false;
        break;
    case ROLE_REPLAY_END:
        key->tally = !history->needs_trywait;
        history->needs_trywait = history->in_replay = history->exited_in_replay = false;
        break;
    default:
        break;
    }
}

/* Return whether a finished warp is of the usual kind, which Python need not see: it is undamaged,
   has the declared number of lines and at least two, and each lane's one EXIT is its last line.
   `exited` is the OR of the EXITs' masks. `lanes` is never 0, so if the two are equal there is a
   last EXIT to read. */
static inline bool is_usual_warp(const Warp *warp, uint32_t exited) {
    const Exit *exits = warp->exits.items;
    for (size_t i = 0; i < warp->exits.count; i++)
        if (exits[i].mask & exits[i].after) return false;
    return !warp->damaged && warp->found == warp->declared && warp->found > 1 &&
           exited == warp->lanes && warp->seen == warp->lanes &&
           exits[warp->exits.count - 1].ordinal == warp->found;
}

#endif
