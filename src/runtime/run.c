#include "runtime/run.h"

#include "cuda/events.h"
#include "cuda/poller.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "runtime/reporting.h"

#include <stdlib.h>

#define BUSY_PERIOD_NS (250 * PROFI_US)
#define IDLE_PERIOD_NS (20 * PROFI_MS)
#define BUSY_PASS_BYTES (16 * PROFI_KIB)
/* Even a run that never waits gives a subscriber this long to return from its call. */
#define LAST_CALL_NS (100 * PROFI_MS)

atomic_bool profi_events_are_on;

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
    uint64_t bytes = profi_collector_pass(&run->collector);
    if (run->subscribers)
        profi_subscribers_wake(run->subscribers);
    return bytes;
}

static uint64_t collector_step(void *argument)
{
    profi_run *run = argument;
    /* A reader collects for itself, and a busy collector would never let it in. */
    if (atomic_load(&run->readers_waiting)) {
        profi_sleep_ns(PROFI_US);
        return 0;
    }
    pthread_mutex_lock(&run->lock);
    uint64_t bytes = profi_run_collect(run);
    pthread_mutex_unlock(&run->lock);
    return bytes >= BUSY_PASS_BYTES ? BUSY_PERIOD_NS : IDLE_PERIOD_NS;
}

static bool gpu_work_pending(const profi_run *run, profi_wait wait, uint64_t sequence,
                             uint64_t ticks)
{
    const profi_collector *collector = &run->collector;
    if (wait.instance)
        return wait.instance->awaited != 0;
    if (wait.all_work && profi_collector_launches_pending(collector, ticks))
        return true;
    return (wait.all_work || wait.name) &&
           profi_instances_pending(&collector->instances, wait.name, sequence);
}

static bool pause_unlocked(profi_run *run, uint64_t since_ns)
{
    if (profi_thread_is_subscriber() || profi_thread_is_capturing())
        return false;
    profi_run_unlock(run);
    bool in_time = profi_poll_pause(since_ns, run->wait_ns);
    profi_run_lock(run);
    return in_time;
}

prof_status profi_run_wait(profi_run *run, profi_wait wait)
{
    /* Only what has happened by now, or other threads could keep a reader here for ever. */
    uint64_t sequence = run->collector.instances.closed_count;
    uint64_t ticks = profi_ticks();
    uint64_t since_ns = profi_real_ns();
    while (gpu_work_pending(run, wait, sequence, ticks)) {
        profi_poller_hurry();
        if (!pause_unlocked(run, since_ns))
            return PROFI_FAIL(PROF_PENDING, "some GPU work has not finished; read again later, or "
                                            "raise wait_ms");
        profi_run_collect(run);
    }
    uint64_t posted = wait.subscribers ? profi_subscribers_posted(run->subscribers) : 0;
    while (profi_subscribers_delivered(run->subscribers) < posted)
        if (!pause_unlocked(run, since_ns))
            return PROFI_FAIL(PROF_PENDING, "a subscriber has not caught up");
    return PROF_OK;
}

profi_view profi_run_view(profi_run *run)
{
    const profi_collector *collector = &run->collector;
    profi_totals_settle(&run->totals);
    return (profi_view){
        .totals = &run->totals,
        .timestamp_ns = collector->clock.latest.ns,
        .run_ns = collector->clock.latest.ns - run->started_ns,
        .lost = profi_losses_total(&run->recorder->losses),
        .traced = run->kernels.on && !collector->missing && !collector->launches.unsettled,
        .identify = profi_device_identify,
    };
}

static void switch_off(profi_source_state *source, const char *reason)
{
    source->on = false;
    snprintf(source->reason, sizeof source->reason, "%s", reason);
}

static void stop_sources_locked(profi_run *run, const char *reason)
{
    atomic_store(&profi_events_are_on, false);
    profi_poller_stop();
    profi_tracing_stop();
    profi_collector_end_gpu_work(&run->collector);
    if (reason) {
        switch_off(&run->events, reason);
        switch_off(&run->kernels, reason);
    }
}

