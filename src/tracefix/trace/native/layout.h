/* Everything that crosses between C and Python.

   Each record is one list of X(type, name). The list declares the C struct, builds the tuple or
   the `struct` format, and gives the field names that the module exports. summaries.py compares
   those names with its classes when it is imported, and says what each field means. */
#ifndef TRACEFIX_LAYOUT_H
#define TRACEFIX_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "storage.h"

#define MAX_OPCODE 120
#define MAX_TOKEN_BYTES 40
#define CLUSTER_COLUMNS 7
#define NO_ID UINT64_MAX

#define DECLARE_FIELD(type, name, ...) type name;
#define ADD_FIELD_SIZE(type, name, ...) +sizeof(type)

/* ---- Enumerations: X(constant, name in Python) ---- */

/* What the scanner counts apart from shapes. It also keeps the first place of each. */
#define INSTRUCTION_ANOMALIES(X)                                                             \
    X(ANOMALY_COLUMN, "column")         /* An id or line-number column is not a number. */   \
    X(ANOMALY_PC, "pc")                 /* The PC is not a 32-bit hex number. */             \
    X(ANOMALY_MASK, "mask")             /* The mask is not a 32-bit hex number. */           \
    X(ANOMALY_COUNT, "operand-count")   /* A register count is not a number up to 255. */    \
    X(ANOMALY_REGISTER, "register")     /* An operand is not a register. */                  \
    X(ANOMALY_OPCODE, "opcode")         /* The opcode is malformed or too long. */           \
    X(ANOMALY_COMMIT, "commit")         /* A GMMA lacks its commit flag. */                  \
    X(ANOMALY_WIDTH, "width")           /* The memory width is not a number. */              \
    X(ANOMALY_IMMEDIATE, "immediate")   /* An immediate is missing. */                       \
    X(ANOMALY_VALUES, "values")         /* The register values are malformed. */             \
    X(ANOMALY_SURPLUS, "surplus")       /* The line ends in unprintable bytes. */            \
    X(ANOMALY_JOINED, "joined")         /* A second instruction follows on the same line. */ \
    X(ANOMALY_LONG_LINE, "long-line")   /* The line is longer than MAX_LINE. */              \
    X(ANOMALY_TOO_VARIED, "too-varied") /* The kernel has more than MAX_SHAPES shapes. */

#define ADDRESS_ANOMALIES(X)                                                                  \
    X(ANOMALY_ADDRESS_MODE, "address-mode") /* The address mode is not 0, 1 or 2. */          \
    X(ANOMALY_ADDRESS, "address")           /* The addresses do not fit the mask and mode. */ \
    X(ANOMALY_TMA, "tma")                   /* The TMA form is incomplete. */

#define STRUCTURE_ANOMALIES(X)                                                            \
    X(ANOMALY_MARKER, "marker")     /* A `key = value` line is malformed or misplaced. */ \
    X(ANOMALY_OUTSIDE, "outside")   /* A line is outside any thread block or warp. */     \
    X(ANOMALY_NESTED, "nested")     /* A thread block begins inside another. */           \
    X(ANOMALY_NO_COUNT, "no-count") /* A warp has no `insts` line. */

