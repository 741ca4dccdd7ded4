/* The signals that save the flight record. Handlers belong to the process, so they outlast
 * a fork. */
#ifndef PROFI_FLIGHT_SIGNALS_H
#define PROFI_FLIGHT_SIGNALS_H

#include "core/base.h"

/* The others cannot be caught, report faults, or must go on ending or stopping the program. */
#define PROFI_USABLE_SIGNALS                                                                       \
    "SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF, SIGURG, SIGWINCH, SIGPWR, "   \
    "SIGRTMIN+n and SIGRTMAX-n"

/* Takes "SIGUSR1", "usr1" or "10". 0 for any but those. */
int profi_signal_named(const char *text);

typedef struct {
    char text[24];
} profi_signal_name;

profi_signal_name profi_signal_name_of(int number);

static inline uint64_t profi_signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* The first of the set for which the program has a handler of its own, or 0. */
int profi_signals_find_foreign(uint64_t signals);

/* For one thread at a time. A handler that the program has installed since is left in place. */
void profi_signals_catch(uint64_t signals);
void profi_signals_restore(void);

/* The signal that came since the last call, or 0. */
int profi_signals_take(void);

#endif
