/* Which run is current: prof_init, prof_shutdown, automatic starts, exit and fork. */
#include "runtime/lifecycle.h"

#include "cuda/gauges.h"
#include "cuda/poller.h"
#include "cuda/process.h"
#include "record/gate.h"
#include "runtime/api.h"
#include "runtime/options.h"
#include "runtime/sources.h"
#include "services/fleet.h"
#include "services/flight.h"
#include "services/flight_signals.h"
#include "services/hardware_counters.h"
#include "services/run_traces.h"

#include <limits.h>
#include <stdlib.h>

#define REGISTERED_NAMES_BYTES (64 * PROFI_MIB / 3 * 8)

/* Held while a run starts, but not while one ends: its subscribers may still call in. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t run_ended = PTHREAD_COND_INITIALIZER;
static profi_run *current;
static uint32_t users;
static bool ending;
static atomic_bool ever_started, exited;

/* A forked child starts its own run with these. */
static prof_options current_options;
static char current_output[PATH_MAX], current_prometheus[PATH_MAX];

static profi_budget registered_budget = {.limit = REGISTERED_NAMES_BYTES};
static profi_names registered_names;

static void wait_while_ending(void)
{
    while (ending && !profi_thread_is_subscriber())
        pthread_cond_wait(&run_ended, &lock);
}

static void end_current(void)
{
    profi_run *run = current;
    ending = true;
    pthread_mutex_unlock(&lock);
    profi_run_end(run, current_options.report);
    pthread_mutex_lock(&lock);
    profi_signals_restore();
    current = NULL;
    ending = false;
    pthread_cond_broadcast(&run_ended);
    profi_run_release(run);
}

/* Later than atexit handlers and C++ destructors, so that their regions are in the report. */
__attribute__((destructor(101))) static void at_exit(void)
{
    if (!atomic_load(&ever_started))
        return;
    pthread_mutex_lock(&lock);
    atomic_store(&exited, true);
    wait_while_ending();
    if (current && !ending)
        end_current();
    pthread_mutex_unlock(&lock);
}

static void before_driver_exit(void)
{
    pthread_mutex_lock(&lock);
    wait_while_ending();
    bool others_active = current && !ending &&
                         profi_sources_stop(current, current_options.report != PROF_REPORT_NONE);
    pthread_mutex_unlock(&lock);
    /* cudart crashes a thread that launches after it has shut down. So no time may be spent after
     * that, even at the price of the regions in later exit handlers. */
    if (others_active)
        at_exit();
}

static void in_forked_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&run_ended, NULL);
    /* Kept where a leak checker can see it. It cannot be freed: any of its locks may be held. */
    static profi_run *inherited_runs;
    if (current) {
        profi_trace_writer_disown(current->trace);
        profi_fleet_disown(current->fleet);
        current->inherited = true;
        current->inherited_before = inherited_runs;
        inherited_runs = current;
    }
    current = NULL;
    ending = false;
    pthread_mutex_init(&registered_names.lock, NULL);
    profi_gate_reset();
    profi_poller_after_fork();
    profi_energy_after_fork();
    profi_counters_after_fork();
}

static void remember_wishes(const prof_options *options)
{
    if (current_options.report == PROF_REPORT_NONE)
        current_options.report = options->report;
    if (options->output && !current_options.output) {
        if (options->output != current_output)
            snprintf(current_output, sizeof current_output, "%s", options->output);
        current_options.output = current_output;
        current_options.output_bytes = options->output_bytes;
    }
    if (options->prometheus && !current_options.prometheus) {
        if (options->prometheus != current_prometheus)
            snprintf(current_prometheus, sizeof current_prometheus, "%s", options->prometheus);
        current_options.prometheus = current_prometheus;
        current_options.prometheus_ms = options->prometheus_ms;
    }
    profi_flight_options(current, &current_options);
    current_options.wait_ms = PROFI_MAX(current_options.wait_ms, options->wait_ms);
    current->wait_ns = (uint64_t)current_options.wait_ms * PROFI_MS;
}

/* Starts a run or joins the current one. With `insists`, a trace that cannot be created is an
 * error, but stops nothing. Returns whether it did, and otherwise has an error to give. */
static bool start_or_join(const prof_options *options, const profi_loaded_sources *loaded,
                          bool insists, prof_status *status)
{
    if (atomic_load(&exited)) {
        *status = PROFI_FAIL(PROF_ERR_STATE, "the process is exiting");
        return false;
    }
    if (!atomic_exchange(&ever_started, true)) {
        pthread_atfork(NULL, NULL, in_forked_child);
        profi_cuda_before_exit(before_driver_exit);
    }
    profi_run *run = current ? current : profi_run_create(options);
    *status =
        run ? PROF_OK : PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    if (run && options->prometheus)
        *status = profi_fleet_open(run, options, insists);
    if (run && (*status == PROF_OK || insists)) {
        prof_status traced = profi_run_start_traces(run, options, insists);
        *status = traced == PROF_OK ? *status : traced;
    }
    if (!run || (*status != PROF_OK && !insists)) {
        if (run && run != current)
            profi_run_discard(run);
        return false;
    }
    if (!current) {
        current = run;
        current_options = *options;
        current_options.cupti_path = current_options.output = current_options.sample = NULL;
        current_options.metrics = current_options.metric_regions = current_options.metric_kernels =
            NULL;
        current_options.prometheus = NULL;
        profi_run_open(run, options);
    }
    remember_wishes(options);
    profi_sources_start(run, options, loaded);
    return true;
}