#define OTHER_ANOMALIES(X)                                                                    \
    X(ANOMALY_CRLF, "crlf")                     /* A line ends in CR LF. */                   \
    X(ANOMALY_STRAY, "stray")                   /* A line is a comment, or only blanks. */    \
    X(ANOMALY_NO_NEWLINE, "no-newline")         /* The last line has no newline. */           \
    X(ANOMALY_WARP_RANGE, "warp-range")         /* A warp id is too large for the block. */   \
    X(ANOMALY_WARP_REPEATED, "warp-repeated")   /* A block has a warp id twice. */            \
    X(ANOMALY_WARP_MISSING, "warp-missing")     /* A block lacks a warp. */                   \
    X(ANOMALY_BLOCK_OUTSIDE, "block-outside")   /* A block id is outside the grid. */         \
    X(ANOMALY_BLOCK_REPEATED, "block-repeated") /* The kernel has a block id twice. */        \
    X(ANOMALY_CLUSTER, "cluster")               /* A `cluster` line, which 2.0 writes. */     \
    X(ANOMALY_NO_BLOCK_ID, "no-block-id")       /* A block has no `thread block` line. */     \
    X(ANOMALY_DOUBLED, "doubled")               /* A `key = value` line is repeated. */       \
    X(ANOMALY_DOUBLED_EDGE, "doubled-edge")     /* A #BEGIN_TB or #END_TB is repeated. */     \
    X(ANOMALY_INDENTED, "indented")             /* An indent hides a marker's value. */       \
    X(ANOMALY_UNREAD, "unread")                 /* Other text stands for a width of 0. */     \
    X(ANOMALY_UNUSED, "unused-immediate")       /* It is absent, or not decimal. */           \
    X(ANOMALY_ENDS_EARLY, "ends-early")         /* A warp's last line lacks it. */            \
    X(ANOMALY_OPCODE_TWICE, "opcode-twice")     /* A line repeats its opcode. */              \
    X(ANOMALY_MASK_DIGIT, "mask-digit")         /* A mask may have lost or gained a digit. */ \
    X(ANOMALY_OTHER_MASK, "other-mask")         /* Any other mask that is not 8 digits. */

#define ANOMALIES(X) \
    INSTRUCTION_ANOMALIES(X) ADDRESS_ANOMALIES(X) STRUCTURE_ANOMALIES(X) OTHER_ANOMALIES(X)

#define ADDRESS_MODES(X)                                                                    \
    X(MODE_LIST, "list") X(MODE_STRIDE, "stride") X(MODE_STEPS, "steps") X(MODE_TMA, "tma") \
    X(MODE_NONE, "none")

#define MEMORY_SPACES(X) X(SPACE_GLOBAL, "global") X(SPACE_SHARED, "shared") X(SPACE_LOCAL, "local")

/* The operations that synchronise. `Event` in events.py says what each means. */
#define EVENT_KINDS(X)                                                                 \
    X(EVENT_WARP, "warp") X(EVENT_BARRIER_WAIT, "barrier-wait")                        \
    X(EVENT_BARRIER_ARRIVE, "barrier-arrive") X(EVENT_INIT, "init") X(EVENT_WAIT, "wait") \
    X(EVENT_ARRIVE, "arrive") X(EVENT_COMPLETE, "complete") X(EVENT_MULTICAST, "multicast") \
    X(EVENT_SHARED_COPY, "shared-copy") X(EVENT_UNKNOWN, "unknown")

#define MISREADINGS(X)                                     \
    X(MISREAD_NONE, "none") X(MISREAD_REGISTER, "register") \
    X(MISREAD_WITHOUT_VALUES, "without-values")

#define DECLARE_CONSTANT(constant, name) constant,
typedef enum { ANOMALY_NONE, ANOMALIES(DECLARE_CONSTANT) ANOMALY_KIND_COUNT } AnomalyKind;
enum { ADDRESS_MODES(DECLARE_CONSTANT) };
enum { MEMORY_SPACES(DECLARE_CONSTANT) };
enum { EVENT_KINDS(DECLARE_CONSTANT) };
enum { MISREADINGS(DECLARE_CONSTANT) };

/* How the scanner reads lines. All three give the same result. */
typedef enum { PATH_PARSE, PATH_PORTABLE, PATH_VECTOR } ScanPath;

_Static_assert(MODE_LIST == 0 && MODE_STRIDE == 1 && MODE_STEPS == 2, "as numbered in a trace");
_Static_assert(PATH_PARSE == 0 && PATH_PORTABLE == 1 && PATH_VECTOR == 2, "as in scan.py");

/* ---- From Python ---- */

/* The C types that PyArg_ParseTuple fills in for "K" and "p". */
typedef unsigned long long ull;
typedef int Flag;

/* The columns of a kernel's lines: `Layout` in header.py. */
#define LINE_LAYOUT_FIELDS(X)                                                               \
    X(int, id_columns)  /* The block and warp ids of old tracers, and the core columns. */  \
    X(Flag, lineinfo)   /* A source line number comes before the PC. */                     \
    X(int, immediates)  /* How many immediates a line must have. */                         \
    X(Flag, values)     /* Version 6: a second immediate and register values may follow. */ \
    X(Flag, hopper)     /* The 2.0 tracer: GMMA has a commit flag, and TMA its own form. */ \
    X(ull, shared_base) /* The base addresses from the header, or 0. */                     \
    X(ull, local_base)

