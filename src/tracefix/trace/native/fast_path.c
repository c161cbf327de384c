/* The fast path, which counts lines without parsing them.

   Warps run the same code, so most lines equal one that was already parsed, and each line is
   usually followed by the same line as last time. A template is such a line with its newline, or
   its part before the addresses or the register values. Whatever does not match exactly goes back
   to the parser.

     0020 ffffffff 1 R3 FADD 2 R2 R1 0 \n                   all of it is the template
     0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 4 \n
     |<---------- template ---------->||<-- the rest ----->|
     0030 ffffffff 0 R2UR 1 R4 0 0 0 Val 1 0000002a \n
     |<---------- template ------------>||<- rest ->|

   A line's body is what follows its id columns, if it has any.

   A folder launches the same kernels again and again, so one scanner hands its templates on to the
   next. Only what follows from their text and the layout is kept: no result depends on them. */
#include <stdatomic.h>
#include <stdlib.h>

#include "facts.h"
#include "scanner.h"
#include "simd.h"

#ifndef TEMPLATE_SLOTS /* The fuzzer takes fewer, so that they collide. */
#define TEMPLATE_SLOTS 262144
#endif
/* Instructions are 16 bytes apart, or 8 before Volta, and there is a slot for every 8 bytes. */
#define MAX_TEMPLATES (TEMPLATE_SLOTS / 2)
/* A larger cache is not handed on, which leaves room for a large kernel and bounds the memory. */
#define MAX_KEPT_TEMPLATES (MAX_TEMPLATES / 4)
/* The two replay markers have the PC 0, and so get the first slots to themselves. */
#define MARKER_SLOTS 2

/* An id column: up to 10 digits and a space. */
#define MAX_ID_DIGITS 10
#define MAX_ID_BYTES (MAX_ID_DIGITS + 1)

/* The loop starts a line only if LOOKAHEAD + MAX_ID_BYTES * columns bytes remain, and then reads
   these without testing for the end:

       the id columns          MAX_ID_BYTES each, which leaves LOOKAHEAD bytes for the body
       the template            TEMPLATE_BYTES
       the first address       ADDRESS_BYTES
       the byte after it       1

   Whatever reads further compares with `end` first. */
#define LOOKAHEAD (TEMPLATE_BYTES + 32)
_Static_assert(LOOKAHEAD >= TEMPLATE_BYTES + ADDRESS_BYTES + 1, "the first address must fit");

/* What follows the immediates of a line. */
enum { ENDS_PLAINLY, ENDS_IN_NO_VALUE, ENDS_IN_VALUES };

typedef struct Template {
    _Alignas(64) uint8_t text[TEMPLATE_BYTES];
    struct Template *next; /* What followed it last time. It is never NULL. */
    Shape *count_shape;    /* The line's shape if it `is_count_only`, or else NULL. */
    uint32_t mask;
    uint8_t length;             /* Of `text`. The mask and the opcode lie within it. */
    uint8_t lanes, mode;        /* The number of active lanes, and the MODE_*. */
    uint8_t mask_at, opcode_at; /* Offsets in `text`. */
    uint8_t ending;             /* The ENDS_*. */
    uint8_t role, checked_width;
    bool is_full_line;
    bool must_parse_rest; /* The shape depends on the immediates or values after the addresses. */
    /* The line's entry in the table of PCs until it has been matched once, and then NO_PC_ENTRY.
       `count_shape` is NULL until then, so that later lines pay nothing for that table. */
    uint16_t pc_entry;

    struct Template *previous_next; /* What followed it before `next` did, as at a branch. */
    Shape *shapes[2]; /* The last shape with no active lane, and with some. Each may be NULL. */
    ShapeKey key;     /* Only the `text_facts`. */
    uint32_t pc;
    uint8_t opcode_length;
    /* This scanner has counted a line of it. Otherwise it has no shapes and no `pc_entry`. */
    bool is_in_use;
} Template;

_Static_assert(offsetof(Template, previous_next) <= 128,
               "all that a count-only line needs must be in the first two cache lines");
_Static_assert(TEMPLATE_BYTES <= UINT8_MAX, "offsets and lengths must fit their fields");

