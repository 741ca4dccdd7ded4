/* Background threads, and waiting in real time. */
#ifndef PROFI_THREAD_H
#define PROFI_THREAD_H

#include "core/base.h"

#include <pthread.h>

uint32_t profi_thread_id(void);

/* Starts a thread that takes none of the host's signals. */
bool profi_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* For deadlines. Unlike profi_monotonic_ns(), tests never replace it. */
uint64_t profi_real_ns(void);
void profi_sleep_ns(uint64_t ns);

/* One step of a polling loop begun at `since_ns`: sleeps, the longer the longer it has waited.
 * False, without sleeping, once `limit_ns` have passed. */
bool profi_poll_pause(uint64_t since_ns, uint64_t limit_ns);

/* Lets one thread sleep until a time or until another rings. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool rung;
} profi_bell;

void profi_bell_init(profi_bell *bell);
void profi_bell_ring(profi_bell *bell);
void profi_bell_wait(profi_bell *bell, uint64_t timeout_ns);

/* A thread that calls `step` again and again, sleeping for as long as that returns. */
typedef struct {
    uint64_t (*step)(void *argument);
    void *argument;
    profi_bell *bell;
    pthread_t thread;
    atomic_bool running;
} profi_worker;

bool profi_worker_start(profi_worker *worker, const char *name);
void profi_worker_stop(profi_worker *worker);

#endif
