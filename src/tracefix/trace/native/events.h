/* The synchronisation events of a grouped kernel: its barrier and mbarrier operations.

   This is a second pass, for the few kernels whose shapes call for it. It expects a kernel in which
   the scanner found no syntax error, and is safe on any text.

   Call `event_scanner_start`, then `event_scanner_feed` for each buffer, and `event_scanner_free`.
   A thread block is reported at the newline after its #END_TB. */
#ifndef TRACEFIX_EVENTS_H
#define TRACEFIX_EVENTS_H

#include "layout.h"
#include "line.h"
#include "storage.h"

/* A line has an event for each lane at most, and a multicast one for each of 16 ranks. */
#define MAX_LINE_EVENTS 32
#define BLOCK_BARRIERS 16
/* Enough for a TRYWAIT line with two registers whose values differ between the lanes. */
#define POLL_BYTES 1024
/* The thread count of a barrier that waits for every warp. */
#define EVERY_THREAD UINT32_MAX

typedef struct {
    LineLayout layout;
    uint64_t line, offset; /* Of the first byte that will be fed, which is outside any block. */
    uint64_t max_events;   /* In one thread block. */
    bool with_barriers;    /* If false, BAR lines give no events. */
    bool with_places;      /* Report the line and the offset of each event. */
} EventScannerConfig;

typedef struct {
    EventScannerConfig config;
    bool has_vector_path;
    /* Once either is set, the results are incomplete and the scanner reads no more. */
    bool out_of_memory, too_many_events;

    uint64_t line, offset; /* Of the line being read. */
    PartialLine partial;

    /* The current thread block. Its events are the last `block.event_count` of `events`. */
    bool in_block, in_warp;
    EventBlock block;
    uint32_t warp; /* The id in the last `warp` line. */
    /* The number of events of the warp's last event line if that was a wait, and otherwise 0. */
    size_t last_wait_events;
    /* While that is not 0, the text of the last poll, or nothing if it is too long. */
    uint8_t poll[POLL_BYTES];
    size_t poll_length;

    /* The finished blocks, and their events and places in the same order. */
    Array blocks, events, places;
} EventScanner;

/* ---- events.c ---- */

/* Initialize `s`. */
void event_scanner_start(EventScanner *s, const EventScannerConfig *config);

/* Scan the next `length` bytes, which may begin and end inside a line. Reads no other bytes, and
   keeps no pointer to them. Check `out_of_memory` and `too_many_events` afterwards. */
void event_scanner_feed(EventScanner *s, const uint8_t *start, size_t length);

/* Forget the finished blocks with their events and places, once the caller has copied them. */
void event_scanner_drop_blocks(EventScanner *s);

/* Free what the scanner owns, but not `s` itself. A scanner that is all zero is accepted. */
void event_scanner_free(EventScanner *s);

/* ---- event_line.c ---- */

/* Write the events of the instruction line [start, end), which has no line ending, and return their
   number. Reads nothing outside the line. `rank` is that of the line's thread block. A new opcode
   must also stop `skip_plain_lines` in events.c. */
size_t line_events(const EventScannerConfig *config, uint32_t rank, const uint8_t *start,
                   const uint8_t *end, Event events[MAX_LINE_EVENTS]);

#endif
