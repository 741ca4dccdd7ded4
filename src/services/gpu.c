/* The GPU as a source of a run: event timing and kernel tracing, and the poller that serves both.
 */
#include "core/last_thread.h"
#include "cuda/device.h"
#include "cuda/events.h"
#include "cuda/poller.h"
#include "cuda/process.h"
#include "cuda/tracing.h"
#include "services/calls.h"
#include "services/hardware_counters.h"

atomic_bool profi_events_are_on;

/* The caller starts the poller. */
static void start_kernels(profi_run *run, const profi_source_state *loaded, bool nothing_has_run)
{
    profi_source_state *kernels = &run->sources[PROFI_SOURCE_KERNELS];
    profi_tracing_settings settings = {run->options.activity_bytes,
                                       run->options.graphs == PROF_GRAPHS_WHOLE};
    *kernels = *loaded;
    if (loaded->on) {
        profi_thread_name callers = profi_adopt_threads_begin();
        kernels->on = profi_tracing_start(settings, run->recorder, kernels->reason);
        profi_adopt_threads_end(&callers);
    }
    if (kernels->on)
        profi_collector_begin_tracing(&run->collector, nothing_has_run);
}

/* Launches stay in sight until the collector has stopped trusting a count of zero. */
static void end_records(profi_run *run)
{
    profi_poller_stop();
    profi_tracing_end_records();
    profi_collector_end_tracing(&run->collector);
}

static void stop_kernels(profi_run *run)
{
    end_records(run);
    profi_tracing_stop();
}

static void set_off(profi_run *run, const char *reason)
{
    profi_source_state *kernels = &run->sources[PROFI_SOURCE_KERNELS];
    *kernels = (profi_source_state){0};
    snprintf(kernels->reason, sizeof kernels->reason, "%s", reason);
    profi_source_state *events = &run->sources[PROFI_SOURCE_EVENTS];
    if (events->on && !profi_poller_start(false)) {
        *events = (profi_source_state){.reason = "the system refused a thread"};
        atomic_store(&profi_events_are_on, false);
        profi_collector_end_gpu_work(&run->collector);
    }
}

static bool is_on(const profi_run *run)
{
    return run->sources[PROFI_SOURCE_KERNELS].on;
}

static prof_status switch_on(profi_run *run, const profi_source_state *loaded)
{
    if (is_on(run))
        return PROF_OK;
    start_kernels(run, loaded, false);
    if (is_on(run) && !profi_poller_start(true)) {
        stop_kernels(run);
        set_off(run, "the system refused a thread");
    }
    return is_on(run)
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", run->sources[PROFI_SOURCE_KERNELS].reason);
}

static prof_status switch_off(profi_run *run)
{
    if (!is_on(run))
        return PROF_OK;
    if (profi_counters_are_on())
        return PROFI_FAIL(PROF_ERR_BUSY, "the option `metrics` switches kernel tracing itself");
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    if (waited == PROF_OK && is_on(run)) { /* other threads may have launched meanwhile */
        profi_tracing_decline_records();
        profi_run_collect(run);
        waited = profi_run_wait(run, (profi_wait){.all_work = true});
    }
    if (is_on(run) && !run->inputs_stopped) {
        end_records(run);
        profi_tracing_ignore_launches();
        set_off(run, "switched off by prof_switch_kernels");
    }
    return waited;
}

prof_status profi_gpu_switch_kernels(profi_run *run, prof_switch state,
                                     const profi_source_state *loaded)
{
    if (run->inputs_stopped)
        return PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    prof_status status = state == PROF_ON ? switch_on(run, loaded) : switch_off(run);
    run->kernels_held_off = state == PROF_OFF && !is_on(run);
    return status;
}

static prof_status check_detachable(void)
{
    if (profi_thread_is_subscriber())
        return PROFI_FAIL(PROF_ERR_STATE, "a subscriber cannot detach CUPTI");
    if (profi_process_is_capturing())
        return PROFI_FAIL(PROF_ERR_STATE, "detaching synchronises, which would break the graph "
                                          "capture that is in progress");
    if (profi_counters_are_on() || profi_cuda_in_use(PROFI_USE_COUNTERS))
        return PROFI_FAIL(PROF_ERR_BUSY,
                          "CUPTI cannot be detached from a process that uses hardware counters");
    return PROF_OK;
}

static prof_status detach_from(profi_run *run)
{
    profi_run_collect(run);
    prof_status status = profi_run_wait(run, (profi_wait){.all_work = true});
    if (status == PROF_OK && run->inputs_stopped)
        status = PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    if (status != PROF_OK || (status = check_detachable()) != PROF_OK)
        return status;
    run->kernels_held_off = true;
    bool was_attached = profi_tracing_is_attached();
    if (was_attached) {
        stop_kernels(run);
        profi_collector_forget_device(&run->collector);
    }
    status = profi_tracing_finalize();
    if (was_attached)
        set_off(run, "detached by prof_detach");
    return status;
}

