/* Finishes the run when the process ends without its exit handlers: by a signal, _exit or exec.
 * The thread that meets the end may hold any lock, so it only waits while a worker does the work.
 */
#pragma once

#include "core/base.h"

#include <signal.h>

/* A set of signals has bit 0 for signal 1. */
#define PROFI_LAST_SIGNAL 64
#define PROFI_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* These run on the worker. */
typedef struct {
    /* Ends the run for good. `number` is the fatal signal, or 0. */
    void (*end)(int number);
    /* Writes all that there is. With `as_ended`, the trace then looks complete. */
    void (*settle)(bool as_ended);
} profi_ending_steps;

/* These two are for one thread at a time. The first watches `signals` while they have their default
 * action. Under the shim of `gpuprof run` it also watches the usual requests to end, _exit and
 * exec. `wait_ns` is how long the run waits for the GPU. */
void profi_ending_watch(const profi_ending_steps *steps, uint64_t signals, uint64_t wait_ns);
void profi_ending_stop_watching(void);

/* How long a fatal signal lets the run wait for the GPU, which may be the thing that is stuck. */
#define PROFI_SIGNAL_WAIT_NS PROFI_SECOND

/* Whether the action is the default one, or our stand-in for that. */
bool profi_ending_is_default(const struct sigaction *action);

/* The first process of a container ignores the signals that it is sent and does not handle. */
bool profi_signal_can_end_process(int number);

/* Blocks the watched signals in a thread that is about to end the run itself. */
void profi_ending_hold_signals(sigset_t *callers);

/* If another thread has met a fatal signal, ends the process by it. */
void profi_ending_die_if_signalled(void);

void profi_ending_after_fork(void);
