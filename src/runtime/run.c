#include "runtime/run.h"

#include "core/float_traps.h"
#include "cuda/device.h"
#include "cuda/poller.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "runtime/fleet.h"
#include "runtime/flight.h"
#include "runtime/hardware_counters.h"
#include "runtime/options.h"
#include "runtime/reporting.h"
#include "runtime/sampler.h"
#include "runtime/sources.h"

#include <stdlib.h>

#define BUSY_PERIOD_NS (250 * PROFI_US)
#define IDLE_PERIOD_NS (20 * PROFI_MS)
#define BUSY_PASS_BYTES (16 * PROFI_KIB)
/* Even a run that never waits gives a subscriber this long to return from its call. */
#define LAST_CALL_NS (100 * PROFI_MS)
/* And its trace this long without progress, since a file that was asked for should be whole. */
#define STALLED_DISK_NS (5 * PROFI_SECOND)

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

profi_moment profi_run_moment(profi_run *run)
{
    return (profi_moment){run->collector.instances.closed_count,
                          profi_clock_ns(&run->collector.clock, profi_ticks()), profi_real_ns()};
}

bool profi_run_is_pending(const profi_run *run, profi_wait wait, profi_moment moment)
{
    const profi_collector *collector = &run->collector;
    if (wait.instance)
        return wait.instance->awaited != 0;
    if (collector->has_unread_log && (wait.all_work || wait.name))
        return true;
    if ((wait.all_work || wait.thread) &&
        profi_collector_launches_pending(collector, wait.thread, moment.ns))
        return true;
    if (wait.name && profi_collector_replays_pending(collector, wait.name, moment.ns))
        return true;
    return (wait.all_work || wait.name) &&
           profi_instances_pending(&collector->instances, wait.name, moment.sequence);
}

static bool pause_unlocked(profi_run *run, uint64_t since_ns, uint64_t limit_ns)
{
    if (profi_thread_is_subscriber() || profi_thread_is_capturing())
        return false;
    profi_run_unlock(run);
    bool in_time = profi_poll_pause(since_ns, limit_ns);
    profi_run_lock(run);
    return in_time;
}

static prof_status wait_for_delivery(profi_run *run, uint64_t since_ns)
{
    uint64_t posted = profi_subscribers_posted(run->subscribers);
    uint64_t queued = profi_trace_writer_queued(run->trace);
    while (profi_subscribers_delivered(run->subscribers) < posted)
        if (!pause_unlocked(run, since_ns, run->wait_ns))
            return PROFI_FAIL(PROF_PENDING, "a subscriber has not caught up");
    while (profi_trace_writer_written(run->trace) < queued)
        if (!pause_unlocked(run, since_ns, run->wait_ns))
            return PROFI_FAIL(PROF_PENDING, "the trace file has not been written yet");
    return PROF_OK;
}

