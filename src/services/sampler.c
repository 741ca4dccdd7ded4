/* The worker that takes a run's periodic readings. It writes them to its own log. */
#include "core/text.h"
#include "cuda/gauges.h"
#include "record/gate.h"
#include "services/calls.h"
#include "services/gauges.h"
#include "services/hardware_counters.h"

#include <stdlib.h>

#define CHOICE_BYTES 4096
#define PM_CATEGORY "pm"

typedef struct {
    char which[CHOICE_BYTES];
    uint64_t period_ns;
    bool tracks_memory;
    uint64_t number; /* rises with each new choice */
} gauge_choice;

typedef struct {
    uint32_t device;
    profi_metric_set set;
    profi_pm_sampler *sampler;
} pm_device;

typedef struct {
    profi_worker worker;
    _Atomic uint64_t ticked_number; /* of the last choice that matched something */

    pthread_mutex_t lock;
    gauge_choice chosen;
    profi_source_state state;

    /* The worker's own. */
    gauge_choice current;
    uint64_t next_tick_ns;
    bool pm_was_tried;
    pm_device *pm_devices;
    uint32_t pm_count;
} profi_sampler;

/* Says nothing if the choice that had the trouble has been replaced meanwhile. */
static void warn(profi_sampler *self, const gauge_choice *about)
{
    pthread_mutex_lock(&self->lock);
    if (about->number == self->chosen.number) {
        self->state.warning = true;
        snprintf(self->state.reason, sizeof self->state.reason, "%s", profi_last_error());
    }
    pthread_mutex_unlock(&self->lock);
}

static void write_tick(const prof_sample *tick)
{
    profi_log *log = profi_gate_now() & PROFI_GATE_PAUSED ? NULL : profi_gate_join();
    if (log && (!tick || tick->out_of_memory))
        profi_lose(&log->recorder->losses, PROFI_LOST_NO_ROOM, 1);
    const prof_counter *counter;
    for (size_t i = 0; log && (counter = prof_sample_counter(tick, i)); i++) {
        const prof_name *name =
            profi_names_counter(&log->recorder->names, counter->name, counter->type);
        if (!name)
            profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
        else if (profi_log_reserve(log))
            profi_log_write(log, profi_entry_about(PROFI_ENTRY_READ_VALUE, name, counter->value.u));
    }
    if (log && tick && tick->counters.count && profi_log_reserve(log))
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_READING, NULL, tick->timestamp_ns));
}

/* The counters from `first_of_devices` on are named like "gpu0.energy_j". */
static void keep_energy(const prof_sample *tick, size_t first_of_devices, uint64_t period_ns)
{
    const prof_counter *counter;
    for (size_t i = first_of_devices; (counter = prof_sample_counter(tick, i)); i++) {
        char *rest;
        unsigned long device = strtoul(counter->name + strlen("gpu"), &rest, 10);
        if (!strcmp(rest, ".energy_j")) {
            profi_energy_set_period(period_ns);
            profi_energy_add((uint32_t)device, tick->timestamp_ns, counter->value.d);
        }
    }
    profi_energy_end_round(prof_sample_timestamp(tick));
}

static void close_pm(profi_sampler *self)
{
    for (uint32_t i = 0; i < self->pm_count; i++) {
        profi_pm_close(self->pm_devices[i].sampler);
        profi_metric_set_free(&self->pm_devices[i].set);
    }
    free(self->pm_devices);
    self->pm_devices = NULL;
    self->pm_count = 0;
}

/* PM sampling takes the counter hardware, so it must be named: "*" does not choose it. */
static bool chooses_pm(const char *which)
{
    return profi_list_matches(which, PM_CATEGORY) && !profi_list_matches(which, "any other name");
}

static prof_status open_pm(profi_sampler *self)
{
    prof_status status = profi_counters_load();
    uint32_t count = status == PROF_OK ? profi_device_count() : 0;
    self->pm_was_tried = count || status != PROF_OK;
    if (count && !(self->pm_devices = calloc(count, sizeof *self->pm_devices)))
        return PROFI_FAIL_NO_MEMORY();
    while (status == PROF_OK && self->pm_count < count) {
        pm_device *pm = &self->pm_devices[self->pm_count];
        char chip[PROFI_CHIP_BYTES];
        pm->device = self->pm_count++;
        if ((status = profi_chip_of(pm->device, chip)) == PROF_OK &&
            (status = profi_metric_set_create(chip, PROFI_SAMPLING_PRESET, true, &pm->set)) ==
                PROF_OK)
            status = profi_pm_open(pm->device, &pm->set, self->current.period_ns, &pm->sampler);
        if (status == PROF_OK)
            profi_directory_add_metrics(&pm->set, "", PM_CATEGORY);
    }
    return status;
}

static void on_pm_sample(void *context, uint64_t wall_ns, const double *values)
{
    const pm_device *pm = context;
    prof_sample *tick =
        profi_sample_create(PROF_SOURCE_TICK, wall_ns - (uint64_t)profi_wall_offset_ns(), "", "");
    char prefix[16];
    snprintf(prefix, sizeof prefix, "gpu%u.", pm->device);
    for (size_t i = 0; i < pm->set.metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(&pm->set, i);
        profi_value value;
        if (profi_metric_value(metric, values[i], &value))
            profi_sample_add_named(tick, prefix, metric->name, metric->type, value);
    }
    write_tick(tick);
    prof_sample_free(tick);
}

