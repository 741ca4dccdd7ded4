/* Background threads, and waiting in real time. */
#pragma once

#include "core/containers.h"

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

#define PROFI_FOR_EVER UINT64_MAX

/* A thread of ours, with a periodic step, a bounded queue, or both. Its owner embeds it, fills in
 * what it needs of the first group of fields, and leaves the rest zero. */
typedef struct {
    void *context;
    /* Runs whenever the worker wakes, and returns how long it may sleep. */
    uint64_t (*step)(void *context);
    /* Runs for each posted item, in order, with the queue's copy of it. */
    void (*handle)(void *context, void *item);
    /* Runs once on the thread, after the last item. */
    void (*finish)(void *context);
    /* Frees the owner: in profi_worker_release(), or on a stuck thread once it returns. */
    void (*destroy)(void *context);
    uint64_t queue_bytes; /* the queue refuses items while it holds more than this */
    uint64_t patience_ns; /* see profi_worker_stop(); 0 waits for ever */
    profi_bell *bell;     /* only if others must be able to ring it while no thread runs */

    /* Any thread may read these. They count items, apart from `bytes`, which is what the items
     * that are not done yet hold. */
    _Atomic uint64_t posted, done, dropped, bytes;
    atomic_bool running;

    pthread_t thread;
    profi_bell own_bell;
    profi_vector queue;             /* of bytes, under the bell's lock */
    _Atomic uint64_t busy_since_ns; /* 0 while it sleeps */
    atomic_bool finished;
    atomic_int threads; /* 1 until its thread or its owner lets go */
} profi_worker;

/* False if the system refuses a thread. Does nothing if the worker is running. */
bool profi_worker_start(profi_worker *worker, const char *name);

enum {
    PROFI_POST_ALWAYS = 1, /* even if the queue is full */
    PROFI_POST_QUIETLY = 2 /* the caller wakes the worker later, once for many items */
};

/* Copies an item to the queue, and never waits for the worker. `held_bytes` is the memory that the
 * item points to. False if it was dropped: the queue is full, the worker has stopped, or there is
 * no memory. For any thread. */
bool profi_worker_post(profi_worker *worker, const void *item, size_t size, uint64_t held_bytes,
                       unsigned flags);
void profi_worker_wake(profi_worker *worker);

/* For the worker's own thread. The first says that a long step or item has moved forward. The
 * second says that it cannot get stuck until the next progress, however long that takes. */
void profi_worker_note_progress(profi_worker *worker);
void profi_worker_note_safe(profi_worker *worker);

/* How long the current step or item has gone without progress; 0 if the worker sleeps. */
uint64_t profi_worker_stalled_ns(const profi_worker *worker);

/* Lets the worker empty its queue and finish, and joins it. Gives up and returns false once it
 * has been stalled for `patience_ns`; the thread then carries on alone if it ever returns. Does
 * nothing if the worker is not running. */
bool profi_worker_stop(profi_worker *worker);

/* For a worker with `destroy`, whether or not it was started: stops it, and lets go of it. */
void profi_worker_release(profi_worker *worker);
