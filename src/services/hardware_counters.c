#include "services/hardware_counters.h"

#include "analysis/demangle.h"
#include "core/text.h"
#include "cuda/events.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "services/counter_session.h"

#include <stdlib.h>

#define NO_NAME_KEY UINT64_MAX

PROFI_THREAD_LOCAL bool profi_counters_suspended;

/* Held around each use of the hardware, which takes milliseconds, but not during a region. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *metrics, *region_patterns, *kernel_patterns; /* `metrics` is NULL while off */
static profi_counter_session session;
static profi_progress *open_pass;
static uint32_t open_thread; /* 0 if its region was left, and the pass has yet to be ended */

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static profi_source_state state;

static void set_state(bool on, const char *reason)
{
    pthread_mutex_lock(&state_lock);
    state.on = on;
    snprintf(state.reason, sizeof state.reason, "%s", reason);
    pthread_mutex_unlock(&state_lock);
}

void profi_counters_state(profi_source_state *copy)
{
    pthread_mutex_lock(&state_lock);
    *copy = state;
    pthread_mutex_unlock(&state_lock);
}

prof_status profi_counters_load(void)
{
    char reason[PROFI_MESSAGE_BYTES];
    return profi_events_load(reason) ? profi_metrics_load()
                                     : PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
}

static prof_status end_pass(void)
{
    profi_progress *progress = open_pass;
    open_pass = NULL;
    prof_status status =
        profi_ranges_end_pass(session.profiler, &progress->gathering, session.values);
    progress->has_values |= status == PROF_OK;
    return status;
}

static void discard_pass(void)
{
    profi_progress *progress = open_pass;
    if (progress) {
        profi_ranges_end_pass(session.profiler, &progress->gathering, session.values);
        progress->gathering.pass = 0;
    }
    open_pass = NULL;
}

/* For when it cannot be ended now. The next one to begin discards it. */
static void leave_pass(void)
{
    open_thread = 0;
    profi_tracing_spare_kernels(false);
}

static void switch_off(void)
{
    discard_pass();
    profi_session_free(&session);
    free(metrics);
    free(region_patterns);
    free(kernel_patterns);
    metrics = region_patterns = kernel_patterns = NULL;
}

/* Passes the status on. After a failure, regions are only timed. */
static prof_status give_up_on(prof_status status)
{
    if (status != PROF_OK && status != PROF_PENDING && status != PROF_ERR_NOT_FOUND) {
        char reason[PROFI_MESSAGE_BYTES];
        snprintf(reason, sizeof reason, "%s", profi_last_error());
        set_state(false, reason);
        switch_off();
        profi_set_error("%s", reason);
    }
    return status;
}

/* Leaves `open_pass` NULL, without failing, if this is no time to measure. */
static prof_status begin_pass(const char *wanted, uint64_t key, bool replays, prof_stream stream)
{
    profi_context context;
    /* Collection synchronises, which would break a capture. */
    if (!profi_context_current(&context) || profi_process_is_capturing() ||
        profi_stream_is_capturing(stream == PROF_NO_STREAM ? NULL : stream))
        return PROF_OK;
    discard_pass();
    prof_status status = profi_session_prepare(&session, wanted, context, replays);
    if (status != PROF_OK)
        return status;
    profi_progress *progress = profi_session_progress(&session, key);
    if (!progress) {
        profi_gate_lose(PROFI_LOST_NO_ROOM);
    } else if ((status = profi_ranges_begin_pass(session.profiler, &progress->gathering)) ==
               PROF_OK) {
        open_pass = progress;
        open_thread = profi_thread_id();
    }
    return status;
}

static bool is_free(void)
{
    return !open_pass || !open_thread;
}

static bool is_mine(void)
{
    return open_pass && open_thread == profi_thread_id();
}

static bool measures_region(const char *name)
{
    return metrics &&
           (region_patterns ? profi_list_matches(region_patterns, name) : !kernel_patterns);
}

