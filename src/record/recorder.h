/* What the recording threads of one run share. Each holds a reference, so a run can end while a
 * thread is still in the middle of a call. */
#ifndef PROFI_RECORDER_H
#define PROFI_RECORDER_H

#include "core/clock.h"
#include "core/pool.h"
#include "core/records.h"
#include "core/thread.h"

#define PROFI_LOG_BUFFER_BYTES (16 * PROFI_KIB)
#define PROFI_MAX_THREADS 65536

typedef struct profi_log profi_log;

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
    _Atomic uint64_t gap_ticks; /* when a thread last went unheard, or 0 */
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

/* What the thread did meanwhile may have belonged to any span that is open. */
static inline void profi_recorder_note_gap(profi_recorder *recorder)
{
    atomic_store(&recorder->gap_ticks, profi_ticks());
}

static inline uint32_t profi_recorder_threads(const profi_recorder *recorder)
{
    return atomic_load(&recorder->pool.limit) - recorder->budget_buffers;
}

#endif
