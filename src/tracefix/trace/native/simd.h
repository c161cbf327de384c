/* The primitives of the fast path, each in a portable version and one for AVX2.

   They may refuse a valid line, which then goes to the parser, but they never accept one that the
   parser would refuse. Those without an `end` argument read a fixed number of bytes, which the
   caller must guarantee. The AVX2 versions need `vector_path_available()`. */
#ifndef TRACEFIX_SIMD_H
#define TRACEFIX_SIMD_H

#include "tokens.h"

/* The size of a template's text: three AVX2 vectors. */
#define TEMPLATE_BYTES 96
/* The values of a 32-bit register in all lanes: 8 digits and a space for each. */
#define LANE_VALUES_BYTES (32 * 9)
/* An address in list mode: 0x, 16 digits and a space. No other address is longer. */
#define ADDRESS_BYTES 19
/* A longer number is left to the parser. */
#define MAX_NUMBER_DIGITS 15

/* Return whether the 8 bytes at `p` are lower-case hex digits, and only then set `mask`. All 8 are
   handled at once: adding 128 - c to a byte below 128 sets its top bit if it is at least c. */
INLINE bool read_mask(const uint8_t *p, uint32_t *mask) {
    const uint64_t ones = 0x0101010101010101u, tops = ones << 7;
    uint64_t x;
    memcpy(&x, p, 8);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    x = __builtin_bswap64(x);
#endif
    uint64_t digit = (x + ones * (128 - '0')) & ~(x + ones * (127 - '9'));
    uint64_t letter = (x + ones * (128 - 'a')) & ~(x + ones * (127 - 'f'));
    if (x & tops || ((digit | letter) & tops) != tops) return false;
    x = (x & ones * 15) + 9 * (letter >> 7 & ones);
    x = (x | x >> 4) & 0x00ff00ff00ff00ffu;
    x = (x | x >> 8) & 0x0000ffff0000ffffu;
    *mask = (uint32_t)(x | x >> 16);
    return true;
}

/* Take one lane's value. A line can have a hundred, and nearly all are 8 lower-case digits. */
INLINE bool take_value(Cursor *c, uint64_t *value) {
    uint32_t digits;
    if (c->end - c->at < 9 || c->at[8] != ' ' || !read_mask(c->at, &digits))
        return take_hex(c, UINT64_MAX, value);
    *value = digits;
    return finish_token(c, c->at + 8);
}

/* A comparison can pass over an active mask that ends within the first 64 bytes. */
#define MAX_MASK_AT (64 - 8)
/* The `mask_at` with which all bytes are compared. */
#define NO_MASK (-1)

/* Return whether the first `length` bytes agree, for a `length` up to TEMPLATE_BYTES. The 8 bytes
   at `mask_at`, which lie within those, need not. Both sides must have TEMPLATE_BYTES to read,
   whatever the length. */
INLINE bool equal_portable(const uint8_t *a, const uint8_t *b, unsigned length, int mask_at) {
    if (mask_at == NO_MASK) return memcmp(a, b, length) == 0;
    unsigned after = (unsigned)mask_at + 8;
    return memcmp(a, b, (size_t)mask_at) == 0 && memcmp(a + after, b + after, length - after) == 0;
}

/* Return how many hex digits the 16 bytes at `p` begin with, and set `nonzero` if any of those is
   not 0. All 16 bytes must be readable. */
INLINE unsigned count_hex_portable(const uint8_t *p, bool *nonzero) {
    unsigned count = 0;
    for (; count < 16 && HEX_DIGIT[p[count]]; count++) *nonzero |= p[count] != '0';
    return count;
}

/* Skip `count` numbers, and return the byte after them or NULL. Each is an optional minus sign, 1
   to MAX_NUMBER_DIGITS digits and one space. The caller must check that no further number follows.
   Reads only [p, end): each round first checks that the longest number fits. */
INLINE const uint8_t *skip_numbers_portable(const uint8_t *p, const uint8_t *end, int count) {
    for (; count > 0; count--) {
        if (end - p < MAX_NUMBER_DIGITS + 3) return NULL;
        p += *p == '-';
        const uint8_t *start = p;
        while (p - start < MAX_NUMBER_DIGITS && is_digit(*p)) p++;
        if (p == start || *p++ != ' ') return NULL;
    }
    return p;
}

/* Return whether the LANE_VALUES_BYTES at `p` are 32 times 8 lower-case hex digits and a space. */
INLINE bool are_lane_values_portable(const uint8_t *p) {
    uint32_t value;
    for (int at = 0; at < LANE_VALUES_BYTES; at += 9)
        if (!read_mask(p + at, &value) || p[at + 8] != ' ') return false;
    return true;
}

