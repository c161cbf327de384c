/* The Python type `Grouper`. */
#include "py_support.h"

#include <errno.h>

#include "grouper.h"

typedef struct {
    PyObject_HEAD
    bool busy;
    Grouper grouper;
} GrouperObject;

static PyObject *py_from_LineCount(const LineCount *lines) {
    return py_int_tuple((uint64_t[]){lines->count, lines->line}, 2);
}

static PyObject *py_from_AddressArray(const AddressArray *array) {
    const uint32_t *addresses = array->items;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < array->count; i++)
        if (!py_append(list, py_from_uint32_t(&addresses[i]))) Py_CLEAR(list);
    return list;
}

DEFINE_CONVERTER(RawTotals, RAW_TOTALS_FIELDS)

/* Raise the exception for an errno value, and return NULL. */
static PyObject *raise_errno(int error) {
    if (error == ENOMEM) return PyErr_NoMemory();
    errno = error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

/* Pass a tuple of addresses to `grouper_drop_waits_on`. Return false with an exception set. */
static bool drop_waits_on(Grouper *g, PyObject *addresses) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(addresses); i++) {
        uint32_t address = (uint32_t)PyLong_AsUnsignedLongMask(PyTuple_GetItem(addresses, i));
        if (!PyErr_Occurred() && !grouper_drop_waits_on(g, address)) PyErr_NoMemory();
        if (PyErr_Occurred()) return false;
    }
    return true;
}

static PyObject *grouper_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    GrouperConfig config;
    ull grid[3], threads, line, memory;
    Flag with_cluster, keep_prefix;
    PyObject *dropped;
    if (!PyArg_ParseTuple(args, "O&(KKK)KKpipKiO!", py_to_layout, &config.layout, grid, grid + 1,
                          grid + 2, &threads, &line, &with_cluster, &config.core_columns,
                          &keep_prefix, &memory, &config.spill_fd, &PyTuple_Type, &dropped))
        return NULL;
    ull warps_per_block = threads > 32 ? (threads - 1) / 32 + 1 : 1;
    if (!py_set_grid(grid, threads, MAX_RAW_WARPS / warps_per_block, config.grid)) return NULL;
    config.threads = threads;
    config.line = line;
    config.with_cluster = with_cluster;
    config.keep_prefix = keep_prefix;
    config.memory = memory;

    GrouperObject *self = (GrouperObject *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    grouper_start(&self->grouper, &config);
    if (!drop_waits_on(&self->grouper, dropped)) Py_CLEAR(self);
    return (PyObject *)self;
}

static void grouper_dealloc(PyObject *self) {
    grouper_free(&((GrouperObject *)self)->grouper);
    py_free_object(self);
}

static PyObject *feed(GrouperObject *self, PyObject *data) {
    Grouper *g = &self->grouper;
    Py_buffer view;
    if (g->sorter.is_reading_early) return py_runtime_error("finished blocks are still unread");
    if (g->sorter.run_count) return py_runtime_error("feed() was called after readinto()");
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    grouper_feed(g, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return g->sorter.error ? raise_errno(g->sorter.error) : Py_NewRef(Py_None);
}

static PyObject *totals(GrouperObject *self, PyObject *Py_UNUSED(nothing)) {
    Grouper *g = &self->grouper;
    const RawTotals *record = grouper_totals(g);
    return record ? py_from_RawTotals(record) : PyErr_NoMemory();
}

static PyObject *read_text(Grouper *g, PyObject *buffer, bool is_early) {
    Py_buffer view;
    size_t size;
    if (!g->config.memory) return py_runtime_error("reading needs a grouper with memory");
    if (g->sorter.run_count && g->sorter.is_reading_early != is_early)
        return py_runtime_error("readinto() and read_finished_into() were interleaved");
    if (PyObject_GetBuffer(buffer, &view, PyBUF_WRITABLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    size = is_early ? grouper_read_finished(g, view.buf, (size_t)view.len)
                    : sorter_read(&g->sorter, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return g->sorter.error ? raise_errno(g->sorter.error) : PyLong_FromSize_t(size);
}

static PyObject *readinto(GrouperObject *self, PyObject *buffer) {
    return read_text(&self->grouper, buffer, false);
}

static PyObject *read_finished_into(GrouperObject *self, PyObject *buffer) {
    return read_text(&self->grouper, buffer, true);
}

static PyObject *has_finished_block(GrouperObject *self, PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(grouper_has_finished_block(&self->grouper));
}

static PyObject *has_late_line(GrouperObject *self, PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(self->grouper.has_late_line);
}

DEFINE_EXCLUSIVE_METHOD(GrouperObject, feed)
DEFINE_EXCLUSIVE_METHOD(GrouperObject, totals)
DEFINE_EXCLUSIVE_METHOD(GrouperObject, readinto)
DEFINE_EXCLUSIVE_METHOD(GrouperObject, read_finished_into)
DEFINE_EXCLUSIVE_METHOD(GrouperObject, has_finished_block)
DEFINE_EXCLUSIVE_METHOD(GrouperObject, has_late_line)

bool py_add_grouper(PyObject *module) {
    static PyMethodDef methods[] = {
        {"feed", feed_method, METH_O, NULL},
        {"totals", totals_method, METH_NOARGS, NULL},
        {"readinto", readinto_method, METH_O, NULL},
        {"read_finished_into", read_finished_into_method, METH_O, NULL},
        {"has_finished_block", has_finished_block_method, METH_NOARGS, NULL},
        {"has_late_line", has_late_line_method, METH_NOARGS, NULL},
        {0},
    };
    return py_add_type(module, "tracefix.trace._scanner.Grouper", sizeof(GrouperObject),
                       grouper_new, grouper_dealloc, methods);
}
