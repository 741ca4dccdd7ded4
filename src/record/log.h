/* One thread's log: a chain of pooled buffers that it writes and the collector reads in place. */
#ifndef PROFI_LOG_H
#define PROFI_LOG_H

#include "record/entry.h"
#include "record/recorder.h"

#define PROFI_NAME_CACHE_BITS 8

/* What a region needs at its stop. Most need nothing, and have no frame. */
typedef struct {
    void *timing;
    uint32_t skipped_outside; /* unrecorded regions between this one and its recorded parent */
    uint32_t outer_frame_depth;
    uint32_t spans; /* entered one inside the other; 0 for a region */
    bool measured;  /* it holds the counter hardware */
} profi_frame;

typedef struct {
    const void *key;
    prof_name *name;
} profi_cached_name;

struct profi_log {
    /* The writer's. Entries before the cursor are complete. */
    _Atomic(profi_entry *) cursor;
    profi_entry *end;     /* leaves room for the link */
    uint32_t depth;       /* open regions that are recorded */
    uint32_t frame_depth; /* the depth of the innermost one with a frame, or 0 */
    uint32_t
        shared_depth; /* what spans that share a frame add to both; it counts toward no limit */
    _Atomic uint32_t dropping; /* while entries are being dropped, the depth plus 1 */
    _Atomic uint32_t launches; /* counted before each is written */
    atomic_bool ended;         /* the writer will never touch the log again */
    uint32_t thread;
    uint32_t serial; /* among all the logs of the process */
    uint32_t ranges_started;
    profi_recorder *recorder;
    const prof_name *last_uncached;
    profi_cached_name names[1 << PROFI_NAME_CACHE_BITS]; /* by the caller's pointer */
    profi_frame frames[PROF_MAX_DEPTH];

    /* The reader's. */
    profi_entry *unread;
    uint32_t unread_slot;
    profi_log *next;
};

/* Creates the calling thread's log and offers it to the collector. */
profi_log *profi_log_create(profi_recorder *recorder);

/* For the writer. Returns how many regions were still open. */
uint32_t profi_log_end(profi_log *log);

/* For the reader, once the writer has ended. */
void profi_log_destroy(profi_log *log);

/* Puts a log on the recorder's list, which also frees it with the recorder. */
void profi_log_offer(profi_log *log);

bool profi_log_extend(profi_log *log);

/* The innermost, of which there must be one. */
static inline profi_frame *profi_log_frame(profi_log *log)
{
    return &log->frames[log->frame_depth - log->shared_depth - 1];
}

PROFI_INLINE bool profi_log_can_nest(const profi_log *log)
{
    return log->depth - log->shared_depth < PROF_MAX_DEPTH;
}

PROFI_INLINE profi_entry *profi_log_cursor(profi_log *log)
{
    return atomic_load_explicit(&log->cursor, memory_order_relaxed);
}

PROFI_INLINE bool profi_log_has_room(profi_log *log)
{
    return profi_log_cursor(log) != log->end;
}

/* Makes room for one entry. If it cannot, the entry is counted as lost. */
PROFI_INLINE bool profi_log_reserve(profi_log *log)
{
    return PROFI_LIKELY(profi_log_has_room(log)) || profi_log_extend(log);
}

PROFI_INLINE void profi_log_write(profi_log *log, profi_entry entry)
{
    profi_entry *cursor = profi_log_cursor(log);
    *cursor = entry;
    /* The reader may now use the entry, and whatever it points to. */
    atomic_store_explicit(&log->cursor, cursor + 1, memory_order_release);
}

PROFI_INLINE void profi_log_count_launch(profi_log *log)
{
    uint32_t count = atomic_load_explicit(&log->launches, memory_order_relaxed);
    atomic_store_explicit(&log->launches, count + 1, memory_order_relaxed);
}

/* For the writer, when it has dropped an entry or the stop of a region. */
static inline void profi_log_note_drop(profi_log *log)
{
    atomic_store(&log->dropping, log->depth + 1);
}

/* For the reader: where the complete entries end. */
static inline const profi_entry *profi_log_published(profi_log *log)
{
    return atomic_load_explicit(&log->cursor, memory_order_acquire);
}

/* For the reader, when done with an entry. Writing takes its cache line away from the writer's
 * core. Left shared, it costs the writer 50 ns a region at its next use, if the cores share no
 * cache. */
PROFI_INLINE void profi_log_consume(profi_entry *entry)
{
    entry->head = 0;
    profi_prefetch_ahead(entry);
}

/* For the reader, at a link: returns the buffer to the pool and moves to the next. */
void profi_log_follow_link(profi_log *log);

#endif
