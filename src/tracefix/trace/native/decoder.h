/* Decoding a grouped kernel's instructions into columns.

   The decoder has no grammar of its own. A scanner follows the thread blocks and warps and records
   any damage, and `parse_line` then reads the lines that the scanner gave to a warp.

   Call `decoder_start`, then `decoder_feed` for each buffer, and `decoder_free`. To get the
   scanner's results, call `scanner_finish` on it after the last buffer, which adds no rows. One
   decoder must not be used by two threads at once. */
#ifndef TRACEFIX_DECODER_H
#define TRACEFIX_DECODER_H

#include "layout.h"
#include "scanner.h"
#include "storage.h"

typedef struct {
    size_t length;
    uint8_t width;             /* Its `access_width`. */
    char text[MAX_OPCODE + 1]; /* It ends in a NUL. */
} Opcode;

/* Each array has items of its type in COLUMN_FIELDS, and one item for each row. But `addresses` has
   those of all rows, and `address_offsets` has a 0 and then the end of each row's addresses. */
#define DECLARE_COLUMN(type, name) Array name;
typedef struct { COLUMN_FIELDS(DECLARE_COLUMN) } Columns;

typedef struct CachedLine CachedLine;

typedef struct {
    /* Once its `out_of_memory` is set, the columns must not be used. */
    Scanner scanner;
    /* The rows since the last call of `decoder_clear_rows`. */
    Columns columns;
    /* Opcode, in order of appearance. An `opcode_id` is an index here. */
    Array opcodes;
    /* Some warp so far `may_lack_lines`. */
    bool has_doubtful_warp;

    Table opcode_index; /* From an opcode's hash, or the next free number, to its id. */
    CachedLine *cache;
    /* The number of thread blocks in which a warp was seen, and the offset of the last of them. */
    uint64_t blocks_seen, last_block_offset;
} Decoder;

/* Initialize `d`, which must not move afterwards. The configuration's `every_warp` is ignored.
   Return false if memory ran out; `decoder_free` is needed either way. */
bool decoder_start(Decoder *d, const ScannerConfig *config);

/* Scan the next `length` bytes, and add a row for each valid instruction of a warp that lies wholly
   within them. So that none is lost, a buffer must end after a newline, unless it ends the text or
   is inside a line longer than MAX_LINE. Any other buffer is safe too.

   Reads no other bytes, and keeps no pointer to them. Adds at most one row and 32 addresses for
   each line. Check the scanner's `out_of_memory` afterwards. */
void decoder_feed(Decoder *d, const uint8_t *start, size_t length);

/* Empty the columns, and keep their memory for the next rows. The opcodes keep their ids. */
void decoder_clear_rows(Decoder *d);

/* Free what the decoder owns, but not `d` itself. A decoder that is all zero is accepted. */
void decoder_free(Decoder *d);

#endif
