/* The module's functions for the regular warps of a .tracez. */
#include "py_support.h"

#include <stdlib.h>

#include "tracez.h"

static Cursor cursor_of(const Py_buffer *view) {
    const uint8_t *start = view->buf;
    return (Cursor){start, start + view->len};
}

static PyObject *py_from_bytes(const Array *array) {
    return PyBytes_FromStringAndSize(array->items, (Py_ssize_t)array->count);
}

/* Raise MemoryError unless the codec has raised an exception, and return NULL. */
static PyObject *failure(void) { return PyErr_Occurred() ? NULL : PyErr_NoMemory(); }

/* The `run` of a FrameCodec whose context is a Python function from bytes to bytes. */
static bool call_codec(void *function, Cursor input, Array *out) {
    PyObject *argument = PyBytes_FromStringAndSize((const char *)input.at, input.end - input.at);
    PyObject *result = argument ? PyObject_CallFunctionObjArgs(function, argument, NULL) : NULL;
    char *bytes, *target = NULL;
    Py_ssize_t length;
    if (result && PyBytes_AsStringAndSize(result, &bytes, &length) == 0 &&
        (target = array_extend(out, (size_t)length, 1)))
        memcpy(target, bytes, (size_t)length);
    Py_XDECREF(argument);
    Py_XDECREF(result);
    return target != NULL;
}

PyObject *py_read_tracez_warps(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer index, records;
    ull records_start, warp, warps, wanted;
    int has_clusters;
    PyObject *decompress;
    if (!PyArg_ParseTuple(args, "y*y*KKKpOK", &index, &records, &records_start, &warp, &warps,
                          &has_clusters, &decompress, &wanted))
        return NULL;
    TracezReader reader = {cursor_of(&index), cursor_of(&records), records_start, has_clusters,
                           {call_codec, decompress}, warp, warps, .records_end = records_start};
    PyObject *result =
        tracez_read_warps(&reader, wanted)
            ? Py_BuildValue("NKnKKK", py_from_bytes(&reader.text), (ull)reader.blocks,
                            reader.index.at - cursor_of(&index).at, (ull)reader.records_end,
                            (ull)reader.warp, (ull)reader.warps)
            : failure();
    free(reader.text.items);
    PyBuffer_Release(&index);
    PyBuffer_Release(&records);
    return result;
}

PyObject *py_write_tracez_blocks(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer text;
    ull records_start, frame_lines, frame_bytes;
    PyObject *compress;
    if (!PyArg_ParseTuple(args, "y*KKKO", &text, &records_start, &frame_lines, &frame_bytes,
                          &compress))
        return NULL;
    TracezWriter writer = {cursor_of(&text), records_start, frame_lines, frame_bytes,
                           .compress = {call_codec, compress}};
    PyObject *result =
        tracez_write_blocks(&writer)
            ? Py_BuildValue("NNKn", py_from_bytes(&writer.records), py_from_bytes(&writer.index),
                            (ull)writer.blocks, writer.text.at - cursor_of(&text).at)
            : failure();
    free(writer.records.items);
    free(writer.index.items);
    PyBuffer_Release(&text);
    return result;
}

PyObject *py_count_newlines(PyObject *Py_UNUSED(module), PyObject *data) {
    Py_buffer text;
    if (PyObject_GetBuffer(data, &text, PyBUF_SIMPLE)) return NULL;
    uint64_t count = count_newlines(cursor_of(&text));
    PyBuffer_Release(&text);
    return py_from_uint64_t(&count);
}
