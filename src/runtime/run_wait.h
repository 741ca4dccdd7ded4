/* Waiting for a run's results. Each needs its lock. */
#ifndef PROFI_RUN_WAIT_H
#define PROFI_RUN_WAIT_H

#include "runtime/run.h"

/* What a reader waits for. With no field set, nothing. */
typedef struct {
    const prof_name *name;          /* the finished regions of this name */
    const profi_instance *instance; /* this one */
    uint32_t thread;                /* this thread's launches */
    uint64_t limit_ns;              /* in place of the run's deadline */
    bool all_work;                  /* all finished regions, and all launches */
    bool delivery;                  /* then, the subscribers and the trace file */
} profi_wait;

/* Only what came before some moment is awaited, or other threads could hold a reader for ever. */
typedef struct {
    uint64_t sequence, ns, real_ns;
} profi_moment;

profi_moment profi_run_moment(profi_run *run);
bool profi_run_is_pending(const profi_run *run, profi_wait wait, profi_moment moment);

/* Waits, with the lock released, for that part of what had been collected. PROF_OK or PENDING. */
prof_status profi_run_wait(profi_run *run, profi_wait wait);

/* The same, for the subscribers and the trace file alone. */
prof_status profi_run_wait_for_delivery(profi_run *run, uint64_t since_ns);

#endif
