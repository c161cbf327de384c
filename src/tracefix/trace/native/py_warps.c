/* The Python type `WarpBatch`: the warps that ended in one buffer. They stay in C until Python asks
   for one, so a kernel with the same fault in a million warps costs it little more than one. */
#include "py_support.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    PyObject_HEAD
    size_t count;
    Warp *warps; /* One allocation: the warps, then their EXITs, then their opcodes. */
} WarpBatch;

static PyObject *batch_type;

static PyObject *py_from_Cluster(const Cluster *cluster) {
    return cluster->present ? py_int_tuple(cluster->values, CLUSTER_COLUMNS) : Py_NewRef(Py_None);
}

DEFINE_CONVERTER(Exit, EXIT_FIELDS)

static PyObject *py_from_ExitList(const ExitList *exits) {
    PyObject *items[MAX_EXITS];
    for (size_t i = 0; i < exits->count; i++) items[i] = py_from_Exit(&exits->items[i]);
    return exits->count ? py_tuple(items, exits->count) : PyTuple_New(0);
}

DEFINE_CONVERTER(Warp, WARP_FIELDS)

static size_t opcode_size(const Warp *warp) {
    return warp->last_opcode ? strlen(warp->last_opcode) + 1 : 0;
}

/* Return a copy of the warps that does not point into the scanner, or NULL if memory ran out. */
static Warp *copy_warps(const Warp *warps, size_t count) {
    size_t exit_count = 0, opcode_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        exit_count += warps[i].exits.count;
        opcode_bytes += opcode_size(&warps[i]);
    }
    Warp *copies = malloc(count * sizeof(Warp) + exit_count * sizeof(Exit) + opcode_bytes);
    if (!copies) return NULL;
    Exit *exits = (Exit *)(copies + count);
    char *opcodes = (char *)(exits + exit_count);
    for (size_t i = 0; i < count; i++) {
        const Warp *warp = &warps[i];
        size_t size = opcode_size(warp);
        copies[i] = *warp;
        copies[i].exits.items = exits;
        for (size_t j = 0; j < warp->exits.count; j++) *exits++ = warp->exits.items[j];
        if (size) copies[i].last_opcode = memcpy(opcodes, warp->last_opcode, size);
        opcodes += size;
    }
    return copies;
}

PyObject *py_take_warps(Scanner *s) {
    if (s->out_of_memory) return PyErr_NoMemory();
    WarpBatch *batch = (WarpBatch *)PyType_GenericAlloc((PyTypeObject *)batch_type, 0);
    if (!batch) return NULL;
    const Warp *warps = scanner_take_warps(s, &batch->count);
    if (batch->count && !(batch->warps = copy_warps(warps, batch->count))) {
        Py_DECREF(batch);
        return PyErr_NoMemory();
    }
    return (PyObject *)batch;
}

static void batch_dealloc(PyObject *self) {
    free(((WarpBatch *)self)->warps);
    py_free_object(self);
}

static Py_ssize_t batch_length(PyObject *self) { return (Py_ssize_t)((WarpBatch *)self)->count; }

/* Return the warp at an index, or raise IndexError. */
static const Warp *warp_at(PyObject *self, Py_ssize_t index) {
    if (index >= 0 && index < batch_length(self)) return &((WarpBatch *)self)->warps[index];
    PyErr_SetString(PyExc_IndexError, "the batch has no such warp");
    return NULL;
}

static PyObject *batch_item(PyObject *self, Py_ssize_t index) {
    const Warp *warp = warp_at(self, index);
    return warp ? py_from_Warp(warp) : NULL;
}

/* All that a warp's summary says, except where the warp is. */
typedef struct {
    size_t count;
    uint64_t words[6 + 2 * MAX_EXITS + MAX_OPCODE / 8 + 1];
} Signature;

