#include "services/ending.h"

#include "core/preload.h"
#include "core/thread.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A program that is ending waits this long for its files, after the wait for the GPU. */
#define FILES_WAIT_NS (3 * PROFI_SECOND)
/* See let_thread_move_on(). */
#define MOVE_PERIOD_NS (100 * PROFI_MS)
#define MOVE_NS (20 * PROFI_US)

#define BIT PROFI_SIGNAL_BIT
#define REQUESTS_TO_END                                                                            \
    (BIT(SIGTERM) | BIT(SIGINT) | BIT(SIGHUP) | BIT(SIGQUIT) | BIT(SIGPIPE) | BIT(SIGALRM) |       \
     BIT(SIGUSR1) | BIT(SIGUSR2) | BIT(SIGXCPU))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL))

static _Atomic(const profi_ending_steps *) steps;
static _Atomic uint64_t watched, gpu_wait_ns;
/* The process that has a worker. The child of a vfork shares this memory, but has another id. */
static _Atomic pid_t served_process;

static sem_t doorbell;
static _Atomic uint64_t asked, answered; /* the numbers of the latest requests to the worker */
static atomic_int workers_to_leave, execs_under_way, fatal_signal;
static atomic_bool process_ends; /* else a request comes from an exec, which may yet fail */
static _Atomic uint64_t signalled_ns;

static bool has_worker(void)
{
    return served_process == getpid();
}

static void *serve(void *unused)
{
    for (;;) {
        if (sem_wait(&doorbell) != 0)
            continue;
        uint64_t request = asked;
        if (request > answered && process_ends)
            steps->end(fatal_signal);
        else if (request > answered)
            steps->settle(execs_under_way > 0);
        answered = request;
        int leaving = workers_to_leave;
        if (leaving && atomic_compare_exchange_strong(&workers_to_leave, &leaving, leaving - 1))
            return unused;
    }
}

static uint64_t ask(void)
{
    uint64_t request = ++asked;
    sem_post(&doorbell);
    return request;
}

/* Safe in a signal handler. Returns whether the worker has done it. */
static bool await(uint64_t request, uint64_t limit_ns)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    uint64_t since_ns = profi_real_ns();
    while (answered < request && has_worker() && profi_poll_pause(since_ns, limit_ns))
        ;
    pthread_setcancelstate(cancel_state, NULL);
    return answered >= request || !has_worker();
}

/* ---- Signals ---- */

/* It goes past the shim, which would put our handler back. */
static void reset_to_default(int number)
{
    syscall(SYS_rt_sigaction, number, (uint64_t[4]){0}, NULL, sizeof(uint64_t));
}

static void die_by(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    reset_to_default(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    syscall(SYS_tgkill, getpid(), profi_thread_id(), number);
}

void profi_ending_die_if_signalled(void)
{
    if (fatal_signal && signalled_ns)
        die_by(fatal_signal);
}

static bool broke_a_system_call(const ucontext_t *context)
{
#ifdef __x86_64__
    return context->uc_mcontext.gregs[REG_RAX] == -EINTR;
#elif defined(__aarch64__)
    return (int64_t)context->uc_mcontext.regs[0] == -EINTR;
#else
    return context != NULL;
#endif
}

/* The signal may have stopped this thread inside malloc or CUPTI, with a lock that the worker
 * needs. So if the worker is slow, the handler returns, and a timer sends the signal again a moment
 * later. That is not done where the program could tell: after raise(), or in a call that fails. */
static bool let_thread_move_on(int number, const siginfo_t *about, const void *context)
{
    bool from_outside = about->si_code == SI_TIMER || about->si_code == SI_KERNEL ||
                        (about->si_code <= 0 && about->si_pid != getpid());
    if (!from_outside || BIT(number) & FAULTS || broke_a_system_call(context))
        return false;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number};
    event._sigev_un._tid = (pid_t)profi_thread_id();
    int timer;
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = MOVE_NS},
                   NULL) == 0;
}

static void on_fatal_signal(int number, siginfo_t *about, void *context)
{
    PROFI_KEEP_ERRNO();
    if (has_worker()) {
        if (atomic_compare_exchange_strong(&fatal_signal, &(int){0}, number))
            signalled_ns = profi_real_ns();
        process_ends = true;
        uint64_t request = ask();
        while (!await(request, MOVE_PERIOD_NS) &&
               profi_real_ns() - signalled_ns < PROFI_SIGNAL_WAIT_NS + FILES_WAIT_NS)
            if (about && context && let_thread_move_on(number, about, context))
                return;
    }
    /* A fault happens again on return, so that a core file shows its true place. */
    if (BIT(number) & FAULTS && about && about->si_code > 0)
        reset_to_default(number);
    else
        die_by(fatal_signal && has_worker() ? fatal_signal : number);
}

