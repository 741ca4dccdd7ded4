#include "runtime/run_wait.h"

#include "cuda/poller.h"
#include "record/gate.h"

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

prof_status profi_run_wait_for_delivery(profi_run *run, uint64_t since_ns)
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
    return wait.delivery && status == PROF_OK ? profi_run_wait_for_delivery(run, since_ns) : status;
}
