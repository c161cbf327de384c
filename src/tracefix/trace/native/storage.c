#include "storage.h"

#include <stdlib.h>
#include <string.h>

#include "line.h"

void *array_extend(Array *array, size_t count, size_t item_size) {
    size_t needed = array->count + count;
    if (needed > array->capacity || !array->items) {
        size_t capacity = needed + needed / 2 + 16;
        void *items = realloc(array->items, capacity * item_size);
        if (!items) return NULL;
        array->items = items;
        array->capacity = capacity;
    }
    array->count = needed;
    return (char *)array->items + (needed - count) * item_size;
}

static uint64_t *free_slot(const Table *table, uint64_t stored) {
    size_t i = table_bucket(table, stored);
    while (*table_slot(table, i)) i = (i + 1) & (table->capacity - 1);
    return table_slot(table, i);
}

static size_t slot_size(const Table *table) { return (table->words + 1) * sizeof(uint64_t); }

static bool table_grow(Table *table) {
    Table larger = *table;
    larger.capacity = table->capacity ? table->capacity * 2 : 256;
    larger.slots = calloc(larger.capacity, slot_size(table));
    if (!larger.slots) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        uint64_t *slot = table_slot(table, i);
        if (*slot) memcpy(free_slot(&larger, *slot), slot, slot_size(table));
    }
    free(table->slots);
    *table = larger;
    return true;
}

uint64_t *table_get(Table *table, uint64_t key) {
    uint64_t *values = table_find(table, key);
    if (values) return values;
    if (table->count >= table->capacity / 2 && !table_grow(table)) return NULL;
    uint64_t *slot = free_slot(table, key + 1);
    *slot = key + 1;
    table->count++;
    return slot + 1;
}

void table_remove(Table *table, uint64_t key) {
    uint64_t *values = table_find(table, key);
    if (!values) return;
    size_t wrap = table->capacity - 1, hole = (values - table->slots) / (table->words + 1);
    /* Move up each later slot that probing could no longer reach across the hole. */
    for (size_t i = (hole + 1) & wrap; *table_slot(table, i); i = (i + 1) & wrap) {
        size_t bucket = table_bucket(table, *table_slot(table, i));
        if (((i - bucket) & wrap) >= ((i - hole) & wrap)) {
            memcpy(table_slot(table, hole), table_slot(table, i), slot_size(table));
            hole = i;
        }
    }
    memset(table_slot(table, hole), 0, slot_size(table));
    table->count--;
}

void table_clear(Table *table) {
    free(table->slots);
    *table = (Table){.words = table->words};
}

bool partial_line_add(PartialLine *partial, const uint8_t *start, size_t length) {
    if (!partial->length) partial->bytes.count = 0;
    size_t room = MAX_LINE - partial->bytes.count, kept = length < room ? length : room;
    uint8_t *target = array_extend(&partial->bytes, kept, 1);
    if (!target) return false;
    memcpy(target, start, kept);
    partial->length += length;
    return true;
}