static profi_run *retain_current(void)
{
    if (current)
        atomic_fetch_add(&current->references, 1);
    return current;
}

profi_run *profi_run_acquire_existing(void)
{
    pthread_mutex_lock(&lock);
    profi_run *run = retain_current();
    pthread_mutex_unlock(&lock);
    return run;
}

typedef enum {
    BY_FIRST_CALL,
    BY_NVTX,
    BY_CUDA
} start_cause;

/* Nobody may be checking the status, so a bad variable is also kept for the health sample. */
static prof_status resolve_from_environment(prof_options *options, profi_source_state *complaint)
{
    prof_status status = profi_options_resolve(NULL, options);
    if (status == PROF_OK)
        return status;
    *complaint = (profi_source_state){.on = true, .warning = true};
    snprintf(complaint->reason, sizeof complaint->reason, "%s", profi_last_error());
    /* Whoever misspelt GPUPROF_REPORT asked for output, and will find the reason in it. */
    if (!strncmp(complaint->reason, "GPUPROF_REPORT", strlen("GPUPROF_REPORT")))
        options->report = PROF_REPORT_TEXT;
    return status;
}

static prof_status start_unasked(start_cause cause, profi_run **run)
{
    pthread_mutex_lock(&lock);
    bool after_fork = users && !current && cause == BY_FIRST_CALL;
    prof_options options = current_options;
    pthread_mutex_unlock(&lock);

    profi_source_state complaint = {0};
    prof_status resolved = after_fork ? PROF_OK : resolve_from_environment(&options, &complaint);
    /* CUPTI waits for CUDA, so that a program that forks first can use both in its children. */
    bool awaits_cuda = cause == BY_NVTX && options.kernels == PROF_ON;
    options.kernels = awaits_cuda ? PROF_OFF : options.kernels;
    options.metrics = awaits_cuda ? NULL : options.metrics;
    profi_loaded_sources loaded;
    profi_sources_load(&options, &loaded);
    loaded.nothing_has_run = cause == BY_CUDA;
    if (awaits_cuda)
        loaded.kernels = (profi_source_state){.reason = "the program did not initialise CUDA"};

    prof_status status = PROF_OK;
    pthread_mutex_lock(&lock);
    if ((!current || (cause != BY_FIRST_CALL && !ending)) &&
        start_or_join(&options, &loaded, true, &status)) {
        users += !after_fork;
        profi_run_lock(current);
        if (complaint.warning)
            current->sources[PROFI_SOURCE_HOST] = complaint;
        profi_run_unlock(current);
        status = status == PROF_OK ? resolved : status;
    }
    *run = retain_current();
    pthread_mutex_unlock(&lock);
    return status;
}

prof_status profi_run_acquire(profi_run **run)
{
    if ((*run = profi_run_acquire_existing()))
        return PROF_OK;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    prof_status status = start_unasked(BY_FIRST_CALL, run);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

/* Counts as a prof_init that is never undone, so the run lasts until exit. */
prof_status profi_inject(bool from_cuda)
{
    profi_run *run;
    prof_status status = start_unasked(from_cuda ? BY_CUDA : BY_NVTX, &run);
    profi_run_release(run);
    return status;
}

static prof_status refuse_subscriber(void)
{
    return PROFI_FAIL(PROF_ERR_STATE, "a subscriber cannot start or end a run");
}

prof_status profi_init(const prof_options *given)
{
    if (profi_thread_is_subscriber())
        return refuse_subscriber();
    prof_options options;
    prof_status status = profi_options_resolve(given, &options);
    if (status != PROF_OK)
        return status;
    profi_loaded_sources loaded;
    profi_sources_load(&options, &loaded);

    pthread_mutex_lock(&lock);
    wait_while_ending();
    users += start_or_join(&options, &loaded, false, &status);
    pthread_mutex_unlock(&lock);
    return status;
}

prof_status profi_shutdown(void)
{
    if (profi_thread_is_subscriber())
        return refuse_subscriber();
    pthread_mutex_lock(&lock);
    wait_while_ending();
    if (users && !--users && current)
        end_current();
    else if (!users && !current)
        profi_signals_restore(); /* a forked child that never recorded has its parent's */
    pthread_mutex_unlock(&lock);
    return PROF_OK;
}

prof_status profi_name_register(const char *name, const prof_name **handle)
{
    if (!handle)
        return PROFI_FAIL_NULL("result pointer");
    *handle = NULL;
    size_t length;
    prof_status status = profi_name_check(name, &length);
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&lock);
    if (registered_names.other || profi_names_init(&registered_names, &registered_budget, 0))
        *handle = profi_names_intern(&registered_names, name, length);
    pthread_mutex_unlock(&lock);
    return *handle
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_LIMIT, "there is no room for the name: registered names are "
                                            "limited to 64 MiB in all, or memory has run out");
}
