/* Which run is current: prof_init, prof_shutdown, automatic starts, exit and fork. */
#include "runtime/lifecycle.h"

#include "core/large_stack.h"
#include "cuda/process.h"
#include "runtime/api.h"
#include "runtime/options.h"
#include "services/calls.h"
#include "services/ending.h"
#include "services/flight_signals.h"

/* Held while a run starts, which can wait for a disk, but not while one ends: its subscribers may
 * still call in. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t run_ended = PTHREAD_COND_INITIALIZER;
static profi_run *current;
static uint32_t users;
static bool ending;
static atomic_bool ever_started, exited;

static bool awaits_cuda;             /* only NVTX has started or joined the latest run */
static prof_options parents_options; /* in a forked child, for the run that it starts */
static profi_option_origins parents_origins;

/* Only ever held for a moment, so that a start that joins a run holds up no other call. */
static pthread_mutex_t shown_lock = PTHREAD_MUTEX_INITIALIZER;
static profi_run *shown; /* the current run, once its first start is complete */

static void show(profi_run *run)
{
    pthread_mutex_lock(&shown_lock);
    shown = run;
    pthread_mutex_unlock(&shown_lock);
}

static void wait_while_ending(void)
{
    while (ending && !profi_thread_is_subscriber())
        pthread_cond_wait(&run_ended, &lock);
}

static void end_current(void)
{
    profi_run *run = current;
    sigset_t callers_signals;
    profi_ending_hold_signals(&callers_signals);
    ending = true;
    pthread_mutex_unlock(&lock);
    profi_run_end(run);
    pthread_mutex_lock(&lock);
    profi_run_restore_process();
    current = NULL;
    show(NULL);
    ending = false;
    pthread_cond_broadcast(&run_ended);
    profi_run_release(run);
    profi_ending_stop_watching();
    pthread_sigmask(SIG_SETMASK, &callers_signals, NULL);
}

static prof_status end_for_good(void)
{
    pthread_mutex_lock(&lock);
    atomic_store(&exited, true);
    wait_while_ending();
    if (current && !ending)
        end_current();
    pthread_mutex_unlock(&lock);
    return PROF_OK;
}

/* Later than atexit handlers and C++ destructors, so that their regions are in the report. */
__attribute__((destructor(101))) static void at_exit(void)
{
    if (atomic_load(&ever_started))
        PROFI_WITH_STACK(end_for_good)();
    profi_ending_die_if_signalled();
}

static void end_without_exit(int signal_number)
{
    profi_run *run = profi_run_acquire_existing();
    if (run && signal_number)
        run->wait_ns = PROFI_MIN(run->wait_ns, PROFI_SIGNAL_WAIT_NS);
    profi_run_release(run);
    profi_signals_note(signal_number);
    end_for_good();
}

/* An exec may fail, so the run goes on. */
static void settle_for_exec(bool as_ended)
{
    profi_run *run = profi_run_acquire_existing();
    if (!run)
        return;
    profi_run_lock(run);
    profi_run_collect(run);
    if (profi_run_writer(run) && !run->inputs_stopped) {
        run->cut_short = as_ended && profi_run_wait(run, (profi_wait){.all_work = true}) != PROF_OK;
        profi_trace_writer_seem_ended(profi_run_writer(run), as_ended);
        profi_run_drain(run);
    }
    profi_run_leave(run);
}

static prof_status stop_inputs(void)
{
    pthread_mutex_lock(&lock);
    wait_while_ending();
    bool others_active = current && !ending && profi_run_stop_inputs(current);
    pthread_mutex_unlock(&lock);
    /* cudart crashes a thread that launches after it has shut down. So no time may be spent after
     * that, even at the price of the regions in later exit handlers. */
    return others_active ? end_for_good() : PROF_OK;
}

static void before_driver_exit(void)
{
    PROFI_WITH_STACK(stop_inputs)();
}

static void in_forked_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&run_ended, NULL);
    pthread_mutex_init(&shown_lock, NULL);
    if (current) {
        parents_options = current->options;
        parents_origins = current->origins;
    }
    profi_run_after_fork(current);
    profi_ending_after_fork();
    current = shown = NULL;
    ending = false;
}

/* Starts a run or joins the current one, and returns whether it did. If the request insists, it can
 * do so and still give an error. */
static bool start_or_join(profi_request *request, prof_status *status)
{
    if (atomic_load(&exited)) {
        *status = PROFI_FAIL(PROF_ERR_STATE, "the process is exiting");
        return false;
    }
    if (!atomic_exchange(&ever_started, true)) {
        pthread_atfork(NULL, NULL, in_forked_child);
        profi_cuda_before_exit(before_driver_exit);
    }
    profi_run *run = current;
    if (!profi_run_prepare(&run, request, status))
        return false;
    current = run;
    profi_run_start(run, request);
    show(run);
    awaits_cuda = request->awaits_cuda && (awaits_cuda || request->is_first);
    static const profi_ending_steps steps = {end_without_exit, settle_for_exec};
    profi_ending_watch(&steps, profi_signals_fatal(), run->wait_ns);
    return true;
}

