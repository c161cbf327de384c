/* The module's constants that describe layout.h, so that Python can decode and verify it. */
#include "py_support.h"

/* The `struct` format of each field type. A macro cannot expand inside itself, so the nested Place
   has its own copy of FIELD_FORMAT. */
#define FORMAT_bool "?"
#define FORMAT_uint8_t "B"
#define FORMAT_uint16_t "H"
#define FORMAT_uint32_t "I"
#define FORMAT_int64_t "q"
#define FORMAT_uint64_t "Q"
#define FORMAT_OptionalId "Q"
#define FORMAT_BlockId "3Q"
#define FORMAT_Place PLACE_FIELDS(PLACE_FIELD_FORMAT)
#define PLACE_FIELD_FORMAT(type, name) FORMAT_##type
#define FIELD_FORMAT(type, ...) FORMAT_##type

/* Each of these gives an array of strings that ends in NULL. */
#define FIELD_NAME(type, name, ...) #name,
#define FIELD_NAMES(FIELDS) ((const char *const[]){FIELDS(FIELD_NAME) NULL})
#define CONSTANT_NAME(constant, name) name,
#define CONSTANT_NAMES(CONSTANTS) ((const char *const[]){CONSTANTS(CONSTANT_NAME) NULL})

/* Add a constant. Takes over the reference to `value`, and fails if it is NULL. */
static bool add(PyObject *module, const char *name, PyObject *value) {
    bool added = value && PyModule_AddObjectRef(module, name, value) == 0;
    Py_XDECREF(value);
    return added;
}

static PyObject *tuple_of(const char *const *names) {
    Py_ssize_t count = 0;
    while (names[count]) count++;
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        /* Interned, since they are used as keyword arguments. */
        PyObject *name = PyUnicode_InternFromString(names[i]);
        if (!name || PyTuple_SetItem(tuple, i, name)) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *frozenset_of(const char *const *names) {
    PyObject *tuple = tuple_of(names), *set = tuple ? PyFrozenSet_New(tuple) : NULL;
    Py_XDECREF(tuple);
    return set;
}

/* Each constant has the name of its list in layout.h. */
#define ADD_FIELDS(FIELDS) add(module, #FIELDS, tuple_of(FIELD_NAMES(FIELDS)))
#define ADD_TUPLE(CONSTANTS) add(module, #CONSTANTS, tuple_of(CONSTANT_NAMES(CONSTANTS)))
#define ADD_SET(CONSTANTS) add(module, #CONSTANTS, frozenset_of(CONSTANT_NAMES(CONSTANTS)))

static bool add_formats(PyObject *module) {
    const char *key = SHAPE_KEY_FIELDS(FIELD_FORMAT), *use = SHAPE_USE_FIELDS(FIELD_FORMAT);
    size_t filler = sizeof(ShapeKey) - SHAPE_KEY_FIELD_BYTES;
    return add(module, "SHAPE_KEY_FORMAT", PyUnicode_FromFormat("=%s%zux", key, filler)) &&
           add(module, "SHAPE_KEY_SIZE", PyLong_FromSize_t(sizeof(ShapeKey))) &&
           add(module, "SHAPE_USE_FORMAT", PyUnicode_FromFormat("=%s", use)) &&
           add(module, "SHAPE_USE_SIZE", PyLong_FromSize_t(sizeof(ShapeUse))) &&
           add(module, "EVENT_FORMAT", PyUnicode_FromString("=" EVENT_FIELDS(FIELD_FORMAT))) &&
           add(module, "EVENT_PLACE_FORMAT",
               PyUnicode_FromString("=" EVENT_PLACE_FIELDS(FIELD_FORMAT)));
}

bool py_add_layouts(PyObject *module) {
    return add_formats(module) &&
           add(module, "COLUMN_FORMATS", PyUnicode_FromString(COLUMN_FIELDS(FIELD_FORMAT))) &&
           ADD_FIELDS(COLUMN_FIELDS) &&
           ADD_FIELDS(LINE_LAYOUT_FIELDS) && ADD_FIELDS(SHAPE_KEY_FIELDS) &&
           ADD_FIELDS(SHAPE_USE_FIELDS) && ADD_FIELDS(PLACE_FIELDS) &&
           ADD_FIELDS(ANOMALY_FIELDS) && ADD_FIELDS(EXIT_FIELDS) && ADD_FIELDS(WARP_FIELDS) &&
           ADD_FIELDS(BODY_TOTALS_FIELDS) && ADD_FIELDS(RAW_TOTALS_FIELDS) &&
           ADD_FIELDS(PARSED_LINE_FIELDS) &&
           ADD_FIELDS(EVENT_FIELDS) && ADD_FIELDS(EVENT_BLOCK_FIELDS) &&
           ADD_FIELDS(REPLAY_STALL_FIELDS) &&
           ADD_TUPLE(EVENT_KINDS) && ADD_TUPLE(MISREADINGS) &&
           ADD_TUPLE(ADDRESS_MODES) && ADD_TUPLE(MEMORY_SPACES) &&
           ADD_SET(INSTRUCTION_ANOMALIES) && ADD_SET(ADDRESS_ANOMALIES) &&
           ADD_SET(STRUCTURE_ANOMALIES) && ADD_SET(OTHER_ANOMALIES) && ADD_SET(ANOMALIES);
}