prof_status profi_run_wait(profi_run *run, profi_wait wait)
{
    profi_moment moment = profi_run_moment(run);
    uint64_t since_ns = moment.real_ns;
    prof_status status = PROF_OK;
    while (status == PROF_OK && profi_run_is_pending(run, wait, moment)) {
        profi_poller_hurry();
        bool lacks_a_log = run->collector.has_unread_log;
        if (pause_unlocked(run, since_ns, wait.limit_ns ? wait.limit_ns : run->wait_ns))
            profi_run_collect(run);
        else
            status = PROFI_FAIL(
                PROF_PENDING, "some GPU work has not finished; read again later, or raise wait_ms");
        if (lacks_a_log)
            moment.sequence = run->collector.instances.closed_count;
    }
    if (wait.delivery && run->trace)
        profi_trace_writer_cut(run->trace, true);
    return wait.delivery && status == PROF_OK ? wait_for_delivery(run, since_ns) : status;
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

profi_view profi_run_view(profi_run *run)
{
    profi_totals_settle(&run->totals);
    describe_state(run, &run->shown);
    return (profi_view){.totals = &run->totals, .state = &run->shown, .identify = identify};
}

static profi_span window_of(const prof_options *options)
{
    const char *epoch =
        options->delay_ms || options->duration_ms ? secure_getenv(PROFI_EPOCH_VARIABLE) : NULL;
    int64_t began =
        epoch ? strtoll(epoch, NULL, 10) - profi_wall_offset_ns() : (int64_t)profi_real_ns();
    uint64_t start_ns = (uint64_t)PROFI_MAX(began, 0) + options->delay_ms * PROFI_MS;
    return (profi_span){options->delay_ms ? start_ns : 0,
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
        (profi_worker){.step = collector_step, .argument = run, .bell = &recorder->collector_bell};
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

/* A writer is kept only if something takes its blocks. */
static prof_status start_writer(profi_run *run, const char *pattern, uint64_t budget)
{
    profi_trace_writer *writer = run->trace;
    prof_status status = PROF_OK;
    if (!writer)
        status = profi_trace_writer_create((profi_summary_source){describe_state, identify, run},
                                           &writer);
    if (status == PROF_OK && pattern)
        status = profi_trace_writer_start_file(writer, pattern, budget);
    if (run->trace)
        return status;
    if (status == PROF_OK)
        profi_sink_attach(&run->collector.sink, profi_trace_writer_sink(run->trace = writer));
    else
        profi_trace_writer_release(writer);
    return status;
}

static prof_status note_start(profi_run *run, profi_source source, prof_status status)
{
    snprintf(run->sources[source].reason, PROFI_MESSAGE_BYTES, "%s",
             status == PROF_OK ? "" : profi_last_error());
    return status;
}

prof_status profi_run_start_traces(profi_run *run, const prof_options *options, bool insists)
{
    if (!options->output && !options->flight_output)
        return PROF_OK;
    profi_flight *flight = NULL;
    prof_status of_file = PROF_OK, of_flight = PROF_OK;
    if (options->flight_output)
        of_flight = profi_flight_prepare(run, options, &flight);
    profi_run_lock(run);
    profi_run_collect(run);
    if (options->flight_output && !run->flight)
        note_start(run, PROFI_SOURCE_FLIGHT, of_flight);
    if (options->output && !*profi_trace_writer_path(run->trace) &&
        (insists || of_flight == PROF_OK))
        of_file = note_start(run, PROFI_SOURCE_TRACE,
                             start_writer(run, options->output, options->output_bytes));
    if (flight && (insists || of_file == PROF_OK) &&
        (of_flight = note_start(run, PROFI_SOURCE_FLIGHT, start_writer(run, NULL, 0))) == PROF_OK)
        profi_flight_start(run, flight);
    else
        profi_flight_destroy(flight);
    profi_run_unlock(run);
    return of_file != PROF_OK ? of_file : of_flight;
}

/* With the lock, which it releases while it waits. */
static void finish_traces(profi_run *run)
{
    uint64_t since_ns = profi_real_ns(), before = 0;
    for (bool in_time = true; in_time;) {
        profi_flight_step(run);
        uint64_t written = profi_trace_writer_written(run->trace);
        if (written == profi_trace_writer_queued(run->trace) && !profi_flight_is_saving(run))
            return;
        uint64_t progress = written + profi_flight_progress(run);
        since_ns = progress == before ? since_ns : profi_real_ns();
        before = progress;
        profi_run_unlock(run);
        in_time = profi_poll_pause(since_ns, STALLED_DISK_NS);
        profi_run_lock(run);
    }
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
    wait_for_delivery(run, profi_real_ns());
    profi_subscribers *subscribers = run->subscribers;
    profi_lose(&run->recorder->losses, PROFI_LOST_SUBSCRIBER,
               profi_subscribers_posted(subscribers) - profi_subscribers_delivered(subscribers));
    if (run->trace)
        profi_trace_writer_end(run->trace);
    atomic_store(&run->ended, true);
    finish_traces(run);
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
