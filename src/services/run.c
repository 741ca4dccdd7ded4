#include "services/run.h"

#include "collect/open.h"
#include "core/text.h"
#include "cuda/batches.h"
#include "cuda/device.h"
#include "cuda/poller.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "report/report.h"
#include "services/calls.h"
#include "services/stacks.h"

/* Even a run that never waits gives its files this long without progress, since a file that was
 * asked for should be whole. */
#define STALLED_DISK_NS (5 * PROFI_SECOND)

/* Calls a hook of each service that is on, with its data and the other arguments. */
#define CALL_EACH(run, hook, ...)                                                                  \
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)                                               \
        if ((run)->services[id] && profi_services[id]->hook)                                       \
    profi_services[id]->hook((run)->services[id], __VA_ARGS__)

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

prof_status profi_run_note_failure(profi_run *run, profi_source source, prof_status status)
{
    profi_run_lock(run);
    snprintf(run->sources[source].reason, PROFI_MESSAGE_BYTES, "%s", profi_last_error());
    profi_run_unlock(run);
    return status;
}

uint64_t profi_run_collect(profi_run *run)
{
    PROFI_HOLD_FLOAT_TRAPS();
    uint64_t bytes = profi_collector_pass(&run->collector);
    CALL_EACH(run, step, run);
    return bytes;
}

static void explain_empty_run(const profi_run *run, profi_source_state *host)
{
    unsigned pauses = profi_gate_unbroken_pauses();
    if (!pauses)
        return;
    char text[128] =
        "recording never began: the run lay outside the time that delay and duration set";
    if (!(pauses & PROFI_PAUSE_OUTSIDE_WINDOW))
        snprintf(
            text, sizeof text,
            "recording never began: it waits for cudaProfilerStart, and no such call was seen");
    else if (profi_real_ns() < run->window.start_ns)
        snprintf(text, sizeof text, "recording never began: the delay of %s had not passed",
                 profi_figure_ns(run->options.delay_ms * PROFI_MS).text);
    profi_source_add_warning(host, text);
}

void profi_run_describe(void *context, profi_run_state *state)
{
    profi_run *run = context;
    state->start_ns = run->started_ns;
    state->now_ns = run->collector.clock.latest.ns;
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        state->lost[cause] = atomic_load(&run->recorder->losses.by_cause[cause]);
    state->folded = atomic_load(&run->recorder->budget.folded);
    state->pending = run->cut_short;
    state->skipped = run->collector.skipped;
    memcpy(state->communication, run->recorder->names.communication, sizeof state->communication);
    memcpy(state->sources, run->sources, sizeof state->sources);
    explain_empty_run(run, &state->sources[PROFI_SOURCE_HOST]);
    CALL_EACH(run, state, run, state);
}

profi_device_identity profi_run_identify(const void *unused, uint32_t device)
{
    (void)unused;
    return profi_device_identify(device);
}

profi_view profi_run_view(profi_run *run)
{
    profi_totals_settle(&run->totals);
    profi_run_describe(run, &run->shown);
    return (profi_view){
        .totals = &run->totals, .state = &run->shown, .identify = profi_run_identify};
}

profi_view profi_run_view_with_open(profi_run *run)
{
    profi_run_name_frames(run);
    profi_open_set *set = &run->shown_open;
    set->notes.count = 0;
    set->out_of_memory = false;
    set->time_ns = run->collector.clock.latest.ns;
    profi_sink sink = profi_open_set_sink(set);
    profi_open_snapshot(&run->collector, PROFI_MOST_OPEN_NOTES, &sink);
    profi_view view = profi_run_view(run);
    view.open = set;
    view.open_count = 1;
    return view;
}

prof_sample *profi_run_health(profi_run *run)
{
    profi_usage usage = {.state = &run->shown,
                         .working_bytes = profi_collector_bytes(&run->collector) +
                                          profi_totals_working_bytes(&run->totals)};
    profi_view view = profi_run_view(run);
    CALL_EACH(run, usage, &usage);
    prof_sample *health = profi_view_health(&view);
    CALL_EACH(run, counters, health);
    const struct {
        const char *counter;
        uint64_t bytes;
    } uses[] = {
        {"memory.log_bytes", profi_pool_bytes(&run->recorder->pool)},
        {"memory.activity_bytes", profi_batches_bytes()},
        {"memory.table_bytes", profi_budget_used(&run->recorder->budget)},
        {"memory.flight_bytes", usage.flight_bytes},
        {"memory.working_bytes", usage.working_bytes},
    };
    uint64_t total = 0;
    for (size_t i = 0; i < PROFI_COUNT(uses); i++) {
        profi_sample_add_uint(health, uses[i].counter, uses[i].bytes);
        total += uses[i].bytes;
    }
    profi_sample_add_uint(health, "memory.bytes", total);
    profi_sample_add_uint(health, "flush.bytes", run->flushed_bytes);
    return health;
}

static void hold_totals(void *context, bool hold)
{
    profi_run *run = context;
    if (hold) {
        profi_run_lock(run);
        profi_totals_settle(&run->totals);
    } else {
        profi_run_unlock(run);
    }
}

prof_status profi_run_report(profi_run *run, prof_report_format format, FILE *out)
{
    profi_report_data report;
    profi_run_lock(run);
    if (!atomic_load(&run->ended))
        profi_run_collect(run);
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    profi_view view = profi_run_view_with_open(run);
    prof_status status = profi_report_build(&view, &report);
    report.pending |= waited != PROF_OK;
    report.hold_totals = hold_totals;
    report.context = run;
    if (status == PROF_OK)
        status = profi_report_write(&report, format, out);
    profi_run_unlock(run);
    profi_report_free(&report);
    return status == PROF_OK ? waited : status;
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

static profi_backlog backlog_of(const profi_run *run, int id)
{
    return run->services[id] && profi_services[id]->backlog
               ? profi_services[id]->backlog(run->services[id], run)
               : (profi_backlog){0};
}

prof_status profi_run_wait_for_delivery(profi_run *run, uint64_t since_ns)
{
    profi_backlog awaited[PROFI_SERVICE_COUNT];
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        awaited[id] = backlog_of(run, id);
    for (int id = PROFI_SERVICE_COUNT; id--;)
        while (backlog_of(run, id).done < awaited[id].given)
            if (!pause_unlocked(run, since_ns, run->wait_ns))
                return PROFI_FAIL(PROF_PENDING, "%s", awaited[id].complaint);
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
    if (wait.delivery && profi_run_writer(run))
        profi_trace_writer_cut(profi_run_writer(run), true);
    return wait.delivery && status == PROF_OK ? profi_run_wait_for_delivery(run, since_ns) : status;
}

void profi_run_drain(profi_run *run)
{
    uint64_t since_ns = profi_real_ns(), done_before = 0;
    for (bool in_time = true; in_time;) {
        CALL_EACH(run, step, run);
        uint64_t given = 0, done = 0;
        for (int id = 0; id < PROFI_SERVICE_COUNT; id++) {
            profi_backlog backlog = backlog_of(run, id);
            given += backlog.given;
            done += backlog.done;
        }
        if (done == given)
            return;
        since_ns = done == done_before ? since_ns : profi_real_ns();
        done_before = done;
        profi_run_unlock(run);
        in_time = profi_poll_pause(since_ns, STALLED_DISK_NS);
        profi_run_lock(run);
    }
}
