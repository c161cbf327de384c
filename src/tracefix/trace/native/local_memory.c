/* See local_memory.h. */
#include "local_memory.h"

/* The lanes' words are interleaved, so a sector has the same word of 8 neighbouring lanes. */
#define WORD_BYTES 4
#define SECTOR_LANES 8
/* A thread has at most 512 KiB. Any further words count as never stored. */
#ifndef MAX_LOCAL_WORDS /* The fuzzer takes fewer, so that it gets there. */
#define MAX_LOCAL_WORDS (1 << 17)
#endif

static bool add_word(LocalMemory *local, uint64_t word, uint32_t lanes, bool is_store) {
    Table *table = &local->cached_lanes;
    table->words = 1;
    uint64_t none = 0, *cached = table_find(table, word);
    if (!cached) cached = table->count < MAX_LOCAL_WORDS ? table_get(table, word) : &none;
    if (!cached) return false;
    if (is_store) {
        *cached |= lanes;
        return true;
    }
    for (uint32_t sector = (1 << SECTOR_LANES) - 1; sector; sector <<= SECTOR_LANES) {
        if (!(lanes & sector)) continue;
        local->unstored_sectors += (*cached & sector) != sector;
        *cached |= sector;
    }
    return true;
}

bool local_memory_add(LocalMemory *local, const Line *line, unsigned width, bool is_store) {
    /* A store of part of a word is not followed, so that word counts as never stored. */
    unsigned words = is_store || width >= WORD_BYTES ? width / WORD_BYTES : 1;
    const uint64_t *next = line->addresses;
    for (uint32_t left = line->mask; left;) {
        /* Usually all lanes have the same address, and are taken at once. */
        uint64_t address = *next;
        uint32_t lanes = 0;
        for (; left && *next == address; next++, left &= left - 1) lanes |= left & -left;
        for (unsigned i = 0; i < words; i++)
            if (!add_word(local, address / WORD_BYTES + i, lanes, is_store)) return false;
    }
    return true;
}

void local_memory_end_warp(LocalMemory *local) { table_clear(&local->cached_lanes); }