typedef struct { LINE_LAYOUT_FIELDS(DECLARE_FIELD) } LineLayout;

/* ---- To Python, as bytes: a folder has millions of shapes, and few are ever decoded ---- */

/* What lines of one shape have in common, apart from their opcode. The third column tells the fast
   path what a field depends on:

   TEXT       It is the same for all lines that match one template, which keeps a copy.
   ADDRESSES  It flags unusual addresses. No line is counted under such a shape without a lookup.
              `skip_addresses` or `are_aligned` must leave such addresses to the parser.
   LINE       It is worked out for each line, from the mask, the values or the warp's history.
              `is_count_only` must be false for a template whose lines may differ in it. */
#define SHAPE_KEY_FIELDS(X)          \
    X(int64_t, immediate1, TEXT)     \
    X(int64_t, immediate2, TEXT)     \
    X(uint8_t, destinations, TEXT)   \
    X(uint8_t, sources, TEXT)        \
    X(uint8_t, mode, LINE)           \
    X(uint8_t, numbers, TEXT)        \
    X(uint8_t, space, LINE)          \
    X(uint8_t, barrier_value, LINE)  \
    X(uint8_t, tally, LINE)          \
    X(bool, active, LINE)            \
    X(bool, special_registers, TEXT) \
    X(bool, has_values, LINE)        \
    X(bool, null, ADDRESSES)         \
    X(bool, gapped, ADDRESSES)       \
    X(bool, off_word, ADDRESSES)     \
    X(bool, off_segment, ADDRESSES)  \
    X(bool, repeated, LINE)          \
    X(bool, unmirrored, LINE)

enum { SHAPE_KEY_FIELD_BYTES = 0 SHAPE_KEY_FIELDS(ADD_FIELD_SIZE) };

/* Keys are compared and hashed as bytes. The compiler's padding could hold anything, so the key is
   filled up to a multiple of 8 bytes by a member, which initializers set to zero. */
typedef struct {
    SHAPE_KEY_FIELDS(DECLARE_FIELD)
    uint8_t filler[(8 - SHAPE_KEY_FIELD_BYTES % 8) % 8];
} ShapeKey;

/* An id, or NO_ID, which Python sees as None. A BlockId is None if its x is NO_ID. */
typedef uint64_t OptionalId;
typedef uint64_t BlockId[3];

#define PLACE_FIELDS(X) X(uint64_t, line) X(uint64_t, offset) X(BlockId, block) X(OptionalId, warp)
typedef struct { PLACE_FIELDS(DECLARE_FIELD) } Place;

#define SHAPE_USE_FIELDS(X) X(uint64_t, lines) X(uint64_t, threads) X(Place, place)
typedef struct { SHAPE_USE_FIELDS(DECLARE_FIELD) } ShapeUse;

/* Python gets a dict from the bytes of `key` and `opcode` to the bytes of `use`. */
typedef struct Shape {
    ShapeUse use;
    struct Shape *next_in_bucket;
    size_t opcode_length;
    uint64_t signature; /* See `opcode_signature`. */
    ShapeKey key;
    char opcode[MAX_OPCODE + 1]; /* It ends in a NUL. */
} Shape;

/* Python unpacks with standard sizes and no alignment. Without padding, all offsets agree. */
_Static_assert(sizeof(bool) == 1, "the format code ? is one byte");
_Static_assert(offsetof(ShapeKey, filler) == SHAPE_KEY_FIELD_BYTES,
               "ShapeKey has padding between its fields: put the wider ones first");
_Static_assert(sizeof(ShapeKey) == (SHAPE_KEY_FIELD_BYTES + 7) / 8 * 8,
               "ShapeKey has padding at its end");
