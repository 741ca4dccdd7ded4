/* A run's life: it is created, joined, ended and freed, and takes its services with it. */
#include "collect/spans.h"
#include "core/files.h"
#include "core/last_thread.h"
#include "record/gate.h"
#include "services/complaints.h"
#include "services/run.h"

#include <stdlib.h>

#define BUSY_PERIOD_NS (250 * PROFI_US)
#define IDLE_PERIOD_NS (20 * PROFI_MS)
#define BUSY_PASS_BYTES (16 * PROFI_KIB)

#define SERVICE_ROW(id, service) [id] = &(service),
const profi_service *const profi_services[PROFI_SERVICE_COUNT] = {PROFI_SERVICES(SERVICE_ROW)};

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
    profi_exit_after_last_thread();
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

static profi_period window_of(const prof_options *options)
{
    const char *epoch =
        options->delay_ms || options->duration_ms ? secure_getenv(PROFI_EPOCH_VARIABLE) : NULL;
    int64_t began =
        epoch ? strtoll(epoch, NULL, 10) - profi_wall_offset_ns() : (int64_t)profi_real_ns();
    uint64_t start_ns = (uint64_t)PROFI_MAX(began, 0) + options->delay_ms * PROFI_MS;
    return (profi_period){options->delay_ms ? start_ns : 0,
                          options->duration_ms ? start_ns + options->duration_ms * PROFI_MS
                                               : UINT64_MAX};
}

/* The texts belong to the caller. A service that a forked child should have too keeps its own. */
static prof_options without_texts(prof_options options)
{
    options.cupti_path = options.output = options.sample = options.prometheus = NULL;
    options.metrics = options.metric_regions = options.metric_kernels = NULL;
    options.flight_output = options.flight_when = options.communication = options.fold = NULL;
    return options;
}

bool profi_run_keep_option(profi_run *run, const char **field, const char *text)
{
    size_t room = sizeof run->option_texts - run->option_text_bytes;
    if (*field || !text || strlen(text) >= room)
        return false;
    *field = memcpy(run->option_texts + run->option_text_bytes, text, strlen(text) + 1);
    run->option_text_bytes += strlen(text) + 1;
    return true;
}

bool profi_run_keep_path(profi_run *run, const char **field, const char *pattern)
{
    char absolute[PATH_MAX];
    return pattern &&
           profi_run_keep_option(run, field,
                                 profi_absolute_pattern(pattern, absolute) ? absolute : pattern);
}

/* No thread records to it yet. NULL without memory or a thread. */
static profi_run *create(const prof_options *options)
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
    recorder->events_every = (uint32_t)options->events_every;
    run->references = 1;
    run->recorder = recorder;
    run->options = without_texts(*options);
    profi_run_keep_option(run, &run->options.communication, options->communication);
    profi_run_keep_option(run, &run->options.fold, options->fold);
    profi_names_set_patterns(&recorder->names, options->communication, options->fold);
    run->wait_ns = (uint64_t)options->wait_ms * PROFI_MS;
    run->window = window_of(options);
    run->worker =
        (profi_worker){.step = collector_step, .context = run, .bell = &recorder->collector_bell};
    pthread_mutex_init(&run->lock, NULL);
    profi_collector_init(&run->collector, recorder, profi_totals_sink(&run->totals));
    run->started_ns = run->collector.clock.latest.ns;
    run->sources[PROFI_SOURCE_HOST] =
        profi_ticks_are_tsc ? (profi_source_state){true, .reason = "time-stamp counter"}
                            : (profi_source_state){true, .reason = "CLOCK_MONOTONIC"};
    if (profi_totals_init(&run->totals, &run->collector.paths.root, &recorder->names,
                          &recorder->losses) &&
        profi_worker_start(&run->worker, "gpuprof-collect"))
        return run;
    profi_run_release(run);
    return NULL;
}

static void destroy_each(void *const data[PROFI_SERVICE_COUNT])
{
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        if (data[id] && profi_services[id]->destroy)
            profi_services[id]->destroy(data[id]);
}

void profi_run_release(profi_run *run)
{
    if (!run || atomic_fetch_sub(&run->references, 1) != 1)
        return;
    destroy_each(run->services);
    profi_vector_free(&run->shown_open.notes);
    profi_totals_destroy(&run->totals);
    profi_collector_destroy(&run->collector);
    profi_recorder_release(run->recorder);
    free(run);
}

void profi_run_load(profi_request *request)
{
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        if (profi_services[id]->load)
            profi_services[id]->load(request);
}

