/* Reading the tokens of a line.

   No function here reads outside [c->at, c->end). Each take_* reads one token that ends at a blank
   or at the end. If the token has the right form, it moves past it and the blanks after it, and
   returns true. Otherwise it returns false and leaves the cursor, but it may still have written to
   `value`. */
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

/* Character classes that do not depend on the locale. */
static inline bool is_blank(uint8_t c) { return c == ' ' || c == '\t'; }
static inline bool is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }
static inline bool is_upper(uint8_t c) { return (uint8_t)(c - 'A') < 26; }

/* A hex digit's value plus one, and 0 for any other byte. */
extern const uint8_t HEX_DIGIT[256];

/* Move past any spaces and tabs. */
static inline void skip_blanks(Cursor *c) {
    while (c->at < c->end && is_blank(*c->at)) c->at++;
}

/* Return the first blank at or after the cursor, or the end. */
static inline const uint8_t *token_end(const Cursor *c) {
    const uint8_t *p = c->at;
    while (p < c->end && !is_blank(*p)) p++;
    return p;
}

/* Return whether a token can end at `p`, which is in [c->at, c->end]. If so, move past it and the
   blanks after it. */
static inline bool finish_token(Cursor *c, const uint8_t *p) {
    if (p < c->end && !is_blank(*p)) return false;
    c->at = p;
    skip_blanks(c);
    return true;
}

/* Return whether the `length` bytes at `text` begin with `prefix`. */
static inline bool starts_with(const uint8_t *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

/* Take exactly `word`. */
static inline bool take_word(Cursor *c, const char *word) {
    return starts_with(c->at, c->end - c->at, word) && finish_token(c, c->at + strlen(word));
}

/* Read a decimal number in [p, end), and return its end. Return NULL if it has no digits or more
   than MAX_DIGITS. A value that does not fit becomes UINT64_MAX. */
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

/* Take a decimal number. */
static inline bool take_unsigned(Cursor *c, uint64_t *value) {
    const uint8_t *p = read_digits(c->at, c->end, value);
    return p && finish_token(c, p);
}

/* Take a decimal number that is at most `max`. */
static inline bool take_bounded(Cursor *c, uint64_t max, uint64_t *value) {
    const uint8_t *p = read_digits(c->at, c->end, value);
    return p && *value <= max && finish_token(c, p);
}

/* Take a decimal number that may have a minus sign. Negative values wrap, as addresses do. */
static inline bool take_signed(Cursor *c, uint64_t *value) {
    bool negative = c->at < c->end && *c->at == '-';
    const uint8_t *p = read_digits(c->at + negative, c->end, value);
    if (negative) *value = -*value;
    return p && finish_token(c, p);
}

/* Take a token whose `min` to `max` hex digits begin at `start`, which is in [c->at, c->end]. */
static inline bool take_hex_from(Cursor *c, const uint8_t *start, int min, int max,
                                 uint64_t *value) {
    const uint8_t *p = start;
    uint64_t sum = 0;
    for (; p < c->end && HEX_DIGIT[*p]; p++) sum = sum << 4 | (HEX_DIGIT[*p] - 1u);
    *value = sum;
    return p - start >= min && p - start <= max && finish_token(c, p);
}

/* Take `min` to `max` hex digits with no prefix. */
static inline bool take_hex(Cursor *c, int min, int max, uint64_t *value) {
    return take_hex_from(c, c->at, min, max, value);
}

/* Take 0x and 1 to 16 hex digits. */
static inline bool take_address(Cursor *c, uint64_t *value) {
    return c->end - c->at > 2 && c->at[0] == '0' && (c->at[1] | 0x20) == 'x' &&
           take_hex_from(c, c->at + 2, 1, 16, value);
}

#endif