static prof_status drain_pm(profi_sampler *self)
{
    prof_status status = PROF_OK;
    bool overflowed = false;
    for (uint32_t i = 0; i < self->pm_count && status == PROF_OK; i++)
        if (self->pm_devices[i].sampler)
            status = profi_pm_drain(self->pm_devices[i].sampler, on_pm_sample, &self->pm_devices[i],
                                    &overflowed);
    profi_log *log = overflowed ? profi_gate_join() : NULL;
    if (log)
        profi_lose(&log->recorder->losses, PROFI_LOST_SAMPLES, 1);
    return status;
}

static void tick(profi_sampler *self)
{
    const gauge_choice *current = &self->current;
    prof_sample *sample = profi_sample_create(PROF_SOURCE_TICK, profi_monotonic_ns(), "", "");
    profi_gauges_read_process(current->which, current->tracks_memory, sample);
    size_t first_of_devices = prof_sample_counter_count(sample);
    if (profi_gauges_read_devices(current->which, sample) != PROF_OK)
        warn(self, current);
    keep_energy(sample, first_of_devices, current->period_ns);
    write_tick(sample);
    if (prof_sample_counter_count(sample) || self->pm_count)
        self->ticked_number = current->number;
    prof_sample_free(sample);

    if (!self->pm_was_tried && chooses_pm(current->which) && open_pm(self) != PROF_OK)
        warn(self, current);
    if (drain_pm(self) != PROF_OK) {
        warn(self, current);
        close_pm(self);
    }
}

static void stop_sources(profi_sampler *self)
{
    drain_pm(self);
    close_pm(self);
    self->pm_was_tried = false;
    profi_energy_set_period(0);
}

static uint64_t step(void *argument)
{
    profi_sampler *self = argument;
    pthread_mutex_lock(&self->lock);
    bool changed = self->chosen.number != self->current.number;
    if (changed)
        self->current = self->chosen;
    pthread_mutex_unlock(&self->lock);
    if (changed) {
        stop_sources(self);
        self->next_tick_ns = profi_real_ns();
    }
    if (!*self->current.which)
        return PROFI_FOR_EVER;
    if (profi_real_ns() >= self->next_tick_ns)
        tick(self);
    /* Ticks keep to the period's grid, and skip those that a slow source has made late. */
    uint64_t now_ns = profi_real_ns(), period_ns = self->current.period_ns;
    if (now_ns >= self->next_tick_ns)
        self->next_tick_ns += ((now_ns - self->next_tick_ns) / period_ns + 1) * period_ns;
    return self->next_tick_ns - now_ns;
}

static profi_sampler *create(void)
{
    profi_sampler *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    pthread_mutex_init(&self->lock, NULL);
    self->worker = (profi_worker){.step = step, .context = self};
    if (profi_worker_start(&self->worker, "gpuprof-sample"))
        return self;
    free(self);
    return NULL;
}

prof_status profi_sampler_choose(profi_run *run, const char *which, uint64_t period_ns)
{
    if (which && strlen(which) >= CHOICE_BYTES)
        return PROFI_FAIL(PROF_ERR_LIMIT, "the list of gauges is longer than %d bytes",
                          CHOICE_BYTES - 1);
    if (run->inputs_stopped)
        return PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    profi_sampler *self = run->services[PROFI_SAMPLER_SERVICE];
    if (!self && which && !(self = run->services[PROFI_SAMPLER_SERVICE] = create()))
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    if (!self)
        return PROF_OK;
    prof_status memory = which ? profi_gauges_track_memory(run, which) : PROF_OK;
    pthread_mutex_lock(&self->lock);
    self->chosen =
        (gauge_choice){"", period_ns, run->collector.tracks_memory, self->chosen.number + 1};
    snprintf(self->chosen.which, CHOICE_BYTES, "%s", which ? which : "");
    self->state = (profi_source_state){.on = which != NULL};
    snprintf(self->state.reason, sizeof self->state.reason, "%s", which ? which : "");
    pthread_mutex_unlock(&self->lock);
    if (memory != PROF_OK)
        warn(self, &self->chosen);
    profi_worker_wake(&self->worker);
    return PROF_OK;
}

static void start(profi_run *run, const profi_request *request)
{
    if (!request->options.sample)
        return;
    profi_run_lock(run);
    profi_sampler_choose(run, request->options.sample, request->options.sample_ms * PROFI_MS);
    profi_run_unlock(run);
}

static void describe(void *sampler, profi_run *run, profi_run_state *run_state)
{
    (void)run;
    profi_sampler *self = sampler;
    profi_source_state *state = &run_state->sources[PROFI_SOURCE_SAMPLING];
    pthread_mutex_lock(&self->lock);
    *state = self->state;
    bool has_ticked = self->ticked_number == self->chosen.number;
    pthread_mutex_unlock(&self->lock);
    if (state->on && !state->warning && !has_ticked) {
        profi_label which = profi_label_of(state->reason);
        state->warning = true;
        snprintf(state->reason, sizeof state->reason, "no gauge has matched \"%s\" so far",
                 which.text);
    }
}

static void stop(void *sampler, profi_run *run)
{
    (void)run;
    profi_sampler *self = sampler;
    if (!self->worker.running)
        return;
    profi_worker_stop(&self->worker);
    stop_sources(self);
}

static void after_fork(void *inherited)
{
    (void)inherited;
    profi_energy_after_fork();
}

const profi_service profi_sampler_service = {
    .is_input = true,
    .start = start,
    .state = describe,
    .stop = stop,
    .destroy = free,
    .after_fork = after_fork,
};
