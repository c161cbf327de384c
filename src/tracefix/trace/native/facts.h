/* What the scanner knows of the simulator. */
#ifndef TRACEFIX_FACTS_H
#define TRACEFIX_FACTS_H

#include "scanner.h"

#define LOCAL_WINDOW (1 << 14)

Role role_of(const Line *line);
bool alignment_matters(const Line *line);
unsigned width_from_opcode(const Line *line);
void describe_addresses(const Layout *layout, Line *line);

static inline uint8_t space_of(const Layout *layout, uint64_t address) {
    if (!layout->shared_base || !layout->local_base) return SPACE_SHARED;
    if (address < layout->local_base)
        return address >= layout->shared_base ? SPACE_SHARED : SPACE_GLOBAL;
    return address - layout->local_base < LOCAL_WINDOW ? SPACE_LOCAL : SPACE_GLOBAL;
}

static inline void describe_value(Line *line, int group, int count, int lane, uint64_t value) {
    Facts *facts = &line->facts;
    bool exchange = starts_with(line->opcode, line->opcode_length, "SYNCS.EXCH.64");
    if (line->role == ROLE_BAR && facts->destinations && group == 0 && lane == 0)
        facts->barrier_value = capped(value);
    bool running = count == 1 ? line->mask != 0 : line->mask >> lane & 1;
    if (exchange && running && group == facts->destinations + 1)
        facts->unmirrored |= (value >> 1 & 0xfffff) != (value >> 43 & 0xfffff);
}

/* The facts of a line that depend on the lines before it. */
static inline void add_context(Scanner *s, Line *line) {
    switch (line->role) {
    case ROLE_LDGSTS:
        line->facts.repeated = s->ldgsts_ordinal + 1 == s->warp.found &&
                               s->ldgsts_pc == line->pc && s->ldgsts_mask == line->mask;
        s->ldgsts_ordinal = s->warp.found;
        s->ldgsts_pc = line->pc;
        s->ldgsts_mask = line->mask;
        break;
    case ROLE_LDGDEPBAR:
        s->groups += s->groups < 255;
        break;
    case ROLE_DEPBAR:
        line->facts.tally =
            (uint64_t)line->facts.first < s->groups ? (uint8_t)line->facts.first : s->groups;
        break;
    case ROLE_REPLAY_START:
        s->waits = 0;
        break;
    case ROLE_TRYWAIT:
        s->waits = 1;
        break;
    case ROLE_REPLAY_END:
        line->facts.tally = s->waits;
        s->waits = 1;
        break;
    default:
        break;
    }
}

/* The usual warp: as long as declared, and each lane's one EXIT is its last line. */
static inline bool is_usual(const Scanner *s, uint32_t exited) {
    const Warp *warp = &s->warp;
    for (size_t i = 0; i < warp->exit_count; i++)
        if (s->exits[i].mask & s->exits[i].after) return false;
    return !warp->damaged && warp->found == warp->declared && warp->found > 1 &&
           exited == warp->lanes && warp->seen == warp->lanes &&
           s->exits[warp->exit_count - 1].ordinal == warp->found;
}

#endif
