/* prof_measure: timing one piece of work well. A trial is one execution of that work. */
#include "analysis/totals/counters.h"
#include "core/text.h"
#include "cuda/device.h"
#include "cuda/events.h"
#include "cuda/gauges.h"
#include "cuda/tracing.h"
#include "record/gate.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "runtime/options.h"
#include "services/calls.h"
#include "services/hardware_counters.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_NS PROFI_SECOND
#define WARM_UP_NS (25 * PROFI_MS)
#define FEWEST_TRIALS 3
#define FEWEST_STABLE_TRIALS 20
#define MOST_TRIALS 20000
#define STABLE_SHARE 0.01
#define RECORDS_WAIT_NS (5 * PROFI_SECOND)

typedef struct {
    prof_measurement wanted;
    profi_run *run;
    profi_context context;
    prof_timer *timer; /* only without kernel records */
    uint64_t flush_memory;
    uint64_t lost_before;
    uint64_t throttle_reasons;
    bool knows_throttling;
    bool gathering;     /* the timed trials are over, and those for counters have begun */
    profi_vector times; /* uint64_t, sorted */

    /* Under the run's lock: what the collector has seen of this thread since a trial began. */
    profi_sink sink;
    uint32_t thread;
    bool listening, out_of_memory;
    profi_busy busy;
    profi_map kernels;
    profi_rates amounts;
    profi_region last;
} measuring;

static void on_operation(void *context, const profi_origin *origin,
                         const profi_operation *operation)
{
    measuring *self = context;
    if (!self->listening || !origin || origin->thread != self->thread)
        return;
    profi_busy_add(&self->busy, operation->start_ns, operation->end_ns);
    profi_kernel_totals *kernel = profi_map_get(&self->kernels, operation->symbol->id);
    if (operation->kind != PROFI_KERNEL)
        return;
    if (kernel || (kernel = profi_kernels_add(&self->kernels, operation->symbol)))
        profi_kernel_totals_add(kernel, operation, NULL);
    else
        self->out_of_memory = true;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    measuring *self = context;
    if (!self->listening || !(steps & PROFI_REGION_RESOLVED) || region->thread != self->thread ||
        strcmp(region->path->name->text, self->wanted.name) != 0)
        return;
    self->last = *region;
    self->amounts = (profi_rates){0};
    profi_rates_add(&self->amounts, region, 1);
}

static prof_status call(const measuring *self, prof_work function, const char *role)
{
    int error = function ? function(self->wanted.stream, self->wanted.context) : 0;
    return error ? PROFI_FAIL(PROF_ERR_LAUNCH, "the %s function returned %d", role, error)
                 : PROF_OK;
}

static prof_status synchronize(void)
{
    int error = profi_context_synchronize();
    return error ? PROFI_FAIL(PROF_ERR_LAUNCH, "the work failed on the GPU, with CUDA error %d",
                              error)
                 : PROF_OK;
}

static prof_status prepare(void *context)
{
    measuring *self = context;
    prof_status status = call(self, self->wanted.restore, "restore");
    int error = status == PROF_OK && self->wanted.flush_l2
                    ? profi_cache_flush(&self->flush_memory, self->wanted.stream)
                    : 0;
    if (error)
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "flushing the L2 cache failed with CUDA error %d",
                          error);
    return status == PROF_OK ? synchronize() : status;
}

static prof_status launch(void *context)
{
    measuring *self = context;
    profi_start(self->wanted.name, NULL, PROF_NO_STREAM);
    prof_status status = call(self, self->wanted.launch, "launch");
    if (self->gathering)
        profi_counters_mark_disturbed();
    profi_stop();
    return status;
}

/* Waits for this thread's records, whatever the run's deadline: the GPU is known to be done. */
static prof_status await_records(measuring *self, bool from_now_on)
{
    profi_run_lock(self->run);
    profi_run_collect(self->run);
    prof_status status =
        profi_run_wait(self->run, (profi_wait){.thread = self->thread,
                                               .name = profi_names_find(&self->run->recorder->names,
                                                                        self->wanted.name,
                                                                        strlen(self->wanted.name)),
                                               .limit_ns = RECORDS_WAIT_NS});
    self->listening = from_now_on;
    if (from_now_on)
        self->last = (profi_region){0};
    profi_run_unlock(self->run);
    return status == PROF_OK
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_UNAVAILABLE, "CUPTI did not give the work's records");
}

static prof_status explain_missing_records(const measuring *self)
{
    /* Kernels give no records, and none counts as lost, while counters are being collected. */
    if (profi_counters_are_on() &&
        profi_losses_total(&self->run->recorder->losses) == self->lost_before)
        return PROFI_FAIL(PROF_ERR_BUSY,
                          "work cannot be timed while counters are collected; measure outside the "
                          "region that has them, or leave it out of metric_regions");
    return PROFI_FAIL(PROF_ERR_UNAVAILABLE,
                      "some of the work's records were lost; prof_read_health says why");
}

