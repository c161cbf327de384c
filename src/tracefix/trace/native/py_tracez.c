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

/* The `run` of a FrameCodec whose context is an iterator over frames that are compressed. */
static bool take_compressed(void *iterator, Cursor Py_UNUSED(input), Array *out) {
    PyObject *frame = PyIter_Next(iterator);
    Py_buffer view;
    char *target = NULL;
    if (frame && PyObject_GetBuffer(frame, &view, PyBUF_SIMPLE) == 0) {
        if ((target = array_extend(out, (size_t)view.len, 1)))
            memcpy(target, view.buf, (size_t)view.len);
        PyBuffer_Release(&view);
    } else if (!PyErr_Occurred()) {
        py_runtime_error("fewer frames came back than were to be compressed");
    }
    Py_XDECREF(frame);
    return target != NULL;
}

/* Call `compress` with a list of the writer's frames, and return an iterator over its result. */
static PyObject *compress_frames(const TracezWriter *writer, PyObject *text, PyObject *compress) {
    const TracezFrame *frames = writer->frames.items;
    const uint8_t *start = writer->text.at;
    PyObject *list = PyList_New((Py_ssize_t)writer->frames.count);
    for (size_t i = 0; list && i < writer->frames.count; i++) {
        Cursor content = frames[i].content;
        PyObject *slice = PySequence_GetSlice(text, content.at - start, content.end - start);
        if (!slice || PyList_SetItem(list, (Py_ssize_t)i, slice)) Py_CLEAR(list);
    }
    PyObject *result = list ? PyObject_CallFunctionObjArgs(compress, list, NULL) : NULL;
    PyObject *iterator = result ? PyObject_GetIter(result) : NULL;
    Py_XDECREF(list);
    Py_XDECREF(result);
    return iterator;
}

PyObject *py_write_tracez_blocks(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer view;
    ull records_start, frame_lines, frame_bytes;
    PyObject *text, *compress, *compressed = NULL;
    if (!PyArg_ParseTuple(args, "OKKKO", &text, &records_start, &frame_lines, &frame_bytes,
                          &compress))
        return NULL;
    if (!frame_lines) return py_runtime_error("a frame must have room for a line");
    if (PyObject_GetBuffer(text, &view, PyBUF_SIMPLE)) return NULL;
    TracezWriter writer = {cursor_of(&view), records_start, frame_lines, frame_bytes,
                           .compress = {take_compressed, NULL}};
    if (tracez_find_frames(&writer))
        writer.compress.context = compressed = compress_frames(&writer, text, compress);
    PyObject *result =
        compressed && tracez_write_blocks(&writer)
            ? Py_BuildValue("NNKn", py_from_bytes(&writer.records), py_from_bytes(&writer.index),
                            (ull)writer.blocks, writer.text.at - cursor_of(&view).at)
            : failure();
    Py_XDECREF(compressed);
    free(writer.frames.items);
    free(writer.records.items);
    free(writer.index.items);
    PyBuffer_Release(&view);
    return result;
}

PyObject *py_skip_lines(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer view;
    ull count, bytes;
    if (!PyArg_ParseTuple(args, "y*KK", &view, &count, &bytes)) return NULL;
    Cursor text = cursor_of(&view);
    uint64_t lines = skip_lines(&text, count, bytes);
    uint64_t size = (uint64_t)(text.at - cursor_of(&view).at);
    PyBuffer_Release(&view);
    return py_int_tuple((uint64_t[]){lines, size}, 2);
}

PyObject *py_count_newlines(PyObject *Py_UNUSED(module), PyObject *data) {
    Py_buffer text;
    if (PyObject_GetBuffer(data, &text, PyBUF_SIMPLE)) return NULL;
    uint64_t count = count_newlines(cursor_of(&text));
    PyBuffer_Release(&text);
    return py_from_uint64_t(&count);
}
