#include "core/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The program may have made the default for its own threads far smaller. */
#define LEAST_STACK_BYTES PROFI_MIB

uint32_t profi_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

bool profi_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    PROFI_HOLD_FLOAT_TRAPS();
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    pthread_attr_setstacksize(&attributes, PROFI_MAX(stack_bytes, LEAST_STACK_BYTES));
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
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
    struct timespec deadline = to_timespec(profi_real_ns() + PROFI_MIN(timeout_ns, INT64_MAX));
    pthread_mutex_lock(&bell->lock);
    if (!atomic_load(&bell->rung))
        pthread_cond_timedwait(&bell->changed, &bell->lock, &deadline);
    atomic_store(&bell->rung, false);
    pthread_mutex_unlock(&bell->lock);
}

/* Comes before each item in a queue. */
typedef struct {
    uint64_t size;  /* with this header and padding */
    uint64_t bytes; /* that the item counts for */
} item_header;

bool profi_worker_post(profi_worker *worker, const void *item, size_t size, uint64_t held_bytes,
                       unsigned flags)
{
    size_t padded = sizeof(item_header) + (size + 7) / 8 * 8;
    profi_vector *queue = &worker->queue;
    pthread_mutex_lock(&worker->bell->lock);
    bool taken = worker->running &&
                 (worker->bytes <= worker->queue_bytes || (flags & PROFI_POST_ALWAYS)) &&
                 profi_vector_reserve(queue, 1, queue->count + padded);
    if (taken) {
        item_header *header = (void *)((char *)queue->items + queue->count);
        *header = (item_header){padded, padded + held_bytes};
        memcpy(header + 1, item, size);
        queue->count += padded;
        worker->bytes += header->bytes;
        worker->posted++;
    } else {
        worker->dropped++;
    }
    pthread_mutex_unlock(&worker->bell->lock);
    if (taken && !(flags & PROFI_POST_QUIETLY))
        profi_worker_wake(worker);
    return taken;
}

void profi_worker_wake(profi_worker *worker)
{
    profi_bell_ring(worker->bell);
}

void profi_worker_note_progress(profi_worker *worker)
{
    worker->busy_since_ns = profi_real_ns();
}

void profi_worker_note_safe(profi_worker *worker)
{
    worker->busy_since_ns = 0;
}

uint64_t profi_worker_stalled_ns(const profi_worker *worker)
{
    uint64_t since_ns = worker->busy_since_ns;
    return since_ns ? profi_real_ns() - since_ns : 0;
}

static void handle_queue(profi_worker *worker)
{
    pthread_mutex_lock(&worker->bell->lock);
    profi_vector taken = worker->queue;
    worker->queue = (profi_vector){0};
    pthread_mutex_unlock(&worker->bell->lock);
    for (size_t at = 0; at < taken.count;) {
        item_header *header = (void *)((char *)taken.items + at);
        worker->handle(worker->context, header + 1);
        profi_worker_note_progress(worker);
        at += header->size;
        worker->bytes -= header->bytes;
        worker->done++;
    }
    profi_vector_free(&taken);
}

/* The owner and the thread each call this once. The later one finds the count at 0, and frees. */
static void let_go(profi_worker *worker)
{
    if (atomic_fetch_sub(&worker->threads, 1) == 0)
        worker->destroy(worker->context);
}

static void *run_worker(void *argument)
{
    profi_worker *worker = argument;
    for (;;) {
        /* Read first, so that the queue then holds all that was posted before a stop. */
        bool running = worker->running;
        profi_worker_note_progress(worker);
        if (worker->handle)
            handle_queue(worker);
        if (!running)
            break;
        uint64_t sleep_ns = worker->step ? worker->step(worker->context) : PROFI_FOR_EVER;
        profi_worker_note_safe(worker);
        profi_bell_wait(worker->bell, sleep_ns);
    }
    if (worker->finish)
        worker->finish(worker->context);
    profi_worker_note_safe(worker);
    worker->finished = true;
    let_go(worker);
    return NULL;
}

bool profi_worker_start(profi_worker *worker, const char *name)
{
    if (worker->running)
        return true;
    if (!worker->bell)
        profi_bell_init(worker->bell = &worker->own_bell);
    worker->finished = false;
    worker->running = true;
    worker->threads++;
    if (profi_thread_start(&worker->thread, name, run_worker, worker))
        return true;
    worker->running = false;
    worker->threads--;
    return false;
}

bool profi_worker_stop(profi_worker *worker)
{
    if (!atomic_exchange(&worker->running, false))
        return true;
    profi_worker_wake(worker);
    for (uint64_t since_ns = profi_real_ns(); worker->patience_ns && !worker->finished;) {
        if (profi_worker_stalled_ns(worker) >= worker->patience_ns) {
            pthread_detach(worker->thread);
            return false;
        }
        profi_poll_pause(since_ns, PROFI_FOR_EVER);
    }
    pthread_join(worker->thread, NULL);
    return true;
}

void profi_worker_release(profi_worker *worker)
{
    profi_worker_stop(worker);
    let_go(worker);
}
