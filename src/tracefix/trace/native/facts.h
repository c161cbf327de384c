/* What the scanner knows of the simulator. */
#ifndef TRACEFIX_FACTS_H
#define TRACEFIX_FACTS_H

#include "scanner.h"

#define LOCAL_WINDOW_BYTES (1 << 14)

OpcodeRole opcode_role(const Line *line);
bool needs_alignment(const Line *line);
unsigned access_width(const Line *line);
void add_address_facts(const LineLayout *layout, Line *line);

static inline uint8_t memory_space(const LineLayout *layout, uint64_t address) {
    if (!layout->shared_base || !layout->local_base) return SPACE_SHARED;
    if (address < layout->local_base)
        return address >= layout->shared_base ? SPACE_SHARED : SPACE_GLOBAL;
    return address - layout->local_base < LOCAL_WINDOW_BYTES ? SPACE_LOCAL : SPACE_GLOBAL;
}

static inline void add_value_facts(Line *line, int group, int count, int lane, uint64_t value) {
    ShapeKey *key = &line->key;
    bool exchange = starts_with(line->opcode, line->opcode_length, "SYNCS.EXCH.64");
    if (line->role == ROLE_BAR && key->destinations && group == 0 && lane == 0)
        key->barrier_value = saturate_u8(value);
    bool is_active = count == 1 ? line->mask != 0 : line->mask >> lane & 1;
    if (exchange && is_active && group == key->destinations + 1)
        key->unmirrored |= (value >> 1 & 0xfffff) != (value >> 43 & 0xfffff);
}

/* The facts of a line that depend on the lines before it. */
static inline void add_history_facts(Scanner *s, Line *line) {
    switch (line->role) {
    case ROLE_LDGSTS:
        line->key.repeated = s->ldgsts_ordinal + 1 == s->warp.found &&
                               s->ldgsts_pc == line->pc && s->ldgsts_mask == line->mask;
        s->ldgsts_ordinal = s->warp.found;
        s->ldgsts_pc = line->pc;
        s->ldgsts_mask = line->mask;
        break;
    case ROLE_LDGDEPBAR:
        s->ldgdepbar_count += s->ldgdepbar_count < 255;
        break;
    case ROLE_DEPBAR:
        line->key.tally = (uint64_t)line->key.immediate1 < s->ldgdepbar_count
                              ? (uint8_t)line->key.immediate1
                              : s->ldgdepbar_count;
        break;
    case ROLE_REPLAY_START:
        s->has_trywait = 0;
        break;
    case ROLE_TRYWAIT:
        s->has_trywait = 1;
        break;
    case ROLE_REPLAY_END:
        line->key.tally = s->has_trywait;
        s->has_trywait = 1;
        break;
    default:
        break;
    }
}

/* The usual warp: as long as declared, and each lane's one EXIT is its last line. */
static inline bool is_usual_warp(const Scanner *s, uint32_t exited) {
    const Warp *warp = &s->warp;
    for (size_t i = 0; i < warp->exit_count; i++)
        if (s->exits[i].mask & s->exits[i].after) return false;
    return !warp->damaged && warp->found == warp->declared && warp->found > 1 &&
           exited == warp->lanes && warp->seen == warp->lanes &&
           s->exits[warp->exit_count - 1].ordinal == warp->found;
}

#endif
