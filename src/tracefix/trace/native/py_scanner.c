/* The Python type `Scanner`. */
#include "py_support.h"

#include "scanner.h"

typedef struct {
    PyObject_HEAD
    bool busy, finished;
    Scanner scanner;
} ScannerObject;

static PyObject *py_from_BlockSpan(const BlockSpan *span) {
    if (span->lowest == NO_ID) return Py_NewRef(Py_None);
    return py_int_tuple((uint64_t[]){span->lowest, span->highest}, 2);
}

static PyObject *py_from_Token(const Token *token) {
    return PyBytes_FromStringAndSize((const char *)token->bytes, (Py_ssize_t)token->length);
}

DEFINE_CONVERTER(Place, PLACE_FIELDS)
DEFINE_CONVERTER(Anomaly, ANOMALY_FIELDS)

static PyObject *py_from_OptionalPlace(const OptionalPlace *place) {
    return place->line == NO_ID ? Py_NewRef(Py_None) : py_from_Place(place);
}

DEFINE_CONVERTER(BodyTotals, BODY_TOTALS_FIELDS)

#define ANOMALY_NAME(constant, name) [constant] = name,
static const char *const ANOMALY_NAMES[] = {ANOMALIES(ANOMALY_NAME)};

/* Return a dict of the anomalies that occurred, by name. */
static PyObject *build_anomalies(const Scanner *s) {
    PyObject *anomalies = PyDict_New();
    for (int kind = ANOMALY_NONE + 1; anomalies && kind < ANOMALY_KIND_COUNT; kind++) {
        const Anomaly *anomaly = &s->anomalies[kind];
        if (anomaly->times && !py_set_item(anomalies, PyUnicode_FromString(ANOMALY_NAMES[kind]),
                                           py_from_Anomaly(anomaly)))
            Py_CLEAR(anomalies);
    }
    return anomalies;
}

bool py_to_scanner_config(PyObject *args, ScannerConfig *config) {
    ull grid[3], threads, line, offset, code_hash = 0;
    int every_warp, path;
    if (!PyArg_ParseTuple(args, "O&(KKK)KKKpi|K", py_to_layout, &config->layout, grid, grid + 1,
                          grid + 2, &threads, &line, &offset, &every_warp, &path, &code_hash) ||
        !py_set_grid(grid, threads, INT64_MAX, config->grid))
        return false;
    config->threads = threads;
    config->line = line;
    config->offset = offset;
    config->every_warp = every_warp;
    config->path = (ScanPath)path;
    config->code_hash = code_hash;
    return true;
}

static PyObject *scanner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    ScannerConfig config;
    if (!py_to_scanner_config(args, &config)) return NULL;
    ScannerObject *self = (ScannerObject *)PyType_GenericAlloc(type, 0);
    if (self && !scanner_start(&self->scanner, &config)) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    return (PyObject *)self;
}

static void scanner_dealloc(PyObject *self) {
    scanner_free(&((ScannerObject *)self)->scanner);
    py_free_object(self);
}

static PyObject *feed(ScannerObject *self, PyObject *data) {
    Scanner *s = &self->scanner;
    Py_buffer view;
    if (self->finished) return py_runtime_error("feed() was called after finish()");
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    scanner_feed(s, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    return py_take_warps(s);
}

PyObject *py_finish_scan(Scanner *s, bool *finished, bool more_blocks) {
    if (*finished) return py_runtime_error("finish() was called twice");
    *finished = true;
    scanner_finish(s, more_blocks);
    PyObject *warps = py_take_warps(s);
    if (!warps) return NULL;
    PyObject *items[] = {warps, py_from_BodyTotals(&s->totals), build_anomalies(s),
                         py_pack_shapes(&s->shapes), py_from_pc_table(&s->pcs)};
    return py_tuple(items, LENGTH(items));
}

static PyObject *finish(ScannerObject *self, PyObject *more_blocks) {
    return py_finish_scan(&self->scanner, &self->finished, more_blocks == Py_True);
}

DEFINE_EXCLUSIVE_METHOD(ScannerObject, feed)
DEFINE_EXCLUSIVE_METHOD(ScannerObject, finish)

bool py_add_scanner(PyObject *module) {
    static PyMethodDef methods[] = {
        {"feed", feed_method, METH_O, NULL},
        {"finish", finish_method, METH_O, NULL},
        {0},
    };
    return py_add_warp_batch(module) &&
           py_add_type(module, "tracefix.trace._scanner.Scanner", sizeof(ScannerObject),
                       scanner_new, scanner_dealloc, methods);
}