void profi_run_start_sources(profi_run *run, const prof_options *options)
{
    profi_run_lock(run);
    if (options->events == PROF_ON && !run->events.on)
        run->events.on = profi_events_start(run->events.reason);
    if (options->kernels == PROF_ON && !run->kernels.on) {
        run->kernels.on = profi_tracing_start(options->cupti_path, options->activity_bytes,
                                              &run->recorder->names, run->kernels.reason);
        if (run->kernels.on)
            profi_collector_begin_tracing(&run->collector);
    }
    if ((run->events.on || run->kernels.on) && !profi_poller_start(run->kernels.on))
        stop_sources_locked(run, "the system refused a thread");
    atomic_store(&profi_events_are_on, run->events.on);
    profi_run_unlock(run);
}

bool profi_run_stop_sources(profi_run *run, bool reporting)
{
    profi_run_lock(run);
    bool wait = reporting || run->subscribers;
    profi_run_collect(run);
    run->cut_short |= profi_run_wait(run, (profi_wait){.all_work = wait}) != PROF_OK;
    stop_sources_locked(run, NULL);
    bool others_active = profi_collector_others_active(&run->collector, profi_thread_id());
    profi_run_unlock(run);
    return others_active;
}

profi_run *profi_run_start(const prof_options *options)
{
    profi_run *run = calloc(1, sizeof *run);
    profi_recorder *recorder = profi_recorder_create(options->log_bytes, options->table_bytes);
    if (!run || !recorder) {
        profi_recorder_release(recorder);
        free(run);
        return NULL;
    }
    recorder->waits_when_full = options->when_full == PROF_FULL_WAIT;
    recorder->release_timing = profi_pair_release;
    run->references = 1;
    run->recorder = recorder;
    run->wait_ns = (uint64_t)options->wait_ms * PROFI_MS;
    run->collector_thread =
        (profi_worker){.step = collector_step, .argument = run, .bell = &recorder->collector_bell};
    pthread_mutex_init(&run->lock, NULL);
    switch_off(&run->events, "the option `events` is off");
    switch_off(&run->kernels, "the option `kernels` is off");
    profi_collector_init(&run->collector, recorder, profi_totals_sink(&run->totals));
    run->started_ns = run->collector.clock.latest.ns;
    if (!profi_totals_init(&run->totals, &run->collector.paths.root, &recorder->names,
                           &recorder->losses) ||
        !profi_worker_start(&run->collector_thread, "gpuprof-collect")) {
        profi_run_release(run);
        return NULL;
    }
    profi_gate_set(recorder);
    profi_run_start_sources(run, options);
    return run;
}

void profi_run_end(profi_run *run, prof_report_format report)
{
    profi_run_stop_sources(run, report != PROF_REPORT_NONE);
    profi_gate_set(NULL);
    profi_gate_leave();
    profi_worker_stop(&run->collector_thread);

    profi_run_lock(run);
    profi_collector_end_gpu_work(&run->collector);
    profi_run_collect(run);
    profi_run_wait(run, (profi_wait){.subscribers = true});
    profi_subscribers *subscribers = run->subscribers;
    profi_lose(&run->recorder->losses, PROFI_LOST_SUBSCRIBER,
               profi_subscribers_posted(subscribers) - profi_subscribers_delivered(subscribers));
    atomic_store(&run->ended, true);
    profi_run_unlock(run);

    if (subscribers)
        profi_subscribers_end(subscribers, LAST_CALL_NS);
    if (report != PROF_REPORT_NONE)
        profi_run_report(run, report, stderr);
}

void profi_run_release(profi_run *run)
{
    if (!run || atomic_fetch_sub(&run->references, 1) != 1)
        return;
    profi_subscribers_release(run->subscribers);
    profi_totals_destroy(&run->totals);
    profi_collector_destroy(&run->collector);
    profi_recorder_release(run->recorder);
    free(run);
}
