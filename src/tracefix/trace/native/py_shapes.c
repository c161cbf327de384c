/* A kernel's shapes, which Python holds as two strings of bytes until it needs them one by one.

   The first string has each shape's ShapeKey, its opcode and a NUL. The second has each ShapeUse. */
#include "py_support.h"

#include <string.h>

PyObject *py_pack_shapes(const Array *list) {
    Shape *const *shapes = list->items;
    size_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        size += sizeof(ShapeKey) + shapes[i]->opcode_length + 1;
    PyObject *packed[] = {
        PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size),
        PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(list->count * sizeof(ShapeUse))),
    };
    if (packed[0] && packed[1]) {
        char *key = PyBytes_AsString(packed[0]), *use = PyBytes_AsString(packed[1]);
        for (size_t i = 0; i < list->count; i++, key += size, use += sizeof(ShapeUse)) {
            size = sizeof(ShapeKey) + shapes[i]->opcode_length + 1;
            memcpy(key, (const char *)shapes[i] + offsetof(Shape, key), size);
            memcpy(use, &shapes[i]->use, sizeof(ShapeUse));
        }
    }
    return py_tuple(packed, LENGTH(packed));
}

PyObject *py_unpack_shapes(PyObject *Py_UNUSED(module), PyObject *args) {
    const Py_ssize_t key_size = sizeof(ShapeKey), use_size = sizeof(ShapeUse);
    const char *key, *use;
    Py_ssize_t keys_left, uses_left;
    if (!PyArg_ParseTuple(args, "y#y#", &key, &keys_left, &use, &uses_left)) return NULL;
    PyObject *shapes = PyDict_New();
    while (shapes && keys_left > key_size && uses_left >= use_size) {
        Py_ssize_t length = key_size + (Py_ssize_t)strnlen(key + key_size, keys_left - key_size);
        if (!py_set_item(shapes, PyBytes_FromStringAndSize(key, length),
                         PyBytes_FromStringAndSize(use, use_size)))
            Py_CLEAR(shapes);
        key += length + 1, keys_left -= length + 1;
        use += use_size, uses_left -= use_size;
    }
    return shapes;
}
