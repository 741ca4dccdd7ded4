/* How a thread finds its log, and learns with one load that the run has paused or changed. */
#pragma once

#include "core/clock.h"
#include "record/log.h"

#define PROFI_GATE_PAUSED 1U
#define PROFI_GATE_DETOUR 2U /* every start takes the general path */
#define PROFI_GATE_FLAGS 3U

/* A multiple of 4 that changes whenever a run opens or closes, plus the flags. */
extern PROFI_HIDDEN _Atomic uint32_t profi_gate;

typedef struct {
    profi_log *log;
    uint32_t epoch; /* the gate without its flags when the log was made; 0 if there is no log */
    /* The open pushed ranges that are not recorded. They are counted apart from the skipped
     * regions, since a stop must pass them by. */
    uint32_t skipped_ranges;
} profi_thread_state;

extern PROFI_HIDDEN PROFI_THREAD_LOCAL profi_thread_state profi_this_thread;

PROFI_INLINE uint32_t profi_gate_now(void)
{
    return atomic_load_explicit(&profi_gate, memory_order_relaxed);
}

/* Recording is paused while any of these holds. */
enum {
    PROFI_PAUSE_CALLED = 1 << 0,
    PROFI_PAUSE_OUTSIDE_WINDOW = 1 << 1,
    PROFI_PAUSE_CUDA_PROFILER = 1 << 2
};

/* Lets threads record to `recorder`, or with NULL stops them. */
void profi_gate_set(profi_recorder *recorder, unsigned pauses);
void profi_gate_pause(unsigned cause, bool paused);

/* The causes that have kept the latest run paused ever since its start. */
unsigned profi_gate_unbroken_pauses(void);

/* Sends every start down the general path, until the run ends. */
void profi_gate_detour(void);

/* For the child of a fork: closes the gate without touching what other threads held. */
void profi_gate_reset(void);

/* The slow half of profi_gate_join(). */
profi_log *profi_gate_rejoin(void);

PROFI_INLINE bool profi_gate_is_current(uint32_t gate)
{
    return (gate & ~PROFI_GATE_FLAGS) == profi_this_thread.epoch;
}

/* This thread's log in the open run. NULL if there is no run, or no memory (a counted loss). */
PROFI_INLINE profi_log *profi_gate_join(void)
{
    return PROFI_LIKELY(profi_gate_is_current(profi_gate_now())) ? profi_this_thread.log
                                                                 : profi_gate_rejoin();
}

/* Counts one loss in the open run, for code that has no pointer to the run. */
static inline void profi_gate_lose(profi_loss_cause cause)
{
    profi_log *log = profi_gate_join();
    if (log)
        profi_lose(&log->recorder->losses, cause, 1);
}

/* Gives up a log of an earlier run. Its open regions count as skipped, so stops still pair up. */
void profi_gate_leave(void);
