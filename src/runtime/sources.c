#include "runtime/sources.h"

#include "cuda/events.h"
#include "cuda/poller.h"
#include "cuda/process.h"
#include "runtime/kernel_source.h"
#include "runtime/run_wait.h"
#include "services/fleet.h"
#include "services/hardware_counters.h"
#include "services/sampler.h"

atomic_bool profi_events_are_on;

void profi_sources_load(const prof_options *options, profi_loaded_sources *loaded)
{
    *loaded = (profi_loaded_sources){0};
    if (options->cupti_path)
        profi_cupti_choose(options->cupti_path);
    if (options->events == PROF_ON)
        loaded->events.on = profi_events_load(loaded->events.reason);
    if (options->kernels == PROF_ON)
        loaded->kernels.on = profi_tracing_load(loaded->kernels.reason);
    if (options->metrics && !(loaded->counters.on = profi_counters_load() == PROF_OK))
        snprintf(loaded->counters.reason, PROFI_MESSAGE_BYTES, "%s", profi_last_error());
}

static void stop_locked(profi_run *run)
{
    atomic_store(&profi_events_are_on, false);
    profi_kernel_source_stop(run);
    profi_collector_end_gpu_work(&run->collector);
}

void profi_sources_start(profi_run *run, const prof_options *options,
                         const profi_loaded_sources *loaded)
{
    profi_source_state *events = &run->sources[PROFI_SOURCE_EVENTS];
    profi_source_state *kernels = &run->sources[PROFI_SOURCE_KERNELS];
    profi_run_lock(run);
    if (!events->on && *loaded->events.reason)
        *events = loaded->events;
    if (!kernels->on && !run->kernels_held_off && (loaded->kernels.on || *loaded->kernels.reason))
        profi_kernel_source_start(run, &loaded->kernels, loaded->nothing_has_run);
    if ((events->on || kernels->on) && !profi_poller_start(kernels->on)) {
        stop_locked(run);
        *events = *kernels = (profi_source_state){.reason = "the system refused a thread"};
    }
    atomic_store(&profi_events_are_on, events->on);
    if (options->metrics)
        profi_counters_start(options, &loaded->counters, kernels->on);
    if (options->sample)
        profi_sampler_choose(run, options->sample, options->sample_ms * PROFI_MS);
    if (options->prometheus)
        profi_fleet_start(run->fleet);
    profi_run_unlock(run);
}

bool profi_sources_stop(profi_run *run, bool reporting)
{
    profi_run_lock(run);
    profi_run_collect(run);
    profi_wait wait = {.all_work = reporting || run->subscribers || run->trace || run->fleet};
    run->cut_short |= profi_run_wait(run, wait) != PROF_OK;
    run->sources_stopped = true;
    profi_sampler *sampler = run->sampler;
    profi_run_unlock(run);
    profi_sampler_stop(sampler);
    profi_counters_stop();
    profi_run_lock(run);
    stop_locked(run);
    profi_cupti_choose(NULL);
    bool others_active = profi_collector_others_active(&run->collector, profi_thread_id());
    profi_run_unlock(run);
    return others_active;
}
