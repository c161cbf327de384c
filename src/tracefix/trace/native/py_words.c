/* Finding many words in a simulator's log in one pass.

   A word of n bytes has n - 3 groups of four bytes. If the shortest word has `stride` of them, then
   any occurrence of a word has one of its first `stride` groups at a multiple of `stride` in the
   text. So only those places are looked up, in a table of the groups' hashes. */
#include "py_support.h"

#include <string.h>

enum { GROUP = 4, MAX_STRIDE = 8, HASH_BITS = 15 };

typedef struct {
    const char *text;
    Py_ssize_t length;
} Word;

static inline uint32_t group_at(const char *text) {
    uint32_t group;
    memcpy(&group, text, GROUP);
    return group;
}

static inline uint32_t hash_at(const char *text) {
    return group_at(text) * 2654435761u >> (32 - HASH_BITS);
}

/* Append (index, start) for each word that is in the text from `start`, and before `end`. */
static bool append_matches(PyObject *found, const char *text, Py_ssize_t start, Py_ssize_t end,
                           const Word *words, Py_ssize_t count) {
    uint32_t first_group = group_at(text + start);
    for (Py_ssize_t index = 0; index < count; index++) {
        const Word *word = &words[index];
        if (group_at(word->text) == first_group && word->length <= end - start &&
            memcmp(text + start, word->text, (size_t)word->length) == 0 &&
            !py_append(found, Py_BuildValue("nn", index, start)))
            return false;
    }
    return true;
}

/* Return the first of `at`, `at + stride` and so on whose group is in the table or past `end`. */
static Py_ssize_t next_candidate(const char *text, Py_ssize_t at, Py_ssize_t end, Py_ssize_t stride,
                                 const uint8_t *table) {
    /* Nearly all groups are absent, so four share one branch. */
    for (; at + 3 * stride + GROUP <= end; at += 4 * stride)
        if (table[hash_at(text + at)] | table[hash_at(text + at + stride)] |
            table[hash_at(text + at + 2 * stride)] | table[hash_at(text + at + 3 * stride)])
            break;
    while (at + GROUP <= end && !table[hash_at(text + at)]) at += stride;
    return at;
}

static PyObject *search(const char *text, Py_ssize_t start, Py_ssize_t end, const Word *words,
                        Py_ssize_t count) {
    Py_ssize_t stride = MAX_STRIDE;
    for (Py_ssize_t index = 0; index < count; index++)
        stride = Py_MIN(stride, words[index].length - GROUP + 1);
    /* Bit n says that some word has a group with this hash n bytes after its start. */
    uint8_t offsets_by_hash[1 << HASH_BITS] = {0};
    for (Py_ssize_t index = 0; index < count; index++)
        for (Py_ssize_t offset = 0; offset < stride; offset++)
            offsets_by_hash[hash_at(words[index].text + offset)] |= (uint8_t)(1 << offset);

    PyObject *found = PyList_New(0);
    if (!found) return NULL;
    for (Py_ssize_t at = start;; at += stride) {
        at = next_candidate(text, at, end, stride, offsets_by_hash);
        if (at + GROUP > end) break;
        unsigned offsets = offsets_by_hash[hash_at(text + at)];
        while (offsets) {
            int offset = 31 - __builtin_clz(offsets);
            offsets ^= 1u << offset;
            /* Most candidates fail at once, since no word begins as they do. */
            if (offset > at - start || !(offsets_by_hash[hash_at(text + at - offset)] & 1)) continue;
            if (!append_matches(found, text, at - offset, end, words, count)) {
                Py_DECREF(found);
                return NULL;
            }
        }
    }
    return found;
}

static bool read_words(PyObject *tuple, Word *words, Py_ssize_t count) {
    for (Py_ssize_t index = 0; index < count; index++) {
        char *text;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, index), &text, &words[index].length))
            return false;
        words[index].text = text;
        if (words[index].length < GROUP) {
            PyErr_SetString(PyExc_ValueError, "a word must have at least 4 bytes");
            return false;
        }
    }
    return true;
}

PyObject *py_find_words(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *text;
    Py_ssize_t length, start, end;
    PyObject *tuple;
    if (!PyArg_ParseTuple(args, "y#nnO!", &text, &length, &start, &end, &PyTuple_Type, &tuple))
        return NULL;
    if (start < 0 || start > end || end > length) {
        PyErr_SetString(PyExc_ValueError, "the range is outside the text");
        return NULL;
    }
    Py_ssize_t count = PyTuple_Size(tuple);
    Word *words = PyMem_New(Word, (size_t)count);
    if (!words) return PyErr_NoMemory();
    PyObject *found = NULL;
    if (read_words(tuple, words, count)) found = search(text, start, end, words, count);
    PyMem_Free(words);
    return found;
}
