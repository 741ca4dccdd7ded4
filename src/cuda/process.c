#include "cuda/process.h"

#include <stdlib.h>

static _Atomic(void (*)(void)) exit_handler;
static _Atomic(const char *) forbidden;
static atomic_bool initialised, attached;

static void run_exit_handler(void)
{
    void (*handler)(void) = atomic_load(&exit_handler);
    if (handler)
        handler();
}

static void forbid_at_exit(void)
{
    atomic_store(&forbidden, "the process is exiting");
}

void profi_cuda_before_exit(void (*handler)(void))
{
    atomic_store(&exit_handler, handler);
}

/* The driver shuts down in an exit handler that it registers when initialised. Only a handler
 * registered after that runs in time. */
void profi_cuda_note_initialised(void)
{
    if (atomic_load(&initialised) || atomic_exchange(&initialised, true))
        return;
    profi_cuda_note_attached();
    atexit(forbid_at_exit);
    atexit(run_exit_handler);
}

bool profi_cuda_is_initialised(void)
{
    return atomic_load(&initialised);
}

void profi_cuda_note_attached(void)
{
    /* Exit handlers run newest first. By these, the driver may be gone, and CUPTI is about to be. */
    if (atomic_exchange(&attached, true))
        return;
    atexit(run_exit_handler);
    atexit(forbid_at_exit);
}

void profi_cuda_after_fork(void)
{
    if (atomic_load(&attached))
        atomic_store(&forbidden, "this process was forked from one that had started using CUDA "
                                 "or CUPTI; fork before the first call, or exec");
}

const char *profi_cuda_forbidden(void)
{
    return atomic_load(&forbidden);
}
