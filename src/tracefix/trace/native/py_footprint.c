/* The Python function `footprint`. */
#include "py_support.h"

#include "footprint.h"

#define PACKED(array) PyBytes_FromStringAndSize((const char *)(array), sizeof(array))

static bool add_piece(Footprint *footprint, const LineLayout *layout, PyObject *piece) {
    Py_buffer view;
    bool has_memory;
    if (PyObject_GetBuffer(piece, &view, PyBUF_SIMPLE)) return false;
    Py_BEGIN_ALLOW_THREADS
    const uint8_t *start = view.buf;
    has_memory = footprint_add(footprint, layout, start, start + view.len);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    if (!has_memory) PyErr_NoMemory();
    return has_memory;
}

static PyObject *py_from_ranges(const Array *ranges) {
    return PyBytes_FromStringAndSize(ranges->items, (Py_ssize_t)(ranges->count * sizeof(Range)));
}

static PyObject *py_from_Footprint(const Footprint *footprint) {
    PyObject *items[] = {
        py_from_ranges(&footprint->loads),
        py_from_ranges(&footprint->stores),
        py_from_uint64_t(&footprint->sector_accesses),
        py_from_uint64_t(&footprint->bank_passes),
        py_from_uint64_t(&footprint->gap_bytes),
        py_from_uint64_t(&footprint->tma_lines),
        py_from_uint64_t(&footprint->longest_warp),
        py_from_uint64_t(&footprint->local.unstored_sectors),
        PACKED(footprint->l1.load_misses),
        PACKED(footprint->l1.misses),
        PACKED(footprint->l1.shared_sectors),
        PACKED(footprint->placement.finish_times),
        PACKED(footprint->placement.sketch),
        PACKED(footprint->placement.path_sketch),
    };
    return py_tuple(items, LENGTH(items));
}

PyObject *py_footprint(PyObject *Py_UNUSED(module), PyObject *args) {
    LineLayout layout;
    PyObject *iterable, *pieces, *piece, *result = NULL;
    if (!PyArg_ParseTuple(args, "O&O", py_to_layout, &layout, &iterable)) return NULL;
    if (!(pieces = PyObject_GetIter(iterable))) return NULL;

    Footprint footprint = {0};
    for (bool is_added = true; is_added && (piece = PyIter_Next(pieces)); Py_DECREF(piece))
        is_added = add_piece(&footprint, &layout, piece);
    Py_DECREF(pieces);
    if (!PyErr_Occurred())
        result = footprint_finish(&footprint) ? py_from_Footprint(&footprint) : PyErr_NoMemory();
    footprint_free(&footprint);
    return result;
}
