/* The fast path. Warps run the same code, so most lines equal one that was already parsed, and
   each line is usually followed by the same line as last time. A template is such a line, or its
   part before the addresses. Whatever does not match exactly goes back to the parser. */
#include <stdlib.h>

#include "scanner.h"
#include "vector.h"

#define SLOTS 32768
/* Room to read a template and the first address after it without testing for the end. */
#define LOOKAHEAD (TEMPLATE_BYTES + 32)

typedef struct Template {
    uint8_t text[TEMPLATE_BYTES];
    struct Template *next;
    Shape *ready; /* the shape, where a line needs nothing but to be counted */
    uint32_t mask;
    uint8_t length, lanes, mode, mask_at, opcode_at, no_value;
    uint8_t role, measured_width;
    uint64_t pc;
    Shape *shapes[2]; /* the last one met with no lane, and with some */
    Facts facts;
    size_t opcode_length;
} Template;

struct Templates {
    Template *last;
    size_t count;
    uint16_t slots[SLOTS];
    Template all[SLOTS + 1]; /* the first stands for none; the others are touched only once used */
};

Templates *templates_new(void) {
    Templates *templates = malloc(sizeof(Templates));
    if (!templates) return NULL;
    memset(templates, 0, offsetof(Templates, all) + sizeof(Template));
    Template *none = templates->last = templates->all;
    none->next = none;
    templates->count = 1;
    return templates;
}

/* Instructions are 16 bytes apart, or 8 before Volta. */
static inline uint16_t *slot_of(Templates *templates, uint64_t pc) {
    return &templates->slots[(pc >> 4 ^ (pc & 8) << 11) % SLOTS];
}

/* Whether the line's shape follows from its template alone, given addresses that are not null. */
static inline bool is_routine(const Template *t, const Shape *shape) {
    return shape && t->role == ROLE_NONE && !t->measured_width && !shape->facts.null &&
           !shape->facts.gapped && shape->facts.numbers == t->facts.numbers &&
           !(t->mode == MODE_STRIDE && has_gap(t->mask));
}

static inline void set_shape(Template *t, Shape *shape) {
    t->shapes[t->mask != 0] = shape;
    t->ready = is_routine(t, shape) ? shape : NULL;
}

void remember_line(Scanner *s, const Line *line, const uint8_t *end, Shape *shape) {
    const Facts *facts = &line->facts;
    bool whole = facts->mode == MODE_NONE;
    size_t length = (whole ? end : line->addresses_at) - line->body;
    if (facts->mode == MODE_TMA || facts->has_values || length + 1 > TEMPLATE_BYTES) return;
    if (!whole && line->addresses_at == end) return;

    Templates *templates = s->templates;
    uint16_t *slot = slot_of(templates, line->pc);
    if (!*slot) {
        *slot = (uint16_t)templates->count++;
        templates->all[*slot].next = templates->all;
    }
    Template *t = &templates->all[*slot];
    *t = (Template){
        .next = t->next, .mask = line->mask, .length = (uint8_t)(length + whole),
        .lanes = (uint8_t)lane_count(line->mask), .mode = facts->mode,
        .mask_at = (uint8_t)(line->mask_at - line->body),
        .opcode_at = (uint8_t)(line->opcode - line->body), .opcode_length = line->opcode_length,
        .no_value = end - line->tail_at >= 6 && memcmp(end - 6, "NoVal ", 6) == 0,
        .role = line->role, .measured_width = (uint8_t)line->measured_width, .pc = line->pc,
        .facts = {.first = facts->first, .second = facts->second, .mode = facts->mode,
                  .destinations = facts->destinations, .sources = facts->sources,
                  .numbers = facts->numbers, .special_registers = facts->special_registers},
    };
    memcpy(t->text, line->body, length);
    t->text[length] = '\n';
    set_shape(t, shape);
    templates->last = templates->last->next = t;
}

typedef bool Same(const uint8_t *, const uint8_t *, unsigned);
typedef unsigned HexRun(const uint8_t *, bool *);
typedef const uint8_t *Numbers(const uint8_t *, const uint8_t *, int);

/* The template of the line at p, found by its pc and brought up to date with its mask. */
INLINE Template *look_up(Scanner *s, const uint8_t *p, Same same) {
    Cursor c = {p, p + TEMPLATE_BYTES};
    uint64_t value;
    if (s->layout.lineinfo) take_unsigned(&c, &value);
    if (!take_hex(&c, 4, 16, &value)) return NULL;
    uint16_t slot = *slot_of(s->templates, value);
    Template *t = &s->templates->all[slot];
    if (!slot || c.at != p + t->mask_at) return NULL;

    uint8_t *mask_text = t->text + t->mask_at;
    if (memcmp(c.at, mask_text, 8) != 0) {
        if (!take_hex(&c, 8, 8, &value)) return NULL;
        memcpy(mask_text, p + t->mask_at, 8);
        t->mask = (uint32_t)value;
        t->lanes = (uint8_t)lane_count(t->mask);
        set_shape(t, t->shapes[value != 0]);
    }
    return same(p, t->text, t->length) ? t : NULL;
}