/* The arrays are left uninitialized, so that the cost in time and pages grows with the kernel. */
struct TemplateCache {
    Template *last; /* Of the last line that had one. It is NULL until this scanner has one. */
    LineLayout layout;        /* In which the templates were parsed. */
    uint64_t first_slot;      /* Each kernel starts elsewhere, so that few replace each other. */
    size_t count, slot_count; /* How much of `all` and of `slots` is initialized. */
    size_t in_use_count;
    uint32_t slots[MARKER_SLOTS + TEMPLATE_SLOTS]; /* An index in `all` plus one, or 0. */
    Template all[MAX_TEMPLATES];
    uint64_t registers_hashes[MAX_TEMPLATES]; /* For `record_pc`, in the order of `all`. */
    Template *in_use[MAX_TEMPLATES];          /* Each template that `is_in_use`, once. */
};

/* glibc maps a larger allocation afresh each time, and then each page costs a fault. */
_Static_assert(sizeof(TemplateCache) < 32 << 20, "malloc must be able to reuse the memory");

/* The cache that was released last, or NULL. Whoever exchanges it owns it. */
static _Atomic(TemplateCache *) spare_cache;

TemplateCache *template_cache_take(const ScannerConfig *config) {
    TemplateCache *templates = atomic_exchange(&spare_cache, NULL);
    if (!templates || !is_same_grammar(&templates->layout, &config->layout)) {
        if (!templates) templates = aligned_alloc(_Alignof(TemplateCache), sizeof(TemplateCache));
        if (!templates) return NULL;
        memset(templates, 0, offsetof(TemplateCache, slots));
        templates->layout = config->layout;
    }
    templates->first_slot = config->code_hash;
    return templates;
}

void template_cache_release(TemplateCache *templates) {
    if (templates && templates->count <= MAX_KEPT_TEMPLATES) {
        while (templates->in_use_count) {
            Template *t = templates->in_use[--templates->in_use_count];
            t->count_shape = t->shapes[0] = t->shapes[1] = NULL;
            t->pc_entry = NO_PC_ENTRY;
            t->is_in_use = false;
        }
        templates->last = NULL;
        templates = atomic_exchange(&spare_cache, templates);
    }
    free(templates);
}

static inline void mark_in_use(TemplateCache *templates, Template *t) {
    if (!t->is_in_use) templates->in_use[templates->in_use_count++] = t;
    t->is_in_use = true;
}

/* Return the index of the slot for a line with this body and PC. Two lines may share a slot, and
   then replace each other. */
static inline size_t slot_of(const TemplateCache *templates, const Cursor *body, uint64_t pc) {
    if (starts_replay_marker(body))
        return starts_with(body->at, body->end - body->at, REPLAY_MARKER_PREFIX "END");
    return MARKER_SLOTS + (templates->first_slot + pc / 8) % TEMPLATE_SLOTS;
}

/* Return the template in a slot, or NULL. */
static inline Template *template_in(TemplateCache *templates, size_t slot) {
    if (slot >= templates->slot_count || !templates->slots[slot]) return NULL;
    return &templates->all[templates->slots[slot] - 1];
}

/* Put a template in an empty slot, and return it with only `next` and `is_in_use` set. Return NULL
   if the cache is full. */