_Static_assert(sizeof(Place) == 0 PLACE_FIELDS(ADD_FIELD_SIZE), "Place has padding");
_Static_assert(sizeof(ShapeUse) == 0 SHAPE_USE_FIELDS(ADD_FIELD_SIZE), "ShapeUse has padding");
_Static_assert(offsetof(ShapeUse, lines) == 0, "lines_by_shape reads the first 8 bytes");
_Static_assert(offsetof(Shape, opcode) == offsetof(Shape, key) + sizeof(ShapeKey),
               "the key and the opcode are sent as one string of bytes");

/* The events of a thread block are compared as bytes, so they must have no padding either. */
#define EVENT_FIELDS(X)                                                      \
    X(uint8_t, kind) X(uint8_t, parts) X(bool, is_async) X(uint8_t, lanes)   \
    X(uint32_t, target) X(uint32_t, amount) X(uint32_t, value)
typedef struct { EVENT_FIELDS(DECLARE_FIELD) } Event;

#define EVENT_PLACE_FIELDS(X) X(uint64_t, line) X(uint64_t, offset)
typedef struct { EVENT_PLACE_FIELDS(DECLARE_FIELD) } EventPlace;

_Static_assert(sizeof(Event) == 0 EVENT_FIELDS(ADD_FIELD_SIZE), "Event has padding");

/* One instruction at one PC. Python holds a table of these, and only hands it back. */
typedef struct {
    uint64_t line; /* Of its first occurrence. */
    uint32_t pc;
    uint32_t signature; /* A hash of its opcode and registers. The lowest bit is FALLS_THROUGH. */
    uint16_t next;      /* The next entry in its bucket, as an index plus one, or 0. */
    bool repeated;      /* It occurs more than once. */
    bool shares_pc;     /* Another instruction has the same PC. */
    uint32_t filler;
} PcEntry;

/* The instruction is surely no branch. */
#define FALLS_THROUGH 1u
/* The signature of a line whose PC may be made up. It contradicts no other line, but it shows that
   an instruction before it is not isolated. */
#define MADE_UP_PC 0u

_Static_assert(sizeof(PcEntry) == offsetof(PcEntry, filler) + sizeof(uint32_t) &&
                   offsetof(PcEntry, filler) == offsetof(PcEntry, shares_pc) + 1,
               "PcEntry has padding");

/* The columns of a batch of instructions, with the type of their items: `Batch` in batches.py. */
#define ROW_COLUMN_FIELDS(X)                                                                      \
    X(uint32_t, pc) X(uint32_t, mask) X(uint16_t, opcode_id) X(uint64_t, block) X(uint32_t, warp) \
    X(uint8_t, width) X(int64_t, address_offsets)
#define COLUMN_FIELDS(X) ROW_COLUMN_FIELDS(X) X(uint64_t, addresses)

/* ---- To Python, as tuples. A field of type T is converted by py_from_T. ---- */

/* The start of the text that caused an anomaly. */
typedef struct {
    size_t length;
    uint8_t bytes[MAX_TOKEN_BYTES];
} Token;

#define ANOMALY_FIELDS(X) X(Place, place) X(uint64_t, times) X(Token, token)
typedef struct { ANOMALY_FIELDS(DECLARE_FIELD) } Anomaly;

#define EXIT_FIELDS(X)                                                          \
    X(uint64_t, line) X(uint64_t, offset) X(uint64_t, end) X(uint64_t, ordinal) \
    X(uint32_t, mask) X(uint32_t, after)
typedef struct { EXIT_FIELDS(DECLARE_FIELD) } Exit;

typedef struct {
    Exit *items;
    size_t count;
    bool is_inexact; /* An EXIT line with active lanes is left out, or an item has no line. */
} ExitList;

/* The cluster's id (3 values), the block's id within it (3) and its rank. None unless present. */
typedef struct {
    uint64_t values[CLUSTER_COLUMNS];
    bool present;
} Cluster;

/* NULL is the empty string. */
typedef const char *CString;

