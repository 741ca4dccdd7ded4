#include "services/fleet.h"

#include "core/text.h"
#include "export/prometheus.h"
#include "services/fleet_file.h"

#include <stdlib.h>

/* The run's lock is held this long at a time, and then left to the others for as long. */
#define TURN_NS (500 * PROFI_US)
#define STALLED_DISK_NS (3 * PROFI_SECOND)

struct profi_fleet {
    _Atomic uint32_t references; /* the run's, and the thread's */
    profi_run *run;              /* the thread has a reference to it */
    profi_process_info process;
    uint64_t period_ns;
    pthread_t thread;
    profi_bell bell;
    atomic_bool started, ending;
    atomic_bool tried_claim, finished;
    _Atomic uint64_t on_disk_since_ns; /* 0 while the thread is not there */

    pthread_mutex_t lock;
    profi_source_state state;

    /* The thread's own. */
    profi_fleet_file file;
    profi_roster roster;
    uint64_t failures;
};

static bool is_stalled(const profi_fleet *fleet)
{
    uint64_t since_ns = fleet->on_disk_since_ns;
    return since_ns && profi_real_ns() - since_ns > STALLED_DISK_NS;
}

/* False if the disk stalls first. */
static bool await_thread(const profi_fleet *fleet, const atomic_bool *done)
{
    for (uint64_t since_ns = profi_real_ns(); !*done && !is_stalled(fleet);)
        profi_poll_pause(since_ns, UINT64_MAX);
    return *done;
}

static void show_outcome(profi_fleet *fleet, prof_status status)
{
    pthread_mutex_lock(&fleet->lock);
    fleet->state = (profi_source_state){.on = true, .warning = status != PROF_OK};
    snprintf(fleet->state.reason, sizeof fleet->state.reason, "%.*s", PROFI_MESSAGE_BYTES - 1,
             status == PROF_OK ? fleet->file.path : profi_last_error());
    pthread_mutex_unlock(&fleet->lock);
}

static prof_status claim(profi_fleet *fleet)
{
    fleet->on_disk_since_ns = profi_real_ns();
    prof_status status = profi_fleet_file_claim(&fleet->file);
    fleet->on_disk_since_ns = 0;
    return status;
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
        if (!fleet->ending)
            profi_sleep_ns(TURN_NS);
    return profi_digest_describe(digest);
}

static prof_status write_metrics(profi_fleet *fleet, bool running)
{
    prof_status status = claim(fleet);
    if (status != PROF_OK)
        return status;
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
    if (status == PROF_OK) {
        fleet->on_disk_since_ns = profi_real_ns();
        status = profi_fleet_file_replace(&fleet->file, text, size);
        fleet->on_disk_since_ns = 0;
    }
    free(text);
    return status;
}

static void write_and_show(profi_fleet *fleet, bool running)
{
    prof_status status = write_metrics(fleet, running);
    fleet->failures += status != PROF_OK;
    show_outcome(fleet, status);
}

static void *keep_file(void *argument)
{
    profi_fleet *fleet = argument;
    show_outcome(fleet, claim(fleet));
    fleet->tried_claim = true;
    while (!fleet->ending) {
        if (fleet->started)
            write_and_show(fleet, true);
        profi_bell_wait(&fleet->bell, fleet->period_ns);
    }
    if (fleet->started)
        write_and_show(fleet, false);
    fleet->on_disk_since_ns = profi_real_ns();
    profi_fleet_file_give_up(&fleet->file);
    fleet->on_disk_since_ns = 0;
    profi_roster_free(&fleet->roster);
    fleet->finished = true;
    profi_run_release(fleet->run);
    profi_fleet_release(fleet);
    return NULL;
}

static prof_status create(profi_run *run, const prof_options *options, profi_fleet **created)
{
    profi_fleet *fleet = calloc(1, sizeof *fleet);
    if (!fleet)
        return PROFI_FAIL_NO_MEMORY();
    fleet->references = 2;
    fleet->run = run;
    fleet->process = profi_process_info_now();
    fleet->period_ns = options->prometheus_ms * PROFI_MS;
    profi_bell_init(&fleet->bell);
    pthread_mutex_init(&fleet->lock, NULL);
    prof_status status = profi_fleet_file_init(&fleet->file, options->prometheus, &fleet->process);
    if (status == PROF_OK) {
        run->references++;
        if (profi_thread_start(&fleet->thread, "gpuprof-metrics", keep_file, fleet)) {
            *created = fleet;
            return PROF_OK;
        }
        run->references--;
        status = PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused a thread");
    }
    free(fleet);
    return status;
}

static void end_thread(profi_fleet *fleet)
{
    if (!fleet || atomic_exchange(&fleet->ending, true))
        return;
    profi_bell_ring(&fleet->bell);
    if (await_thread(fleet, &fleet->finished))
        pthread_join(fleet->thread, NULL);
    else
        pthread_detach(fleet->thread);
}

prof_status profi_fleet_open(profi_run *run, const prof_options *options, bool insists)
{
    profi_fleet *before = run->fleet, *fleet = NULL;
    if (before && before->started)
        return PROF_OK;
    /* It is from a prof_init that went on to fail. */
    end_thread(before);
    prof_status status = create(run, options, &fleet);
    if (status == PROF_OK && await_thread(fleet, &fleet->tried_claim) && fleet->state.warning)
        status = PROFI_FAIL(PROF_ERR_IO, "%s", fleet->state.reason);
    if (status != PROF_OK && !insists) {
        end_thread(fleet);
        profi_fleet_release(fleet);
        return status;
    }
    profi_run_lock(run);
    run->fleet = fleet;
    if (!fleet)
        snprintf(run->sources[PROFI_SOURCE_PROMETHEUS].reason, PROFI_MESSAGE_BYTES, "%s",
                 profi_last_error());
    profi_run_unlock(run);
    profi_fleet_release(before);
    return status;
}

void profi_fleet_start(profi_fleet *fleet)
{
    if (!fleet)
        return;
    fleet->started = true;
    profi_bell_ring(&fleet->bell);
}

void profi_fleet_end(profi_run *run)
{
    end_thread(run->fleet);
}

void profi_fleet_state(profi_fleet *fleet, profi_source_state *state)
{
    if (!fleet || !fleet->started)
        return;
    pthread_mutex_lock(&fleet->lock);
    *state = fleet->state;
    pthread_mutex_unlock(&fleet->lock);
    if (is_stalled(fleet)) {
        state->on = state->warning = true;
        snprintf(state->reason, sizeof state->reason, "the disk of %s does not answer",
                 profi_path_label_of(fleet->file.wanted).text);
    }
}

void profi_fleet_disown(profi_fleet *fleet)
{
    if (fleet)
        profi_fleet_file_disown(&fleet->file);
}

void profi_fleet_release(profi_fleet *fleet)
{
    if (fleet && atomic_fetch_sub(&fleet->references, 1) == 1)
        free(fleet);
}