static Template *new_template(TemplateCache *templates, size_t slot) {
    if (templates->count == MAX_TEMPLATES) return NULL;
    while (templates->slot_count <= slot) templates->slots[templates->slot_count++] = 0;
    Template *t = &templates->all[templates->count++];
    templates->slots[slot] = (uint32_t)templates->count;
    t->is_in_use = false;
    return t->next = t;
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

/* Return whether every line that matches the template has this shape, and needs only to be counted.
   That presumes addresses that pass `skip_addresses` and `are_aligned`, and are in the same memory
   space. `shape` may be NULL. */
static inline bool is_count_only(const Template *t, const Shape *shape) {
    if (!shape || needs_history(t->role, t->mask) || t->must_parse_rest) return false;
    if (t->mode == MODE_STRIDE && has_gap(t->mask)) return false;
    const ShapeKey *key = &shape->key;
    return !has_address_flag(key) && key->mode == t->mode && key->numbers == t->key.numbers &&
           key->has_values == (t->ending == ENDS_IN_VALUES);
}

/* Remember the shape for the template's current mask. Call it after any change to the template's
   mask or mode, to keep `count_shape` right. */
static inline void set_shape(Template *t, Shape *shape) {
    t->shapes[t->mask != 0] = shape;
    t->count_shape = t->pc_entry == NO_PC_ENTRY && is_count_only(t, shape) ? shape : NULL;
}

/* Record that a valid line has matched the template, if none had. */
static inline void record_first_match(Scanner *s, Template *t) {
    if (t->pc_entry == NO_PC_ENTRY) return;
    pc_table_repeat(&s->pcs, t->pc_entry);
    t->pc_entry = NO_PC_ENTRY;
    set_shape(t, t->shapes[t->mask != 0]);
}

/* Predict that `t` follows `last`, and keep the earlier prediction as the second choice. */
static inline void set_successor(Template *last, Template *t) {
    if (last->next == t) return;
    last->previous_next = last->next;
    last->next = t;
}

void fast_path_add_template(Scanner *s, const Line *line, const uint8_t *end, Shape *shape,
                            size_t pc_entry) {
    const ShapeKey *key = &line->key;
    bool has_addresses = key->mode != MODE_NONE;
    bool lists_values = key->has_values && (key->destinations || key->sources);
    bool is_full_line = !has_addresses && !lists_values;
    const uint8_t *rest = has_addresses ? line->addresses_at : lists_values ? line->values_at : end;
    size_t length = rest - line->body;
    if (key->mode == MODE_TMA || length + 1 > TEMPLATE_BYTES) return;
    if (line->mask_at - line->body > MAX_MASK_AT) return;
    if (!is_full_line && rest == end) return;
    bool has_value_facts = lists_values && values_matter(line);
    if (has_value_facts && !has_addresses) return;

    TemplateCache *templates = s->templates;
    size_t slot = slot_of(templates, &(Cursor){line->body, end}, line->pc);
    Template *t = template_in(templates, slot);
    if (!t && !(t = new_template(templates, slot))) return;
    bool no_value = end - line->tail_at >= 6 && memcmp(end - 6, "NoVal ", 6) == 0;
    mark_in_use(templates, t);
    templates->registers_hashes[t - templates->all] = line->registers_hash;
    *t = (Template){
        .next = t->next, .previous_next = t, .is_in_use = true, .is_full_line = is_full_line,
        .must_parse_rest = has_addresses && (immediates_matter(line->role) || has_value_facts),
        .mask = line->mask, .length = (uint8_t)(length + is_full_line),
        .lanes = (uint8_t)lane_count(line->mask), .mode = key->mode,
        .mask_at = (uint8_t)(line->mask_at - line->body),
        .opcode_at = (uint8_t)(line->opcode - line->body),
        .opcode_length = (uint8_t)line->opcode_length,
        .ending = key->has_values ? ENDS_IN_VALUES : no_value ? ENDS_IN_NO_VALUE : ENDS_PLAINLY,
        .role = line->role, .checked_width = (uint8_t)line->checked_width,
        .pc = (uint32_t)line->pc, .key = text_facts(key), .pc_entry = (uint16_t)pc_entry,
    };
    memcpy(t->text, line->body, length);
    t->text[length] = '\n';
    set_shape(t, shape);
    if (templates->last) set_successor(templates->last, t);
    templates->last = t;
}

/* The primitives of simd.h. They are constant arguments of inlined functions, so no call
   remains. */
typedef bool EqualFn(const uint8_t *, const uint8_t *, unsigned, int);
typedef unsigned CountHexFn(const uint8_t *, bool *);
typedef const uint8_t *SkipNumbersFn(const uint8_t *, const uint8_t *, int);
typedef bool AreLaneValuesFn(const uint8_t *);
typedef bool IsAddressListFn(const uint8_t *, int);

/* Copy the mask and the address mode of the body at `p` into the template, and return whether the
   body then matches it. `last` is the template of the line before, and may be `t`.

   The template may change even if the result is false. It stays valid, since only a well-formed
   mask or mode replaces another. Reads up to TEMPLATE_BYTES at `p`: every offset is below
   `t->length`. */
INLINE bool patch_and_match(Template *t, const Template *last, const uint8_t *p, EqualFn equal) {
    if (memcmp(p, t->text, 4) != 0) return false;
    /* This comes first, since a vector cannot be loaded quickly just after part of it is stored. */
    bool is_rest_equal = equal(p, t->text, t->length, t->mask_at);
    uint8_t *mask_text = t->text + t->mask_at, *mode_text = t->text + t->length - 2;
    if (memcmp(p + t->mask_at, mask_text, 8) != 0) {
        /* The parser recognizes a replay marker by its mask too, so that must not change. */
        if (memcmp(t->text + t->opcode_at, "REP", 3) == 0) return false;
        /* Most lines have the mask of the line before. */
        if (memcmp(p + t->mask_at, last->text + last->mask_at, 8) == 0) t->mask = last->mask;
        else if (!read_mask(p + t->mask_at, &t->mask)) return false;
        memcpy(mask_text, p + t->mask_at, 8);
        t->lanes = (uint8_t)lane_count(t->mask);
    }
    uint8_t mode = p[t->length - 2] - '0';
    if (!is_rest_equal && t->mode != MODE_NONE && mode <= MODE_STEPS &&
        *mode_text == '0' + t->mode && is_blank(mode_text[-1])) {
        *mode_text = '0' + mode;
        t->mode = mode;
        is_rest_equal = equal(p, t->text, t->length, t->mask_at);
    }
    set_shape(t, t->shapes[t->mask != 0]);
    return is_rest_equal;
}

/* Return the template for the body at `p`, which did not match `last->next` exactly, or NULL. It
   tries the two successors of `last` and then the slot of the PC, and may patch any of them. Reads
   up to TEMPLATE_BYTES at `p`. */
INLINE Template *find_template(Scanner *s, Template *last, const uint8_t *p, EqualFn equal) {
    if (patch_and_match(last->next, last, p, equal)) return last->next;
    Template *t = last->previous_next;
    if (!patch_and_match(t, last, p, equal)) {
        Cursor body = {p, p + TEMPLATE_BYTES}, c = body;
        uint64_t value;
        if (s->config.layout.lineinfo) take_unsigned(&c, &value);
        if (!take_hex_digits(&c, 1, 16, &value)) return NULL;
        t = template_in(s->templates, slot_of(s->templates, &body, value));
        if (!t || !patch_and_match(t, last, p, equal)) return NULL;
    }
    set_successor(last, t);
    return t;
}

/* Check the register values at `p`, and return the start of the next line. Return NULL unless they
   are spelled as the tracer spells them, and end the line. Reads only [p, end): each step first
   checks that its longest text fits. No value is longer than an address. */
INLINE const uint8_t *skip_values(const Template *t, const uint8_t *p, const uint8_t *end,
                                  CountHexFn count_hex, AreLaneValuesFn are_lane_values) {
    for (int operands = t->key.destinations + t->key.sources; operands > 0; operands--) {
        if (end - p < 3) return NULL;
        int count = memcmp(p, "1 ", 2) == 0 ? 1 : memcmp(p, "32 ", 3) == 0 ? 32 : 0;
        if (!count) return NULL;
        p += count == 1 ? 2 : 3;
        if (count == 32 && end - p >= LANE_VALUES_BYTES && are_lane_values(p)) {
            p += LANE_VALUES_BYTES;
            continue;
        }
        for (bool nonzero = false; count > 0; count--) {
            unsigned digits = end - p < ADDRESS_BYTES ? 0 : count_hex(p, &nonzero);
            if (!digits || p[digits] != ' ') return NULL;
            p += digits + 1;
        }
    }
    return p < end && *p == '\n' ? p + 1 : NULL;
}

/* Check the addresses at `p` and the rest of their line, and return the start of the next line, or
   of the values if the template ENDS_IN_VALUES. Return NULL unless they are spelled exactly as the
   tracer spells them and are not all null.

   Needs a template in list, stride or steps mode that matched the text before `p`. In the last two
   modes it reads ADDRESS_BYTES + 1 bytes unchecked, which LOOKAHEAD covers. All other reads are
   checked against `end`. */
INLINE const uint8_t *skip_addresses(const Template *t, const uint8_t *p, const uint8_t *end,
                                     CountHexFn count_hex, SkipNumbersFn skip_numbers,
                                     IsAddressListFn is_address_list) {
    bool nonzero = !t->lanes;
    if (t->mode == MODE_LIST) {
        if (end - p < ADDRESS_BYTES * t->lanes || !is_address_list(p, t->lanes)) return NULL;
        for (int i = 0; i < t->lanes && !nonzero; i++)
            count_hex(p + i * ADDRESS_BYTES + 2, &nonzero);
        p += ADDRESS_BYTES * t->lanes;
    } else {
        unsigned digits = count_hex(p + 2, &nonzero);
        if (memcmp(p, "0x", 2) != 0 || !digits || p[2 + digits] != ' ') return NULL;
        p += digits + 3;
    }
    int steps = t->mode == MODE_STRIDE ? 1 : t->mode == MODE_STEPS && t->lanes ? t->lanes - 1 : 0;
    /* Shared memory starts at 0. If the first step is not 0, the second address is not null. */
    nonzero |= steps && t->lanes > 1 && *p > '0';
    p = nonzero ? skip_numbers(p, end, steps + t->key.numbers) : NULL;
    if (!p || end - p < 7) return NULL;
    if (t->ending == ENDS_IN_NO_VALUE) return memcmp(p, "NoVal \n", 7) == 0 ? p + 7 : NULL;
    if (t->ending == ENDS_IN_VALUES) return memcmp(p, "Val ", 4) == 0 ? p + 4 : NULL;
    return *p == '\n' ? p + 1 : NULL;
}

/* Return whether all addresses at `p` are multiples of the access width, and set `first` to the
   first of them. A step counts without its sign, which does not affect alignment.

   Needs a `checked_width`, an active lane, and that `skip_addresses` accepted this same `p` with
   this same template. The loops have no bounds of their own: they stop at the spaces that
   `skip_addresses` found after each address and step. */
static inline bool are_aligned(const Template *t, const uint8_t *p, uint64_t *first) {
    uint64_t any = 0, value = 0;
    for (p += 2; *p != ' '; p++) any = any << 4 | (HEX_DIGIT[*p] - 1u);
    *first = any;
    for (int i = t->mode == MODE_STRIDE ? 1 : t->lanes - 1; i > 0; i--, any |= value) {
        if (t->mode == MODE_LIST) {
            /* `p` is at the space before an address, and these are its last two digits. */
            value = (HEX_DIGIT[p[17]] - 1u) << 4 | (HEX_DIGIT[p[18]] - 1u);
            p += ADDRESS_BYTES;
        } else {
            for (p += 1 + (p[1] == '-'), value = 0; *p != ' '; p++) value = value * 10 + (*p - '0');
        }
    }
    return is_naturally_aligned(any, t->checked_width);
}

/* Count a line that matched `t` but whose shape must be looked up. Return the start of the next
   line, or NULL with nothing counted if the parser must take it.

   The line begins at `start`, and its body at `body`. `next` is its end if all its text has been
   checked, and `space` is then its memory space. If `next` is NULL, the addresses are parsed here,
   within [body, end). Needs `flush_counts` first, so that the scanner is at this line. */
static const uint8_t *count_with_lookup(Scanner *s, Template *t, const uint8_t *start,
                                        const uint8_t *body, const uint8_t *next,
                                        const uint8_t *end, uint8_t space) {
    Line line;
    line.key = t->key;
    line.key.mode = t->mode;
    line.key.space = space;
    line.key.active = t->mask != 0;
    line.key.has_values = next && t->ending == ENDS_IN_VALUES;
    line.key.gapped = t->mode == MODE_STRIDE && has_gap(t->mask);
    line.pc = t->pc;
    line.mask = t->mask;
    line.role = t->role;
    line.checked_width = t->checked_width;
    line.opcode = body + t->opcode_at;
    line.opcode_length = t->opcode_length;
    line.addresses_at = body + t->length;
    if (!next) {
        if (t->mode == MODE_NONE) return NULL;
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
    if (t->is_in_use) {
        record_first_match(s, t);
    } else {
        /* An earlier scanner parsed it, so this is its first line in this kernel. */
        mark_in_use(s->templates, t);
        line.registers_hash = s->templates->registers_hashes[t - s->templates->all];
        t->pc_entry = (uint16_t)record_pc(s, &line, shape);
    }
    set_shape(t, shape);
    s->line++;
    s->offset += next - start;
    return next;
}

/* Skip the id columns at `p`, and return the body or NULL. Reads up to MAX_ID_BYTES for each. */
INLINE const uint8_t *skip_id_columns(const uint8_t *p, int columns) {
    for (; columns > 0; columns--) {
        const uint8_t *start = p;
        while (p - start < MAX_ID_DIGITS && is_digit(*p)) p++;
        if (p == start || *p++ != ' ') return NULL;
    }
    return p;
}

/* Add a run of count-only lines to the warp and to the position. The loop keeps these sums in
   registers. `lanes` is the OR of their masks; `shape` and `pc` are those of the last line. */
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

/* The loop of `fast_path_scan`, with the same contract. It also needs the cache's `last` to be set.
   The comparison with `limit` is the bounds check for all the unchecked reads: see LOOKAHEAD. */
INLINE const uint8_t *scan_lines(Scanner *s, const uint8_t *p, const uint8_t *end, int columns,
                                 EqualFn equal, CountHexFn count_hex, SkipNumbersFn skip_numbers,
                                 AreLaneValuesFn are_lane_values, IsAddressListFn is_address_list) {
    int margin = LOOKAHEAD + MAX_ID_BYTES * columns;
    if (end - p < margin) return p;
    const uint8_t *limit = end - margin;
    const uint8_t *first = p, *counted = p, *ids = NULL;
    unsigned ids_length = 0;
    Template *last = s->templates->last;
    Shape *shape = NULL;
    uint64_t lines = 0;
    uint32_t lanes = 0;
    while (p <= limit) {
        const uint8_t *body = p;
        if (columns) {
            /* The ids seldom change within a warp. `ids` is before `p`, so it is in bounds too. */
            if (!ids || !equal(p, ids, ids_length, NO_MASK)) {
                if (!(body = skip_id_columns(p, columns)) || body - p > TEMPLATE_BYTES) break;
                ids = p;
                ids_length = (unsigned)(body - p);
            }
            body = p + ids_length;
        }
        Template *t = last->next;
        if (__builtin_expect(!equal(body, t->text, t->length, NO_MASK), 0)) {
            if (!(t = find_template(s, last, body, equal))) break;
        }
        const uint8_t *next = body + t->length;
        Shape *count_shape = t->count_shape;
        uint8_t space = SPACE_GLOBAL;
        if (!t->is_full_line) {
            if (t->must_parse_rest) next = NULL;
            else if (t->mode != MODE_NONE)
                next = skip_addresses(t, next, end, count_hex, skip_numbers, is_address_list);
            if (next && t->ending == ENDS_IN_VALUES)
                next = skip_values(t, next, end, count_hex, are_lane_values);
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
        } else if (next && t->pc_entry != NO_PC_ENTRY && s->shapes.count < MAX_SHAPES) {
            /* The line is valid, and there is room for its shape. It may now be count-only. */
            record_first_match(s, t);
            continue;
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
/* `scan_lines` compiled for AVX2. Needs `vector_path_available()`. */
AVX2 static const uint8_t *scan_avx2(Scanner *s, const uint8_t *p, const uint8_t *end) {
    /* Compiled twice, so that the loop for the usual layout has no code for id columns. */
    int columns = s->config.layout.id_columns;
    if (columns)
        return scan_lines(s, p, end, columns, equal_avx2, count_hex_avx2, skip_numbers_avx2,
                          are_lane_values_avx2, is_address_list_avx2);
    return scan_lines(s, p, end, 0, equal_avx2, count_hex_avx2, skip_numbers_avx2,
                      are_lane_values_avx2, is_address_list_avx2);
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
                      skip_numbers_portable, are_lane_values_portable, is_address_list_portable);
}