static prof_status judge_records(measuring *self, uint64_t *ns)
{
    const profi_region *trial = &self->last;
    profi_busy_settle(&self->busy);
    /* Before there is a horizon, an operation is late only for want of memory. */
    if (self->out_of_memory || (self->busy.late && !self->busy.horizon_ns))
        return PROFI_FAIL_NO_MEMORY();
    *ns = self->busy.busy_ns;
    profi_busy_free(&self->busy);
    memset(&self->busy, 0, offsetof(profi_busy, waiting));
    if (trial->work.failed_launches)
        return PROFI_FAIL(PROF_ERR_LAUNCH, "a launch failed; cudaGetLastError gives the cause");
    if (!trial->own_work_whole)
        return explain_missing_records(self);
    return profi_work_operations(&trial->work)
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_LAUNCH, "the launch function put no work on the GPU");
}

static prof_status try_once(measuring *self, uint64_t *ns)
{
    float milliseconds = 0;
    prof_status status = prepare(self);
    if (status != PROF_OK || (status = await_records(self, true)) != PROF_OK ||
        (self->timer && (status = profi_timer_start(self->timer, self->wanted.stream)) != PROF_OK))
        return status;
    if ((status = launch(self)) != PROF_OK)
        return status;
    prof_status timed = self->timer ? profi_timer_stop(self->timer, NULL, &milliseconds) : PROF_OK;
    if ((status = synchronize()) != PROF_OK || (status = timed) != PROF_OK ||
        (status = await_records(self, false)) != PROF_OK)
        return status;
    *ns = (uint64_t)((double)milliseconds * PROFI_MS + 0.5);
    return self->timer ? PROF_OK : judge_records(self, ns);
}

static uint64_t time_at(const measuring *self, double share)
{
    double last = (double)(self->times.count - 1);
    return ((const uint64_t *)self->times.items)[(size_t)(fmin(fmax(share, 0), 1) * last + 0.5)];
}

/* By ranks, the true median lies in this interval 19 times in 20, whatever the distribution. */
static bool is_stable(const measuring *self)
{
    double reach = 0.98 / sqrt((double)self->times.count);
    return self->times.count >= FEWEST_STABLE_TRIALS &&
           (double)(time_at(self, 0.5 + reach) - time_at(self, 0.5 - reach)) <=
               2 * STABLE_SHARE * (double)time_at(self, 0.5);
}

static void check_throttling(measuring *self)
{
    profi_value reasons;
    if (profi_nvml_read(self->context.device, PROFI_NVML_THROTTLE_REASONS, &reasons)) {
        self->knows_throttling = true;
        self->throttle_reasons |= reasons.u;
    }
}

static prof_status add_time(measuring *self, uint64_t ns)
{
    size_t at = self->times.count;
    while (at && ((const uint64_t *)self->times.items)[at - 1] > ns)
        at--;
    uint64_t *slot = profi_vector_insert(&self->times, sizeof ns, at);
    if (!slot)
        return PROFI_FAIL_NO_MEMORY();
    *slot = ns;
    if (!(self->times.count & (self->times.count - 1))) /* ever more rarely, since it is slow */
        check_throttling(self);
    return PROF_OK;
}

static prof_status time_trials(measuring *self)
{
    uint64_t limit_ns = self->wanted.max_ms ? PROFI_MIN(self->wanted.max_ms, UINT32_MAX) * PROFI_MS
                                            : DEFAULT_NS,
             ns;
    /* The first trial loads the kernels, so the warm-up's time counts from after it. */
    prof_status status = try_once(self, &ns);
    uint64_t began_ns = profi_real_ns(), warm_up_ns = PROFI_MIN(WARM_UP_NS, limit_ns / 4);
    while (status == PROF_OK && ns < warm_up_ns && profi_real_ns() - began_ns < warm_up_ns)
        status = try_once(self, &ns);
    /* After a failure the collector may still be adding to the kernels. */
    if (status != PROF_OK)
        return status;
    profi_kernels_free(&self->kernels);
    while (status == PROF_OK && (self->times.count < FEWEST_TRIALS ||
                                 (!is_stable(self) && self->times.count < MOST_TRIALS &&
                                  profi_real_ns() - began_ns < limit_ns)))
        if ((status = try_once(self, &ns)) == PROF_OK)
            status = add_time(self, ns);
    check_throttling(self);
    return status;
}

