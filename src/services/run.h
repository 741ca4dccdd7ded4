/* One run, as its services and the public calls see it. */
#pragma once

#include "analysis/views/views.h"
#include "collect/collector.h"
#include "services/service.h"

#include <limits.h>

/* Holds the wall clock's nanoseconds from which delay_ms counts, if not from the run's start. */
#define PROFI_EPOCH_VARIABLE "GPUPROF_EPOCH_NS"

struct profi_run {
    _Atomic uint32_t references;
    atomic_bool ended; /* its last records have been collected */
    bool inherited;    /* through a fork: its threads are gone, and its locks may be held */
    profi_run *inherited_before;
    _Atomic uint64_t wait_ns;
    profi_period window; /* in which to record, in real time */
    profi_recorder *recorder;
    profi_worker worker; /* collects */
    _Atomic uint32_t readers_waiting;

    /* Only a start changes these, and starts take turns. A forked child starts its own run with
     * the same options; their texts lie in `option_texts` or with a service. */
    prof_options options;
    profi_option_origins origins;
    char option_texts[4 * PATH_MAX];
    size_t option_text_bytes;

    pthread_mutex_t lock; /* for the rest */
    profi_collector collector;
    profi_totals totals;
    void *services[PROFI_SERVICE_COUNT]; /* each service's data, or NULL while it is off */
    profi_source_state sources[PROFI_SOURCES];
    uint64_t started_ns;
    uint64_t flushed_bytes;
    bool inputs_stopped;
    bool kernels_held_off; /* by a call, which no prof_init overrides */
    bool cut_short;        /* the inputs were stopped with work pending */
    profi_run_state shown; /* by the latest view */
    profi_open_set shown_open;
};

/* Its life, in services/life.c. These are for one thread at a time, without the run's lock. */

/* Loads the libraries that the request needs. No lock at all may be held: see
 * profi_tracing_load(). */
void profi_run_load(profi_request *request);

/* Creates a run if `*run` is NULL, and prepares what the request adds to it. Unless the request
 * insists, a failure changes nothing. Returns whether profi_run_start() is to follow. */
bool profi_run_prepare(profi_run **run, profi_request *request, prof_status *status);
void profi_run_start(profi_run *run, const profi_request *request);

/* First waits for the GPU work launched so far, if a report or an output is to get it. Returns
 * whether another thread is still busy recording. */
bool profi_run_stop_inputs(profi_run *run);
void profi_run_end(profi_run *run);

/* For any thread. Takes NULL. */
void profi_run_release(profi_run *run);

/* In a forked child. `run` is the parent's, or NULL. */
void profi_run_after_fork(profi_run *run);

/* Once no run is left. */
void profi_run_restore_process(void);

/* For a start hook: sets a text of `run->options` to a copy, unless it is set already. Returns
 * whether it did. */
bool profi_run_keep_option(profi_run *run, const char **field, const char *text);
/* The same for a file's pattern. The copy is absolute, since a child may change its folder. */
bool profi_run_keep_path(profi_run *run, const char **field, const char *pattern);

/* Using it, in services/run.c. */

void profi_run_lock(profi_run *run);
void profi_run_unlock(profi_run *run);

/* Takes the lock. Gives the last error as the reason why the source is off, and passes the status
 * on. */
prof_status profi_run_note_failure(profi_run *run, profi_source source, prof_status status);

/* Takes the lock, but writes without it, so that a slow stream holds nothing up. */
prof_status profi_run_report(profi_run *run, prof_report_format format, FILE *out);

/* The rest need the lock. */

/* Returns how many bytes it took in. */
uint64_t profi_run_collect(profi_run *run);

/* These fit profi_summary_source. */
void profi_run_describe(void *run, profi_run_state *state);
profi_device_identity profi_run_identify(const void *unused, uint32_t device);

/* Lasts until the lock is released. */
profi_view profi_run_view(profi_run *run);
profi_view profi_run_view_with_open(profi_run *run);
prof_sample *profi_run_health(profi_run *run);

/* What a reader waits for. With no field set, nothing. */
typedef struct {
    const prof_name *name;          /* the finished regions of this name */
    const profi_instance *instance; /* this one */
    uint32_t thread;                /* this thread's launches */
    uint64_t limit_ns;              /* in place of the run's deadline */
    bool all_work;                  /* all finished regions, and all launches */
    bool delivery;                  /* then, the services' backlogs */
} profi_wait;

/* Only what came before some moment is awaited, or other threads could hold a reader for ever. */
typedef struct {
    uint64_t sequence, ns, real_ns;
} profi_moment;

profi_moment profi_run_moment(profi_run *run);
bool profi_run_is_pending(const profi_run *run, profi_wait wait, profi_moment moment);

/* Releases the lock until the awaited part of what has been collected is complete. Returns PROF_OK
 * or PROF_PENDING. */
prof_status profi_run_wait(profi_run *run, profi_wait wait);

/* The same for the services' backlogs alone, with a deadline that counts from `since_ns`. */
prof_status profi_run_wait_for_delivery(profi_run *run, uint64_t since_ns);

/* For an ended run: waits for all backlogs, until they stop moving. */
void profi_run_drain(profi_run *run);
