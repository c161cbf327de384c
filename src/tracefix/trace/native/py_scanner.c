/* The Python type `Scanner`. */
#include "py_support.h"

#define MARK_NAME(id, name) name,
static const char *const MARK_NAMES[] = {MARKS(MARK_NAME)};

typedef struct {
    PyObject_HEAD
    Scanner scanner;
} ScannerObject;

static PyObject *scanner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    ScannerObject *self = (ScannerObject *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    Scanner *s = &self->scanner;
    Wide grid[3], threads, line, offset;
    int every_warp, path;
    if (PyArg_ParseTuple(args, "O&(KKK)KKKpi", to_layout, &s->layout, grid, grid + 1, grid + 2,
                         &threads, &line, &offset, &every_warp, &path) &&
        set_size(grid, threads, INT64_MAX, s->grid)) {
        s->threads = threads;
        s->line = line;
        s->offset = offset;
        s->every_warp = every_warp;
        s->path = (Path)path;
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
        PyObject *item = Py_BuildValue("(KKKKII)", (Wide)e->line, (Wide)e->offset, (Wide)e->end,
                                       (Wide)e->ordinal, e->mask, e->after);
        if (!item || PyTuple_SetItem(built, (Py_ssize_t)i, item)) Py_CLEAR(built);
    }
    const uint64_t *c = w->block.cluster;
    PyObject *cluster = w->block.has_cluster
                            ? Py_BuildValue("(KKKKKKK)", (Wide)c[0], (Wide)c[1], (Wide)c[2],
                                            (Wide)c[3], (Wide)c[4], (Wide)c[5], (Wide)c[6])
                            : Py_NewRef(Py_None);
    const Shape *last = w->last_shape;
    return Py_BuildValue("(NNKKKKKKKKKIIKs#NNNKNN)", block_or_none(w->block.id), id_or_none(w->id),
                         (Wide)w->line, (Wide)w->count_line, (Wide)w->last_line,
                         (Wide)w->offset, (Wide)w->count_start,
                         (Wide)w->count_end, (Wide)w->end, (Wide)w->declared, (Wide)w->found,
                         w->lanes, w->seen, (Wide)w->last_pc,
                         last ? (const char *)last->opcode : "",
                         (Py_ssize_t)(last ? last->opcode_length : 0),
                         PyBool_FromLong(w->damaged), PyBool_FromLong(w->surplus), cluster,
                         (Wide)w->block.offset, built, PyBool_FromLong(w->unusual));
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

#define PLACE(p) (Wide)(p).line, (Wide)(p).offset, block_or_none((p).block), id_or_none((p).warp)

static PyObject *build_marks(const Scanner *s) {
    PyObject *marks = PyDict_New();
    for (int kind = 1; marks && kind < MARK_KINDS; kind++) {
        const Mark *m = &s->marks[kind];
        if (m->count && !set_item(marks, PyUnicode_FromString(MARK_NAMES[kind]),
                                  Py_BuildValue("(KKNNKy#)", PLACE(m->place), (Wide)m->count,
                                                m->token, (Py_ssize_t)m->token_length)))
            Py_CLEAR(marks);
    }
    return marks;
}

/* A folder has millions of these, so they go over as two strings of bytes each. */
static PyObject *build_shapes(const Scanner *s, Wide *lines, Wide *threads) {
    PyObject *shapes = PyDict_New();
    for (size_t i = 0; shapes && i < s->shapes.count; i++) {
        const Shape *shape = ((Shape **)s->shapes.items)[i];
        *lines += shape->lines;
        *threads += shape->threads;
        if (!set_item(shapes,
                      PyBytes_FromStringAndSize((const char *)shape + offsetof(Shape, facts),
                                                sizeof(Facts) + shape->opcode_length),
                      PyBytes_FromStringAndSize((const char *)shape, offsetof(Shape, same_hash))))
            Py_CLEAR(shapes);
    }
    return shapes;
}

static PyObject *scanner_finish_method(PyObject *self, PyObject *more_blocks) {
    Scanner *s = &((ScannerObject *)self)->scanner;
    bool ends_in_block = scanner_finish(s, more_blocks == Py_True);
    Wide lines = 0, threads = 0;
    PyObject *shapes = build_shapes(s, &lines, &threads);
    PyObject *span = s->lowest_block == NO_ID
                         ? Py_NewRef(Py_None)
                         : Py_BuildValue("(KK)", (Wide)s->lowest_block, (Wide)s->highest_block);
    return Py_BuildValue("(N(KKKKKKKKNNNN))", take_warps(s), (Wide)s->line, (Wide)s->offset,
                         (Wide)s->blocks, (Wide)s->filled_blocks, (Wide)s->warps,
                         (Wide)s->unfinished_warps, lines, threads, span,
                         PyBool_FromLong(ends_in_block), build_marks(s), shapes);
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
