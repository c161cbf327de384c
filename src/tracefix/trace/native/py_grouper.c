/* The Python type `Grouper`. */
#include "py_support.h"

#include "grouper.h"

typedef struct {
    PyObject_HEAD
    Grouper grouper;
} GrouperObject;

static bool drop_waits_on(Grouper *g, PyObject *addresses) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(addresses); i++) {
        uint32_t address = (uint32_t)PyLong_AsUnsignedLongMask(PyTuple_GetItem(addresses, i));
        uint64_t *uses = table_get(&g->mbarriers, address);
        if (!uses) return false;
        *uses = MBARRIER_DROP_WAITS;
    }
    return true;
}

static PyObject *grouper_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    GrouperObject *self = (GrouperObject *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    Grouper *g = &self->grouper;
    ull grid[3], threads, line, memory;
    PyObject *dropped;
    if (PyArg_ParseTuple(args, "O&(KKK)KKpipKiO!", to_layout, &g->layout, grid, grid + 1, grid + 2,
                         &threads, &line, &g->sorter.with_cluster, &g->core_columns,
                         &g->keep_prefix, &memory, &g->sorter.spill_fd, &PyTuple_Type, &dropped) &&
        set_grid(grid, threads, MAX_RAW_WARPS / (threads > 32 ? (threads - 1) / 32 + 1 : 1),
                 g->sorter.grid)) {
        g->threads = threads;
        g->line = line;
        g->sorting = memory > 0;
        g->sorter.memory = memory;
        if (!grouper_start(g) || !drop_waits_on(g, dropped)) PyErr_NoMemory();
        if (!PyErr_Occurred()) return (PyObject *)self;
    }
    Py_DECREF(self);
    return NULL;
}

static void grouper_dealloc(PyObject *self) {
    grouper_free(&((GrouperObject *)self)->grouper);
    free_object(self);
}

static PyObject *raise_errno(int error) {
    errno = error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *grouper_feed_method(PyObject *self, PyObject *data) {
    Grouper *g = &((GrouperObject *)self)->grouper;
    Py_buffer view;
    if (g->sorter.run_count) return raise_errno(EINVAL);
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    grouper_feed(g, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return g->sorter.error ? raise_errno(g->sorter.error) : Py_NewRef(Py_None);
}

static PyObject *grouper_totals_method(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    Grouper *g = &((GrouperObject *)self)->grouper;
    PyObject *orphans = PyList_New(0);
    for (size_t i = 0; orphans && !g->arrivals_unknown && i < g->mbarriers.capacity; i++) {
        uint64_t *slot = table_slot(&g->mbarriers, i);
        if (slot[1] == MBARRIER_AWAITED && !append(orphans, PyLong_FromUnsignedLongLong(*slot - 1)))
            Py_CLEAR(orphans);
    }
    return Py_BuildValue("(KKKKN(KK)(KK)NKKK)", (ull)g->line, (ull)g->lines, (ull)g->started,
                         (ull)g->finished, PyBool_FromLong(g->partial.length > 0),
                         (ull)g->unreadable.count, (ull)g->unreadable.line,
                         (ull)g->out_of_range.count, (ull)g->out_of_range.line, orphans,
                         (ull)g->lines_digest, (ull)g->optional_lines, (ull)g->comments);
}

static PyObject *grouper_readinto(PyObject *self, PyObject *buffer) {
    Grouper *g = &((GrouperObject *)self)->grouper;
    Py_buffer view;
    size_t size;
    if (!g->sorting) return raise_errno(EINVAL);
    if (PyObject_GetBuffer(buffer, &view, PyBUF_WRITABLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    size = sorter_read(&g->sorter, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return g->sorter.error ? raise_errno(g->sorter.error) : PyLong_FromSize_t(size);
}

static PyMethodDef grouper_methods[] = {
    {"feed", grouper_feed_method, METH_O, NULL},
    {"survey", grouper_totals_method, METH_NOARGS, NULL},
    {"readinto", grouper_readinto, METH_O, NULL},
    {0},
};

int add_grouper_type(PyObject *module) {
    return add_type(module, "tracefix.trace._scanner.Grouper", sizeof(GrouperObject), grouper_new,
                    grouper_dealloc, grouper_methods);
}
