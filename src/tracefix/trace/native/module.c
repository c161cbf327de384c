/* The Python face of the compiled code. `_scanner.pyi` has the types. */
#include "py_support.h"
#include "scanner.h"

/* The key of a line's shape, as `build_shapes` makes it, less what depends on earlier lines. */
static PyObject *line_shape_function(PyObject *Py_UNUSED(module), PyObject *args) {
    LineLayout layout;
    Line line;
    const uint8_t *text;
    Py_ssize_t length;
    char bytes[sizeof(ShapeKey) + MAX_OPCODE];
    if (!PyArg_ParseTuple(args, "O&y#", to_layout, &layout, &text, &length)) return NULL;
    if (length > MAX_LINE || parse_line(&layout, text, text + length, &line)) {
        PyErr_SetString(PyExc_ValueError, "the line is not an instruction");
        return NULL;
    }
    memcpy(bytes, &line.key, sizeof(ShapeKey));
    memcpy(bytes + sizeof(ShapeKey), line.opcode, line.opcode_length);
    return PyBytes_FromStringAndSize(bytes, (Py_ssize_t)(sizeof(ShapeKey) + line.opcode_length));
}

static PyObject *parse_line_function(PyObject *Py_UNUSED(module), PyObject *args) {
    LineLayout layout;
    Line line;
    const uint8_t *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "O&y#", to_layout, &layout, &text, &length)) return NULL;
    /* The macro that returns None takes no reference under 3.12's headers, and 3.11 needs one. */
    if (length > MAX_LINE || parse_line(&layout, text, text + length, &line))
        return Py_NewRef(Py_None);
    return Py_BuildValue("(KIs#innnn)", (ull)line.pc, line.mask, line.opcode,
                         (Py_ssize_t)line.opcode_length, line.key.mode, line.mask_at - text,
                         line.opcode - text, line.addresses_at - text, line.tail_at - text);
}

static PyMethodDef functions[] = {
    {"parse_line", parse_line_function, METH_VARARGS, NULL},
    {"line_shape", line_shape_function, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__scanner(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scanner", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (add_scanner_type(module) || add_grouper_type(module) ||
         PyModule_AddIntMacro(module, MAX_LINE) || PyModule_AddIntMacro(module, MAX_SHAPES) ||
         PyModule_AddIntMacro(module, MAX_BLOCK_THREADS) ||
         PyModule_AddObjectRef(module, "HAS_VECTOR_PATH",
                               vector_path_available() ? Py_True : Py_False)))
        Py_CLEAR(module);
    return module;
}
