/* Helpers for the files that face Python. See py_support.h. */
#include "py_support.h"

#include "scanner.h"

PyObject *py_tuple(PyObject *const *items, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        if (!tuple) Py_XDECREF(items[i]);
        else if (!items[i] || PyTuple_SetItem(tuple, (Py_ssize_t)i, items[i])) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *py_int_tuple(const uint64_t *values, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = py_from_uint64_t(&values[i]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item)) Py_CLEAR(tuple);
    }
    return tuple;
}

bool py_append(PyObject *list, PyObject *item) {
    bool added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return added;
}

bool py_set_item(PyObject *dict, PyObject *key, PyObject *value) {
    bool added = key && value && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return added;
}

#define ARGUMENT_CODE_int "i"
#define ARGUMENT_CODE_Flag "p"
#define ARGUMENT_CODE_ull "K"
#define ARGUMENT_CODE(type, name) ARGUMENT_CODE_##type
#define ARGUMENT_TARGET(type, name) , &layout->name

int py_to_layout(PyObject *fields, void *target) {
    LineLayout *layout = target;
    const char *format = LINE_LAYOUT_FIELDS(ARGUMENT_CODE);
    if (!PyArg_ParseTuple(fields, format LINE_LAYOUT_FIELDS(ARGUMENT_TARGET))) return 0;
    if (layout->id_columns >= 0 && layout->id_columns < 16 && layout->immediates >= 0 &&
        layout->immediates <= 2)
        return 1;
    PyErr_SetString(PyExc_ValueError, "no such layout");
    return 0;
}

bool py_set_grid(const ull grid[3], ull threads, ull max_blocks, uint64_t target[3]) {
    ull blocks = 1;
    bool fits = threads > 0 && threads <= MAX_BLOCK_THREADS;
    for (int i = 0; i < 3; i++) {
        fits &= !__builtin_mul_overflow(blocks, grid[i], &blocks);
        target[i] = grid[i];
    }
    if (fits && blocks > 0 && blocks <= max_blocks) return true;
    PyErr_SetString(PyExc_ValueError, "grid or block out of range");
    return false;
}

PyObject *py_runtime_error(const char *message) {
    PyErr_SetString(PyExc_RuntimeError, message);
    return NULL;
}

bool py_enter(bool *busy) {
    if (*busy) {
        py_runtime_error("this object is in use by another call");
        return false;
    }
    *busy = true;
    return true;
}

void py_free_object(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

bool py_add_type(PyObject *module, const char *name, int size, newfunc make, destructor release,
                 PyMethodDef *methods) {
    PyType_Slot slots[] = {
        {Py_tp_new, make}, {Py_tp_dealloc, release}, {Py_tp_methods, methods}, {0}};
    PyObject *type = PyType_FromSpec(&(PyType_Spec){name, size, 0, Py_TPFLAGS_DEFAULT, slots});
    bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added;
}
