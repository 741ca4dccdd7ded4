#include "cuda/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(void (*)(void)) exit_handler;
static _Atomic(const char *) forbidden;
static atomic_bool in_use[PROFI_USES];
static atomic_bool subscribed, exiting;

static pthread_mutex_t choice_lock = PTHREAD_MUTEX_INITIALIZER;
static char chosen_cupti[PATH_MAX];

static void note_exit(void)
{
    atomic_store(&exiting, true);
}

static void finish_before_exit(void)
{
    note_exit();
    void (*handler)(void) = atomic_load(&exit_handler);
    if (handler)
        handler();
    atomic_store(&forbidden, "the process is exiting");
}

void profi_cuda_before_exit(void (*handler)(void))
{
    atomic_store(&exit_handler, handler);
}

/* The driver and CUPTI each shut down in an exit handler that they register when initialised.
 * Handlers run newest first, so ours is registered again after each. */
void profi_cuda_note_use(profi_cuda_use use)
{
    if (!profi_cuda_in_use(use) && !atomic_exchange(&in_use[use], true))
        atexit(finish_before_exit);
}

bool profi_cuda_in_use(profi_cuda_use use)
{
    return atomic_load(&in_use[use]);
}

void profi_cuda_note_subscribed(void)
{
    if (!atomic_exchange(&subscribed, true))
        atexit(note_exit);
}

void profi_cuda_after_fork(void)
{
    pthread_mutex_init(&choice_lock, NULL);
    bool started = atomic_load(&subscribed);
    for (int use = 0; use < PROFI_USES; use++)
        started |= atomic_load(&in_use[use]);
    if (started)
        atomic_store(&forbidden, "this process was forked from one that had started using CUDA "
                                 "or CUPTI; fork before the first call, or exec");
}

bool profi_process_is_exiting(void)
{
    return atomic_load(&exiting);
}

const char *profi_cuda_forbidden(void)
{
    return atomic_load(&forbidden);
}

void profi_cupti_choose(const char *path)
{
    pthread_mutex_lock(&choice_lock);
    snprintf(chosen_cupti, sizeof chosen_cupti, "%s", path ? path : "");
    pthread_mutex_unlock(&choice_lock);
}

bool profi_cupti_chosen(char path[PATH_MAX])
{
    pthread_mutex_lock(&choice_lock);
    memcpy(path, chosen_cupti, strlen(chosen_cupti) + 1);
    pthread_mutex_unlock(&choice_lock);
    return *path;
}
