/* The option `prometheus`: a worker that keeps a run's totals in a file. Only that worker touches
 * the disk, and nobody waits for it long. */
#include "core/text.h"
#include "export/prometheus.h"
#include "services/calls.h"
#include "services/fleet_file.h"

#include <stdlib.h>

/* The run's lock is held this long at a time, and then left to the others for as long. */
#define TURN_NS (500 * PROFI_US)
#define STALLED_DISK_NS (3 * PROFI_SECOND)

typedef struct {
    profi_worker worker;
    profi_run *run; /* the worker holds a reference, since it can outlive the run's end */
    profi_process_info process;
    uint64_t period_ns;
    atomic_bool tried_claim, started;

    profi_source_state state; /* under the run's lock */

    /* The worker's own. */
    profi_fleet_file file;
    profi_roster roster;
    uint64_t failures;
} profi_fleet;

static bool is_stalled(const profi_fleet *fleet)
{
    return profi_worker_stalled_ns(&fleet->worker) >= STALLED_DISK_NS;
}

static void show_outcome(profi_fleet *fleet, prof_status status)
{
    profi_worker_note_safe(&fleet->worker);
    profi_run_lock(fleet->run);
    fleet->state = (profi_source_state){.on = true, .warning = status != PROF_OK};
    snprintf(fleet->state.reason, sizeof fleet->state.reason, "%.*s", PROFI_MESSAGE_BYTES - 1,
             status == PROF_OK ? fleet->file.path : profi_last_error());
    profi_run_unlock(fleet->run);
}

bool profi_fleet_take_turn(profi_run *run, profi_digest *digest)
{
    profi_run_lock(run);
    profi_view view = profi_run_view(run);
    bool whole = profi_digest_take(digest, &view, profi_real_ns() + TURN_NS);
    profi_run_unlock(run);
    return whole;
}

static prof_status take_digest(profi_fleet *fleet, profi_digest *digest)
{
    profi_digest_begin(digest, &fleet->roster);
    while (!profi_fleet_take_turn(fleet->run, digest))
        if (fleet->worker.running)
            profi_sleep_ns(TURN_NS);
    return profi_digest_describe(digest);
}

static prof_status write_metrics(profi_fleet *fleet, bool running)
{
    profi_worker_note_progress(&fleet->worker);
    prof_status status = profi_fleet_file_claim(&fleet->file);
    if (status != PROF_OK)
        return status;
    profi_worker_note_safe(&fleet->worker);
    profi_digest digest;
    char *text = NULL;
    size_t size;
    if ((status = take_digest(fleet, &digest)) == PROF_OK) {
        profi_live_process process = {.name = fleet->file.name,
                                      .rank = fleet->process.rank,
                                      .pid = fleet->process.pid,
                                      .running = running,
                                      .wall_ns =
                                          digest.state.now_ns + (uint64_t)profi_wall_offset_ns(),
                                      .period_ns = fleet->period_ns,
                                      .failures = fleet->failures};
        status = profi_prometheus_live_text(&digest, &process, &text, &size);
    }
    profi_digest_free(&digest);
    profi_worker_note_progress(&fleet->worker);
    if (status == PROF_OK)
        status = profi_fleet_file_replace(&fleet->file, text, size);
    free(text);
    return status;
}

static void write_and_show(profi_fleet *fleet, bool running)
{
    prof_status status = write_metrics(fleet, running);
    fleet->failures += status != PROF_OK;
    show_outcome(fleet, status);
}

static uint64_t keep_file(void *context)
{
    profi_fleet *fleet = context;
    if (!fleet->tried_claim)
        show_outcome(fleet, profi_fleet_file_claim(&fleet->file));
    fleet->tried_claim = true;
    if (fleet->started)
        write_and_show(fleet, true);
    return fleet->period_ns;
}

static void leave_file(void *context)
{
    profi_fleet *fleet = context;
    if (fleet->started)
        write_and_show(fleet, false);
    profi_worker_note_progress(&fleet->worker);
    profi_fleet_file_give_up(&fleet->file);
    profi_worker_note_safe(&fleet->worker);
    profi_roster_free(&fleet->roster);
    profi_run_release(fleet->run);
}

static prof_status create(profi_run *run, const prof_options *options, void **created)
{
    profi_fleet *fleet = calloc(1, sizeof *fleet);
    if (!fleet)
        return PROFI_FAIL_NO_MEMORY();
    fleet->worker = (profi_worker){.context = fleet,
                                   .step = keep_file,
                                   .finish = leave_file,
                                   .destroy = free,
                                   .patience_ns = STALLED_DISK_NS};
    fleet->run = run;
    fleet->process = profi_process_info_now();
    fleet->period_ns = options->prometheus_ms * PROFI_MS;
    prof_status status = profi_fleet_file_init(&fleet->file, options->prometheus, &fleet->process);
    if (status == PROF_OK) {
        run->references++;
        if (profi_worker_start(&fleet->worker, "gpuprof-metrics")) {
            *created = fleet;
            return PROF_OK;
        }
        run->references--;
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread");
    }
    free(fleet);
    return status;
}

/* Claims the file, and writes nothing yet. If the request insists, a file that cannot be claimed is
 * tried again at each write. */
static prof_status prepare(profi_run *run, const profi_request *request, void **prepared)
{
    if (!request->options.prometheus || run->services[PROFI_FLEET_SERVICE])
        return PROF_OK;
    prof_status status = create(run, &request->options, prepared);
    if (status != PROF_OK)
        return request->insists ? profi_run_note_failure(run, PROFI_SOURCE_PROMETHEUS, status)
                                : status;
    const profi_fleet *fleet = *prepared;
    for (uint64_t since_ns = profi_real_ns(); !fleet->tried_claim && !is_stalled(fleet);)
        profi_poll_pause(since_ns, PROFI_FOR_EVER);
    return fleet->tried_claim && fleet->state.warning
               ? PROFI_FAIL(PROF_ERR_IO, "%s", fleet->state.reason)
               : PROF_OK;
}

/* Writes the file now, and then periodically. */
static void start(profi_run *run, const profi_request *request)
{
    profi_fleet *fleet = run->services[PROFI_FLEET_SERVICE];
    if (profi_run_keep_path(run, &run->options.prometheus, request->options.prometheus))
        run->options.prometheus_ms = request->options.prometheus_ms;
    if (fleet && request->options.prometheus) {
        fleet->started = true;
        profi_worker_wake(&fleet->worker);
    }
}

static void describe(void *self, profi_run *run, profi_run_state *state)
{
    (void)run;
    profi_fleet *fleet = self;
    profi_source_state *source = &state->sources[PROFI_SOURCE_PROMETHEUS];
    if (!fleet->started)
        return;
    *source = fleet->state;
    if (is_stalled(fleet)) {
        source->on = source->warning = true;
        snprintf(source->reason, sizeof source->reason, "the disk of %s does not answer",
                 profi_path_label_of(fleet->file.wanted).text);
    }
}

/* The worker writes the file a last time. */
static void stop(void *self, profi_run *run)
{
    (void)run;
    profi_worker_stop(&((profi_fleet *)self)->worker);
}

static void destroy(void *self)
{
    profi_worker_release(&((profi_fleet *)self)->worker);
}

static void after_fork(void *inherited)
{
    if (inherited)
        profi_fleet_file_disown(&((profi_fleet *)inherited)->file);
}

const profi_service profi_fleet_service = {
    .prepare = prepare,
    .start = start,
    .state = describe,
    .stop = stop,
    .destroy = destroy,
    .after_fork = after_fork,
};