/* Return whether the `count` times ADDRESS_BYTES at `p` are addresses, and read only those. */
INLINE bool is_address_list_portable(const uint8_t *p, int count) {
    for (bool nonzero = false; count > 0; count--, p += ADDRESS_BYTES)
        if (memcmp(p, "0x", 2) != 0 || count_hex_portable(p + 2, &nonzero) != 16 || p[18] != ' ')
            return false;
    return true;
}

#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_AVX2
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

/* Load the 32 bytes at `p`, which need not be aligned. */
AVX2 INLINE __m256i load32(const uint8_t *p) { return _mm256_loadu_si256((const __m256i *)p); }

/* Return a mask in which bit i says that byte i of the two vectors is equal. */
AVX2 INLINE uint64_t equal32(__m256i a, __m256i b) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b));
}

/* As `equal_portable`. Reads 64 bytes of each side, or 96 if `length` is above 64. */
AVX2 INLINE bool equal_avx2(const uint8_t *a, const uint8_t *b, unsigned length, int mask_at) {
    uint64_t equal = equal32(load32(a), load32(b)) | equal32(load32(a + 32), load32(b + 32)) << 32;
    if (mask_at != NO_MASK) equal |= 0xffull << mask_at;
    if (_bzhi_u64(~equal, length)) return false;
    return length <= 64 || !_bzhi_u64(~equal32(load32(a + 64), load32(b + 64)), length - 64);
}

/* Return 0xff in each byte that is from `low` to `low + span`, and 0 in the others. */
AVX2 INLINE __m128i within16(__m128i bytes, char low, char span) {
    __m128i shifted = _mm_sub_epi8(bytes, _mm_set1_epi8(low));
    return _mm_cmpeq_epi8(_mm_min_epu8(shifted, _mm_set1_epi8(span)), shifted);
}

/* As `count_hex_portable`, but only for lower-case digits. Reads exactly 16 bytes. */
AVX2 INLINE unsigned count_hex_avx2(const uint8_t *p, bool *nonzero) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)p);
    __m128i is_hex = _mm_or_si128(within16(bytes, '0', 9), within16(bytes, 'a', 5));
    unsigned hex = _mm_movemask_epi8(is_hex);
    unsigned zeros = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('0')));
    unsigned count = _tzcnt_u32(~hex);
    *nonzero |= _bzhi_u32(~zeros, count) != 0;
    return count;
}

/* As `within16`, for 32 bytes. */
AVX2 INLINE __m256i within32(__m256i bytes, char low, char span) {
    __m256i shifted = _mm256_sub_epi8(bytes, _mm256_set1_epi8(low));
    return _mm256_cmpeq_epi8(_mm256_min_epu8(shifted, _mm256_set1_epi8(span)), shifted);
}

/* As `are_lane_values_portable`. Reads exactly LANE_VALUES_BYTES, which is nine vectors. */
AVX2 INLINE bool are_lane_values_avx2(const uint8_t *p) {
    const uint64_t every_ninth = 0x0040201008040201u << 8;
    uint32_t wrong = 0;
    for (int at = 0; at < LANE_VALUES_BYTES; at += 32) {
        __m256i bytes = load32(p + at);
        __m256i is_hex = _mm256_or_si256(within32(bytes, '0', 9), within32(bytes, 'a', 5));
        uint32_t spaces = (uint32_t)(every_ninth >> at % 9);
        wrong |= (uint32_t)equal32(bytes, _mm256_set1_epi8(' ')) ^ spaces;
        wrong |= (uint32_t)_mm256_movemask_epi8(is_hex) ^ ~spaces;
    }
    return !wrong;
}

/* The kinds of bytes in an address list, as bits. A 0 is also a digit. */
enum { IS_ZERO = 1, IS_X = 2, IS_DIGIT = 4, IS_LETTER = 8, IS_SPACE = 16 };

/* Return the kinds of each of the 32 bytes at `p`: those that both of its halves allow. */
AVX2 INLINE __m256i byte_kinds(const uint8_t *p) {
    enum { IS_HEX = IS_DIGIT | IS_LETTER };
    const __m128i by_low = _mm_setr_epi8(IS_ZERO | IS_DIGIT | IS_SPACE, IS_HEX, IS_HEX, IS_HEX,
                                         IS_HEX, IS_HEX, IS_HEX, IS_DIGIT, IS_DIGIT | IS_X,
                                         IS_DIGIT, 0, 0, 0, 0, 0, 0);
    const __m128i by_high = _mm_setr_epi8(0, 0, IS_SPACE, IS_ZERO | IS_DIGIT, 0, 0, IS_LETTER, IS_X,
                                          0, 0, 0, 0, 0, 0, 0, 0);
    __m256i bytes = load32(p), high = _mm256_srli_epi16(bytes, 4) & _mm256_set1_epi8(15);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(by_low), bytes) &
           _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(by_high), high);
}

#define FOUR_TIMES(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define ADDRESS_KINDS IS_ZERO, IS_X, FOUR_TIMES(FOUR_TIMES(IS_DIGIT | IS_LETTER)), IS_SPACE

