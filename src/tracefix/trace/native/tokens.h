/* Reading the tokens of a line.

   No function here reads outside [c->at, c->end). Each take_* reads one token that ends at a blank
   or at the end. If the token has the right form, it moves past it and the blanks after it, and
   returns true. Otherwise it returns false and leaves the cursor, but it may still have written to
   `value`.

   The simulator reads numbers with C++ streams. These take a plus sign before any number and 0x
   before a hex number, and need no blank before a character that cannot continue the number. */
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
static inline bool is_blank(uint8_t c) {
    return c <= ' ' && (c == ' ' || c == '\t' || c == '\v' || c == '\f');
}
static inline bool is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }
static inline bool is_upper(uint8_t c) { return (uint8_t)(c - 'A') < 26; }
static inline bool is_visible(uint8_t c) { return c > ' ' && c <= '~'; }

/* A hex digit's value plus one, and 0 for any other byte. */
extern const uint8_t HEX_DIGIT[256];

/* Move past any blanks. */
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

/* Return the start of the token at the cursor, after any plus sign. */
static inline const uint8_t *after_plus(const Cursor *c) {
    return c->at + (c->at < c->end && *c->at == '+');
}

/* As `finish_token`, but the sign of the next number may follow directly. */
static inline bool finish_number(Cursor *c, const uint8_t *p) {
    if (finish_token(c, p)) return true;
    if (c->end - p < 2 || (*p != '-' && *p != '+') || !is_digit(p[1])) return false;
    c->at = p;
    return true;
}

/* Take a decimal number that is at most `max`. */
static inline bool take_bounded(Cursor *c, uint64_t max, uint64_t *value) {
    const uint8_t *p = read_digits(after_plus(c), c->end, value);
    return p && *value <= max && finish_token(c, p);
}

/* Take a decimal number. */
static inline bool take_unsigned(Cursor *c, uint64_t *value) {
    return take_bounded(c, UINT64_MAX, value);
}

/* Take a number of registers, up to 255. A register or an opcode may follow it directly. */
static inline bool take_count(Cursor *c, uint64_t *value) {
    const uint8_t *p = read_digits(after_plus(c), c->end, value);
    if (!p || *value > 255) return false;
    if (finish_token(c, p)) return true;
    if (is_upper(*p)) c->at = p;
    return is_upper(*p);
}

/* Take a decimal number that may have a minus sign. Negative values wrap, as addresses do. */
static inline bool take_signed(Cursor *c, uint64_t *value) {
    bool negative = c->at < c->end && *c->at == '-';
    const uint8_t *p = read_digits(negative ? c->at + 1 : after_plus(c), c->end, value);
    if (negative) *value = -*value;
    return p && finish_number(c, p);
}

/* Return whether [p, end) begins with 0x or 0X. */
static inline bool has_hex_prefix(const uint8_t *p, const uint8_t *end) {
    return end - p >= 2 && p[0] == '0' && (p[1] | 0x20) == 'x';
}

/* Read a hex number in [p, end), and return its end. Return NULL if it has no digits, or does not
   fit in 64 bits. */
static inline const uint8_t *read_hex_digits(const uint8_t *p, const uint8_t *end,
                                             uint64_t *value) {
    const uint8_t *start = p;
    uint64_t sum = 0;
    for (; p < end && HEX_DIGIT[*p]; p++) sum = sum << 4 | (HEX_DIGIT[*p] - 1u);
    *value = sum;
    for (; p - start > 16; start++)
        if (*start != '0') return NULL;
    return p > start ? p : NULL;
}

/* Take `min` to `max` hex digits with no sign or prefix, as the tracer writes them. */
static inline bool take_hex_digits(Cursor *c, int min, int max, uint64_t *value) {
    const uint8_t *p = read_hex_digits(c->at, c->end, value);
    return p && p - c->at >= min && p - c->at <= max && finish_token(c, p);
}

/* Take a hex number that is at most `max`, in any spelling. */
static inline bool take_hex(Cursor *c, uint64_t max, uint64_t *value) {
    const uint8_t *p = after_plus(c);
    p = read_hex_digits(p + 2 * has_hex_prefix(p, c->end), c->end, value);
    return p && *value <= max && finish_number(c, p);
}

/* Take a hex number where an address is due. */
static inline bool take_address(Cursor *c, uint64_t *value) {
    return take_hex(c, UINT64_MAX, value);
}

/* Take an address that has its 0x, where a decimal number could also be. */
static inline bool take_prefixed_address(Cursor *c, uint64_t *value) {
    return has_hex_prefix(c->at, c->end) && take_address(c, value);
}

#endif