#define WARP_FIELDS(X)        \
    X(BlockId, block)         \
    X(OptionalId, id)         \
    X(uint64_t, line)         \
    X(uint64_t, count_line)   \
    X(uint64_t, last_line)    \
    X(uint64_t, offset)       \
    X(uint64_t, count_offset) \
    X(uint64_t, start)        \
    X(uint64_t, end)          \
    X(uint64_t, declared)     \
    X(uint64_t, found)        \
    X(uint32_t, lanes)        \
    X(uint32_t, seen)         \
    X(uint64_t, last_pc)      \
    X(CString, last_opcode)   \
    X(bool, damaged)          \
    X(bool, surplus)          \
    X(Cluster, cluster)       \
    X(uint64_t, block_offset) \
    X(ExitList, exits)        \
    X(bool, unusual)
typedef struct { WARP_FIELDS(DECLARE_FIELD) } Warp;

/* Positions of thread blocks in the grid. None if `lowest` is NO_ID. */
typedef struct {
    uint64_t lowest, highest;
} BlockSpan;

/* None if its `line` is NO_ID. */
typedef Place OptionalPlace;

/* The first fields of `Body` in summaries.py. */
#define BODY_TOTALS_FIELDS(X)        \
    X(uint64_t, end_line)            \
    X(uint64_t, end_offset)          \
    X(uint64_t, blocks_end)          \
    X(uint64_t, blocks)              \
    X(uint64_t, filled_blocks)       \
    X(uint64_t, warps)               \
    X(uint64_t, unfinished_warps)    \
    X(uint64_t, warp_instructions)   \
    X(uint64_t, thread_instructions) \
    X(uint64_t, replay_markers)      \
    X(uint64_t, odd_warps)           \
    X(OptionalPlace, first_odd_warp) \
    X(BlockSpan, span)               \
    X(bool, ends_in_block)
typedef struct { BODY_TOTALS_FIELDS(DECLARE_FIELD) } BodyTotals;

/* The first fields of `BlockEvents` in events.py. */
#define EVENT_BLOCK_FIELDS(X)                                                \
    X(uint64_t, line) X(uint64_t, offset) X(BlockId, id) X(BlockId, cluster) \
    X(uint64_t, rank) X(uint64_t, event_count)
typedef struct { EVENT_BLOCK_FIELDS(DECLARE_FIELD) } EventBlock;

/* A warp that never finishes. `position` is the index of its line's first event, and `part` that of
   the blocking event within the line. If its barrier or mbarrier `exists`, the other fields are
   those of `Progress` in simulators/synchronisation/warps.py. */
#define REPLAY_STALL_FIELDS(X)                                                      \
    X(uint64_t, warp) X(uint64_t, position) X(uint64_t, part) X(bool, exists)       \
    X(uint64_t, arrivals) X(uint64_t, needed_arrivals) X(uint64_t, completed_bytes) \
    X(uint64_t, expected_bytes) X(uint64_t, phase)
typedef struct { REPLAY_STALL_FIELDS(DECLARE_FIELD) } ReplayStall;

/* How many lines have some fault, and the number of the first. */
typedef struct {
    uint64_t count, line;
} LineCount;

/* Its items are uint32_t. */
typedef Array AddressArray;

/* The totals of a raw kernel. raw.py has the class, and says what each field means. */
#define RAW_TOTALS_FIELDS(X)    \
    X(uint64_t, end_line)       \
    X(uint64_t, lines)          \
    X(uint64_t, started_warps)  \
    X(uint64_t, finished_warps) \
    X(bool, ends_inside_line)   \
    X(LineCount, unreadable)    \
    X(LineCount, out_of_range)  \
    X(AddressArray, orphans)    \
    X(uint64_t, lines_digest)   \
    X(uint64_t, optional_lines) \
    X(uint64_t, comments)
typedef struct { RAW_TOTALS_FIELDS(DECLARE_FIELD) } RawTotals;

/* The result of `parse_line`, for instruction.py. Each `_at` is an offset in the line. */
#define PARSED_LINE_FIELDS(X)                                                                   \
    X(uint64_t, pc) X(uint32_t, mask) X(CString, opcode) X(uint32_t, mode) X(uint64_t, mask_at) \
    X(uint64_t, opcode_at) X(uint64_t, addresses_at) X(uint64_t, tail_at) X(bool, is_tolerated)
typedef struct { PARSED_LINE_FIELDS(DECLARE_FIELD) } ParsedLine;

#endif
