#include "py_support.h"

int to_layout(PyObject *fields, void *target) {
    LineLayout *l = target;
    ull shared, local;
    if (!PyArg_ParseTuple(fields, "ipippKK", &l->id_columns, &l->lineinfo, &l->immediates,
                          &l->values, &l->hopper, &shared, &local))
        return 0;
    l->shared_base = shared;
    l->local_base = local;
    if (l->id_columns >= 0 && l->id_columns < 16 && l->immediates >= 0 && l->immediates <= 2)
        return 1;
    PyErr_SetString(PyExc_ValueError, "no such layout");
    return 0;
}

bool set_grid(const ull grid[3], ull threads, ull max_blocks, uint64_t target[3]) {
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

bool append(PyObject *list, PyObject *item) {
    bool added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return added;
}

bool set_item(PyObject *dict, PyObject *key, PyObject *value) {
    bool added = key && value && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return added;
}

PyObject *id_or_none(uint64_t id) {
    return id == NO_ID ? Py_NewRef(Py_None) : PyLong_FromUnsignedLongLong(id);
}

PyObject *block_or_none(const uint64_t id[3]) {
    if (id[0] == NO_ID) return Py_NewRef(Py_None);
    return Py_BuildValue("(KKK)", (ull)id[0], (ull)id[1], (ull)id[2]);
}

void free_object(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

int add_type(PyObject *module, const char *name, int size, newfunc make, destructor release,
             PyMethodDef *methods) {
    PyType_Slot slots[] = {
        {Py_tp_new, make}, {Py_tp_dealloc, release}, {Py_tp_methods, methods}, {0}};
    PyObject *type = PyType_FromSpec(&(PyType_Spec){name, size, 0, Py_TPFLAGS_DEFAULT, slots});
    int failed = !type || PyModule_AddType(module, (PyTypeObject *)type);
    Py_XDECREF(type);
    return failed;
}