prof_status profi_gpu_detach(profi_run *run)
{
    prof_status status = check_detachable();
    if (status != PROF_OK)
        return status;
    if (!run)
        return profi_tracing_finalize();
    profi_run_lock(run);
    status = detach_from(run);
    profi_run_unlock(run);
    return status;
}

static void load(profi_request *request)
{
    const prof_options *options = &request->options;
    if (options->cupti_path)
        profi_cupti_choose(options->cupti_path);
    if (options->events == PROF_ON)
        request->events.on = profi_events_load(request->events.reason);
    if (request->awaits_cuda && options->events == PROF_ON && !request->events.on)
        request->kernels = request->events; /* the driver is missing or broken */
    else if (request->awaits_cuda)
        request->kernels =
            (profi_source_state){.reason = "the program did not initialise CUDA, or CUDA found no "
                                           "device; `gpuprof doctor` tells which"};
    else if (options->kernels == PROF_ON)
        request->kernels.on = profi_tracing_load(request->kernels.reason);
}

/* Every run has this service. Its data is the run itself. */
static prof_status prepare(profi_run *run, const profi_request *request, void **prepared)
{
    *prepared = request->is_first ? run : NULL;
    return PROF_OK;
}

static void attach(profi_run *run, void *prepared)
{
    run->services[PROFI_GPU_SERVICE] = prepared;
    run->recorder->release_timing = profi_pair_release;
    /* A trace's first block is written before the sources start. */
    static const char not_yet[] = "it had not started yet";
    snprintf(run->sources[PROFI_SOURCE_EVENTS].reason, PROFI_MESSAGE_BYTES, "%s",
             run->options.events == PROF_ON ? not_yet : "the option `events` is off");
    snprintf(run->sources[PROFI_SOURCE_KERNELS].reason, PROFI_MESSAGE_BYTES, "%s",
             run->options.kernels == PROF_ON ? not_yet : "the option `kernels` is off");
}

static void stop_locked(profi_run *run)
{
    atomic_store(&profi_events_are_on, false);
    stop_kernels(run);
    profi_collector_end_gpu_work(&run->collector);
}

/* Switches on the sources that were asked for and are off. */
static void start(profi_run *run, const profi_request *request)
{
    profi_source_state *events = &run->sources[PROFI_SOURCE_EVENTS];
    profi_source_state *kernels = &run->sources[PROFI_SOURCE_KERNELS];
    profi_run_lock(run);
    if (!events->on && *request->events.reason)
        *events = request->events;
    if (!kernels->on && !run->kernels_held_off && (request->kernels.on || *request->kernels.reason))
        start_kernels(run, &request->kernels, request->nothing_has_run);
    if ((events->on || kernels->on) && !profi_poller_start(kernels->on)) {
        stop_locked(run);
        *events = *kernels = (profi_source_state){.reason = "the system refused a thread"};
    }
    atomic_store(&profi_events_are_on, events->on);
    profi_run_unlock(run);
}

static void warn_of_unknown_limits(const profi_run *run, profi_source_state *kernels)
{
    const profi_device_totals *device;
    for (uint32_t cursor = 0; (device = profi_map_next(&run->totals.devices, &cursor));) {
        if (profi_device_identify(device->id).properties[PROFI_THREADS_PER_SM])
            continue;
        kernels->warning = true;
        snprintf(
            kernels->reason, sizeof kernels->reason,
            "the driver did not give the limits of device %u, so its kernels have no occupancy",
            device->id);
    }
}

static void describe(void *self, profi_run *run, profi_run_state *state)
{
    (void)self;
    const profi_collector *collector = &run->collector;
    profi_source_state *kernels = &state->sources[PROFI_SOURCE_KERNELS];
    state->traced =
        kernels->on && !collector->silent && !collector->missing && !collector->launches.unsettled;
    if (kernels->on && profi_tracing_failure()) {
        kernels->on = state->traced = false;
        snprintf(kernels->reason, sizeof kernels->reason, "%s", profi_tracing_failure());
    } else if (collector->silent) {
        *kernels =
            (profi_source_state){true, true,
                                 "work is launched and CUPTI gives no records; another tool may "
                                 "have taken its buffers, or it may not support this GPU"};
    }
    if (kernels->on && !kernels->warning)
        warn_of_unknown_limits(run, kernels);
}

static void stop(void *self, profi_run *run)
{
    (void)self;
    profi_run_lock(run);
    stop_locked(run);
    profi_cupti_choose(NULL);
    profi_run_unlock(run);
}

static void after_fork(void *inherited)
{
    (void)inherited;
    profi_poller_after_fork();
}

const profi_service profi_gpu_service = {
    .is_input = true,
    .load = load,
    .prepare = prepare,
    .attach = attach,
    .start = start,
    .state = describe,
    .stop = stop,
    .after_fork = after_fork,
};
