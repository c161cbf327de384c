/* The fast path. Warps run the same code, so most lines equal one that was already parsed, and
   each line is usually followed by the same line as last time. A template is such a line, or its
   part before the addresses. Whatever does not match exactly goes back to the parser. */
#include <stdlib.h>

#include "facts.h"
#include "scanner.h"
#include "simd.h"

#ifndef TEMPLATE_SLOTS /* the fuzzer takes fewer, so that they collide */
#define TEMPLATE_SLOTS 32768
#endif
/* Room to read a template and the first address after it without testing for the end. */
#define LOOKAHEAD (TEMPLATE_BYTES + 32)

/* All that a routine line needs is in the first two cache lines. */
typedef struct Template {
    _Alignas(64) uint8_t text[TEMPLATE_BYTES];
    struct Template *next;
    Shape *count_shape; /* the shape, where a line needs nothing but to be counted */
    uint32_t mask;
    uint8_t length, lanes, mode, mask_at, opcode_at, no_value;
    uint8_t role, checked_width;
    struct Template *previous_next; /* what followed it before `next` did, as at a branch */
    uint64_t pc;
    Shape *shapes[2]; /* the last one met with no lane, and with some */
    ShapeKey key;
    size_t opcode_length;
} Template;

struct TemplateCache {
    Template *last;
    size_t count;
    uint16_t slots[TEMPLATE_SLOTS]; /* a template's position plus one */
    Template all[TEMPLATE_SLOTS];   /* touched only once used */
};

TemplateCache *template_cache_new(void) {
    TemplateCache *templates = aligned_alloc(_Alignof(TemplateCache), sizeof(TemplateCache));
    if (templates) memset(templates, 0, offsetof(TemplateCache, all));
    return templates;
}

/* Instructions are 16 bytes apart, or 8 before Volta. */
static inline uint16_t *slot_of(TemplateCache *templates, uint64_t pc) {
    return &templates->slots[(pc >> 4 ^ (pc & 8) << 11) % TEMPLATE_SLOTS];
}

/* These pick the key's fields by the third column of SHAPE_KEY_FIELDS. */
#define COPY_IF_TEXT(type, name, source) if (source == TEXT) copy.name = key->name;
#define OR_IF_ADDRESSES(type, name, source) | (source == ADDRESSES && key->name)
enum { TEXT, ADDRESSES, LINE };

/* Return the fields of a key that are the same for all lines of a template. The rest are zero. */
static inline ShapeKey text_facts(const ShapeKey *key) {
    ShapeKey copy = {0};
    SHAPE_KEY_FIELDS(COPY_IF_TEXT)
    return copy;
}

/* Return whether the key has a flag for unusual addresses. */
static inline bool has_address_flag(const ShapeKey *key) {
    return 0 SHAPE_KEY_FIELDS(OR_IF_ADDRESSES);
}

static inline bool is_count_only(const Template *t, const Shape *shape) {
    if (!shape || needs_history(t->role, t->mask)) return false;
    /* The template ends before the addresses, and so has no immediates that follow them. */
    if (t->mode != MODE_NONE && immediates_matter(t->role)) return false;
    if (t->mode == MODE_STRIDE && has_gap(t->mask)) return false;
    const ShapeKey *key = &shape->key;
    return !has_address_flag(key) && key->mode == t->mode && key->numbers == t->key.numbers;
}

static inline void set_shape(Template *t, Shape *shape) {
    t->shapes[t->mask != 0] = shape;
    t->count_shape = is_count_only(t, shape) ? shape : NULL;
}

static inline void set_successor(Template *last, Template *t) {
    if (last->next == t) return;
    last->previous_next = last->next;
    last->next = t;
}

void fast_path_add_template(Scanner *s, const Line *line, const uint8_t *end, Shape *shape) {
    const ShapeKey *key = &line->key;
    bool is_full_line = key->mode == MODE_NONE;
    size_t length = (is_full_line ? end : line->addresses_at) - line->body;
    if (key->mode == MODE_TMA || key->has_values || length + 1 > TEMPLATE_BYTES) return;
    if (!is_full_line && line->addresses_at == end) return;

    TemplateCache *templates = s->templates;
    uint16_t *slot = slot_of(templates, line->pc);
    bool is_new = !*slot;
    if (is_new) *slot = (uint16_t)++templates->count;
    Template *t = &templates->all[*slot - 1];
    *t = (Template){
        .next = is_new ? t : t->next, .previous_next = t,
        .mask = line->mask, .length = (uint8_t)(length + is_full_line),
        .lanes = (uint8_t)lane_count(line->mask), .mode = key->mode,
        .mask_at = (uint8_t)(line->mask_at - line->body),
        .opcode_at = (uint8_t)(line->opcode - line->body), .opcode_length = line->opcode_length,
        .no_value = end - line->tail_at >= 6 && memcmp(end - 6, "NoVal ", 6) == 0,
        .role = line->role, .checked_width = (uint8_t)line->checked_width, .pc = line->pc,
        .key = text_facts(key),
    };
    memcpy(t->text, line->body, length);
    t->text[length] = '\n';
    set_shape(t, shape);
    if (templates->last) set_successor(templates->last, t);
    templates->last = t;
}

