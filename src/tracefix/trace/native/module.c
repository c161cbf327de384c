/* The module `_scanner` and its functions. `_scanner.pyi` has the types and the documentation. */
#include "py_support.h"

#include <stdlib.h>

#include "facts.h"
#include "scanner.h"

DEFINE_CONVERTER(ParsedLine, PARSED_LINE_FIELDS)

static PyObject *parse_line_function(PyObject *Py_UNUSED(module), PyObject *args) {
    LineLayout layout;
    Line line;
    const uint8_t *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "O&y#", py_to_layout, &layout, &text, &length)) return NULL;
    /* The macro that returns None takes no reference under 3.12's headers, and 3.11 needs one. */
    if (length > MAX_LINE || parse_line(&layout, text, text + length, &line))
        return Py_NewRef(Py_None);
    char opcode[MAX_OPCODE + 1];
    memcpy(opcode, line.opcode, line.opcode_length);
    opcode[line.opcode_length] = '\0';
    return py_from_ParsedLine(&(ParsedLine){
        .pc = line.pc, .mask = line.mask, .opcode = opcode, .mode = line.key.mode,
        .mask_at = line.mask_at - text, .opcode_at = line.opcode - text,
        .addresses_at = line.addresses_at - text, .tail_at = line.tail_at - text,
        .is_tolerated = line.tolerated != ANOMALY_NONE});
}

static PyObject *line_shape_function(PyObject *Py_UNUSED(module), PyObject *args) {
    LineLayout layout;
    Line line;
    const uint8_t *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "O&y#", py_to_layout, &layout, &text, &length)) return NULL;
    if (length > MAX_LINE || parse_line(&layout, text, text + length, &line)) {
        PyErr_SetString(PyExc_ValueError, "the line is not an instruction");
        return NULL;
    }
    char packed[sizeof(ShapeKey) + MAX_OPCODE];
    memcpy(packed, &line.key, sizeof(ShapeKey));
    memcpy(packed + sizeof(ShapeKey), line.opcode, line.opcode_length);
    return PyBytes_FromStringAndSize(packed, (Py_ssize_t)(sizeof(ShapeKey) + line.opcode_length));
}

static PyObject *access_width_function(PyObject *Py_UNUSED(module), PyObject *opcode) {
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(opcode, &length);
    if (!text) return NULL;
    return PyLong_FromUnsignedLong(access_width((const uint8_t *)text, (size_t)length));
}

static bool add_constants(PyObject *module) {
    PyObject *has_vector_path = vector_path_available() ? Py_True : Py_False;
    return PyModule_AddIntMacro(module, MAX_LINE) == 0 &&
           PyModule_AddIntMacro(module, MAX_SHAPES) == 0 &&
           PyModule_AddIntMacro(module, MAX_BLOCK_THREADS) == 0 &&
           PyModule_AddObjectRef(module, "HAS_VECTOR_PATH", has_vector_path) == 0;
}

/* glibc returns freed memory to the system once it exceeds twice the largest block freed so far.
   Until that is well above a chunk of text, each chunk pays for its page faults again. */
static void let_malloc_keep_chunks(void) {
    void *volatile block = malloc(8 << 20);
    free(block);
}

PyMODINIT_FUNC PyInit__scanner(void) {
    static PyMethodDef functions[] = {
        {"with_masks", py_with_masks, METH_VARARGS, NULL},
        {"find_words", py_find_words, METH_VARARGS, NULL},
        {"read_tracez_warps", py_read_tracez_warps, METH_VARARGS, NULL},
        {"write_tracez_blocks", py_write_tracez_blocks, METH_VARARGS, NULL},
        {"skip_lines", py_skip_lines, METH_VARARGS, NULL},
        {"count_newlines", py_count_newlines, METH_O, NULL},
        {"parse_line", parse_line_function, METH_VARARGS, NULL},
        {"line_shape", line_shape_function, METH_VARARGS, NULL},
        {"footprint", py_footprint, METH_VARARGS, NULL},
        {"access_width", access_width_function, METH_O, NULL},
        {"unpack_shapes", py_unpack_shapes, METH_VARARGS, NULL},
        {"merge_pc_tables", py_merge_pc_tables, METH_VARARGS, NULL},
        {"irregular_pcs", py_irregular_pcs, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scanner", .m_size = -1,
                                     .m_methods = functions};
    let_malloc_keep_chunks();
    PyObject *module = PyModule_Create(&definition);
    if (module && !(py_add_scanner(module) && py_add_grouper(module) && py_add_layouts(module) &&
                    py_add_events(module) && py_add_decoder(module) && add_constants(module)))
        Py_CLEAR(module);
    return module;
}
