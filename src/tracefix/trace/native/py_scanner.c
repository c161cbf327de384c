/* The Python type `Scanner`. */
#include "py_support.h"

#define ANOMALY_NAME(id, name) name,
static const char *const ANOMALY_NAMES[] = {ANOMALIES(ANOMALY_NAME)};

typedef struct {
    PyObject_HEAD
    Scanner scanner;
} ScannerObject;

static PyObject *scanner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    ScannerObject *self = (ScannerObject *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    Scanner *s = &self->scanner;
    ull grid[3], threads, line, offset;
    int every_warp, path;
    if (PyArg_ParseTuple(args, "O&(KKK)KKKpi", to_layout, &s->layout, grid, grid + 1, grid + 2,
                         &threads, &line, &offset, &every_warp, &path) &&
        set_grid(grid, threads, INT64_MAX, s->grid)) {
        s->threads = threads;
        s->line = line;
        s->offset = offset;
        s->every_warp = every_warp;
        s->path = (ScanPath)path;
        if (scanner_start(s)) return (PyObject *)self;
        PyErr_NoMemory();
    }
    Py_DECREF(self);
    return NULL;
}

static void scanner_dealloc(PyObject *self) {
    scanner_free(&((ScannerObject *)self)->scanner);
    free_object(self);
}

static PyObject *build_warp(const Warp *w, const Exit *exits) {
    PyObject *built = PyTuple_New((Py_ssize_t)w->exit_count);
    for (size_t i = 0; built && i < w->exit_count; i++) {
        const Exit *e = &exits[i];
        PyObject *item = Py_BuildValue("(KKKKII)", (ull)e->line, (ull)e->offset, (ull)e->end,
                                       (ull)e->ordinal, e->mask, e->after);
        if (!item || PyTuple_SetItem(built, (Py_ssize_t)i, item)) Py_CLEAR(built);
    }
    const uint64_t *c = w->block.cluster;
    PyObject *cluster = w->block.has_cluster
                            ? Py_BuildValue("(KKKKKKK)", (ull)c[0], (ull)c[1], (ull)c[2],
                                            (ull)c[3], (ull)c[4], (ull)c[5], (ull)c[6])
                            : Py_NewRef(Py_None);
    const Shape *last = w->last_shape;
    return Py_BuildValue("(NNKKKKKKKKKIIKs#NNNKNN)", block_or_none(w->block.id), id_or_none(w->id),
                         (ull)w->line, (ull)w->count_line, (ull)w->last_line,
                         (ull)w->offset, (ull)w->count_offset,
                         (ull)w->start, (ull)w->end, (ull)w->declared, (ull)w->found,
                         w->lanes, w->seen, (ull)w->last_pc,
                         last ? (const char *)last->opcode : "",
                         (Py_ssize_t)(last ? last->opcode_length : 0),
                         PyBool_FromLong(w->damaged), PyBool_FromLong(w->surplus), cluster,
                         (ull)w->block.offset, built, PyBool_FromLong(w->unusual));
}

static PyObject *take_warps(Scanner *s) {
    PyObject *list = s->out_of_memory ? PyErr_NoMemory() : PyList_New(0);
    const Exit *exits = s->exits_out.items;
    for (size_t i = 0; list && i < s->warps_out.count; i++) {
        const Warp *warp = (Warp *)s->warps_out.items + i;
        if (!append(list, build_warp(warp, exits))) Py_CLEAR(list);
        exits += warp->exit_count;
    }
    s->warps_out.count = s->exits_out.count = 0;
    return list;
}

static PyObject *scanner_feed_method(PyObject *self, PyObject *data) {
    Scanner *s = &((ScannerObject *)self)->scanner;
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    scanner_feed(s, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return take_warps(s);
}

#define PLACE(p) (ull)(p).line, (ull)(p).offset, block_or_none((p).block), id_or_none((p).warp)

static PyObject *build_anomalies(const Scanner *s) {
    PyObject *anomalies = PyDict_New();
    for (int kind = 1; anomalies && kind < ANOMALY_KIND_COUNT; kind++) {
        const Anomaly *m = &s->anomalies[kind];
        if (m->count && !set_item(anomalies, PyUnicode_FromString(ANOMALY_NAMES[kind]),
                                  Py_BuildValue("(KKNNKy#)", PLACE(m->place), (ull)m->count,
                                                m->token, (Py_ssize_t)m->token_length)))
            Py_CLEAR(anomalies);
    }
    return anomalies;
}

/* A folder has millions of these, so they go over as two strings of bytes each. */
static PyObject *build_shapes(const Scanner *s, ull *lines, ull *threads) {
    PyObject *shapes = PyDict_New();
    for (size_t i = 0; shapes && i < s->shapes.count; i++) {
        const Shape *shape = ((Shape **)s->shapes.items)[i];
        *lines += shape->lines;
        *threads += shape->threads;
        if (!set_item(
                shapes,
                PyBytes_FromStringAndSize((const char *)shape + offsetof(Shape, key),
                                          sizeof(ShapeKey) + shape->opcode_length),
                PyBytes_FromStringAndSize((const char *)shape, offsetof(Shape, next_in_bucket))))
            Py_CLEAR(shapes);
    }
    return shapes;
}

static PyObject *scanner_finish_method(PyObject *self, PyObject *more_blocks) {
    Scanner *s = &((ScannerObject *)self)->scanner;
    bool ends_in_block = scanner_finish(s, more_blocks == Py_True);
    ull lines = 0, threads = 0;
    PyObject *shapes = build_shapes(s, &lines, &threads);
    PyObject *span = s->lowest_block == NO_ID
                         ? Py_NewRef(Py_None)
                         : Py_BuildValue("(KK)", (ull)s->lowest_block, (ull)s->highest_block);
    return Py_BuildValue("(N(KKKKKKKKNNNN))", take_warps(s), (ull)s->line, (ull)s->offset,
                         (ull)s->blocks, (ull)s->filled_blocks, (ull)s->warps,
                         (ull)s->unfinished_warps, lines, threads, span,
                         PyBool_FromLong(ends_in_block), build_anomalies(s), shapes);
}

static PyMethodDef scanner_methods[] = {
    {"feed", scanner_feed_method, METH_O, NULL},
    {"finish", scanner_finish_method, METH_O, NULL},
    {0},
};

int add_scanner_type(PyObject *module) {
    return add_type(module, "tracefix.trace._scanner.Scanner", sizeof(ScannerObject), scanner_new,
                    scanner_dealloc, scanner_methods);
}
