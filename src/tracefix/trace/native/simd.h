/* The primitives of the fast path, portable and with AVX2. They may refuse a sound line,
   which is then parsed in full, but they never pass one that the parser would refuse. */
#ifndef TRACEFIX_SIMD_H
#define TRACEFIX_SIMD_H

#include "tokens.h"

#define TEMPLATE_BYTES 96
#define MAX_NUMBER_DIGITS 15

/* Eight lower-case hex digits, all at once in one word. */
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

/* Whether the first `length` bytes agree. Both sides have TEMPLATE_BYTES to read. */
INLINE bool equal_portable(const uint8_t *a, const uint8_t *b, unsigned length) {
    return memcmp(a, b, length) == 0;
}

/* How many of the 16 bytes at p are leading hex digits; `nonzero` is set if one is not 0. */
INLINE unsigned count_hex_portable(const uint8_t *p, bool *nonzero) {
    unsigned count = 0;
    for (; count < 16 && HEX_DIGIT[p[count]]; count++) *nonzero |= p[count] != '0';
    return count;
}

/* Pass exactly `count` signed numbers, each followed by one space, up to a byte of another kind. */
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

#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_AVX2
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

AVX2 INLINE __m256i load32(const uint8_t *p) { return _mm256_loadu_si256((const __m256i *)p); }

AVX2 INLINE uint64_t equal32(__m256i a, __m256i b) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b));
}

AVX2 INLINE bool equal_avx2(const uint8_t *a, const uint8_t *b, unsigned length) {
    uint64_t equal = equal32(load32(a), load32(b)) | equal32(load32(a + 32), load32(b + 32)) << 32;
    if (_bzhi_u64(~equal, length)) return false;
    return length <= 64 || !_bzhi_u64(~equal32(load32(a + 64), load32(b + 64)), length - 64);
}

AVX2 INLINE __m128i within16(__m128i bytes, char low, char span) {
    __m128i shifted = _mm_sub_epi8(bytes, _mm_set1_epi8(low));
    return _mm_cmpeq_epi8(_mm_min_epu8(shifted, _mm_set1_epi8(span)), shifted);
}

AVX2 INLINE unsigned count_hex_avx2(const uint8_t *p, bool *nonzero) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)p);
    __m128i is_hex = _mm_or_si128(within16(bytes, '0', 9), within16(bytes, 'a', 5));
    unsigned hex = _mm_movemask_epi8(is_hex);
    unsigned zeros = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('0')));
    unsigned count = _tzcnt_u32(~hex);
    *nonzero |= _bzhi_u32(~zeros, count) != 0;
    return count;
}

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
        uint64_t run = digits & digits >> 1;
        run &= run >> 2;
        run &= run >> 4;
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