profi_run *profi_run_acquire_existing(void)
{
    pthread_mutex_lock(&shown_lock);
    profi_run *run = shown;
    if (run)
        atomic_fetch_add(&run->references, 1);
    pthread_mutex_unlock(&shown_lock);
    return run;
}

typedef enum {
    BY_FIRST_CALL,
    BY_NVTX,
    BY_CUDA
} start_cause;

/* Nobody may be checking the status, so a bad variable is also kept for the health sample. */
static prof_status resolve_from_environment(profi_settings *settings, profi_request *request,
                                            profi_source_state *complaint)
{
    prof_status status = profi_options_resolve(NULL, PROFI_COMPLAIN_AND_GO_ON, settings);
    request->options = settings->options;
    request->origins = settings->origins;
    if (status == PROF_OK)
        return status;
    *complaint = (profi_source_state){.on = true, .warning = true};
    snprintf(complaint->reason, sizeof complaint->reason, "%s", profi_last_error());
    return status;
}

static prof_status start_unasked(start_cause cause, profi_run **run)
{
    pthread_mutex_lock(&lock);
    bool after_fork = users && !current && cause == BY_FIRST_CALL;
    profi_request request = {.options = parents_options,
                             .origins = parents_origins,
                             .insists = true,
                             .nothing_has_run = cause == BY_CUDA};
    bool only_nvtx = after_fork ? awaits_cuda : cause == BY_NVTX;
    pthread_mutex_unlock(&lock);

    profi_settings settings;
    profi_source_state complaint = {0};
    prof_status resolved =
        after_fork ? PROF_OK : resolve_from_environment(&settings, &request, &complaint);
    /* CUPTI waits for CUDA, so that a program that forks first can use both in its children. */
    request.awaits_cuda = only_nvtx && request.options.kernels == PROF_ON;
    if (request.awaits_cuda)
        request.options.metrics = NULL;
    profi_run_load(&request);

    prof_status status = PROF_OK;
    pthread_mutex_lock(&lock);
    if ((!current || (cause != BY_FIRST_CALL && !ending)) && start_or_join(&request, &status)) {
        users += !after_fork;
        if (!after_fork)
            profi_options_pin_paths(&settings);
        profi_run_lock(current);
        if (complaint.warning)
            current->sources[PROFI_SOURCE_HOST] = complaint;
        profi_run_unlock(current);
        status = status == PROF_OK ? resolved : status;
    }
    *run = profi_run_acquire_existing();
    pthread_mutex_unlock(&lock);
    return status;
}

prof_status profi_run_acquire(profi_run **run)
{
    if ((*run = profi_run_acquire_existing()))
        return PROF_OK;
    PROFI_KEEP_ERRNO();
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    prof_status status = PROFI_WITH_STACK(start_unasked)(BY_FIRST_CALL, run);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

prof_status profi_run_enter(profi_run **run)
{
    prof_status status = profi_run_acquire(run);
    if (!*run)
        return status;
    profi_run_lock(*run);
    profi_run_collect(*run);
    return PROF_OK;
}

void profi_run_leave(profi_run *run)
{
    profi_run_unlock(run);
    profi_run_release(run);
}

/* Counts as a prof_init that is never undone, so the run lasts until exit. */
prof_status profi_inject(bool from_cuda)
{
    PROFI_KEEP_ERRNO();
    profi_run *run = NULL;
    prof_status status = PROFI_WITH_STACK(start_unasked)(from_cuda ? BY_CUDA : BY_NVTX, &run);
    profi_run_release(run);
    return status;
}

static prof_status refuse_subscriber(void)
{
    return PROFI_FAIL(PROF_ERR_STATE, "a subscriber cannot start or end a run");
}

prof_status profi_init(const prof_options *given)
{
    if (profi_thread_is_subscriber())
        return refuse_subscriber();
    profi_settings settings;
    prof_status status = profi_options_resolve(given, PROFI_COMPLAIN, &settings);
    if (status != PROF_OK)
        return status;
    profi_request request = {.options = settings.options, .origins = settings.origins};
    profi_run_load(&request);

    pthread_mutex_lock(&lock);
    wait_while_ending();
    if (start_or_join(&request, &status)) {
        users++;
        profi_options_pin_paths(&settings);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* A forked child has its parent's signal handlers, even if it has no run. */
static void restore_process(void)
{
    profi_run_restore_process();
    profi_ending_stop_watching();
}

prof_status profi_shutdown(void)
{
    if (profi_thread_is_subscriber())
        return refuse_subscriber();
    pthread_mutex_lock(&lock);
    wait_while_ending();
    if (users && !--users && current)
        end_current();
    else if (!users && !current)
        restore_process();
    pthread_mutex_unlock(&lock);
    return PROF_OK;
}
