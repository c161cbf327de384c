/* Finding many words in a simulator's log in one pass.

   Each of the two searches only proposes places, at which `append_matches` compares the words. */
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

/* Append (index, start) for each word that is in the text from `start`, and before `end`.
   Needs GROUP bytes there. */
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

/* Append the matches in [start, end), in order, and return false if that fails.

   A word of n bytes has n - 3 groups of four bytes. If the shortest word has `stride` of them, then
   any occurrence of a word has one of its first `stride` groups at a multiple of `stride` in the
   text. So only those places are looked up, in a table of the groups' hashes. */
static bool search_portable(PyObject *found, const char *text, Py_ssize_t start, Py_ssize_t end,
                            const Word *words, Py_ssize_t count) {
    Py_ssize_t stride = MAX_STRIDE;
    for (Py_ssize_t index = 0; index < count; index++)
        stride = Py_MIN(stride, words[index].length - GROUP + 1);
    /* Bit n says that some word has a group with this hash n bytes after its start. */
    uint8_t offsets_by_hash[1 << HASH_BITS] = {0};
    for (Py_ssize_t index = 0; index < count; index++)
        for (Py_ssize_t offset = 0; offset < stride; offset++)
            offsets_by_hash[hash_at(words[index].text + offset)] |= (uint8_t)(1 << offset);

    for (Py_ssize_t at = start;; at += stride) {
        at = next_candidate(text, at, end, stride, offsets_by_hash);
        if (at + GROUP > end) break;
        unsigned offsets = offsets_by_hash[hash_at(text + at)];
        while (offsets) {
            int offset = 31 - __builtin_clz(offsets);
            offsets ^= 1u << offset;
            /* Most candidates fail at once, since no word begins as they do. */
            if (offset > at - start || !(offsets_by_hash[hash_at(text + at - offset)] & 1))
                continue;
            if (!append_matches(found, text, at - offset, end, words, count)) return false;
        }
    }
    return true;
}

#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_AVX512
#include <immintrin.h>
#define AVX512 __attribute__((target("avx512bw,avx512vbmi")))

enum { VECTOR = 64, PREFIX = 5, BUCKETS = 8 };

/* Load up to a vector from `at`, with zeros in place of the bytes from `end` on. */
AVX512 static inline __m512i load_before(const char *text, Py_ssize_t at, Py_ssize_t end) {
    if (end - at >= VECTOR) return _mm512_loadu_si512(text + at);
    if (at >= end) return _mm512_setzero_si512();
    return _mm512_maskz_loadu_epi8((1ull << (end - at)) - 1, text + at);
}

/* As `search_portable`, and twice as fast. Reads only [start, end).

   The words are dealt into eight buckets. For each of the first PREFIX positions in a word, a table
   maps the low six bits of a byte to the buckets that have such a byte there. A word can start only
   where all the tables name the same bucket. */
AVX512 static bool search_avx512(PyObject *found, const char *text, Py_ssize_t start,
                                 Py_ssize_t end, const Word *words, Py_ssize_t count) {
    uint8_t tables[PREFIX][VECTOR] = {{0}};
    for (Py_ssize_t index = 0; index < count; index++) {
        uint8_t bucket = (uint8_t)(1 << index % BUCKETS);
        for (int position = 0; position < PREFIX; position++) {
            if (position < words[index].length)
                tables[position][(uint8_t)words[index].text[position] % VECTOR] |= bucket;
            else /* Anything may follow a shorter word. */
                for (int byte = 0; byte < VECTOR; byte++) tables[position][byte] |= bucket;
        }
    }
    __m512i next = load_before(text, start, end);
    for (Py_ssize_t at = start; at < end; at += VECTOR) {
        __m512i bytes = next;
        next = load_before(text, at + VECTOR, end);
        /* Bytes can be shifted only within 16, so `later` is the text from 16 bytes further on. */
        __m512i later = _mm512_alignr_epi64(next, bytes, 2);
#define BUCKETS_AT(position) \
    _mm512_permutexvar_epi8(position ? _mm512_alignr_epi8(later, bytes, position) : bytes, \
                            _mm512_loadu_si512(tables[position]))
        __m512i buckets =
            BUCKETS_AT(0) & BUCKETS_AT(1) & BUCKETS_AT(2) & BUCKETS_AT(3) & BUCKETS_AT(4);
        uint64_t places = _mm512_test_epi8_mask(buckets, buckets);
        for (; __builtin_expect(places != 0, 0); places &= places - 1) {
            Py_ssize_t place = at + __builtin_ctzll(places);
            if (place + GROUP <= end && !append_matches(found, text, place, end, words, count))
                return false;
        }
    }
    return true;
}
#endif

static bool search(PyObject *found, const char *text, Py_ssize_t start, Py_ssize_t end,
                   const Word *words, Py_ssize_t count, bool is_portable) {
#ifdef HAVE_AVX512
    if (!is_portable && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi"))
        return search_avx512(found, text, start, end, words, count);
#endif
    (void)is_portable;
    return search_portable(found, text, start, end, words, count);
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
    int is_portable = 0;
    if (!PyArg_ParseTuple(args, "y#nnO!|p", &text, &length, &start, &end, &PyTuple_Type, &tuple,
                          &is_portable))
        return NULL;
    if (start < 0 || start > end || end > length) {
        PyErr_SetString(PyExc_ValueError, "the range is outside the text");
        return NULL;
    }
    Py_ssize_t count = PyTuple_Size(tuple);
    Word *words = PyMem_New(Word, (size_t)count);
    if (!words) return PyErr_NoMemory();
    PyObject *found = read_words(tuple, words, count) ? PyList_New(0) : NULL;
    if (found && !search(found, text, start, end, words, count, is_portable)) Py_CLEAR(found);
    PyMem_Free(words);
    return found;
}
