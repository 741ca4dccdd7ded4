/* Which run is current: prof_init, prof_shutdown, automatic starts, exit and fork. */
#include "runtime/lifecycle.h"

#include "cuda/poller.h"
#include "cuda/process.h"
#include "record/gate.h"
#include "runtime/api.h"
#include "runtime/options.h"

#include <stdlib.h>

#define REGISTERED_NAMES_BYTES (96 * PROFI_MIB)

/* Held while a run starts, but not while one ends: its subscribers may still call in. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t run_ended = PTHREAD_COND_INITIALIZER;
static profi_run *current;
static prof_options current_options; /* a forked child starts its own run with these */
static uint32_t users;
static bool ending;
static atomic_bool ever_started, exited;

static profi_budget registered_budget = {.limit = REGISTERED_NAMES_BYTES};
static profi_names registered_names;

static void wait_while_ending(void)
{
    while (ending)
        pthread_cond_wait(&run_ended, &lock);
}

static void end_current(void)
{
    profi_run *run = current;
    ending = true;
    pthread_mutex_unlock(&lock);
    profi_run_end(run, current_options.report);
    pthread_mutex_lock(&lock);
    current = NULL;
    ending = false;
    pthread_cond_broadcast(&run_ended);
    profi_run_release(run);
}

/* Later than atexit handlers and C++ destructors, so that their regions are in the report. */
__attribute__((destructor(101))) static void at_exit(void)
{
    if (!atomic_load(&ever_started))
        return;
    pthread_mutex_lock(&lock);
    atomic_store(&exited, true);
    if (!profi_thread_is_subscriber())
        wait_while_ending();
    if (current && !ending)
        end_current();
    pthread_mutex_unlock(&lock);
}

static void before_driver_exit(void)
{
    pthread_mutex_lock(&lock);
    if (!profi_thread_is_subscriber())
        wait_while_ending();
    bool others_active =
        current && !ending &&
        profi_run_stop_sources(current, current_options.report != PROF_REPORT_NONE);
    pthread_mutex_unlock(&lock);
    /* cudart crashes a thread that launches after it has shut down. So no time may be spent after
     * that, even at the price of the regions in later exit handlers. */
    if (others_active)
        at_exit();
}

static void in_forked_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&run_ended, NULL);
    /* Kept where a leak checker can see it. It cannot be freed: any of its locks may be held. */
    static profi_run *inherited_runs;
    if (current) {
        current->inherited = true;
        current->inherited_before = inherited_runs;
        inherited_runs = current;
    }
    current = NULL;
    ending = false;
    profi_gate_reset();
    profi_poller_after_fork();
}

static prof_status start_current(const prof_options *options)
{
    if (atomic_load(&exited))
        return PROFI_FAIL(PROF_ERR_STATE, "the process is exiting");
    if (!atomic_exchange(&ever_started, true)) {
        pthread_atfork(NULL, NULL, in_forked_child);
        profi_cuda_before_exit(before_driver_exit);
    }
    current = profi_run_start(options);
    if (!current)
        return PROFI_FAIL(PROF_ERR_NO_MEMORY, "the system refused memory or a thread");
    current_options = *options;
    current_options.cupti_path = NULL;
    return PROF_OK;
}

/* Nobody may be checking the status, so a bad variable is also kept for the health sample. */
static prof_status start_automatically(void)
{
    if (users)
        return start_current(&current_options);
    prof_options options;
    prof_status resolved = profi_options_resolve(NULL, &options);
    char error[PROFI_MESSAGE_BYTES];
    snprintf(error, sizeof error, "%s", profi_last_error());
    /* Whoever misspelt GPUPROF_REPORT asked for output, and will find the reason in it. */
    if (resolved != PROF_OK && !strncmp(error, "GPUPROF_REPORT", strlen("GPUPROF_REPORT")))
        options.report = PROF_REPORT_TEXT;

    prof_status started = start_current(&options);
    if (started != PROF_OK)
        return started;
    users = 1;
    if (resolved != PROF_OK)
        memcpy(current->option_error, error, sizeof error);
    return resolved;
}

static profi_run *retain_current(void)
{
    if (current)
        atomic_fetch_add(&current->references, 1);
    return current;
}

prof_status profi_run_acquire(profi_run **run)
{
    pthread_mutex_lock(&lock);
    prof_status status = current ? PROF_OK : start_automatically();
    *run = retain_current();
    pthread_mutex_unlock(&lock);
    return status;
}

profi_run *profi_run_acquire_existing(void)
{
    pthread_mutex_lock(&lock);
    profi_run *run = retain_current();
    pthread_mutex_unlock(&lock);
    return run;
}

static prof_status refuse_subscriber(void)
{
    return PROFI_FAIL(PROF_ERR_STATE, "a subscriber cannot start or end a run");
}

prof_status profi_init(const prof_options *given)
{
    if (profi_thread_is_subscriber())
        return refuse_subscriber();
    prof_options options;
    prof_status status = profi_options_resolve(given, &options);
    if (status != PROF_OK)
        return status;

    pthread_mutex_lock(&lock);
    wait_while_ending();
    if (current) {
        profi_run_start_sources(current, &options);
        if (current_options.report == PROF_REPORT_NONE)
            current_options.report = options.report;
    } else {
        status = start_current(&options);
    }
    users += status == PROF_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

prof_status profi_shutdown(void)
{
    if (profi_thread_is_subscriber())
        return refuse_subscriber();
    pthread_mutex_lock(&lock);
    wait_while_ending();
    if (users && !--users && current)
        end_current();
    pthread_mutex_unlock(&lock);
    return PROF_OK;
}

prof_status profi_name_register(const char *name, const prof_name **handle)
{
    if (!handle)
        return PROFI_FAIL_NULL("result pointer");
    *handle = NULL;
    size_t length;
    prof_status status = profi_name_check(name, &length);
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&lock);
    if (registered_names.other || profi_names_init(&registered_names, &registered_budget, 0))
        *handle = profi_names_intern(&registered_names, name, length);
    pthread_mutex_unlock(&lock);
    return *handle ? PROF_OK
                   : PROFI_FAIL(PROF_ERR_LIMIT, "registered names are limited to 64 MiB in all");
}
