/* How the library hears from the shim that `gpuprof run` preloads. The shim only passes calls on
 * until a run has given it these hooks. */
#pragma once

#include <signal.h>

/* Each may be called from a signal handler, or in the child of a vfork. */
typedef struct {
    void (*before_exit)(void);
    void (*before_exec)(void);
    void (*after_failed_exec)(void);
    /* The signal may have its default action again. */
    void (*after_signal_reset)(int number);
    /* The handler that the program must see as SIG_DFL. */
    void (*default_action)(int number, siginfo_t *about, void *context);
} profi_preload_hooks;

/* The shim exports a variable of this type under this name. */
typedef _Atomic(const profi_preload_hooks *) profi_preload_slot;
#define PROFI_PRELOAD_SLOT "profi_preload_hooks_1"
