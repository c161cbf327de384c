/* A growing array, a hash table with integer keys, and the line that spans two buffers. */
#ifndef TRACEFIX_STORAGE_H
#define TRACEFIX_STORAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *items;
    size_t count, capacity;
} Array;

/* Add `count` uninitialized items and return the first, or NULL if memory ran out. Earlier items
   may move. An array starts as all zero, and is released with `free(items)`. */
void *array_extend(Array *array, size_t count, size_t item_size);

/* Each slot is a key plus one (0 is free) and `words` values. UINT64_MAX cannot be a key.
   A table starts as all zero, apart from `words`. */
typedef struct {
    uint64_t *slots;
    size_t count, capacity, words;
} Table;

/* Return the index at which probing starts for a stored key. The capacity must not be 0. */
static inline size_t table_bucket(const Table *table, uint64_t stored) {
    return (stored * 0x9e3779b97f4a7c15u >> 32) & (table->capacity - 1);
}

/* Return the slot at an index below the capacity: the stored key, and then its values. */
static inline uint64_t *table_slot(const Table *table, size_t index) {
    return table->slots + index * (table->words + 1);
}

/* Return the key's values, or NULL if it is absent. The table is at most half full, so the search
   always ends at a free slot. */
static inline uint64_t *table_find(const Table *table, uint64_t key) {
    if (!table->count) return NULL;
    for (size_t i = table_bucket(table, key + 1);; i = (i + 1) & (table->capacity - 1)) {
        uint64_t *slot = table_slot(table, i);
        if (*slot == key + 1) return slot + 1;
        if (!*slot) return NULL;
    }
}

/* Return the key's values, zeroed if it is new, or NULL if memory ran out. Pointers into the table
   are valid until a key is added or removed. */
uint64_t *table_get(Table *table, uint64_t key);

/* Remove the key, if it is present. */
void table_remove(Table *table, uint64_t key);

/* Remove all keys and free the slots. The table can be used again. */
void table_clear(Table *table);

/* Keeps the first MAX_LINE bytes of a line and counts the rest. */
typedef struct {
    Array bytes;
    uint64_t length;
} PartialLine;

/* Append `length` bytes, and return false if memory ran out. Set `length` in the struct to 0 to
   begin a new line. */
bool partial_line_add(PartialLine *partial, const uint8_t *start, size_t length);

#endif
