#include "runtime/kernel_source.h"

#include "cuda/poller.h"
#include "cuda/process.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "runtime/reading.h"
#include "runtime/run_wait.h"
#include "runtime/sources.h"
#include "services/hardware_counters.h"

void profi_kernel_source_start(profi_run *run, const profi_source_state *loaded,
                               bool nothing_has_run)
{
    profi_source_state *kernels = &run->sources[PROFI_SOURCE_KERNELS];
    *kernels = *loaded;
    kernels->on = loaded->on && profi_tracing_start(run->tracing, run->recorder, kernels->reason);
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

void profi_kernel_source_stop(profi_run *run)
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
    profi_kernel_source_start(run, loaded, false);
    if (is_on(run) && !profi_poller_start(true)) {
        profi_kernel_source_stop(run);
        set_off(run, "the system refused a thread");
    }
    return is_on(run)
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", run->sources[PROFI_SOURCE_KERNELS].reason);
}

static prof_status switch_off(profi_run *run)
{
    profi_source_state counters;
    profi_counters_state(&counters);
    if (!is_on(run))
        return PROF_OK;
    if (counters.on)
        return PROFI_FAIL(PROF_ERR_BUSY, "the option `metrics` switches kernel tracing itself");
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    if (waited == PROF_OK && is_on(run)) { /* other threads may have launched meanwhile */
        profi_tracing_decline_records();
        profi_run_collect(run);
        waited = profi_run_wait(run, (profi_wait){.all_work = true});
    }
    if (is_on(run) && !run->sources_stopped) {
        end_records(run);
        profi_tracing_ignore_launches();
        set_off(run, "switched off by prof_switch_kernels");
    }
    return waited;
}

prof_status profi_switch_kernels(prof_switch state)
{
    if (state != PROF_ON && state != PROF_OFF)
        return PROFI_FAIL(PROF_ERR_INVALID, "the switch is %d; it must be PROF_ON or PROF_OFF",
                          state);
    if (profi_thread_is_subscriber())
        return PROFI_FAIL(PROF_ERR_STATE, "a subscriber cannot switch kernel tracing");
    profi_source_state loaded = {0};
    loaded.on = state == PROF_ON && profi_tracing_load(loaded.reason);
    profi_run *run;
    prof_status status = profi_reading_begin(&run);
    if (status != PROF_OK)
        return status;
    if (run->sources_stopped)
        status = PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    else
        status = state == PROF_ON ? switch_on(run, &loaded) : switch_off(run);
    run->kernels_held_off = state == PROF_OFF && !is_on(run);
    profi_reading_end(run);
    return status;
}

static prof_status check_detachable(void)
{
    if (profi_thread_is_subscriber())
        return PROFI_FAIL(PROF_ERR_STATE, "a subscriber cannot detach CUPTI");
    if (profi_process_is_capturing())
        return PROFI_FAIL(PROF_ERR_STATE, "detaching synchronises, which would break the graph "
                                          "capture that is in progress");
    profi_source_state counters;
    profi_counters_state(&counters);
    if (counters.on || profi_cuda_in_use(PROFI_USE_COUNTERS))
        return PROFI_FAIL(PROF_ERR_BUSY,
                          "CUPTI cannot be detached from a process that uses hardware counters");
    return PROF_OK;
}

static prof_status detach_from(profi_run *run)
{
    profi_run_collect(run);
    prof_status status = profi_run_wait(run, (profi_wait){.all_work = true});
    if (status == PROF_OK && run->sources_stopped)
        status = PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    if (status != PROF_OK || (status = check_detachable()) != PROF_OK)
        return status;
    run->kernels_held_off = true;
    bool was_attached = profi_tracing_is_attached();
    if (was_attached) {
        profi_kernel_source_stop(run);
        profi_collector_forget_device(&run->collector);
    }
    status = profi_tracing_finalize();
    if (was_attached)
        set_off(run, "detached by prof_detach");
    return status;
}

prof_status profi_detach(void)
{
    prof_status status = check_detachable();
    if (status != PROF_OK)
        return status;
    profi_run *run = profi_run_acquire_existing();
    if (!run)
        return profi_tracing_finalize();
    profi_run_lock(run);
    status = detach_from(run);
    profi_reading_end(run);
    return status;
}
