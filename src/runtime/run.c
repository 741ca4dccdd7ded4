#include "runtime/run.h"

#include "cuda/device.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "runtime/options.h"
#include "runtime/reporting.h"
#include "runtime/run_wait.h"
#include "runtime/sources.h"
#include "services/fleet.h"
#include "services/flight.h"
#include "services/hardware_counters.h"
#include "services/run_traces.h"
#include "services/sampler.h"

#include <stdlib.h>

#define BUSY_PERIOD_NS (250 * PROFI_US)
#define IDLE_PERIOD_NS (20 * PROFI_MS)
#define BUSY_PASS_BYTES (16 * PROFI_KIB)
/* Even a run that never waits gives a subscriber this long to return from its call. */
#define LAST_CALL_NS (100 * PROFI_MS)

void profi_run_lock(profi_run *run)
{
    atomic_fetch_add(&run->readers_waiting, 1);
    pthread_mutex_lock(&run->lock);
    atomic_fetch_sub(&run->readers_waiting, 1);
}

void profi_run_unlock(profi_run *run)
{
    pthread_mutex_unlock(&run->lock);
}

uint64_t profi_run_collect(profi_run *run)
{
    PROFI_HOLD_FLOAT_TRAPS();
    uint64_t bytes = profi_collector_pass(&run->collector);
    if (run->subscribers)
        profi_subscribers_wake(run->subscribers);
    if (run->trace)
        profi_trace_writer_cut(run->trace, false);
    profi_flight_step(run);
    return bytes;
}

static bool is_outside_window(const profi_run *run, uint64_t now_ns)
{
    return now_ns < run->window.start_ns || now_ns >= run->window.end_ns;
}

/* Pauses or resumes, and returns how long it is until the next change. */
static uint64_t follow_window(const profi_run *run)
{
    if (!run->window.start_ns && run->window.end_ns == UINT64_MAX)
        return UINT64_MAX;
    uint64_t now_ns = profi_real_ns();
    profi_gate_pause(PROFI_PAUSE_OUTSIDE_WINDOW, is_outside_window(run, now_ns));
    return (now_ns < run->window.start_ns ? run->window.start_ns : run->window.end_ns) - now_ns;
}

static uint64_t collector_step(void *argument)
{
    profi_run *run = argument;
    uint64_t until_change = follow_window(run);
    /* A reader collects for itself, and a busy collector would never let it in. */
    if (atomic_load(&run->readers_waiting)) {
        profi_sleep_ns(PROFI_US);
        return 0;
    }
    pthread_mutex_lock(&run->lock);
    uint64_t bytes = profi_run_collect(run);
    pthread_mutex_unlock(&run->lock);
    uint64_t period = bytes >= BUSY_PASS_BYTES ? BUSY_PERIOD_NS : IDLE_PERIOD_NS;
    return PROFI_MIN(period, until_change);
}

static void describe_state(void *context, profi_run_state *state)
{
    const profi_run *run = context;
    const profi_collector *collector = &run->collector;
    state->start_ns = run->started_ns;
    state->now_ns = collector->clock.latest.ns;
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        state->lost[cause] = atomic_load(&run->recorder->losses.by_cause[cause]);
    state->lost[PROFI_LOST_TRACE] = profi_trace_writer_lost(run->trace);
    state->folded = atomic_load(&run->recorder->budget.folded);
    state->pending = run->cut_short;
    state->skipped = collector->skipped;
    memcpy(state->sources, run->sources, sizeof state->sources);
    profi_counters_state(&state->sources[PROFI_SOURCE_COUNTERS]);
    profi_sampler_state(run->sampler, &state->sources[PROFI_SOURCE_SAMPLING]);
    profi_fleet_state(run->fleet, &state->sources[PROFI_SOURCE_PROMETHEUS]);
    profi_trace_writer_trouble(run->trace, &state->sources[PROFI_SOURCE_TRACE]);
    profi_flight_state(run, false, &state->sources[PROFI_SOURCE_FLIGHT]);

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
}

static profi_device_identity identify(const void *unused, uint32_t device)
{
    (void)unused;
    return profi_device_identify(device);
}

profi_summary_source profi_run_summary_source(profi_run *run)
{
    return (profi_summary_source){describe_state, identify, run};
}

profi_view profi_run_view(profi_run *run)
{
    profi_totals_settle(&run->totals);
    describe_state(run, &run->shown);
    return (profi_view){.totals = &run->totals, .state = &run->shown, .identify = identify};
}

