/* The public calls that go to a service. Each checks its arguments, and finds the run. */
#include "cuda/tracing.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "services/calls.h"
#include "services/gauges.h"
#include "services/hardware_counters.h"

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
    prof_status status = profi_run_enter(&run);
    if (status != PROF_OK)
        return status;
    status = profi_gpu_switch_kernels(run, state, &loaded);
    profi_run_leave(run);
    return status;
}

prof_status profi_detach(void)
{
    profi_run *run = profi_run_acquire_existing();
    prof_status status = profi_gpu_detach(run);
    profi_run_release(run);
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
    if (run)
        status = profi_counters_passes_left(profi_names_find(&run->recorder->names, region, length),
                                            region, passes);
    profi_run_release(run);
    return status;
}

prof_status profi_sample_every(const char *which, uint32_t period_ms)
{
    if (which && !period_ms)
        return PROFI_FAIL(PROF_ERR_INVALID, "the period must be at least 1 ms");
    profi_run *run;
    prof_status status = profi_run_enter(&run);
    if (status != PROF_OK)
        return status;
    status = (which ? profi_sampler_choose : profi_sampler_drop)(run, which, period_ms * PROFI_MS);
    profi_run_leave(run);
    return status;
}

prof_status profi_sample_stop(const char *which, uint32_t period_ms)
{
    if (!which)
        return PROFI_FAIL_NULL("list of gauges");
    profi_run *run = profi_run_acquire_existing();
    if (!run)
        return PROFI_FAIL(PROF_ERR_NOT_FOUND, "there is no run, so nothing is being sampled");
    profi_run_lock(run);
    prof_status status = profi_sampler_drop(run, which, period_ms * PROFI_MS);
    profi_run_leave(run);
    return status;
}

prof_status profi_gauge_register(const prof_counter_info *info, prof_gauge **gauge)
{
    return profi_directory_add_gauge(info, gauge);
}

prof_status profi_counter_describe(size_t index, prof_counter_info *info)
{
    return profi_directory_describe(index, info);
}

prof_status profi_read_gauges(const char *which, const prof_sample *since, prof_sample **now)
{
    if (!now)
        return PROFI_FAIL_NULL("result pointer");
    *now = NULL;
    profi_run *run = NULL;
    prof_status status = which ? profi_run_acquire(&run) : PROFI_FAIL_NULL("list of gauges");
    if (run)
        status = profi_gauges_read_now(run, which, since, now);
    profi_run_release(run);
    return status;
}

prof_status profi_flight_save(const char *path)
{
    profi_run *run;
    prof_status status = profi_run_acquire(&run);
    if (run)
        status = profi_flight_save_now(run, path);
    profi_run_release(run);
    return status;
}

static prof_status subscribe(profi_subscriber who)
{
    if (!who.of_samples && !who.of_operations)
        return PROFI_FAIL_NULL("subscriber");
    profi_run *run;
    prof_status status = profi_run_enter(&run);
    if (status != PROF_OK)
        return status;
    status = profi_subscribers_add(run, who);
    profi_run_leave(run);
    return status;
}

static prof_status unsubscribe(profi_subscriber who)
{
    profi_run *run = profi_run_acquire_existing();
    prof_status status = profi_subscribers_remove(run, who);
    profi_run_release(run);
    return status;
}

prof_status profi_subscribe(prof_subscriber subscriber, void *context)
{
    return subscribe((profi_subscriber){.of_samples = subscriber, .context = context});
}

prof_status profi_subscribe_operations(prof_operations_subscriber subscriber, void *context)
{
    return subscribe((profi_subscriber){.of_operations = subscriber, .context = context});
}

prof_status profi_unsubscribe(prof_subscriber subscriber, void *context)
{
    return unsubscribe((profi_subscriber){.of_samples = subscriber, .context = context});
}

prof_status profi_unsubscribe_operations(prof_operations_subscriber subscriber, void *context)
{
    return unsubscribe((profi_subscriber){.of_operations = subscriber, .context = context});
}