static void describe_times(const measuring *self, prof_sample *sample)
{
    profi_distribution times = {0};
    for (size_t i = 0; i < self->times.count; i++)
        profi_distribution_add_ns(&times, ((const uint64_t *)self->times.items)[i], NULL);
    uint64_t median = time_at(self, 0.5);
    profi_sample_add_uint(sample, "median_ns", median);
    profi_distribution_describe_ns(&times, (uint64_t)times.sum.integer,
                                   PROFI_STATISTIC_NAMES("time_ns"), sample);
    profi_histogram_free(&times.histogram, NULL);
    if (median)
        profi_sample_add(
            sample, "noise", PROF_COUNTER_PERCENT,
            (profi_value){.d = 100 * (double)(time_at(self, 0.75) - time_at(self, 0.25)) /
                               (double)median});
    profi_sample_add_uint(sample, "stable", is_stable(self));
    profi_sample_add_uint(sample, "method", self->timer ? PROF_METHOD_EVENTS : PROF_METHOD_KERNELS);
    if (self->knows_throttling)
        profi_sample_add_uint(sample, "throttle_reasons", self->throttle_reasons);
}

static prof_status measure(measuring *self, prof_sample *sample)
{
    prof_status status = time_trials(self);
    if (status != PROF_OK)
        return status;
    describe_times(self, sample);
    self->gathering = true;
    if (self->wanted.metrics && (status = profi_counters_gather(self->wanted.metrics, prepare,
                                                                launch, self, sample)) != PROF_OK)
        return status;
    for (int i = 0; i < PROFI_AMOUNTS; i++)
        self->amounts.ns[i] *= time_at(self, 0.5);
    profi_device_identity device = profi_device_identify(self->context.device);
    profi_derive(sample, "", &self->amounts, &device);
    uint64_t lost = profi_losses_total(&self->run->recorder->losses);
    profi_sample_add_uint(sample, "lost", lost);
    profi_kernels_describe(&self->kernels, lost, sample);
    profi_kernels_enrich(sample, &self->kernels, &self->run->recorder->names,
                         (profi_device_source){profi_run_identify, NULL});
    return PROF_OK;
}

static prof_status begin(measuring *self, const prof_measurement *wanted)
{
    char reason[PROFI_MESSAGE_BYTES];
    size_t length;
    /* Version 0.2 ended with max_ms. */
    prof_status status =
        wanted ? profi_copy_sized("prof_measurement", wanted,
                                  offsetof(prof_measurement, max_ms) + sizeof wanted->max_ms,
                                  &self->wanted, sizeof self->wanted)
               : PROFI_FAIL_NULL("measurement");
    if (status != PROF_OK)
        return status;
    if (!wanted->launch || wanted->stream == PROF_NO_STREAM)
        return PROFI_FAIL(PROF_ERR_INVALID, "a measurement needs a launch function and a stream");
    self->wanted.name = wanted->name ? wanted->name : "measure";
    status = profi_name_check(self->wanted.name, &length);
    if (status != PROF_OK)
        return status;
    if (!profi_events_load(reason))
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
    if (!profi_context_current(&self->context))
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE,
                          "this thread has no CUDA context; call cudaSetDevice first");
    if (profi_thread_is_subscriber() || profi_counters_suspended || profi_process_is_capturing() ||
        profi_stream_is_capturing(wanted->stream))
        return PROFI_FAIL(
            PROF_ERR_STATE,
            "nothing can be measured from a subscriber, inside a measurement, or during a capture");
    profi_device_count();
    profi_nvml_load(); /* without it, throttling is absent */
    if ((status = profi_run_enter(&self->run)) != PROF_OK)
        return status;
    self->thread = profi_thread_id();
    self->lost_before = profi_losses_total(&self->run->recorder->losses);
    self->sink = (profi_sink){self, .operation = on_operation, .region = on_region};
    profi_sink_attach(&self->run->collector.sink, &self->sink);
    bool has_records = self->run->collector.tracing && !(profi_gate_now() & PROFI_GATE_PAUSED);
    profi_run_unlock(self->run);
    return has_records ? PROF_OK : profi_timer_create(&self->timer);
}

static void end(measuring *self)
{
    if (self->run) {
        profi_run_lock(self->run);
        profi_sink_detach(&self->run->collector.sink, &self->sink);
        profi_run_leave(self->run);
    }
    if (self->timer)
        profi_timer_destroy(self->timer);
    profi_cache_flush_free(self->flush_memory);
    profi_vector_free(&self->times);
    profi_busy_free(&self->busy);
    profi_kernels_free(&self->kernels);
    free(self);
}

prof_status profi_measure(const prof_measurement *measurement, prof_sample **result)
{
    PROFI_HOLD_FLOAT_TRAPS();
    if (!result)
        return PROFI_FAIL_NULL("result pointer");
    *result = NULL;
    measuring *self = calloc(1, sizeof *self);
    if (!self)
        return PROFI_FAIL_NO_MEMORY();
    prof_status status = begin(self, measurement);
    if (status == PROF_OK) {
        prof_sample *sample = profi_sample_create(PROF_SOURCE_MEASUREMENT, profi_monotonic_ns(),
                                                  self->wanted.name, "");
        profi_counters_suspended = true;
        status = measure(self, sample);
        profi_counters_suspended = false;
        if (status == PROF_OK)
            status = profi_sample_finish(sample, result);
        else
            prof_sample_free(sample);
    }
    end(self);
    return status;
}