typedef bool EqualFn(const uint8_t *, const uint8_t *, unsigned);
typedef unsigned CountHexFn(const uint8_t *, bool *);
typedef const uint8_t *SkipNumbersFn(const uint8_t *, const uint8_t *, int);

/* Whether the line at p is the template's, once that has taken over its mask and address mode. */
INLINE bool patch_and_match(Template *t, const uint8_t *p, EqualFn equal) {
    if (memcmp(p, t->text, 4) != 0) return false;
    uint8_t *mask_text = t->text + t->mask_at, *mode_text = t->text + t->length - 2;
    if (memcmp(p + t->mask_at, mask_text, 8) != 0) {
        /* A replay marker is known by its mask too. */
        if (memcmp(t->text + t->opcode_at, "REP", 3) == 0) return false;
        if (!read_mask(p + t->mask_at, &t->mask)) return false;
        memcpy(mask_text, p + t->mask_at, 8);
        t->lanes = (uint8_t)lane_count(t->mask);
    }
    uint8_t mode = p[t->length - 2] - '0';
    if (t->mode != MODE_NONE && mode <= MODE_STEPS && *mode_text == '0' + t->mode &&
        is_blank(mode_text[-1])) {
        *mode_text = '0' + mode;
        t->mode = mode;
    }
    set_shape(t, t->shapes[t->mask != 0]);
    return equal(p, t->text, t->length);
}

/* The template of a line that was not foreseen exactly, or NULL. */
INLINE Template *find_template(Scanner *s, Template *last, const uint8_t *p, EqualFn equal) {
    if (patch_and_match(last->next, p, equal)) return last->next;
    Template *t = last->previous_next;
    if (!patch_and_match(t, p, equal)) {
        Cursor c = {p, p + TEMPLATE_BYTES};
        uint64_t value;
        if (s->config.layout.lineinfo) take_unsigned(&c, &value);
        uint16_t slot = take_hex(&c, 4, 16, &value) ? *slot_of(s->templates, value) : 0;
        if (!slot || !patch_and_match(t = &s->templates->all[slot - 1], p, equal)) return NULL;
    }
    set_successor(last, t);
    return t;
}

/* The next line's start, if this one ends in addresses as the tracer writes them, not all null. */
INLINE const uint8_t *skip_addresses(const Template *t, const uint8_t *p, const uint8_t *end,
                                     CountHexFn count_hex, SkipNumbersFn skip_numbers) {
    bool nonzero = !t->lanes;
    if (t->mode == MODE_LIST) {
        if (end - p < 19 * t->lanes) return NULL;
        for (int i = 0; i < t->lanes; i++, p += 19)
            if (memcmp(p, "0x", 2) != 0 || count_hex(p + 2, &nonzero) != 16 || p[18] != ' ')
                return NULL;
    } else {
        unsigned digits = count_hex(p + 2, &nonzero);
        if (memcmp(p, "0x", 2) != 0 || !digits || p[2 + digits] != ' ') return NULL;
        p += digits + 3;
    }
    int steps = t->mode == MODE_STRIDE ? 1 : t->mode == MODE_STEPS && t->lanes ? t->lanes - 1 : 0;
    /* Shared memory starts at 0, but a first step that is not 0 leads away from there. */
    nonzero |= steps && t->lanes > 1 && *p > '0';
    p = nonzero ? skip_numbers(p, end, steps + t->key.numbers) : NULL;
    if (!p || end - p < 7) return NULL;
    if (t->no_value) return memcmp(p, "NoVal \n", 7) == 0 ? p + 7 : NULL;
    return *p == '\n' ? p + 1 : NULL;
}

/* Whether addresses that have passed are all multiples of the width; and if so, the first. */
static inline bool are_aligned(const Template *t, const uint8_t *p, uint64_t *first) {
    uint64_t any = 0, value = 0;
    for (p += 2; *p != ' '; p++) any = any << 4 | (HEX_DIGIT[*p] - 1u);
    *first = any;
    for (int i = t->mode == MODE_STRIDE ? 1 : t->lanes - 1; i > 0; i--, any |= value) {
        if (t->mode == MODE_LIST) {
            value = (HEX_DIGIT[p[17]] - 1u) << 4 | (HEX_DIGIT[p[18]] - 1u);
            p += 19;
        } else {
            for (p += 1 + (p[1] == '-'), value = 0; *p != ' '; p++) value = value * 10 + (*p - '0');
        }
    }
    return is_naturally_aligned(any, t->checked_width);
}