prof_status profi_counters_begin_region(const prof_name *name, prof_stream stream, bool *measured)
{
    prof_status status = PROF_OK;
    if (profi_counters_suspended || pthread_mutex_trylock(&lock) != 0)
        return PROF_OK;
    if (is_free() && measures_region(name->text)) {
        status = give_up_on(begin_pass(metrics, name->id, false, stream));
        *measured = is_mine();
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static void write_entry(profi_log *log, profi_entry_kind kind, const void *subject, uint64_t value)
{
    if (profi_log_reserve(log))
        profi_log_write(log, profi_entry_about(kind, subject, value));
}

/* Ends this thread's pass, and returns whether it wrote values. */
static bool end_and_write(profi_log *log, profi_entry_kind kind)
{
    profi_counters_mark_disturbed();
    if (profi_process_is_capturing()) {
        leave_pass();
        return false;
    }
    if (give_up_on(end_pass()) != PROF_OK)
        return false;
    for (size_t i = 0; i < session.set.metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(&session.set, i);
        const prof_name *name =
            profi_names_counter(&log->recorder->names, metric->name, metric->type);
        profi_value value;
        if (!name)
            profi_lose(&log->recorder->losses, PROFI_LOST_NO_ROOM, 1);
        else if (profi_metric_value(metric, session.values[i], &value))
            write_entry(log, kind, name, value.u);
    }
    return true;
}

void profi_counters_mark_disturbed(void)
{
    profi_log *log = profi_gate_join();
    if (log && profi_log_reserve(log))
        profi_log_write(log, profi_entry_of_mark(PROFI_MARK_DISTURBED, 0, profi_ticks()));
}

void profi_counters_end_region(profi_log *log)
{
    pthread_mutex_lock(&lock);
    if (is_mine())
        end_and_write(log, PROFI_ENTRY_VALUE);
    pthread_mutex_unlock(&lock);
}

void profi_counters_abandon(void)
{
    pthread_mutex_lock(&lock);
    if (is_mine())
        leave_pass();
    pthread_mutex_unlock(&lock);
}

static bool measures_kernel(const char *symbol)
{
    if (!metrics || !kernel_patterns)
        return false;
    char *name = profi_demangle(symbol);
    bool matches = profi_list_matches_within(kernel_patterns, name ? name : symbol);
    free(name);
    return matches;
}

static PROFI_THREAD_LOCAL bool in_measured_launch;

/* The lock is held from here until after the launch, so that no other kernel is taken for it. */
static void before_kernel(const char *symbol)
{
    if (profi_counters_suspended || profi_gate_now() & PROFI_GATE_PAUSED)
        return;
    pthread_mutex_lock(&lock);
    bool wanted = is_free() && measures_kernel(symbol);
    if (wanted)
        give_up_on(begin_pass(metrics, NO_NAME_KEY, true, PROF_NO_STREAM));
    in_measured_launch = wanted && is_mine();
    if (!in_measured_launch)
        pthread_mutex_unlock(&lock);
}

static void after_kernel(const char *symbol)
{
    if (!in_measured_launch)
        return;
    in_measured_launch = false;
    profi_log *log = profi_gate_join();
    const prof_name *kernel =
        log ? profi_names_intern(&log->recorder->names, symbol, strlen(symbol)) : NULL;
    if (!kernel)
        discard_pass();
    else if (end_and_write(log, PROFI_ENTRY_READ_VALUE))
        write_entry(log, PROFI_ENTRY_READING, kernel, profi_monotonic_ns());
    pthread_mutex_unlock(&lock);
}

static void before_teardown(void)
{
    pthread_mutex_lock(&lock);
    discard_pass();
    profi_session_release(&session);
    pthread_mutex_unlock(&lock);
}

static const profi_tracing_hooks region_hooks = {NULL, NULL, before_teardown};
static const profi_tracing_hooks kernel_hooks = {before_kernel, after_kernel, before_teardown};

/* False without memory. */
static bool copy_to(char **copy, const char *text)
{
    return !text || (*copy = strdup(text));
}

void profi_counters_start(const prof_options *options, const profi_source_state *loaded,
                          bool tracing)
{
    pthread_mutex_lock(&lock);
    if (metrics) {
        /* The first choice stands. */
    } else if (!loaded->on) {
        set_state(false, loaded->reason);
    } else if (options->metric_kernels && !tracing) {
        set_state(false, "counters for kernels need the source \"kernels\", which is off");
    } else if (!copy_to(&metrics, options->metrics) ||
               !copy_to(&region_patterns, options->metric_regions) ||
               !copy_to(&kernel_patterns, options->metric_kernels)) {
        give_up_on(PROFI_FAIL_NO_MEMORY());
    } else {
        set_state(true, options->metrics);
        profi_tracing_set_hooks(kernel_patterns ? &kernel_hooks : &region_hooks);
        profi_gate_detour();
    }
    pthread_mutex_unlock(&lock);
}

void profi_counters_reset(void)
{
    set_state(false, "");
}

void profi_counters_stop(void)
{
    pthread_mutex_lock(&lock);
    switch_off();
    profi_tracing_set_hooks(NULL);
    pthread_mutex_unlock(&lock);
}

void profi_counters_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_mutex_init(&state_lock, NULL);
    static profi_counter_session inherited; /* where a leak checker can see it */
    inherited = session.metrics ? session : inherited;
    session = (profi_counter_session){0};
    open_pass = NULL;
    switch_off();
    profi_tracing_set_hooks(NULL);
}

static prof_status count_passes(const prof_name *name, const char *region, uint32_t *passes)
{
    profi_context context;
    profi_source_state now;
    profi_counters_state(&now);
    if (!metrics && *now.reason)
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", now.reason);
    if (!measures_region(region) || !profi_context_current(&context))
        return PROFI_FAIL(
            PROF_ERR_STATE,
            "passes need the option `metrics`, a region that it covers, and a CUDA context");
    prof_status status =
        open_pass ? PROF_OK : give_up_on(profi_session_prepare(&session, metrics, context, false));
    const profi_progress *progress =
        name && status == PROF_OK ? profi_map_get(&session.progress, name->id) : NULL;
    size_t done = progress ? progress->gathering.pass : 0;
    *passes = progress && progress->has_values && !done ? 0 : (uint32_t)(session.set.passes - done);
    return status;
}

prof_status profi_passes_left(const char *region, uint32_t *passes)
{
    if (!passes)
        return PROFI_FAIL_NULL("result pointer");
    *passes = 0;
    if (profi_counters_suspended)
        return PROFI_FAIL(PROF_ERR_STATE,
                          "prof_passes_left cannot be called from within prof_measure");
    size_t length;
    profi_run *run = NULL;
    prof_status status = profi_name_check(region, &length);
    if (status == PROF_OK)
        status = profi_run_acquire(&run);
    if (run) {
        pthread_mutex_lock(&lock);
        status =
            count_passes(profi_names_find(&run->recorder->names, region, length), region, passes);
        pthread_mutex_unlock(&lock);
    }
    profi_run_release(run);
    return status;
}

static prof_status gather_pass(const char *wanted, prof_status (*launch)(void *), void *context)
{
    prof_status status = begin_pass(wanted, NO_NAME_KEY, false, PROF_NO_STREAM);
    if (status != PROF_OK || !is_mine())
        return status != PROF_OK
                   ? status
                   : PROFI_FAIL(PROF_ERR_STATE, "counters cannot be read during a graph capture");
    if ((status = launch(context)) == PROF_OK)
        return end_pass();
    discard_pass();
    return status;
}

prof_status profi_counters_gather(const char *wanted, prof_status (*prepare)(void *),
                                  prof_status (*launch)(void *), void *context, prof_sample *sample)
{
    prof_status status = profi_counters_load();
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&lock);
    if (!metrics)
        profi_tracing_set_hooks(&region_hooks);
    status = is_free()
                 ? PROF_PENDING
                 : PROFI_FAIL(
                       PROF_ERR_BUSY,
                       "an open region holds the counter hardware; leave it out of metric_regions");
    while (status == PROF_PENDING && (status = prepare(context)) == PROF_OK)
        status = gather_pass(wanted, launch, context);
    for (size_t i = 0; status == PROF_OK && i < session.set.metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(&session.set, i);
        profi_value value;
        if (profi_metric_value(metric, session.values[i], &value))
            profi_sample_add_named(sample, metric->name, "", metric->type, value);
    }
    if (status == PROF_OK)
        profi_sample_add_uint(sample, "passes", session.set.passes);
    /* So that what is timed next runs as it would without a profiler. */
    if (is_free())
        profi_session_release(&session);
    pthread_mutex_unlock(&lock);
    return status;
}
