/* One warp's counts: its lines by shape, its lanes and its EXITs. */
#include <stdlib.h>
#include <string.h>

#include "facts.h"
#include "scanner.h"

Place current_place(const Scanner *s) {
    Place place = {s->line, s->offset, {NO_ID, NO_ID, NO_ID}, NO_ID};
    if (s->state >= IN_BLOCK) memcpy(place.block, s->block.id, sizeof place.block);
    if (s->state >= BEFORE_COUNT) place.warp = s->warp.id;
    return place;
}

static bool has_shape(const Shape *shape, const Line *line) {
    return memcmp(&shape->key, &line->key, sizeof(ShapeKey)) == 0 &&
           shape->opcode_length == line->opcode_length &&
           memcmp(shape->opcode, line->opcode, line->opcode_length) == 0;
}

static uint64_t hash_shape(const Line *line) {
    uint64_t words[sizeof(ShapeKey) / 8], hash = 0;
    memcpy(words, &line->key, sizeof words);
    for (size_t i = 0; i < sizeof(ShapeKey) / 8; i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0xff51afd7ed558ccdu;
    for (size_t i = 0; i < line->opcode_length; i++) hash = hash * 131 + line->opcode[i];
    return hash >> 1; /* UINT64_MAX cannot be a key of a Table. */
}

/* Return the line's shape, adding it if it is new. Return NULL at MAX_SHAPES or without memory. */
static Shape *find_shape(Scanner *s, const Line *line) {
    uint64_t hash = hash_shape(line), *head = table_find(&s->shape_index, hash);
    Shape *first = head ? (Shape *)(uintptr_t)*head : NULL;
    for (Shape *shape = first; shape; shape = shape->next_in_bucket)
        if (has_shape(shape, line)) return shape;
    if (s->shapes.count == MAX_SHAPES) return NULL;

    Shape *shape = malloc(sizeof(Shape)), **listed;
    if (!shape || !(head = table_get(&s->shape_index, hash)) ||
        !(listed = array_extend(&s->shapes, 1, sizeof(Shape *)))) {
        free(shape);
        s->out_of_memory = true;
        return NULL;
    }
    *shape = (Shape){.use.place = current_place(s), .next_in_bucket = first, .key = line->key,
                     .opcode_length = line->opcode_length, .signature = opcode_signature(line)};
    memcpy(shape->opcode, line->opcode, line->opcode_length);
    *head = (uintptr_t)shape;
    return *listed = shape;
}

/* Add `lanes_since_exit` to the warp and to each earlier EXIT, which spares doing so for each
   line. */
static void flush_active_lanes(Scanner *s) {
    for (size_t i = 0; i < s->warp.exits.count; i++) s->exits[i].after |= s->lanes_since_exit;
    s->warp.seen |= s->lanes_since_exit;
    s->lanes_since_exit = 0;
}

/* Keep only the EXITs that are some lane's first or last, so that a warp's summary is bounded. */
static void compact_exits(Scanner *s) {
    uint32_t later[MAX_EXITS], covered = 0;
    size_t count = s->warp.exits.count, kept = 0;
    for (size_t i = count; i-- > 0; covered |= s->exits[i].mask) later[i] = covered;
    covered = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t mask = s->exits[i].mask;
        if (mask & ~(covered & later[i])) s->exits[kept++] = s->exits[i];
        covered |= mask;
    }
    s->warp.exits.is_inexact |= kept < count;
    s->warp.exits.count = kept;
}

static void record_exit(Scanner *s, uint32_t mask, uint64_t line, uint64_t offset, uint64_t end) {
    flush_active_lanes(s);
    if (s->warp.exits.count == MAX_EXITS) compact_exits(s);
    s->exits[s->warp.exits.count++] =
        (Exit){.line = line, .offset = offset, .end = end, .ordinal = s->warp.found, .mask = mask};
}