/* As `is_address_list_portable`, for up to 32 addresses. It may refuse upper-case digits. The last
   vector overlaps the one before it, so that it ends with the list. */
AVX2 INLINE bool is_address_list_avx2(const uint8_t *p, int count) {
    static const uint8_t allowed[] = {FOUR_TIMES(FOUR_TIMES(ADDRESS_KINDS, ADDRESS_KINDS))};
    _Static_assert(sizeof allowed == 32 * ADDRESS_BYTES, "every byte of a full list needs one");
    int last = count * ADDRESS_BYTES - 32;
    if (last < 0) return is_address_list_portable(p, count);
    __m256i least = byte_kinds(p + last) & load32(allowed + last);
    for (int at = 0; at < last; at += 32)
        least = _mm256_min_epu8(least, byte_kinds(p + at) & load32(allowed + at));
    return !equal32(least, _mm256_setzero_si256());
}

/* Read `count` addresses, up to 32, and return the byte after them. Return NULL unless each is 0x,
   16 lower-case digits and a space. Reads only [p, end): it first checks that all of them fit. */
AVX2 static inline const uint8_t *read_address_list_avx2(const uint8_t *p, const uint8_t *end,
                                                         int count, uint64_t addresses[32]) {
    const int size = ADDRESS_BYTES;
    if (end - p < count * size) return NULL;
    /* This shuffle takes the low byte of each pair of digits, the last pair first. */
    const __m256i reversed = _mm256_set1_epi64x(0x00020406080a0c0e);
    __m256i is_hex = _mm256_set1_epi8(-1);
    for (int i = 0; i < count; i += 2) {
        /* Each half of the vector has one address. An odd last one is read and written twice. */
        const uint8_t *first = p + i * size, *second = i + 1 < count ? first + size : first;
        if (memcmp(first, "0x", 2) != 0 || first[size - 1] != ' ' ||
            memcmp(second, "0x", 2) != 0 || second[size - 1] != ' ')
            return NULL;
        __m256i text = _mm256_set_m128i(_mm_loadu_si128((const __m128i *)(second + 2)),
                                        _mm_loadu_si128((const __m128i *)(first + 2)));
        __m256i is_letter = within32(text, 'a', 5);
        is_hex &= is_letter | within32(text, '0', 9);
        __m256i digits =
            _mm256_add_epi8(text & _mm256_set1_epi8(15), is_letter & _mm256_set1_epi8(9));
        __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 16));
        __m256i both = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(pairs, reversed), 2 << 2);
        _mm_storeu_si128((__m128i *)(addresses + i), _mm256_castsi256_si128(both));
    }
    return _mm256_movemask_epi8(is_hex) == -1 ? p + count * size : NULL;
}

/* As `skip_numbers_portable`, but it also refuses the text if a further number follows. Reads only
   [p, end), in blocks of 32 bytes, and gives up where less than a block is left.

   Each block becomes bit masks of its digits, spaces and minus signs, up to `stop`, the first byte
   of another kind. The text is valid if each space follows a digit, each minus follows a space, no
   16 digits are adjacent, there are `count` spaces, and the last byte is a space. */
AVX2 INLINE const uint8_t *skip_numbers_avx2(const uint8_t *p, const uint8_t *end, int count) {
    /* Each mask keeps the previous 32 bytes in its low half; the text begins as after a space. */
    uint64_t digits = 0, spaces = 1ull << 63, invalid = 0;
    for (; end - p >= 32; p += 32) {
        __m256i bytes = load32(p), shifted = _mm256_sub_epi8(bytes, _mm256_set1_epi8('0'));
        uint64_t digit = equal32(_mm256_min_epu8(shifted, _mm256_set1_epi8(9)), shifted);
        uint64_t space = equal32(bytes, _mm256_set1_epi8(' '));
        uint64_t minus = equal32(bytes, _mm256_set1_epi8('-'));
        unsigned stop = _tzcnt_u64(~(digit | space | minus));
        digits = digits >> 32 | _bzhi_u64(digit, stop) << 32;
        spaces = spaces >> 32 | _bzhi_u64(space, stop) << 32;
        /* Each step doubles the length of the runs of digits that leave a bit set. */
        uint64_t run = digits & digits >> 1;
        run &= run >> 2;
        run &= run >> 4;
        /* Shifting by 31 lines each byte of this block up with the byte before it. */
        uint64_t misplaced = (space & ~(digits >> 31)) | (minus & ~(spaces >> 31));
        invalid |= (run & run >> 8) | _bzhi_u64(misplaced, stop);
        count -= (int)_mm_popcnt_u64(spaces >> 32);
        if (stop < 32) return !invalid && !count && spaces >> (31 + stop) & 1 ? p + stop : NULL;
        if (count < 0) return NULL;
    }
    return NULL;
}
#endif

#endif