/* The next line's start, if this one ends in addresses as the tracer writes them, not all null. */
INLINE const uint8_t *pass_addresses(const Template *t, const uint8_t *p, const uint8_t *end,
                                     HexRun hex_run, Numbers numbers) {
    bool nonzero = !t->lanes;
    if (t->mode == MODE_LIST) {
        if (end - p < 19 * t->lanes) return NULL;
        for (int i = 0; i < t->lanes; i++, p += 19)
            if (memcmp(p, "0x", 2) != 0 || hex_run(p + 2, &nonzero) != 16 || p[18] != ' ')
                return NULL;
    } else {
        unsigned digits = hex_run(p + 2, &nonzero);
        if (memcmp(p, "0x", 2) != 0 || !digits || p[2 + digits] != ' ') return NULL;
        p += digits + 3;
    }
    int steps = t->mode == MODE_STRIDE ? 1 : t->mode == MODE_STEPS && t->lanes ? t->lanes - 1 : 0;
    p = nonzero ? numbers(p, end, steps + t->facts.numbers) : NULL;
    if (!p || end - p < 7) return NULL;
    if (t->no_value) return memcmp(p, "NoVal \n", 7) == 0 ? p + 7 : NULL;
    return *p == '\n' ? p + 1 : NULL;
}

/* A line whose shape depends on more than its template. `next` is set if its text has passed. */
static const uint8_t *count_in_full(Scanner *s, Template *t, const uint8_t *start,
                                    const uint8_t *body, const uint8_t *next, const uint8_t *end) {
    Line line;
    line.facts = t->facts;
    line.facts.active = t->mask != 0;
    line.facts.gapped = t->mode == MODE_STRIDE && has_gap(t->mask);
    line.pc = t->pc;
    line.mask = t->mask;
    line.role = t->role;
    line.measured_width = t->measured_width;
    line.opcode = body + t->opcode_at;
    line.opcode_length = t->opcode_length;
    line.addresses_at = body + t->length;
    if (!next) {
        const uint8_t *newline = memchr(line.addresses_at, '\n', end - line.addresses_at);
        if (!newline || newline - start > MAX_LINE) return NULL;
        if (parse_from_addresses(&s->layout, newline, &line)) return NULL;
        next = newline + 1;
    }
    s->warp.found++;
    Shape *shape = count_line(s, &line, next - start, t->shapes[t->mask != 0]);
    if (!shape) {
        s->warp.found--;
        return NULL;
    }
    if (!shape->facts.has_values) set_shape(t, shape);
    s->line++;
    s->offset += next - start;
    return next;
}

INLINE const uint8_t *pass_id_columns(const uint8_t *p, int columns) {
    for (; columns > 0; columns--) {
        const uint8_t *start = p;
        while (p - start < 10 && is_digit(*p)) p++;
        if (p == start || *p++ != ' ') return NULL;
    }
    return p;
}

/* Routine lines are counted in registers, and added to the warp here. */
static inline void catch_up(Scanner *s, uint64_t lines, uint64_t bytes, uint32_t lanes,
                            const Shape *shape, uint64_t pc) {
    if (!lines) return;
    s->since_exit |= lanes;
    s->warp.found += lines;
    s->warp.last_shape = shape;
    s->warp.last_pc = pc;
    s->line += lines;
    s->offset += bytes;
}

INLINE const uint8_t *scan_with(Scanner *s, const uint8_t *p, const uint8_t *end, Same same,
                                HexRun hex_run, Numbers numbers) {
    const int columns = s->layout.id_columns;
    const ptrdiff_t lookahead = LOOKAHEAD + 11 * columns;
    const uint8_t *first = p, *counted = p;
    Template *last = s->templates->last;
    Shape *shape = NULL;
    uint64_t lines = 0;
    uint32_t lanes = 0;
    while (end - p >= lookahead) {
        const uint8_t *body = columns ? pass_id_columns(p, columns) : p;
        if (!body) break;
        Template *t = last->next;
        if (__builtin_expect(!same(body, t->text, t->length), 0) || t == s->templates->all) {
            if (!(t = look_up(s, body, same))) break;
            last->next = t;
        }
        const uint8_t *next = body + t->length;
        if (t->mode != MODE_NONE) {
            bool by_value = t->measured_width || t->role > ROLE_LDGSTS;
            next = by_value ? NULL : pass_addresses(t, next, end, hex_run, numbers);
        }
        if (__builtin_expect(next && t->ready, 1)) {
            shape = t->ready;
            shape->lines++;
            shape->threads += t->lanes;
            lanes |= t->mask;
            lines++;
        } else {
            catch_up(s, lines, p - counted, lanes, shape, last->pc);
            lines = lanes = 0;
            if (!(next = count_in_full(s, t, p, body, next, end))) break;
            counted = next;
        }
        last = t;
        p = next;
    }
    catch_up(s, lines, p - counted, lanes, shape, last->pc);
    s->templates->last = last;
    if (p != first) {
        s->warp.end = s->offset;
        s->warp.last_line = s->line - 1;
    }
    return p;
}

#ifdef HAVE_AVX2
AVX2 static const uint8_t *scan_avx2(Scanner *s, const uint8_t *p, const uint8_t *end) {
    return scan_with(s, p, end, same_avx2, hex_run_avx2, numbers_avx2);
}

bool vector_path_available(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}
#else
bool vector_path_available(void) { return false; }
#endif

const uint8_t *scan_repeats(Scanner *s, const uint8_t *p, const uint8_t *end) {
#ifdef HAVE_AVX2
    if (s->path == PATH_VECTOR) return scan_avx2(s, p, end);
#endif
    return scan_with(s, p, end, same_portable, hex_run_portable, numbers_portable);
}
