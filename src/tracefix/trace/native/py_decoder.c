/* The Python type `Decoder`. */
#include "py_support.h"

#include "decoder.h"

typedef struct {
    PyObject_HEAD
    bool busy, finished;
    Decoder decoder;
} DecoderObject;

static PyObject *decoder_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    ScannerConfig config;
    if (!py_to_scanner_config(args, &config)) return NULL;
    DecoderObject *self = (DecoderObject *)PyType_GenericAlloc(type, 0);
    if (!self || decoder_start(&self->decoder, &config)) return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void decoder_dealloc(PyObject *self) {
    decoder_free(&((DecoderObject *)self)->decoder);
    py_free_object(self);
}

static PyObject *feed(DecoderObject *self, PyObject *data) {
    Decoder *d = &self->decoder;
    Py_buffer view;
    if (self->finished) return py_runtime_error("feed() was called after finish()");
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    decoder_feed(d, view.buf, (size_t)view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    if (d->scanner.out_of_memory) return PyErr_NoMemory();
    PyObject *items[] = {PyLong_FromSize_t(d->columns.pc.count),
                         PyLong_FromSize_t(d->columns.addresses.count),
                         py_from_bool(&d->has_doubtful_warp)};
    return py_tuple(items, LENGTH(items));
}

/* Return the items of a column as bytes, which own their memory and so outlive the decoder. */
static PyObject *bytes_of(const Array *column, size_t item_size) {
    return PyBytes_FromStringAndSize(column->items, (Py_ssize_t)(column->count * item_size));
}

#define COLUMN_BYTES(type, name) bytes_of(&d->columns.name, sizeof(type)),

static PyObject *take_columns(DecoderObject *self, PyObject *Py_UNUSED(nothing)) {
    Decoder *d = &self->decoder;
    if (d->scanner.out_of_memory) return PyErr_NoMemory();
    PyObject *items[] = {COLUMN_FIELDS(COLUMN_BYTES)};
    decoder_clear_rows(d);
    return py_tuple(items, LENGTH(items));
}

static PyObject *opcodes(DecoderObject *self, PyObject *Py_UNUSED(nothing)) {
    const Decoder *d = &self->decoder;
    if (d->scanner.out_of_memory) return PyErr_NoMemory();
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < d->opcodes.count; i++)
        if (!py_append(list, PyUnicode_FromString(((Opcode *)d->opcodes.items)[i].text)))
            Py_CLEAR(list);
    return list;
}

static PyObject *finish(DecoderObject *self, PyObject *Py_UNUSED(nothing)) {
    return py_finish_scan(&self->decoder.scanner, &self->finished, false);
}

DEFINE_EXCLUSIVE_METHOD(DecoderObject, feed)
DEFINE_EXCLUSIVE_METHOD(DecoderObject, take_columns)
DEFINE_EXCLUSIVE_METHOD(DecoderObject, opcodes)
DEFINE_EXCLUSIVE_METHOD(DecoderObject, finish)

bool py_add_decoder(PyObject *module) {
    static PyMethodDef methods[] = {
        {"feed", feed_method, METH_O, NULL},
        {"take_columns", take_columns_method, METH_NOARGS, NULL},
        {"opcodes", opcodes_method, METH_NOARGS, NULL},
        {"finish", finish_method, METH_NOARGS, NULL},
        {0},
    };
    return py_add_type(module, "tracefix.trace._scanner.Decoder", sizeof(DecoderObject),
                       decoder_new, decoder_dealloc, methods);
}