static void attach_each(profi_run *run, void *const prepared[PROFI_SERVICE_COUNT])
{
    profi_run_lock(run);
    profi_run_collect(run); /* so that a new output does not get earlier records */
    for (int id = PROFI_SERVICE_COUNT; id--;) {
        if (prepared[id] && profi_services[id]->attach)
            profi_services[id]->attach(run, prepared[id]);
        else if (prepared[id])
            run->services[id] = prepared[id];
    }
    profi_run_unlock(run);
}

bool profi_run_prepare(profi_run **run, profi_request *request, prof_status *status)
{
    request->is_first = !*run;
    if (request->is_first && !(*run = create(&request->options))) {
        *status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
        return false;
    }
    void **prepared = request->prepared;
    *status = PROF_OK;
    for (int id = 0; id < PROFI_SERVICE_COUNT && (*status == PROF_OK || request->insists); id++) {
        const profi_service *service = profi_services[id];
        prof_status own =
            service->prepare ? service->prepare(*run, request, &prepared[id]) : PROF_OK;
        if (own != PROF_OK)
            profi_complain_of_service(request, id);
        *status = own == PROF_OK ? *status : own;
    }
    if (*status == PROF_OK || request->insists) {
        attach_each(*run, prepared);
        return true;
    }
    destroy_each(prepared);
    if (request->is_first) {
        profi_worker_stop(&(*run)->worker);
        profi_run_release(*run);
    }
    return false;
}

static void open_gate(profi_run *run)
{
    bool awaits_profiler = run->options.capture == PROF_CAPTURE_CUDA_PROFILER;
    profi_gate_set(run->recorder,
                   (is_outside_window(run, profi_real_ns()) ? PROFI_PAUSE_OUTSIDE_WINDOW : 0U) |
                       (awaits_profiler ? PROFI_PAUSE_CUDA_PROFILER : 0U));
}

void profi_run_start(profi_run *run, const profi_request *request)
{
    if (request->is_first)
        open_gate(run);
    if (run->options.report == PROF_REPORT_NONE)
        run->options.report = request->options.report;
    run->options.wait_ms = PROFI_MAX(run->options.wait_ms, request->options.wait_ms);
    run->wait_ns = (uint64_t)run->options.wait_ms * PROFI_MS;
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        if (profi_services[id]->start)
            profi_services[id]->start(run, request);
    run->origins.budget_is_guessed |= request->origins.budget_is_guessed;
    profi_complain_of_sources(run, request);
}

/* No call can switch one on any more, so the list needs no lock. */
static void stop_each(profi_run *run, bool inputs)
{
    for (int id = PROFI_SERVICE_COUNT; id--;) {
        const profi_service *service = profi_services[id];
        if (service->is_input == inputs && service->stop && run->services[id])
            service->stop(run->services[id], run);
    }
}

static bool has_output(const profi_run *run)
{
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        if (run->services[id] && !profi_services[id]->is_input)
            return true;
    return run->options.report != PROF_REPORT_NONE;
}

bool profi_run_stop_inputs(profi_run *run)
{
    profi_run_lock(run);
    profi_run_collect(run);
    run->cut_short |= profi_run_wait(run, (profi_wait){.all_work = has_output(run)}) != PROF_OK;
    run->collector.was_cut_short = run->cut_short;
    run->inputs_stopped = true;
    profi_run_unlock(run);
    stop_each(run, true);
    profi_run_lock(run);
    bool others_active = profi_collector_others_active(&run->collector, profi_thread_id());
    profi_run_unlock(run);
    return others_active;
}

void profi_run_end(profi_run *run)
{
    profi_run_stop_inputs(run);
    profi_run_lock(run);
    run->collector.is_ending = true;
    profi_run_unlock(run);
    profi_gate_set(NULL, 0);
    profi_gate_leave();
    profi_worker_stop(&run->worker);

    profi_run_lock(run);
    profi_collector_end_gpu_work(&run->collector);
    profi_run_collect(run);
    profi_spans_count_open(&run->collector);
    profi_run_wait_for_delivery(run, profi_real_ns());
    atomic_store(&run->ended, true);
    profi_run_unlock(run);

    stop_each(run, false);
    profi_complain_of_sources(run, NULL);
    if (run->options.report != PROF_REPORT_NONE)
        profi_run_report(run, run->options.report, stderr);
}

void profi_run_after_fork(profi_run *run)
{
    /* Kept where a leak checker can see them. They cannot be freed: any lock may be held. */
    static profi_run *inherited_runs;
    if (run) {
        run->inherited = true;
        run->inherited_before = inherited_runs;
        inherited_runs = run;
    }
    profi_gate_reset();
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        if (profi_services[id]->after_fork)
            profi_services[id]->after_fork(run ? run->services[id] : NULL);
}

void profi_run_restore_process(void)
{
    for (int id = 0; id < PROFI_SERVICE_COUNT; id++)
        if (profi_services[id]->restore_process)
            profi_services[id]->restore_process();
}