static void write_signature(const Warp *warp, Signature *signature) {
    uint64_t *word = signature->words;
    *word++ = warp->declared;
    *word++ = warp->found;
    *word++ = (uint64_t)warp->lanes << 32 | warp->seen;
    *word++ = warp->last_pc;
    *word++ = warp->damaged | warp->surplus << 1 | warp->unusual << 2;
    *word++ = warp->exits.count;
    for (size_t i = 0; i < warp->exits.count; i++) {
        const Exit *exit = &warp->exits.items[i];
        *word++ = exit->ordinal;
        *word++ = (uint64_t)exit->mask << 32 | exit->after;
    }
    size_t size = opcode_size(warp);
    if (size) {
        word[(size - 1) / 8] = 0;
        memcpy(word, warp->last_opcode, size);
    }
    signature->count = (size_t)(word - signature->words) + (size + 7) / 8;
}

static PyObject *signatures(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    const WarpBatch *batch = (WarpBatch *)self;
    PyObject *list = PyList_New((Py_ssize_t)batch->count), *previous = NULL;
    for (size_t i = 0; list && i < batch->count; i++) {
        Signature signature;
        write_signature(&batch->warps[i], &signature);
        Py_ssize_t size = (Py_ssize_t)(signature.count * sizeof(uint64_t));
        /* Neighbours are usually alike, and a shared object is hashed only once. */
        if (previous && PyBytes_Size(previous) == size &&
            memcmp(PyBytes_AsString(previous), signature.words, (size_t)size) == 0)
            Py_INCREF(previous);
        else
            previous = PyBytes_FromStringAndSize((const char *)signature.words, size);
        if (!previous || PyList_SetItem(list, (Py_ssize_t)i, previous)) Py_CLEAR(list);
    }
    return list;
}

/* Append a MaskedLine for each pair of an EXIT's index and its new mask in the list `masks`. */
static bool add_masked_lines(Array *lines, const Warp *warp, PyObject *masks) {
    for (Py_ssize_t i = 0; i < PyList_Size(masks); i++) {
        PyObject *pair = PyList_GetItem(masks, i);
        ull position, mask;
        if (!PyArg_ParseTuple(pair, "KK", &position, &mask)) return false;
        if (position >= warp->exits.count) return py_runtime_error("the warp has no such EXIT");
        MaskedLine *line = array_extend(lines, 1, sizeof *line);
        if (!line) return PyErr_NoMemory();
        const Exit *exit = &warp->exits.items[position];
        *line = (MaskedLine){exit->offset, exit->end, mask};
    }
    return true;
}

static PyObject *masked_lines(PyObject *self, PyObject *args) {
    PyObject *fixes, *first_action = NULL, *result = NULL;
    Py_ssize_t first, index;
    if (!PyArg_ParseTuple(args, "O!n", &PyList_Type, &fixes, &first) || !warp_at(self, first))
        return NULL;
    Array lines = {0};
    for (index = first; index < batch_length(self); index++) {
        const Warp *warp = warp_at(self, index);
        PyObject *fix = PyList_GetItem(fixes, index), *masks, *action;
        if (!fix || fix == Py_None || warp->exits.is_inexact ||
            !PyArg_ParseTuple(fix, "O!O", &PyList_Type, &masks, &action))
            break;
        if (!first_action) first_action = action;
        if (action != first_action || !add_masked_lines(&lines, warp, masks)) break;
    }
    if (!PyErr_Occurred())
        result = Py_BuildValue("y#n", lines.count ? lines.items : "",
                               (Py_ssize_t)(lines.count * sizeof(MaskedLine)), index - first);
    free(lines.items);
    return result;
}

bool py_add_warp_batch(PyObject *module) {
    static PyMethodDef methods[] = {
        {"signatures", signatures, METH_NOARGS, NULL},
        {"masked_lines", masked_lines, METH_VARARGS, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_dealloc, batch_dealloc},
        {Py_tp_methods, methods},
        {Py_sq_length, batch_length},
        {Py_sq_item, batch_item},
        {0},
    };
    PyType_Spec spec = {"tracefix.trace._scanner.WarpBatch", sizeof(WarpBatch), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    batch_type = PyType_FromSpec(&spec);
    return batch_type && PyModule_AddType(module, (PyTypeObject *)batch_type) == 0;
}