Shape *count_line(Scanner *s, Line *line, uint64_t length, Shape *hint) {
    add_history_facts(&s->history, line, s->warp.found);
    Shape *shape = hint && has_shape(hint, line) ? hint : find_shape(s, line);
    if (!shape) return NULL;
    shape->use.lines++;
    s->warp.last_opcode = shape->opcode;
    s->warp.last_pc = line->pc;
    if (is_replay_marker(line->role)) {
        s->totals.replay_markers++;
        return shape;
    }
    shape->use.threads += lane_count(line->mask);
    s->lanes_since_exit |= line->mask;
    if (line->role == ROLE_EXIT && line->mask)
        record_exit(s, line->mask, s->line, s->offset, s->offset + length);
    return shape;
}

size_t record_pc(Scanner *s, const Line *line, const Shape *shape) {
    uint64_t hash = (line->registers_hash ^ shape->signature) * 0xff51afd7ed558ccdu;
    uint32_t signature = (hash >> 32 & ~FALLS_THROUGH) | (shape->signature & FALLS_THROUGH);
    if (shape->signature == MADE_UP_PC) signature = MADE_UP_PC;
    PcEntry *entry = pc_table_add(
        &s->pcs, (PcEntry){.line = s->line, .pc = (uint32_t)line->pc, .signature = signature});
    return entry && !entry->repeated ? (size_t)(entry - (PcEntry *)s->pcs.entries.items)
                                     : NO_PC_ENTRY;
}

void start_warp(Scanner *s, uint64_t id, uint64_t length) {
    uint64_t end = s->offset + length;
    s->warp = (Warp){.id = id, .line = s->line, .count_line = s->line, .last_line = s->line,
                     .offset = s->offset, .count_offset = end, .start = end, .end = end,
                     .lanes = existing_lanes(s->config.threads, id), .exits.items = s->exits};
    s->lanes_since_exit = 0;
    s->history = (WarpHistory){0};
    s->state = BEFORE_COUNT;
}

void end_warp(Scanner *s) {
    flush_active_lanes(s);
    uint32_t exited = 0;
    for (size_t i = 0; i < s->warp.exits.count; i++) exited |= s->exits[i].mask;
    if (s->history.exited_in_replay && s->warp.lanes & ~exited) {
        /* Within a region the tracer writes each instruction once, so the other lanes' EXIT is
           missing. Without any EXIT, the warp was still waiting when the trace ended. */
        record_exit(s, s->warp.lanes & ~exited, s->warp.last_line, s->warp.end, s->warp.end);
        s->warp.exits.is_inexact = true;
        exited |= s->warp.lanes;
    }
    s->totals.warps++;
    if (s->warp.found % 2 && s->warp.found > 1 && !s->totals.odd_warps++) {
        s->totals.first_odd_warp = current_place(s);
        s->totals.first_odd_warp.line = s->warp.line;
        s->totals.first_odd_warp.offset = s->warp.offset;
    }
    s->totals.unfinished_warps += !s->warp.surplus && s->warp.lanes & ~exited;
    s->block_filled |= s->warp.last_opcode && !s->warp.surplus;
    s->state = IN_BLOCK;
    s->warp.unusual = !is_usual_warp(&s->warp, exited);
    if (!s->config.every_warp && !s->warp.unusual) return;

    compact_exits(s);
    memcpy(s->warp.block, s->block.id, sizeof(BlockId));
    s->warp.block_offset = s->block.offset;
    s->warp.cluster = s->block.cluster;
    Exit *exits = array_extend(&s->exits_out, s->warp.exits.count, sizeof(Exit));
    Warp *warp = exits ? array_extend(&s->warps_out, 1, sizeof(Warp)) : NULL;
    if (!warp) {
        s->out_of_memory = true;
        return;
    }
    *warp = s->warp;
    memcpy(exits, s->exits, s->warp.exits.count * sizeof(Exit));
}
