#include "services/hardware_counters.h"

#include "analysis/names/demangle.h"
#include "core/text.h"
#include "cuda/events.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "services/counter_session.h"
#include "services/run.h"

#include <stdlib.h>

#define NO_NAME_KEY UINT64_MAX

PROFI_THREAD_LOCAL bool profi_counters_suspended;

/* Held around each use of the hardware, which takes milliseconds, but never while the user's code
 * runs. Its holder may wait for the collector, so it is never taken under the run's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *metrics, *region_patterns, *kernel_patterns; /* `metrics` is NULL while off */
static profi_counter_session hardware;
static profi_pass_progress *open_pass;
static uint32_t open_thread; /* 0 if its region was left, and the pass has yet to be ended */
static uint32_t gatherer;    /* the thread whose prof_measure has the hardware, or 0 */
static pthread_cond_t gatherer_left = PTHREAD_COND_INITIALIZER;

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static profi_source_state state;

static void set_state(bool on, const char *reason)
{
    pthread_mutex_lock(&state_lock);
    state.on = on;
    snprintf(state.reason, sizeof state.reason, "%s", reason);
    pthread_mutex_unlock(&state_lock);
}

static void copy_state(profi_source_state *copy)
{
    pthread_mutex_lock(&state_lock);
    *copy = state;
    pthread_mutex_unlock(&state_lock);
}

bool profi_counters_are_on(void)
{
    pthread_mutex_lock(&state_lock);
    bool on = state.on;
    pthread_mutex_unlock(&state_lock);
    return on;
}

prof_status profi_counters_load(void)
{
    char reason[PROFI_MESSAGE_BYTES];
    return profi_events_load(reason) ? profi_metrics_load()
                                     : PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
}

static prof_status end_pass(void)
{
    profi_pass_progress *progress = open_pass;
    open_pass = NULL;
    prof_status status =
        profi_ranges_end_pass(hardware.profiler, &progress->gathering, hardware.values);
    progress->has_values |= status == PROF_OK;
    return status;
}

static void discard_pass(void)
{
    profi_pass_progress *progress = open_pass;
    if (progress) {
        profi_ranges_end_pass(hardware.profiler, &progress->gathering, hardware.values);
        progress->gathering.pass = 0;
    }
    open_pass = NULL;
}

/* For a pass that cannot be ended now. The next pass to begin discards it. */
static void leave_pass(void)
{
    open_thread = 0;
    profi_tracing_spare_kernels(false);
}

static void dismiss_gatherer(void)
{
    gatherer = 0;
    pthread_cond_broadcast(&gatherer_left);
}

static void lock_without_gatherer(void)
{
    pthread_mutex_lock(&lock);
    while (gatherer)
        pthread_cond_wait(&gatherer_left, &lock);
}

static void switch_off(void)
{
    dismiss_gatherer();
    discard_pass();
    profi_session_free(&hardware);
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
    prof_status status = profi_session_prepare(&hardware, wanted, context, replays);
    if (status != PROF_OK)
        return status;
    profi_pass_progress *progress = profi_session_progress(&hardware, key);
    if (!progress) {
        profi_gate_lose(PROFI_LOST_NO_ROOM);
    } else if ((status = profi_ranges_begin_pass(hardware.profiler, &progress->gathering)) ==
               PROF_OK) {
        open_pass = progress;
        open_thread = profi_thread_id();
    }
    return status;
}

static bool is_free(void)
{
    return !gatherer && (!open_pass || !open_thread);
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
    for (size_t i = 0; i < hardware.set.metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(&hardware.set, i);
        const prof_name *name =
            profi_names_counter(&log->recorder->names, metric->name, metric->type);
        profi_value value;
        if (!name)
            profi_lose(&log->recorder->losses, PROFI_LOST_NO_ROOM, 1);
        else if (profi_metric_value(metric, hardware.values[i], &value))
            write_entry(log, kind, name, value.u);
    }
    return true;
}

