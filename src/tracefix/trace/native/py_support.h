/* What the files that face Python share. They are module.c and py_*.c, and no other file includes
   Python.h.

   All functions here need the GIL. Unless it says otherwise, a function returns a new reference or
   true, and on failure NULL or false with an exception set. */
#ifndef TRACEFIX_PY_SUPPORT_H
#define TRACEFIX_PY_SUPPORT_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "layout.h"
#include "pc_table.h"
#include "scanner.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Define `py_from_<Type>`, which makes a tuple of the record's fields, from a list in layout.h. */
#define CONVERT_FIELD(type, name) py_from_##type(&record->name),
#define DEFINE_CONVERTER(Type, FIELDS)                    \
    static PyObject *py_from_##Type(const Type *record) { \
        PyObject *items[] = {FIELDS(CONVERT_FIELD)};      \
        return py_tuple(items, LENGTH(items));            \
    }

/* Define `<function>_method`, which calls `function` with the object's `busy` flag set. */
#define DEFINE_EXCLUSIVE_METHOD(Object, function)                            \
    static PyObject *function##_method(PyObject *self, PyObject *argument) { \
        Object *object = (Object *)self;                                     \
        if (!py_enter(&object->busy)) return NULL;                           \
        PyObject *result = function(object, argument);                       \
        object->busy = false;                                                \
        return result;                                                       \
    }

/* The converters of the plain field types. */
static inline PyObject *py_from_uint64_t(const uint64_t *value) {
    return PyLong_FromUnsignedLongLong(*value);
}
static inline PyObject *py_from_uint32_t(const uint32_t *value) {
    return PyLong_FromUnsignedLong(*value);
}
static inline PyObject *py_from_bool(const bool *value) { return PyBool_FromLong(*value); }
static inline PyObject *py_from_CString(const CString *value) {
    return PyUnicode_FromString(*value ? *value : "");
}

/* Return a tuple of `count` items. Takes over their references, and fails if any is NULL. */
PyObject *py_tuple(PyObject *const *items, size_t count);

/* Return a tuple of `count` integers. */
PyObject *py_int_tuple(const uint64_t *values, size_t count);

static inline PyObject *py_from_BlockId(const BlockId *id) {
    return (*id)[0] == NO_ID ? Py_NewRef(Py_None) : py_int_tuple(*id, 3);
}

static inline PyObject *py_from_OptionalId(const OptionalId *id) {
    return *id == NO_ID ? Py_NewRef(Py_None) : py_from_uint64_t(id);
}

/* Append to a list. Takes over the reference to `item`, and fails if it is NULL. */
bool py_append(PyObject *list, PyObject *item);

/* Add to a dict. Takes over the references to `key` and `value`, and fails if either is NULL. */
bool py_set_item(PyObject *dict, PyObject *key, PyObject *value);

/* Fill in the LineLayout at `target` from a `header.Layout`. This is an "O&" converter for
   PyArg_ParseTuple, so it returns 1 or 0. */
int py_to_layout(PyObject *fields, void *target);

/* Copy `grid` to `target`. Raise ValueError unless it has from 1 to `max_blocks` thread blocks,
   and `threads` is from 1 to MAX_BLOCK_THREADS. */
bool py_set_grid(const ull grid[3], ull threads, ull max_blocks, uint64_t target[3]);

/* Set an object's `busy` flag, or raise RuntimeError if it is set already. The caller clears it.

   A method holds the flag from start to end, since another thread can run while the GIL is
   released, and whenever an allocation starts the garbage collector. The GIL guards the flag
   itself. */
bool py_enter(bool *busy);

/* Raise RuntimeError, and return NULL. */
PyObject *py_runtime_error(const char *message);

/* Free an instance of a type from `py_add_type`. It is the last step of the type's destructor. */
void py_free_object(PyObject *self);

/* Add a type whose instances have `size` bytes. `name` and `methods` must be static. */
bool py_add_type(PyObject *module, const char *name, int size, newfunc make, destructor release,
                 PyMethodDef *methods);

/* Add the type `EventScanner` and the function `replay` to the module (py_events.c). */
bool py_add_events(PyObject *module);

/* Add the types `Scanner` (py_scanner.c) and `Grouper` (py_grouper.c) to the module. */
bool py_add_scanner(PyObject *module);
bool py_add_grouper(PyObject *module);

/* Add the type `WarpBatch` to the module (py_warps.c). */
bool py_add_warp_batch(PyObject *module);

/* Return a `WarpBatch` of the warps that were reported since the last call, or raise MemoryError
   if the scanner has run out of memory (py_warps.c). */
PyObject *py_take_warps(Scanner *s);

/* A line that is to get another mask. `WarpBatch.masked_lines` packs these for `with_masks`. */
typedef struct {
    uint64_t offset, end, mask;
} MaskedLine;

/* The module's function `with_masks` (py_masks.c). */
PyObject *py_with_masks(PyObject *module, PyObject *args);

/* The module's function `footprint` (py_footprint.c). */
PyObject *py_footprint(PyObject *module, PyObject *args);

/* Return an array of `Shape *` as a pair of bytes (py_shapes.c). */
PyObject *py_pack_shapes(const Array *list);

/* The module's function `unpack_shapes` (py_shapes.c). */
PyObject *py_unpack_shapes(PyObject *module, PyObject *args);

/* Return a table's entries as bytes, or None if it is abandoned (py_pc_table.c). */
PyObject *py_from_pc_table(const PcTable *table);

/* The module's functions `merge_pc_tables` and `irregular_pcs` (py_pc_table.c). */
PyObject *py_merge_pc_tables(PyObject *module, PyObject *args);
PyObject *py_irregular_pcs(PyObject *module, PyObject *args);
/* Add the type `Decoder` (py_decoder.c) to the module. */
bool py_add_decoder(PyObject *module);

/* Fill in `config` from the arguments of `Scanner` (py_scanner.c). */
bool py_to_scanner_config(PyObject *args, ScannerConfig *config);

/* End a scan, and return the result of `Scanner.finish` (py_scanner.c). Set `finished`, or raise
   RuntimeError if it is set already. */
PyObject *py_finish_scan(Scanner *s, bool *finished, bool more_blocks);

/* The module's functions for a .tracez (py_tracez.c). */
PyObject *py_read_tracez_warps(PyObject *module, PyObject *args);
PyObject *py_write_tracez_blocks(PyObject *module, PyObject *args);
PyObject *py_skip_lines(PyObject *module, PyObject *args);
PyObject *py_count_newlines(PyObject *module, PyObject *data);

/* The module's function `find_words` (py_words.c). */
PyObject *py_find_words(PyObject *module, PyObject *args);

/* Add the names and formats of layout.h to the module, as constants (py_layout.c). */
bool py_add_layouts(PyObject *module);

#endif
