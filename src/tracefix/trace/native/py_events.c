/* The Python type `EventScanner`, and the function `replay`. */
#include "py_support.h"

#include <stdlib.h>

#include "events.h"
#include "replay.h"

typedef struct {
    PyObject_HEAD
    bool busy;
    EventScanner scanner;
} EventScannerObject;

DEFINE_CONVERTER(EventBlock, EVENT_BLOCK_FIELDS)
DEFINE_CONVERTER(ReplayStall, REPLAY_STALL_FIELDS)

/* Return `count` items of an array as bytes, from the item at `first` on. */
static PyObject *bytes_of(const Array *array, size_t first, size_t count, size_t item_size) {
    const char *start = count ? (const char *)array->items + first * item_size : "";
    return PyBytes_FromStringAndSize(start, (Py_ssize_t)(count * item_size));
}

/* Return a list of the finished blocks, each with its events and their places. */
static PyObject *take_blocks(EventScanner *s) {
    const EventBlock *blocks = s->blocks.items;
    PyObject *list = PyList_New(0);
    for (size_t i = 0, first = 0; list && i < s->blocks.count; first += blocks[i++].event_count) {
        size_t count = blocks[i].event_count;
        PyObject *items[] = {
            py_from_EventBlock(&blocks[i]),
            bytes_of(&s->events, first, count, sizeof(Event)),
            bytes_of(&s->places, first, s->config.with_places ? count : 0, sizeof(EventPlace)),
        };
        if (!py_append(list, py_tuple(items, LENGTH(items)))) Py_CLEAR(list);
    }
    event_scanner_drop_blocks(s);
    return list;
}

static PyObject *event_scanner_new(PyTypeObject *type, PyObject *args,
                                   PyObject *Py_UNUSED(keywords)) {
    EventScannerConfig config;
    ull line, offset, max_events;
    int with_barriers, with_places;
    if (!PyArg_ParseTuple(args, "O&KKKpp", py_to_layout, &config.layout, &line, &offset,
                          &max_events, &with_barriers, &with_places))
        return NULL;
    config.line = line;
    config.offset = offset;
    config.max_events = max_events;
    config.with_barriers = with_barriers;
    config.with_places = with_places;

    EventScannerObject *self = (EventScannerObject *)PyType_GenericAlloc(type, 0);
    if (self) event_scanner_start(&self->scanner, &config);
    return (PyObject *)self;
}

static void event_scanner_dealloc(PyObject *self) {
    event_scanner_free(&((EventScannerObject *)self)->scanner);
    py_free_object(self);
}

static PyObject *feed(EventScannerObject *self, PyObject *data) {
    EventScanner *s = &self->scanner;
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    event_scanner_feed(s, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    if (s->out_of_memory) return PyErr_NoMemory();
    PyObject *blocks = take_blocks(s);
    if (!blocks) return NULL;
    PyObject *items[] = {blocks, py_from_bool(&s->too_many_events)};
    return py_tuple(items, LENGTH(items));
}

DEFINE_EXCLUSIVE_METHOD(EventScannerObject, feed)

static PyObject *replay(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *packed;
    ull turn;
    int in_reverse;
    if (!PyArg_ParseTuple(args, "SKp", &packed, &turn, &in_reverse)) return NULL;
    /* The text of a bytes object is aligned for any integer. */
    const Event *events = (const Event *)PyBytes_AsString(packed);
    size_t size = (size_t)PyBytes_Size(packed), count = size / sizeof(Event);
    if (!turn || size % sizeof(Event) || !are_whole_blocks(events, count)) {
        PyErr_SetString(PyExc_ValueError, "a replay needs whole thread blocks, and a turn above 0");
        return NULL;
    }
    Array stalls = {0};
    bool has_memory = replay_cluster(events, count, (Schedule){turn, in_reverse}, &stalls);
    PyObject *list = has_memory ? PyList_New(0) : PyErr_NoMemory();
    for (size_t i = 0; list && i < stalls.count; i++)
        if (!py_append(list, py_from_ReplayStall((ReplayStall *)stalls.items + i))) Py_CLEAR(list);
    free(stalls.items);
    return list;
}

bool py_add_events(PyObject *module) {
    static PyMethodDef methods[] = {{"feed", feed_method, METH_O, NULL}, {0}};
    static PyMethodDef functions[] = {{"replay", replay, METH_VARARGS, NULL}, {0}};
    return py_add_type(module, "tracefix.trace._scanner.EventScanner", sizeof(EventScannerObject),
                       event_scanner_new, event_scanner_dealloc, methods) &&
           PyModule_AddFunctions(module, functions) == 0;
}
