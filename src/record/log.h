/* The thread logs of a run. A log is a chain of pooled buffers. One thread writes it, and the
 * collector reads it without copying. */
#pragma once

#include "core/clock.h"
#include "core/pool.h"
#include "core/records.h"
#include "core/thread.h"
#include "record/entry.h"
#include "record/name_cache.h"

#define PROFI_LOG_BUFFER_BYTES (16 * PROFI_KIB)
#define PROFI_MAX_THREADS 65536
#define PROFI_THREAD_NAME_BYTES 16
#define PROFI_NAME_CACHE_BITS 8

typedef struct profi_log profi_log;

/* What the recording threads of one run share. Each holds a reference, so a run can end while a
 * thread is still in the middle of a call. */
typedef struct {
    profi_pool pool; /* the budget, and one buffer more for each thread */
    profi_budget budget;
    profi_names names;
    profi_losses losses;
    profi_bell collector_bell;
    uint32_t budget_buffers;
    uint32_t events_every;
    bool waits_when_full;
    bool follows_cuda_profiler; /* cudaProfilerStart and Stop resume and pause */
    atomic_bool needs_order;    /* something crosses threads, so the logs must be read in order */
    _Atomic uint64_t gap_ticks; /* when entries last went unrecorded or unread, or 0 */
    _Atomic(struct profi_stack_table *) stacks; /* NULL while stacks are off */
    /* Takes back the event pair of a region that will never be closed. */
    void (*release_timing)(void *timing);
    void (*abandon_measurement)(void); /* likewise, for its hardware counters */

    _Atomic(profi_log *) new_logs; /* not yet taken over by the collector */
    _Atomic uint32_t references;
} profi_recorder;

profi_recorder *profi_recorder_create(uint64_t log_bytes, uint64_t table_bytes);
profi_recorder *profi_recorder_retain(profi_recorder *recorder);
void profi_recorder_release(profi_recorder *recorder);

static inline void profi_recorder_require_order(profi_recorder *recorder)
{
    if (!atomic_load(&recorder->needs_order))
        atomic_store(&recorder->needs_order, true);
}

/* Some of a thread's entries are missing, and they may have belonged to any open span. */
static inline void profi_recorder_note_gap(profi_recorder *recorder)
{
    atomic_store(&recorder->gap_ticks, profi_ticks());
}

static inline uint32_t profi_recorder_threads(const profi_recorder *recorder)
{
    return atomic_load(&recorder->pool.limit) - recorder->budget_buffers;
}

/* A closing is what a region needs at its stop. Most regions need nothing, and have none. */
typedef struct {
    void *timing;
    uint64_t range; /* the number of a pushed range, which only its own pop closes; else 0 */
    /* The first span that is entered here, or the one that the region became; else 0. */
    prof_span span;
    uint32_t skipped_outside; /* unrecorded regions between this one and its recorded parent */
    uint32_t skipped_ranges;  /* unrecorded pushed ranges that are open directly inside this one */
    uint32_t outer_closing_depth;
    uint32_t spans; /* how many directly nested spans share this closing; 0 for a region */
    bool measured;  /* it holds the counter hardware */
} profi_closing;

struct profi_log {
    /* The writer's. Entries before the cursor are complete. */
    _Atomic(profi_entry *) cursor;
    profi_entry *end;       /* leaves room for the link */
    uint32_t depth;         /* open regions that are recorded */
    uint32_t closing_depth; /* the depth of the innermost one with a closing, or 0 */
    /* How much of both depths comes from spans that share a closing. No limit counts this part. */
    uint32_t shared_depth;
    _Atomic uint32_t dropping; /* 0, or while entries are being dropped, the depth plus 1 */
    _Atomic uint32_t launches; /* counted before each is written */
    atomic_bool ended;         /* the writer will never touch the log again */
    uint32_t thread;
    uint32_t serial; /* among all the logs of the process */
    uint32_t ranges_started;
    /* The thread's name in the system as the log began and ended; "" if it has none of its own. */
    char first_name[PROFI_THREAD_NAME_BYTES], last_name[PROFI_THREAD_NAME_BYTES];
    _Atomic uint32_t waiting_flags; /* as a launch's, for the call that it is waiting in */
    _Atomic(const profi_stack *) waiting_stack;
    _Atomic uint64_t waiting_ticks; /* when that call began; 0 if there is none */
    _Atomic(struct profi_kernel_names *)
        kernel_names; /* from its first kernel on; see kernel_names.h */
    profi_recorder *recorder;
    profi_cached_name names[1 << PROFI_NAME_CACHE_BITS]; /* by the caller's pointer */
    profi_closing closings[PROF_MAX_DEPTH];

    /* The reader's. */
    profi_entry *unread;
    uint32_t unread_slot;
    profi_log *next;
};

/* Creates the calling thread's log and offers it to the collector. */
profi_log *profi_log_create(profi_recorder *recorder);

/* For the writer. Returns how many regions were still open, and adds the open pushed ranges to
 * `ranges`. */
uint32_t profi_log_end(profi_log *log, uint32_t *ranges);

/* For the reader, once the writer has ended. */
void profi_log_destroy(profi_log *log);

/* Puts a log on the recorder's list, which also frees it with the recorder. */
void profi_log_offer(profi_log *log);

bool profi_log_extend(profi_log *log);

/* The innermost closing. The log must have one. */
static inline profi_closing *profi_log_closing(profi_log *log)
{
    return &log->closings[log->closing_depth - log->shared_depth - 1];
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

/* For the reader, when it is done with an entry. The store takes the cache line away from the
 * writer's core. If the line stayed shared between cores with no common cache, the writer would pay
 * 50 ns a region when it reused the buffer. The prefetch starts to take the later lines. */
PROFI_INLINE void profi_log_consume(profi_entry *entry)
{
    entry->head = 0;
    __builtin_prefetch((const void *)((uintptr_t)entry + PROFI_KIB), 1);
}

/* For the reader, at a link: returns the buffer to the pool and moves to the next. */
void profi_log_follow_link(profi_log *log);
