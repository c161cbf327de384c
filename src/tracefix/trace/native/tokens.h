/* Reading tokens. Each take_* moves past its token and the blanks after it, or moves nowhere. */
#ifndef TRACEFIX_TOKENS_H
#define TRACEFIX_TOKENS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define MAX_DIGITS 20

typedef struct {
    const uint8_t *at, *end;
} Cursor;

static inline bool is_blank(uint8_t c) { return c == ' ' || c == '\t'; }
static inline bool is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }
static inline bool is_upper(uint8_t c) { return (uint8_t)(c - 'A') < 26; }

/* A hex digit's value plus one, and 0 for any other byte. */
extern const uint8_t HEX_DIGIT[256];

static inline void skip_blanks(Cursor *c) {
    while (c->at < c->end && is_blank(*c->at)) c->at++;
}

static inline const uint8_t *token_end(const Cursor *c) {
    const uint8_t *p = c->at;
    while (p < c->end && !is_blank(*p)) p++;
    return p;
}

static inline bool finish_token(Cursor *c, const uint8_t *p) {
    if (p < c->end && !is_blank(*p)) return false;
    c->at = p;
    skip_blanks(c);
    return true;
}

static inline bool starts_with(const uint8_t *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool take_word(Cursor *c, const char *word) {
    return starts_with(c->at, c->end - c->at, word) && finish_token(c, c->at + strlen(word));
}

/* The end of the digits at p, or NULL. A value that does not fit becomes UINT64_MAX. */
static inline const uint8_t *read_digits(const uint8_t *p, const uint8_t *end, uint64_t *value) {
    const uint8_t *start = p;
    uint64_t sum = 0;
    for (; p < end && is_digit(*p); p++) {
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *p - '0', &sum))
            sum = UINT64_MAX;
    }
    *value = sum;
    return p > start && p - start <= MAX_DIGITS ? p : NULL;
}

static inline bool take_unsigned(Cursor *c, uint64_t *value) {
    const uint8_t *p = read_digits(c->at, c->end, value);
    return p && finish_token(c, p);
}

static inline bool take_bounded(Cursor *c, uint64_t max, uint64_t *value) {
    const uint8_t *p = read_digits(c->at, c->end, value);
    return p && *value <= max && finish_token(c, p);
}

/* Negative values wrap, as addresses do. */
static inline bool take_signed(Cursor *c, uint64_t *value) {
    bool negative = c->at < c->end && *c->at == '-';
    const uint8_t *p = read_digits(c->at + negative, c->end, value);
    if (negative) *value = -*value;
    return p && finish_token(c, p);
}

static inline bool take_hex_from(Cursor *c, const uint8_t *start, int min, int max,
                                 uint64_t *value) {
    const uint8_t *p = start;
    uint64_t sum = 0;
    for (; p < c->end && HEX_DIGIT[*p]; p++) sum = sum << 4 | (HEX_DIGIT[*p] - 1u);
    *value = sum;
    return p - start >= min && p - start <= max && finish_token(c, p);
}

static inline bool take_hex(Cursor *c, int min, int max, uint64_t *value) {
    return take_hex_from(c, c->at, min, max, value);
}

static inline bool take_address(Cursor *c, uint64_t *value) {
    return c->end - c->at > 2 && c->at[0] == '0' && (c->at[1] | 0x20) == 'x' &&
           take_hex_from(c, c->at + 2, 1, 16, value);
}

#endif