void profi_counters_mark_disturbed(void)
{
    profi_log *log = profi_gate_join();
    if (log && profi_log_reserve(log))
        profi_log_write(log, profi_entry_of_number(PROFI_ENTRY_DISTURBED, 0, profi_ticks()));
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
        log ? profi_names_kernel(&log->recorder->names, symbol, strlen(symbol)) : NULL;
    if (!kernel)
        discard_pass();
    else if (end_and_write(log, PROFI_ENTRY_READ_VALUE))
        write_entry(log, PROFI_ENTRY_READING, kernel, profi_monotonic_ns());
    pthread_mutex_unlock(&lock);
}

static void before_teardown(void)
{
    pthread_mutex_lock(&lock);
    dismiss_gatherer();
    discard_pass();
    profi_session_release(&hardware);
    pthread_mutex_unlock(&lock);
}

static const profi_tracing_hooks region_hooks = {NULL, NULL, before_teardown};
static const profi_tracing_hooks kernel_hooks = {before_kernel, after_kernel, before_teardown};

/* False without memory. */
static bool copy_to(char **copy, const char *text)
{
    return !text || (*copy = strdup(text));
}

static void load(profi_request *request)
{
    if (request->options.metrics && !(request->counters.on = profi_counters_load() == PROF_OK))
        snprintf(request->counters.reason, PROFI_MESSAGE_BYTES, "%s", profi_last_error());
}

/* Every run has this service, since prof_measure can use it at any time. The hardware belongs to
 * the process, and so the data is static. */
static prof_status prepare(profi_run *run, const profi_request *request, void **prepared)
{
    if (request->is_first) {
        run->recorder->abandon_measurement = profi_counters_abandon;
        set_state(false, "");
        *prepared = &state;
    }
    return PROF_OK;
}

/* Under the run's lock, so that kernel tracing is not switched off in between. */
static bool claim_state(profi_run *run, const profi_request *request)
{
    const char *refusal = request->counters.on ? NULL : request->counters.reason;
    profi_run_lock(run);
    if (!refusal && request->options.metric_kernels && !run->sources[PROFI_SOURCE_KERNELS].on)
        refusal = "counters for kernels need the source \"kernels\", which is off";
    bool is_first_choice = !profi_counters_are_on(); /* which then stands */
    if (is_first_choice)
        set_state(!refusal, refusal ? refusal : request->options.metrics);
    profi_run_unlock(run);
    return is_first_choice && !refusal;
}

static void start(profi_run *run, const profi_request *request)
{
    const prof_options *options = &request->options;
    if (!options->metrics || !claim_state(run, request))
        return;
    pthread_mutex_lock(&lock);
    if (copy_to(&metrics, options->metrics) && copy_to(&region_patterns, options->metric_regions) &&
        copy_to(&kernel_patterns, options->metric_kernels)) {
        profi_tracing_set_hooks(kernel_patterns ? &kernel_hooks : &region_hooks);
        profi_gate_detour();
    } else {
        give_up_on(PROFI_FAIL_NO_MEMORY());
    }
    pthread_mutex_unlock(&lock);
}

static void describe(void *self, profi_run *run, profi_run_state *run_state)
{
    (void)self, (void)run;
    copy_state(&run_state->sources[PROFI_SOURCE_COUNTERS]);
}

static void stop(void *self, profi_run *run)
{
    (void)self, (void)run;
    pthread_mutex_lock(&lock);
    switch_off();
    profi_tracing_set_hooks(NULL);
    pthread_mutex_unlock(&lock);
}

static void after_fork(void *unused)
{
    (void)unused;
    pthread_cond_init(&gatherer_left, NULL);
    pthread_mutex_init(&lock, NULL);
    pthread_mutex_init(&state_lock, NULL);
    static profi_counter_session inherited; /* where a leak checker can see it */
    inherited = hardware.metrics ? hardware : inherited;
    hardware = (profi_counter_session){0};
    open_pass = NULL;
    switch_off();
    profi_tracing_set_hooks(NULL);
}

