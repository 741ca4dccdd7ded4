/* The worker that takes a run's periodic readings. It writes them to its own log. */
#include "core/text.h"
#include "cuda/gauges.h"
#include "record/gate.h"
#include "services/calls.h"
#include "services/gauges.h"
#include "services/hardware_counters.h"

#include <stdlib.h>

#define CHOICE_BYTES 4096
#define MOST_CHOICES 64
#define PM_CATEGORY "pm"

/* Gauges that are read at one period. Each choice has ticks of its own. */
typedef struct {
    uint64_t number; /* no other choice has had it */
    uint64_t period_ns, next_tick_ns;
    uint64_t users;
    bool tracks_memory, has_ticked, has_energy;
    char trouble[PROFI_MESSAGE_BYTES];
    char which[CHOICE_BYTES];
} gauge_choice;

typedef struct {
    uint32_t device;
    profi_metric_set set;
    profi_pm_sampler *sampler;
} pm_device;

typedef struct {
    profi_worker worker;

    pthread_mutex_t lock;
    profi_vector choices; /* gauge_choice */
    uint64_t last_number;

    /* The worker's own. */
    gauge_choice current; /* a copy, since no lock is held during a tick */
    uint64_t energy_period_ns, pm_period_ns;
    bool pm_was_tried;
    pm_device *pm_devices;
    uint32_t pm_count;
} profi_sampler;

static gauge_choice *choice_at(const profi_sampler *self, size_t index)
{
    return index < self->choices.count ? (gauge_choice *)self->choices.items + index : NULL;
}

static void warn(gauge_choice *about)
{
    snprintf(about->trouble, sizeof about->trouble, "%s", profi_last_error());
}

static void write_tick(const prof_sample *tick)
{
    profi_log *log = profi_gate_now() & PROFI_GATE_PAUSED ? NULL : profi_gate_join();
    if (!log)
        return;
    if (!tick || tick->out_of_memory)
        profi_lose(&log->recorder->losses, PROFI_LOST_NO_ROOM, 1);
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(tick, i)); i++) {
        const prof_name *name =
            profi_names_counter(&log->recorder->names, counter->name, counter->type);
        if (!name)
            profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
        else if (profi_log_reserve(log))
            profi_log_write(log, profi_entry_about(PROFI_ENTRY_READ_VALUE, name, counter->value.u));
    }
    if (tick && tick->counters.count && profi_log_reserve(log))
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_READING, NULL, tick->timestamp_ns));
}

/* The counters from `first_of_devices` on are named like "gpu0.energy_j". */
static void keep_energy(profi_sampler *self, const prof_sample *tick, size_t first_of_devices)
{
    const prof_counter *counter;
    for (size_t i = first_of_devices; (counter = prof_sample_counter(tick, i)); i++) {
        char *rest;
        unsigned long device = strtoul(counter->name + strlen("gpu"), &rest, 10);
        if (!strcmp(rest, ".energy_j")) {
            if (!self->energy_period_ns)
                profi_energy_set_period(self->energy_period_ns = self->current.period_ns);
            self->current.has_energy = true;
            profi_energy_add((uint32_t)device, tick->timestamp_ns, counter->value.d);
        }
    }
    if (self->current.has_energy)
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
            status = profi_pm_open(pm->device, &pm->set, self->pm_period_ns, &pm->sampler);
        if (status == PROF_OK)
            profi_directory_add_metrics(&pm->set, PM_CATEGORY);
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
    profi_counters_add_values(tick, prefix, &pm->set, values);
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
    if (overflowed)
        profi_gate_lose(PROFI_LOST_SAMPLES);
    return status;
}

static void tick(profi_sampler *self)
{
    gauge_choice *current = &self->current;
    bool has_pm = chooses_pm(current->which);
    prof_sample *sample = profi_sample_create(PROF_SOURCE_TICK, profi_monotonic_ns(), "", "");
    profi_gauges_read_process(current->which, current->tracks_memory, sample);
    size_t first_of_devices = prof_sample_counter_count(sample);
    if (profi_gauges_read_devices(current->which, sample) != PROF_OK)
        warn(current);
    keep_energy(self, sample, first_of_devices);
    write_tick(sample);
    current->has_ticked |= prof_sample_counter_count(sample) || (has_pm && self->pm_count);
    prof_sample_free(sample);

    if (has_pm && !self->pm_was_tried && open_pm(self) != PROF_OK)
        warn(current);
    if (has_pm && drain_pm(self) != PROF_OK) {
        warn(current);
        close_pm(self);
    }
}

/* Each of the two sources serves all its choices, at the shortest of their periods. 0 stops it. */
static void set_periods(profi_sampler *self, uint64_t energy_ns, uint64_t pm_ns)
{
    if (energy_ns != self->energy_period_ns)
        profi_energy_set_period(self->energy_period_ns = energy_ns);
    if (pm_ns == self->pm_period_ns)
        return;
    drain_pm(self);
    close_pm(self);
    self->pm_was_tried = false;
    self->pm_period_ns = pm_ns;
}

static uint64_t shorter(uint64_t so_far_ns, uint64_t period_ns)
{
    return so_far_ns ? PROFI_MIN(so_far_ns, period_ns) : period_ns;
}

/* Makes the choice whose tick comes first the current one. False if there is none. */
static bool take_next(profi_sampler *self)
{
    uint64_t energy_ns = 0, pm_ns = 0;
    const gauge_choice *next = NULL, *each;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; (each = choice_at(self, i)); i++) {
        next = next && next->next_tick_ns <= each->next_tick_ns ? next : each;
        energy_ns = each->has_energy ? shorter(energy_ns, each->period_ns) : energy_ns;
        pm_ns = chooses_pm(each->which) ? shorter(pm_ns, each->period_ns) : pm_ns;
    }
    if (next)
        self->current = *next;
    pthread_mutex_unlock(&self->lock);
    set_periods(self, energy_ns, pm_ns);
    return next != NULL;
}

