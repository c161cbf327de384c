/* The instructions at each PC. See pc_table.h. */
#include "pc_table.h"

#include <stdlib.h>

/* Instructions are 16 bytes apart, or 8 before Volta. */
static size_t bucket_of(uint32_t pc) { return pc / 16 % PC_BUCKETS; }

static PcEntry *entry_at(const PcTable *table, uint16_t link) {
    return (PcEntry *)table->entries.items + link - 1;
}

static PcEntry *abandon(PcTable *table) {
    table->is_abandoned = true;
    table->entries.count = 0;
    return NULL;
}

PcEntry *pc_table_add(PcTable *table, PcEntry entry) {
    if (table->is_abandoned) return NULL;
    uint16_t *bucket = &table->buckets[bucket_of(entry.pc)];
    PcEntry *rival = NULL;
    int length = 0;
    for (uint16_t link = *bucket; link; link = entry_at(table, link)->next, length++) {
        PcEntry *known = entry_at(table, link);
        if (known->pc != entry.pc) continue;
        if (known->signature == entry.signature) {
            known->repeated = true;
            return known;
        }
        if (known->signature == MADE_UP_PC || entry.signature == MADE_UP_PC) continue;
        if (rival) return abandon(table);
        rival = known;
    }
    if (length == MAX_BUCKET_ENTRIES) return abandon(table);
    if (rival) rival->shares_pc = true;

    PcEntry *added = array_extend(&table->entries, 1, sizeof(PcEntry));
    if (!added) {
        table->out_of_memory = true;
        return abandon(table);
    }
    *added = entry;
    added->next = *bucket;
    added->shares_pc = rival != NULL;
    *bucket = (uint16_t)table->entries.count;
    return added;
}

static bool has_pc(const PcTable *table, uint32_t pc) {
    for (uint16_t link = table->buckets[bucket_of(pc)]; link; link = entry_at(table, link)->next)
        if (entry_at(table, link)->pc == pc) return true;
    return false;
}

bool pc_table_is_isolated(const PcTable *table, const PcEntry *entry, uint32_t step) {
    /* Two steps allow for a control word before Volta, or a line that the tracer leaves out. */
    uint32_t pc = entry->pc;
    return entry->signature & FALLS_THROUGH && !has_pc(table, pc + step) &&
           !has_pc(table, pc - step) && !has_pc(table, pc + 2 * step) &&
           !has_pc(table, pc - 2 * step);
}

void pc_table_free(PcTable *table) { free(table->entries.items); }
