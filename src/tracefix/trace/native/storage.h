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

/* Room for `count` more items at the end, or NULL if memory ran out. */
void *array_extend(Array *array, size_t count, size_t item_size);

/* Each slot is a key plus one (0 is free) and `words` values. UINT64_MAX is no key. */
typedef struct {
    uint64_t *slots;
    size_t count, capacity, words;
} Table;

static inline size_t table_bucket(const Table *table, uint64_t stored) {
    return (stored * 0x9e3779b97f4a7c15u >> 32) & (table->capacity - 1);
}

static inline uint64_t *table_slot(const Table *table, size_t index) {
    return table->slots + index * (table->words + 1);
}

static inline uint64_t *table_find(const Table *table, uint64_t key) {
    if (!table->count) return NULL;
    for (size_t i = table_bucket(table, key + 1);; i = (i + 1) & (table->capacity - 1)) {
        uint64_t *slot = table_slot(table, i);
        if (*slot == key + 1) return slot + 1;
        if (!*slot) return NULL;
    }
}

/* The key's values, zeroed if it is new; NULL if memory ran out. Valid until the next change. */
uint64_t *table_get(Table *table, uint64_t key);
void table_remove(Table *table, uint64_t key);
void table_clear(Table *table);

/* Keeps the first MAX_LINE bytes of a line and counts the rest. */
typedef struct {
    Array bytes;
    uint64_t length;
} PartialLine;

bool partial_line_add(PartialLine *partial, const uint8_t *start, size_t length);

#endif
