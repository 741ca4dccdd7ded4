/* What the CUDA layer must know about the process: its exit, forks, and its choice of CUPTI. */
#ifndef PROFI_PROCESS_H
#define PROFI_PROCESS_H

#include "core/base.h"

#include <limits.h>

typedef enum {
    PROFI_USE_EVENTS,
    PROFI_USE_ACTIVITY,
    PROFI_USE_COUNTERS,
    PROFI_USE_SAMPLING,
    PROFI_USES
} profi_cuda_use;

/* `handler` runs at exit, while the driver and CUPTI still work, if either was in use. */
void profi_cuda_before_exit(void (*handler)(void));

/* To be called once that part is seen to be working, which means that it is initialised. */
void profi_cuda_note_use(profi_cuda_use use);
bool profi_cuda_in_use(profi_cuda_use use);

/* CUPTI has been subscribed to, though the driver may not be initialised yet. */
void profi_cuda_note_subscribed(void);

void profi_cuda_after_fork(void);

bool profi_process_is_exiting(void);

/* Why no CUDA or CUPTI call may be made any more, or NULL. */
const char *profi_cuda_forbidden(void);

/* For every later load, since tracing and counters can be asked for long after the options.
 * NULL withdraws the choice. */
void profi_cupti_choose(const char *path);
bool profi_cupti_chosen(char path[PATH_MAX]);

#endif
