/* The Python face of the compiled code. `_scanner.pyi` has the types. */
#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <string.h>

#include "grouper.h"
#include "scanner.h"

typedef unsigned long long Wide;

#define MARK_NAME(id, name) name,
static const char *const MARK_NAMES[] = {MARKS(MARK_NAME)};

static int to_layout(PyObject *fields, void *target) {
    Layout *l = target;
    Wide shared, local;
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

static bool set_size(const Wide grid[3], Wide threads, Wide most_blocks, uint64_t target[3]) {
    Wide blocks = 1;
    bool fits = threads > 0 && threads <= MAX_BLOCK_THREADS;
    for (int i = 0; i < 3; i++) {
        fits &= !__builtin_mul_overflow(blocks, grid[i], &blocks);
        target[i] = grid[i];
    }
    if (fits && blocks > 0 && blocks <= most_blocks) return true;
    PyErr_SetString(PyExc_ValueError, "grid or block out of range");
    return false;
}

static bool append(PyObject *list, PyObject *item) {
    bool added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return added;
}

static bool set_item(PyObject *dict, PyObject *key, PyObject *value) {
    bool added = key && value && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return added;
}

static PyObject *id_or_none(uint64_t id) {
    return id == NO_ID ? Py_NewRef(Py_None) : PyLong_FromUnsignedLongLong(id);
}

static PyObject *block_or_none(const uint64_t id[3]) {
    if (id[0] == NO_ID) return Py_NewRef(Py_None);
    return Py_BuildValue("(KKK)", (Wide)id[0], (Wide)id[1], (Wide)id[2]);
}

static void free_object(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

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
    Wide grid[3], threads, line, memory;
    PyObject *dropped;
    if (PyArg_ParseTuple(args, "O&(KKK)KKpipKiO!", to_layout, &g->layout, grid, grid + 1, grid + 2,
                         &threads, &line, &g->sorter.with_cluster, &g->core_columns,
                         &g->keep_prefix, &memory, &g->sorter.spill_fd, &PyTuple_Type, &dropped) &&
        set_size(grid, threads, MAX_RAW_WARPS / (threads > 32 ? (threads - 1) / 32 + 1 : 1),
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

static PyObject *grouper_survey(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    Grouper *g = &((GrouperObject *)self)->grouper;
    PyObject *orphans = PyList_New(0);
    for (size_t i = 0; orphans && !g->arrivals_unknown && i < g->mbarriers.capacity; i++) {
        uint64_t *slot = table_slot(&g->mbarriers, i);
        if (slot[1] == MBARRIER_AWAITED && !append(orphans, PyLong_FromUnsignedLongLong(*slot - 1)))
            Py_CLEAR(orphans);
    }
    return Py_BuildValue("(KKKKN(KK)(KK)NKKK)", (Wide)g->line, (Wide)g->lines, (Wide)g->started,
                         (Wide)g->finished, PyBool_FromLong(g->carry.length > 0),
                         (Wide)g->unreadable.count, (Wide)g->unreadable.line,
                         (Wide)g->out_of_range.count, (Wide)g->out_of_range.line, orphans,
                         (Wide)g->lines_digest, (Wide)g->optional_lines, (Wide)g->comments);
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

/* The key of a line's shape, as `build_shapes` makes it, less what depends on earlier lines. */
static PyObject *line_shape_function(PyObject *Py_UNUSED(module), PyObject *args) {
    Layout layout;
    Line line;
    const uint8_t *text;
    Py_ssize_t length;
    char key[sizeof(Facts) + MAX_OPCODE];
    if (!PyArg_ParseTuple(args, "O&y#", to_layout, &layout, &text, &length)) return NULL;
    if (length > MAX_LINE || parse_line(&layout, text, text + length, &line)) {
        PyErr_SetString(PyExc_ValueError, "the line is not an instruction");
        return NULL;
    }
    memcpy(key, &line.facts, sizeof(Facts));
    memcpy(key + sizeof(Facts), line.opcode, line.opcode_length);
    return PyBytes_FromStringAndSize(key, (Py_ssize_t)(sizeof(Facts) + line.opcode_length));
}

static PyObject *parse_line_function(PyObject *Py_UNUSED(module), PyObject *args) {
    Layout layout;
    Line line;
    const uint8_t *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "O&y#", to_layout, &layout, &text, &length)) return NULL;
    /* The macro that returns None takes no reference under 3.12's headers, and 3.11 needs one. */
    if (length > MAX_LINE || parse_line(&layout, text, text + length, &line))
        return Py_NewRef(Py_None);
    return Py_BuildValue("(KIs#innnn)", (Wide)line.pc, line.mask, line.opcode,
                         (Py_ssize_t)line.opcode_length, line.facts.mode, line.mask_at - text,
                         line.opcode - text, line.addresses_at - text, line.tail_at - text);
}

static PyMethodDef scanner_methods[] = {
    {"feed", scanner_feed_method, METH_O, NULL},
    {"finish", scanner_finish_method, METH_O, NULL},
    {0},
};
static PyMethodDef grouper_methods[] = {
    {"feed", grouper_feed_method, METH_O, NULL},
    {"survey", grouper_survey, METH_NOARGS, NULL},
    {"readinto", grouper_readinto, METH_O, NULL},
    {0},
};
static PyMethodDef functions[] = {
    {"parse_line", parse_line_function, METH_VARARGS, NULL},
    {"line_shape", line_shape_function, METH_VARARGS, NULL},
    {0},
};

static int add_type(PyObject *module, const char *name, int size, newfunc make, destructor release,
                    PyMethodDef *methods) {
    PyType_Slot slots[] = {
        {Py_tp_new, make}, {Py_tp_dealloc, release}, {Py_tp_methods, methods}, {0}};
    PyObject *type = PyType_FromSpec(&(PyType_Spec){name, size, 0, Py_TPFLAGS_DEFAULT, slots});
    int failed = !type || PyModule_AddType(module, (PyTypeObject *)type);
    Py_XDECREF(type);
    return failed;
}

PyMODINIT_FUNC PyInit__scanner(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scanner", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (add_type(module, "tracefix.trace._scanner.Scanner", sizeof(ScannerObject), scanner_new,
                  scanner_dealloc, scanner_methods) ||
         add_type(module, "tracefix.trace._scanner.Grouper", sizeof(GrouperObject), grouper_new,
                  grouper_dealloc, grouper_methods) ||
         PyModule_AddIntMacro(module, MAX_LINE) || PyModule_AddIntMacro(module, MAX_SHAPES) ||
         PyModule_AddIntMacro(module, MAX_BLOCK_THREADS) ||
         PyModule_AddObjectRef(module, "HAS_VECTOR_PATH",
                               vector_path_available() ? Py_True : Py_False)))
        Py_CLEAR(module);
    return module;
}