static profi_period window_of(const prof_options *options)
{
    const char *epoch =
        options->delay_ms || options->duration_ms ? secure_getenv(PROFI_EPOCH_VARIABLE) : NULL;
    int64_t began =
        epoch ? strtoll(epoch, NULL, 10) - profi_wall_offset_ns() : (int64_t)profi_real_ns();
    uint64_t start_ns = (uint64_t)PROFI_MAX(began, 0) + options->delay_ms * PROFI_MS;
    return (profi_period){options->delay_ms ? start_ns : 0,
                          options->duration_ms ? start_ns + options->duration_ms * PROFI_MS
                                               : UINT64_MAX};
}

profi_run *profi_run_create(const prof_options *options)
{
    profi_run *run = calloc(1, sizeof *run);
    profi_recorder *recorder = profi_recorder_create(options->log_bytes, options->table_bytes);
    if (!run || !recorder) {
        profi_recorder_release(recorder);
        free(run);
        return NULL;
    }
    recorder->waits_when_full = options->when_full == PROF_FULL_WAIT;
    recorder->follows_cuda_profiler = options->capture == PROF_CAPTURE_CUDA_PROFILER;
    recorder->release_timing = profi_pair_release;
    recorder->abandon_measurement = profi_counters_abandon;
    recorder->events_every = (uint32_t)options->events_every;
    run->tracing =
        (profi_tracing_settings){options->activity_bytes, options->graphs == PROF_GRAPHS_WHOLE};
    profi_counters_reset();
    run->references = 1;
    run->recorder = recorder;
    run->wait_ns = (uint64_t)options->wait_ms * PROFI_MS;
    run->window = window_of(options);
    run->collector_thread =
        (profi_worker){.step = collector_step, .context = run, .bell = &recorder->collector_bell};
    pthread_mutex_init(&run->lock, NULL);
    profi_collector_init(&run->collector, recorder, profi_totals_sink(&run->totals));
    run->started_ns = run->collector.clock.latest.ns;
    run->sources[PROFI_SOURCE_HOST] =
        profi_ticks_are_tsc ? (profi_source_state){true, .reason = "time-stamp counter"}
                            : (profi_source_state){true, .reason = "CLOCK_MONOTONIC"};
    run->sources[PROFI_SOURCE_EVENTS] =
        (profi_source_state){.reason = "the option `events` is off"};
    run->sources[PROFI_SOURCE_KERNELS] =
        (profi_source_state){.reason = "the option `kernels` is off"};
    if (profi_totals_init(&run->totals, &run->collector.paths.root, &recorder->names,
                          &recorder->losses) &&
        profi_worker_start(&run->collector_thread, "gpuprof-collect"))
        return run;
    profi_run_release(run);
    return NULL;
}

void profi_run_open(profi_run *run, const prof_options *options)
{
    profi_gate_set(
        run->recorder,
        (is_outside_window(run, profi_real_ns()) ? PROFI_PAUSE_OUTSIDE_WINDOW : 0U) |
            (options->capture == PROF_CAPTURE_CUDA_PROFILER ? PROFI_PAUSE_CUDA_PROFILER : 0U));
}

void profi_run_end(profi_run *run, prof_report_format report)
{
    profi_sources_stop(run, report != PROF_REPORT_NONE);
    profi_gate_set(NULL, 0);
    profi_gate_leave();
    profi_worker_stop(&run->collector_thread);

    profi_run_lock(run);
    profi_collector_end_gpu_work(&run->collector);
    profi_run_collect(run);
    profi_lose(&run->recorder->losses, PROFI_LOST_UNFINISHED, run->collector.open_spans.count);
    profi_run_wait_for_delivery(run, profi_real_ns());
    profi_subscribers *subscribers = run->subscribers;
    profi_lose(&run->recorder->losses, PROFI_LOST_SUBSCRIBER,
               profi_subscribers_posted(subscribers) - profi_subscribers_delivered(subscribers));
    if (run->trace)
        profi_trace_writer_end(run->trace);
    atomic_store(&run->ended, true);
    profi_run_finish_traces(run);
    profi_run_unlock(run);

    profi_fleet_end(run);
    if (subscribers)
        profi_subscribers_end(subscribers, LAST_CALL_NS);
    if (report != PROF_REPORT_NONE)
        profi_run_report(run, report, stderr);
}

void profi_run_discard(profi_run *run)
{
    profi_fleet_end(run);
    profi_worker_stop(&run->collector_thread);
    profi_run_release(run);
}

void profi_run_release(profi_run *run)
{
    if (!run || atomic_fetch_sub(&run->references, 1) != 1)
        return;
    profi_sampler_destroy(run->sampler);
    profi_fleet_release(run->fleet);
    profi_subscribers_release(run->subscribers);
    profi_flight_destroy(run->flight);
    profi_trace_writer_release(run->trace);
    profi_totals_destroy(&run->totals);
    profi_collector_destroy(&run->collector);
    profi_recorder_release(run->recorder);
    free(run);
}
