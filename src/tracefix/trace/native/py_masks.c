/* Giving many lines of a text other masks, with no Python code for a line that has come before. */
#include "py_support.h"

#include <string.h>

static MaskedLine line_at(const char *packed, Py_ssize_t index) {
    MaskedLine line;
    memcpy(&line, packed + (size_t)index * sizeof line, sizeof line);
    return line;
}

/* A text that starts at the offset `start` of its kernel, and the lines to change in it. */
typedef struct {
    const char *text, *lines;
    Py_ssize_t size, count;
    uint64_t start;
} Change;

/* Return a list of what `with_mask` makes of each line, and add the text's growth to `size`. */
static PyObject *new_lines(const Change *change, PyObject *with_mask, Py_ssize_t *size) {
    PyObject *list = PyList_New(0);
    uint64_t done = change->start;
    for (Py_ssize_t i = 0; list && i < change->count; i++) {
        MaskedLine line = line_at(change->lines, i);
        Py_ssize_t length = (Py_ssize_t)(line.end - line.offset);
        PyObject *changed = NULL;
        if (line.offset < done || line.end < line.offset ||
            line.end - change->start > (uint64_t)change->size)
            py_runtime_error("the lines are out of order, or outside the text");
        else
            changed = PyObject_CallFunction(with_mask, "y#K",
                                            change->text + (line.offset - change->start), length,
                                            (ull)line.mask);
        Py_ssize_t new_length = changed ? PyBytes_Size(changed) : -1;
        if (new_length < 0 || PyList_Append(list, changed)) Py_CLEAR(list);
        Py_XDECREF(changed);
        if (list) *size += new_length - length;
        done = line.end;
    }
    return list;
}

static char *append(char *target, const char *source, size_t size) {
    return (char *)memcpy(target, source, size) + size;
}

PyObject *py_with_masks(PyObject *Py_UNUSED(module), PyObject *args) {
    Change change;
    ull start;
    PyObject *with_mask;
    /* Both buffers are read-only, so `with_mask` cannot undo the checks of the lines. */
    if (!PyArg_ParseTuple(args, "y#Ky#O", &change.text, &change.size, &start, &change.lines,
                          &change.count, &with_mask))
        return NULL;
    change.start = start;
    change.count /= (Py_ssize_t)sizeof(MaskedLine);

    Py_ssize_t size = change.size;
    PyObject *list = new_lines(&change, with_mask, &size);
    PyObject *result = list ? PyBytes_FromStringAndSize(NULL, size) : NULL;
    if (result) {
        char *target = PyBytes_AsString(result);
        size_t done = 0;
        for (Py_ssize_t i = 0; i < change.count; i++) {
            MaskedLine line = line_at(change.lines, i);
            PyObject *changed = PyList_GetItem(list, i);
            target = append(target, change.text + done, line.offset - start - done);
            target = append(target, PyBytes_AsString(changed), (size_t)PyBytes_Size(changed));
            done = line.end - start;
        }
        append(target, change.text + done, (size_t)change.size - done);
    }
    Py_XDECREF(list);
    return result;
}
