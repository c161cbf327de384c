/* The instructions that a kernel has at each PC, to find a line that contradicts the others.

   The table depends only on the lines and their order, so the tables of a file's parts merge into
   that of a single pass. A table starts as all zero, and is released with `pc_table_free`. */
#ifndef TRACEFIX_PC_TABLE_H
#define TRACEFIX_PC_TABLE_H

#include "layout.h"
#include "storage.h"

#define PC_BUCKETS 2048
/* This bounds the time of a lookup, and the size of the table. */
#define MAX_BUCKET_ENTRIES 31

typedef struct {
    Array entries;                /* PcEntry, in order of appearance. */
    uint16_t buckets[PC_BUCKETS]; /* An index in `entries` plus one, or 0. */
    /* A PC has had three different instructions, or a bucket is full. The table is then empty, and
       stays so. */
    bool is_abandoned;
    bool out_of_memory;
} PcTable;

_Static_assert(PC_BUCKETS * MAX_BUCKET_ENTRIES <= UINT16_MAX, "an index must fit its field");

/* Record a line, or an entry of another table. Ignores `entry.next` and `entry.shares_pc`. Return
   its entry, which is valid until the next call, or NULL if the table is abandoned. */
PcEntry *pc_table_add(PcTable *table, PcEntry entry);

/* Record that the entry at this index has been seen again. The table may have been abandoned. */
static inline void pc_table_repeat(PcTable *table, size_t index) {
    if (index < table->entries.count) ((PcEntry *)table->entries.items)[index].repeated = true;
}

/* Return whether an entry always leads to the next instruction, and yet the table has no PC that is
   one or two instructions of `step` bytes before or after it. */
bool pc_table_is_isolated(const PcTable *table, const PcEntry *entry, uint32_t step);

/* Free what the table owns, but not the table itself. */
void pc_table_free(PcTable *table);

#endif
