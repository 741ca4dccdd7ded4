#include "core/thread.h"

#include "core/float_traps.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

uint32_t profi_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

bool profi_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    PROFI_HOLD_FLOAT_TRAPS();
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

uint64_t profi_real_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PROFI_SECOND + (uint64_t)now.tv_nsec;
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / PROFI_SECOND), (long)(ns % PROFI_SECOND)};
}

void profi_sleep_ns(uint64_t ns)
{
    struct timespec duration = to_timespec(ns);
    nanosleep(&duration, NULL);
}

bool profi_poll_pause(uint64_t since_ns, uint64_t limit_ns)
{
    uint64_t waited = profi_real_ns() - since_ns;
    if (waited >= limit_ns)
        return false;
    uint64_t pause = PROFI_MIN(waited / 8 + PROFI_US, 2 * PROFI_MS);
    profi_sleep_ns(PROFI_MIN(pause, limit_ns - waited));
    return true;
}

void profi_bell_init(profi_bell *bell)
{
    *bell = (profi_bell){.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&bell->changed, &attributes);
    pthread_condattr_destroy(&attributes);
}

void profi_bell_ring(profi_bell *bell)
{
    if (atomic_exchange(&bell->rung, true))
        return;
    pthread_mutex_lock(&bell->lock);
    pthread_cond_signal(&bell->changed);
    pthread_mutex_unlock(&bell->lock);
}

void profi_bell_wait(profi_bell *bell, uint64_t timeout_ns)
{
    struct timespec deadline = to_timespec(profi_real_ns() + timeout_ns);
    pthread_mutex_lock(&bell->lock);
    if (!atomic_load(&bell->rung))
        pthread_cond_timedwait(&bell->changed, &bell->lock, &deadline);
    atomic_store(&bell->rung, false);
    pthread_mutex_unlock(&bell->lock);
}

static void *run_worker(void *argument)
{
    profi_worker *worker = argument;
    while (atomic_load(&worker->running))
        profi_bell_wait(worker->bell, worker->step(worker->argument));
    return NULL;
}

bool profi_worker_start(profi_worker *worker, const char *name)
{
    if (!atomic_exchange(&worker->running, true) &&
        !profi_thread_start(&worker->thread, name, run_worker, worker))
        atomic_store(&worker->running, false);
    return atomic_load(&worker->running);
}

void profi_worker_stop(profi_worker *worker)
{
    if (!atomic_exchange(&worker->running, false))
        return;
    profi_bell_ring(worker->bell);
    pthread_join(worker->thread, NULL);
}