/* The choice may have gained users meanwhile, or have gone. */
static void put_back(profi_sampler *self)
{
    gauge_choice *each;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; (each = choice_at(self, i)); i++)
        if (each->number == self->current.number) {
            self->current.users = each->users;
            *each = self->current;
        }
    pthread_mutex_unlock(&self->lock);
}

static uint64_t step(void *argument)
{
    profi_sampler *self = argument;
    gauge_choice *current = &self->current;
    if (take_next(self) && profi_real_ns() >= current->next_tick_ns) {
        tick(self);
        /* Ticks keep to the period's grid, and skip those that a slow source has made late. */
        uint64_t late_ns = profi_real_ns() - current->next_tick_ns;
        current->next_tick_ns += (late_ns / current->period_ns + 1) * current->period_ns;
        put_back(self);
    }
    if (!take_next(self))
        return PROFI_FOR_EVER;
    uint64_t now_ns = profi_real_ns();
    return current->next_tick_ns - PROFI_MIN(now_ns, current->next_tick_ns);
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

static size_t position_of(const profi_sampler *self, const char *which, uint64_t period_ns)
{
    size_t at = 0;
    for (const gauge_choice *each; (each = choice_at(self, at)); at++)
        if (each->period_ns == period_ns && !strcmp(each->which, which))
            break;
    return at;
}

/* Under the sampler's lock. `memory` says how switching on the tracking of memory went. */
static prof_status add_choice(profi_sampler *self, const char *which, uint64_t period_ns,
                              bool tracks_memory, prof_status memory)
{
    gauge_choice *choice = choice_at(self, position_of(self, which, period_ns));
    if (choice) {
        choice->users++;
        return PROF_OK;
    }
    if (self->choices.count == MOST_CHOICES)
        return PROFI_FAIL(PROF_ERR_LIMIT,
                          "%d choices of gauges are being sampled; end one with prof_sample_stop",
                          MOST_CHOICES);
    if (!(choice = profi_vector_push(&self->choices, sizeof *choice)))
        return PROFI_FAIL_NO_MEMORY();
    *choice = (gauge_choice){++self->last_number, period_ns, profi_real_ns(), .users = 1,
                             .tracks_memory = tracks_memory};
    snprintf(choice->which, sizeof choice->which, "%s", which);
    if (memory != PROF_OK)
        warn(choice);
    return PROF_OK;
}

prof_status profi_sampler_choose(profi_run *run, const char *which, uint64_t period_ns)
{
    if (strlen(which) >= CHOICE_BYTES)
        return PROFI_FAIL(PROF_ERR_LIMIT, "the list of gauges is longer than %d bytes",
                          CHOICE_BYTES - 1);
    if (run->inputs_stopped)
        return PROFI_FAIL(PROF_ERR_STATE, "the run is ending");
    profi_sampler *self = run->services[PROFI_SAMPLER_SERVICE];
    if (!self && !(self = run->services[PROFI_SAMPLER_SERVICE] = create()))
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    prof_status memory = profi_gauges_track_memory(run, which);
    pthread_mutex_lock(&self->lock);
    prof_status status = add_choice(self, which, period_ns, run->collector.tracks_memory, memory);
    pthread_mutex_unlock(&self->lock);
    profi_worker_wake(&self->worker);
    return status;
}

prof_status profi_sampler_drop(profi_run *run, const char *which, uint64_t period_ns)
{
    profi_sampler *self = run->services[PROFI_SAMPLER_SERVICE];
    gauge_choice *choice = NULL;
    if (self) {
        pthread_mutex_lock(&self->lock);
        size_t at = which ? position_of(self, which, period_ns) : 0;
        if (!which)
            self->choices.count = 0;
        else if ((choice = choice_at(self, at)) && !--choice->users)
            profi_vector_remove(&self->choices, sizeof *choice, at);
        pthread_mutex_unlock(&self->lock);
        profi_worker_wake(&self->worker);
    }
    return choice || !which
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_NOT_FOUND, "\"%s\" is not being sampled at that period",
                            profi_label_of(which).text);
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
    *state = (profi_source_state){0};
    const gauge_choice *each;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; !state->warning && (each = choice_at(self, i)); i++) {
        char *reason = state->reason;
        size_t used = strlen(reason);
        state->on = true;
        state->warning = *each->trouble || !each->has_ticked;
        if (*each->trouble)
            snprintf(reason, sizeof state->reason, "%s", each->trouble);
        else if (!each->has_ticked)
            snprintf(reason, sizeof state->reason, "no gauge has matched \"%s\" so far",
                     profi_label_of(each->which).text);
        else if (used + 3 < sizeof state->reason)
            snprintf(reason + used, sizeof state->reason - used, "%s%.*s", i ? "; " : "",
                     (int)(sizeof state->reason - used - 3), each->which);
    }
    pthread_mutex_unlock(&self->lock);
}

static void stop(void *sampler, profi_run *run)
{
    (void)run;
    profi_sampler *self = sampler;
    if (!self->worker.running)
        return;
    profi_worker_stop(&self->worker);
    set_periods(self, 0, 0);
}

static void destroy(void *sampler)
{
    profi_vector_free(&((profi_sampler *)sampler)->choices);
    free(sampler);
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
    .destroy = destroy,
    .after_fork = after_fork,
};