bool profi_ending_is_default(const struct sigaction *action)
{
    return action->sa_handler == SIG_DFL || action->sa_sigaction == on_fatal_signal;
}

static bool has_default_action(int number)
{
    struct sigaction now;
    return sigaction(number, NULL, &now) == 0 && profi_ending_is_default(&now);
}

bool profi_signal_can_end_process(int number)
{
    return getpid() != 1 || BIT(number) & (FAULTS | BIT(SIGABRT));
}

static void guard(int number)
{
    PROFI_KEEP_ERRNO();
    if (number < 1 || number > PROFI_LAST_SIGNAL || !(watched & BIT(number)) || !has_worker() ||
        !has_default_action(number) || !profi_signal_can_end_process(number))
        return;
    struct sigaction before, action = {.sa_sigaction = on_fatal_signal,
                                       .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    /* No handler of the program's may run in a process that should be dead. */
    sigfillset(&action.sa_mask);
    if (sigaction(number, &action, &before) == 0 && !profi_ending_is_default(&before))
        sigaction(number, &before, NULL); /* another thread has just set its own */
}

void profi_ending_hold_signals(sigset_t *callers)
{
    sigset_t held;
    sigemptyset(&held);
    for (int number = 1; number <= PROFI_LAST_SIGNAL; number++)
        if (watched & ~FAULTS & BIT(number) && has_default_action(number))
            sigaddset(&held, number);
    pthread_sigmask(SIG_BLOCK, &held, callers);
}

/* ---- _exit and exec ---- */

static void ask_and_await(void)
{
    PROFI_KEEP_ERRNO();
    await(ask(), gpu_wait_ns + FILES_WAIT_NS);
    profi_ending_die_if_signalled();
}

static void before_exit(void)
{
    if (!has_worker())
        return;
    /* The program has chosen its exit status, and a signal during our wait must not change it. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    process_ends = true;
    ask_and_await();
}

static void before_exec(void)
{
    if (!has_worker())
        return;
    execs_under_way++;
    ask_and_await();
}

static void after_failed_exec(void)
{
    if (!has_worker() || !execs_under_way)
        return;
    execs_under_way--;
    ask_and_await();
}

static bool start_worker(void)
{
    static bool has_doorbell;
    pthread_t thread;
    has_doorbell = has_doorbell || sem_init(&doorbell, 0, 0) == 0;
    if (!profi_thread_start(&thread, "gpuprof-end", serve, NULL))
        return false;
    pthread_detach(thread);
    served_process = getpid();
    return true;
}

static profi_preload_slot *shim;

/* The shim is loaded before all else. Looking for it later would take the loader's lock. */
__attribute__((constructor(101))) static void find_shim(void)
{
    if (getenv("LD_PRELOAD") && !(shim = dlsym(RTLD_DEFAULT, PROFI_PRELOAD_SLOT)))
        dlerror(); /* the program must not find our error there */
}

void profi_ending_watch(const profi_ending_steps *given, uint64_t signals, uint64_t wait_ns)
{
    static const profi_preload_hooks hooks = {before_exit, before_exec, after_failed_exec, guard,
                                              on_fatal_signal};
    steps = given;
    gpu_wait_ns = wait_ns;
    if ((!shim && !signals) || (!has_worker() && !start_worker()))
        return;
    if (shim)
        *shim = &hooks;
    watched |= signals | (shim ? REQUESTS_TO_END : 0);
    for (int number = 1; number <= PROFI_LAST_SIGNAL; number++)
        guard(number);
}

void profi_ending_stop_watching(void)
{
    uint64_t signals = atomic_exchange(&watched, 0);
    for (int number = 1; number <= PROFI_LAST_SIGNAL; number++)
        if (signals & BIT(number) && has_default_action(number))
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (!has_worker())
        return;
    /* It is not joined, since it may be this thread, or be waiting for this thread. */
    served_process = 0;
    workers_to_leave++;
    sem_post(&doorbell);
}

void profi_ending_after_fork(void)
{
    sem_init(&doorbell, 0, 0);
    served_process = workers_to_leave = execs_under_way = fatal_signal = 0;
    asked = answered = signalled_ns = 0;
    process_ends = false;
}
