/* What the files that face Python share. */
#ifndef TRACEFIX_PY_SUPPORT_H
#define TRACEFIX_PY_SUPPORT_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <string.h>

#include "scanner.h"

typedef unsigned long long ull;

int to_layout(PyObject *fields, void *target);
bool set_grid(const ull grid[3], ull threads, ull max_blocks, uint64_t target[3]);
bool append(PyObject *list, PyObject *item);
bool set_item(PyObject *dict, PyObject *key, PyObject *value);
PyObject *id_or_none(uint64_t id);
PyObject *block_or_none(const uint64_t id[3]);
void free_object(PyObject *self);
int add_type(PyObject *module, const char *name, int size, newfunc make, destructor release,
             PyMethodDef *methods);

int add_scanner_type(PyObject *module);
int add_grouper_type(PyObject *module);

#endif
