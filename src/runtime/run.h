/* One run: from a start to its shutdown. */
#ifndef PROFI_RUN_H
#define PROFI_RUN_H

#include "analysis/views.h"
#include "collect/collector.h"
#include "cuda/tracing.h"
#include "services/subscribers.h"
#include "trace/writer.h"

typedef struct profi_run {
    _Atomic uint32_t references;
    atomic_bool ended;
    bool inherited; /* through a fork: its threads are gone, and its locks may be held */
    struct profi_run *inherited_before;
    _Atomic uint64_t wait_ns;
    profi_period window; /* in which to record, in real time */
    profi_recorder *recorder;
    profi_tracing_settings tracing;
    profi_worker collector_thread;
    _Atomic uint32_t readers_waiting;

    pthread_mutex_t lock; /* for the rest */
    profi_collector collector;
    profi_totals totals;
    profi_subscribers *subscribers;
    profi_trace_writer *trace; /* for the trace file and the flight record */
    struct profi_flight *flight;
    struct profi_sampler *sampler;
    struct profi_fleet *fleet;
    profi_source_state sources[PROFI_SOURCES];
    uint64_t started_ns;
    uint64_t flushed_bytes;
    bool sources_stopped;
    bool kernels_held_off; /* by a call, which no prof_init overrides */
    bool cut_short;        /* the sources were stopped with work pending */
    profi_run_state shown; /* by the latest view */
} profi_run;

/* Creates a run that no thread records to yet. NULL without memory or a thread. */
profi_run *profi_run_create(const prof_options *options);

/* Lets threads record to it. */
void profi_run_open(profi_run *run, const prof_options *options);

void profi_run_end(profi_run *run, prof_report_format report);

/* For a run that was never opened. */
void profi_run_discard(profi_run *run);
void profi_run_release(profi_run *run);

void profi_run_lock(profi_run *run);
void profi_run_unlock(profi_run *run);

/* The rest need the lock. */

uint64_t profi_run_collect(profi_run *run);

profi_summary_source profi_run_summary_source(profi_run *run);

/* Lasts until the lock is released. */
profi_view profi_run_view(profi_run *run);

#endif
