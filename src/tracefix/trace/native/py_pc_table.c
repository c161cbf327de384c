/* The module's functions on a kernel's table of PCs, which Python holds as bytes. */
#include "py_support.h"

#include <string.h>

#include "pc_table.h"

PyObject *py_from_pc_table(const PcTable *table) {
    if (table->out_of_memory) return PyErr_NoMemory();
    if (table->is_abandoned) return Py_NewRef(Py_None);
    return PyBytes_FromStringAndSize(table->entries.items,
                                     (Py_ssize_t)(table->entries.count * sizeof(PcEntry)));
}

/* Add packed entries to a table, each with `lines` added to its line number. */
static void add_packed(PcTable *table, const char *packed, Py_ssize_t size, uint64_t lines) {
    for (size_t i = 0; i < (size_t)size / sizeof(PcEntry); i++) {
        PcEntry entry;
        memcpy(&entry, packed + i * sizeof entry, sizeof entry);
        entry.line += lines;
        pc_table_add(table, entry);
    }
}

PyObject *py_merge_pc_tables(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *first, *later;
    Py_ssize_t first_size, later_size;
    ull lines;
    if (!PyArg_ParseTuple(args, "y#y#K", &first, &first_size, &later, &later_size, &lines))
        return NULL;
    PcTable table = {0};
    add_packed(&table, first, first_size, 0);
    add_packed(&table, later, later_size, lines);
    PyObject *merged = py_from_pc_table(&table);
    pc_table_free(&table);
    return merged;
}

static PyObject *py_from_PcEntry(const PcEntry *entry) {
    return Py_BuildValue("IKO", entry->pc, (ull)entry->line, entry->repeated ? Py_True : Py_False);
}

PyObject *py_irregular_pcs(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *packed;
    Py_ssize_t size, max;
    unsigned step;
    if (!PyArg_ParseTuple(args, "y#In", &packed, &size, &step, &max)) return NULL;
    PcTable table = {0};
    add_packed(&table, packed, size, 0);
    PyObject *found = table.out_of_memory ? PyErr_NoMemory() : PyList_New(0);
    const PcEntry *entries = table.entries.items;
    ull agreed = 0;
    for (size_t i = 0; found && i < table.entries.count; i++) {
        const PcEntry *entry = &entries[i];
        if (entry->signature == MADE_UP_PC) continue;
        if (!entry->shares_pc && !pc_table_is_isolated(&table, entry, step))
            agreed += entry->repeated;
        else if (PyList_Size(found) < max && !py_append(found, py_from_PcEntry(entry)))
            Py_CLEAR(found);
    }
    pc_table_free(&table);
    return found ? Py_BuildValue("KN", agreed, found) : NULL;
}
