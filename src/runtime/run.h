/* One run: from a start to its shutdown. */
#ifndef PROFI_RUN_H
#define PROFI_RUN_H

#include "analysis/views.h"
#include "collect/collector.h"
#include "core/status.h"
#include "runtime/subscribers.h"

typedef struct {
    bool on;
    char reason[PROFI_MESSAGE_BYTES];
} profi_source_state;

typedef struct {
    _Atomic uint32_t references;
    atomic_bool ended;
    bool inherited; /* through a fork: its threads are gone, and its locks may be held */
    void *inherited_before;
    uint64_t wait_ns;
    uint64_t started_ns;
    profi_recorder *recorder;
    profi_worker collector_thread;
    _Atomic uint32_t readers_waiting;

    pthread_mutex_t lock; /* for the rest */
    profi_collector collector;
    profi_totals totals;
    profi_subscribers *subscribers;
    profi_source_state events, kernels;
    bool cut_short; /* the sources were stopped with work pending */
    char option_error[PROFI_MESSAGE_BYTES];
    uint64_t flushed_bytes;
} profi_run;

/* Whether regions with a stream get an event pair. */
extern PROFI_HIDDEN atomic_bool profi_events_are_on;

/* Starts a run and lets threads record to it. NULL without memory or a thread. */
profi_run *profi_run_start(const prof_options *options);

/* Switches on the sources that these options ask for and that are off. */
void profi_run_start_sources(profi_run *run, const prof_options *options);

/* First waits for the GPU work launched so far, if a report or a subscriber is to see it.
 * Returns whether another thread is still busy recording. */
bool profi_run_stop_sources(profi_run *run, bool reporting);

void profi_run_end(profi_run *run, prof_report_format report);
void profi_run_release(profi_run *run);

void profi_run_lock(profi_run *run);
void profi_run_unlock(profi_run *run);

/* The rest need the lock. */

uint64_t profi_run_collect(profi_run *run);

/* What a reader waits for. With no field set, nothing. */
typedef struct {
    const prof_name *name;          /* the finished regions of this name */
    const profi_instance *instance; /* this one */
    bool all_work;                  /* all finished regions, and all launches */
    bool subscribers;               /* then, the delivery of what has been queued */
} profi_wait;

/* Waits, with the lock released, for that part of what had been collected. PROF_OK or PENDING. */
prof_status profi_run_wait(profi_run *run, profi_wait wait);

profi_view profi_run_view(profi_run *run);

#endif