/* A line whose shape depends on more than its template. `next` is set if its text has passed. */
static const uint8_t *count_with_lookup(Scanner *s, Template *t, const uint8_t *start,
                                        const uint8_t *body, const uint8_t *next,
                                        const uint8_t *end, uint8_t space) {
    Line line;
    line.key = t->key;
    line.key.mode = t->mode;
    line.key.space = space;
    line.key.active = t->mask != 0;
    line.key.gapped = t->mode == MODE_STRIDE && has_gap(t->mask);
    line.pc = t->pc;
    line.mask = t->mask;
    line.role = t->role;
    line.checked_width = t->checked_width;
    line.opcode = body + t->opcode_at;
    line.opcode_length = t->opcode_length;
    line.addresses_at = body + t->length;
    if (!next) {
        const uint8_t *newline = memchr(line.addresses_at, '\n', end - line.addresses_at);
        if (!newline || newline - start > MAX_LINE) return NULL;
        if (parse_from_addresses(&s->config.layout, newline, &line)) return NULL;
        next = newline + 1;
    }
    s->warp.found++;
    Shape *shape = count_line(s, &line, next - start, t->shapes[t->mask != 0]);
    if (!shape) {
        s->warp.found--;
        return NULL;
    }
    if (!shape->key.has_values) set_shape(t, shape);
    s->line++;
    s->offset += next - start;
    return next;
}

INLINE const uint8_t *skip_id_columns(const uint8_t *p, int columns) {
    for (; columns > 0; columns--) {
        const uint8_t *start = p;
        while (p - start < 10 && is_digit(*p)) p++;
        if (p == start || *p++ != ' ') return NULL;
    }
    return p;
}

/* Routine lines are counted in registers, and added to the warp here. */
static inline void flush_counts(Scanner *s, uint64_t lines, uint64_t bytes, uint32_t lanes,
                                const Shape *shape, uint64_t pc) {
    if (!lines) return;
    s->lanes_since_exit |= lanes;
    s->warp.found += lines;
    s->warp.last_opcode = shape->opcode;
    s->warp.last_pc = pc;
    s->line += lines;
    s->offset += bytes;
}

INLINE const uint8_t *scan_lines(Scanner *s, const uint8_t *p, const uint8_t *end, int columns,
                                 EqualFn equal, CountHexFn count_hex, SkipNumbersFn skip_numbers) {
    if (end - p < LOOKAHEAD + 11 * columns) return p;
    const uint8_t *limit = end - (LOOKAHEAD + 11 * columns);
    const uint8_t *first = p, *counted = p, *ids = NULL;
    unsigned ids_length = 0;
    Template *last = s->templates->last;
    Shape *shape = NULL;
    uint64_t lines = 0;
    uint32_t lanes = 0;
    while (p <= limit) {
        const uint8_t *body = p;
        if (columns) {
            /* They seldom change within a warp. */
            if (!ids || !equal(p, ids, ids_length)) {
                if (!(body = skip_id_columns(p, columns)) || body - p > TEMPLATE_BYTES) break;
                ids = p;
                ids_length = (unsigned)(body - p);
            }
            body = p + ids_length;
        }
        Template *t = last->next;
        if (__builtin_expect(!equal(body, t->text, t->length), 0)) {
            if (!(t = find_template(s, last, body, equal))) break;
        }
        const uint8_t *next = body + t->length;
        Shape *count_shape = t->count_shape;
        uint8_t space = SPACE_GLOBAL;
        if (t->mode != MODE_NONE) {
            if (immediates_matter(t->role)) next = NULL;
            else next = skip_addresses(t, next, end, count_hex, skip_numbers);
            if (next && t->checked_width && t->lanes) {
                uint64_t address;
                if (!are_aligned(t, body + t->length, &address)) next = NULL;
                else space = memory_space(&s->config.layout, address);
                if (count_shape && count_shape->key.space != space) count_shape = NULL;
            }
            if (!next) count_shape = NULL;
        }
        if (__builtin_expect(count_shape != NULL, 1)) {
            shape = count_shape;
            shape->use.lines++;
            shape->use.threads += t->lanes;
            lanes |= t->mask;
            lines++;
        } else {
            flush_counts(s, lines, p - counted, lanes, shape, last->pc);
            lines = lanes = 0;
            if (!(next = count_with_lookup(s, t, p, body, next, end, space))) break;
            counted = next;
        }
        last = t;
        p = next;
    }
    flush_counts(s, lines, p - counted, lanes, shape, last->pc);
    s->templates->last = last;
    if (p != first) {
        s->warp.end = s->offset;
        s->warp.last_line = s->line - 1;
    }
    return p;
}

#ifdef HAVE_AVX2
AVX2 static const uint8_t *scan_avx2(Scanner *s, const uint8_t *p, const uint8_t *end) {
    /* Compiled twice, so that the usual layout's loop has nothing of the id columns in it. */
    int columns = s->config.layout.id_columns;
    return columns ? scan_lines(s, p, end, columns, equal_avx2, count_hex_avx2, skip_numbers_avx2)
                   : scan_lines(s, p, end, 0, equal_avx2, count_hex_avx2, skip_numbers_avx2);
}

bool vector_path_available(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}
#else
bool vector_path_available(void) { return false; }
#endif

const uint8_t *fast_path_scan(Scanner *s, const uint8_t *p, const uint8_t *end) {
    if (!s->templates->last) return p;
#ifdef HAVE_AVX2
    if (s->config.path == PATH_VECTOR) return scan_avx2(s, p, end);
#endif
    return scan_lines(s, p, end, s->config.layout.id_columns, equal_portable, count_hex_portable,
                      skip_numbers_portable);
}