const profi_service profi_counters_service = {
    .is_input = true,
    .load = load,
    .prepare = prepare,
    .start = start,
    .state = describe,
    .stop = stop,
    .after_fork = after_fork,
};

static prof_status count_passes(const prof_name *name, const char *region, uint32_t *passes)
{
    profi_context context;
    profi_source_state now;
    copy_state(&now);
    if (!metrics && *now.reason)
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", now.reason);
    if (!measures_region(region) || !profi_context_current(&context))
        return PROFI_FAIL(
            PROF_ERR_STATE,
            "passes need the option `metrics`, a region that it covers, and a CUDA context");
    prof_status status =
        open_pass ? PROF_OK : give_up_on(profi_session_prepare(&hardware, metrics, context, false));
    const profi_pass_progress *progress =
        name && status == PROF_OK ? profi_map_get(&hardware.progress, name->id) : NULL;
    size_t done = progress ? progress->gathering.pass : 0;
    *passes =
        progress && progress->has_values && !done ? 0 : (uint32_t)(hardware.set.passes - done);
    return status;
}

prof_status profi_counters_passes_left(const prof_name *name, const char *region, uint32_t *passes)
{
    lock_without_gatherer();
    prof_status status = count_passes(name, region, passes);
    pthread_mutex_unlock(&lock);
    return status;
}

void profi_counters_add_values(prof_sample *sample, const char *prefix, const profi_metric_set *set,
                               const double *values)
{
    for (size_t i = 0; i < set->metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(set, i);
        profi_value value;
        if (profi_metric_value(metric, values[i], &value))
            profi_sample_add_named(sample, prefix, metric->name, metric->type, value);
    }
}

/* The user's code may call anything, so it runs without the lock. */
static prof_status call_unlocked(prof_status (*function)(void *), void *context)
{
    pthread_mutex_unlock(&lock);
    prof_status status = function(context);
    pthread_mutex_lock(&lock);
    return status != PROF_OK || gatherer == profi_thread_id()
               ? status
               : PROFI_FAIL(PROF_ERR_STATE,
                            "the run or a CUDA context ended during the measurement");
}

static prof_status gather_pass(const char *wanted, prof_status (*launch)(void *), void *context)
{
    prof_status status = begin_pass(wanted, NO_NAME_KEY, false, PROF_NO_STREAM);
    if (status != PROF_OK || !is_mine())
        return status != PROF_OK
                   ? status
                   : PROFI_FAIL(PROF_ERR_STATE, "counters cannot be read during a graph capture");
    if ((status = call_unlocked(launch, context)) == PROF_OK)
        return end_pass();
    if (is_mine())
        discard_pass();
    return status;
}

prof_status profi_counters_gather(const char *wanted, prof_status (*restore)(void *),
                                  prof_status (*launch)(void *), void *context, prof_sample *sample)
{
    prof_status status = profi_counters_load();
    if (status != PROF_OK)
        return status;
    lock_without_gatherer();
    if (!metrics)
        profi_tracing_set_hooks(&region_hooks);
    if (!is_free()) {
        pthread_mutex_unlock(&lock);
        return PROFI_FAIL(
            PROF_ERR_BUSY,
            "an open region holds the counter hardware; leave it out of metric_regions");
    }
    gatherer = profi_thread_id();
    status = PROF_PENDING;
    while (status == PROF_PENDING && (status = call_unlocked(restore, context)) == PROF_OK)
        status = gather_pass(wanted, launch, context);
    if (status == PROF_OK) {
        profi_counters_add_values(sample, "", &hardware.set, hardware.values);
        profi_sample_add_uint(sample, "passes", hardware.set.passes);
    }
    if (gatherer == profi_thread_id())
        dismiss_gatherer();
    /* So that what is timed next runs as it would without a profiler. */
    if (is_free())
        profi_session_release(&hardware);
    pthread_mutex_unlock(&lock);
    return status;
}
