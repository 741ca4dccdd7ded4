/* The signals that save a flight record. Their handlers belong to the process, and so outlast a
 * fork. */
#pragma once

#include "services/ending.h"

/* Other signals cannot be caught, or serve job control and debuggers. */
#define PROFI_USABLE_SIGNALS                                                                       \
    "SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM, SIGVTALRM, SIGPROF, SIGURG, SIGWINCH, SIGPWR, "   \
    "SIGRTMIN+n and SIGRTMAX-n, and the fatal SIGTERM, SIGINT, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, " \
    "SIGILL, SIGPIPE and SIGXCPU"

/* These save the record, and then do what they would have done. */
#define PROFI_FATAL_SIGNALS                                                                        \
    (PROFI_SIGNAL_BIT(SIGTERM) | PROFI_SIGNAL_BIT(SIGINT) | PROFI_SIGNAL_BIT(SIGABRT) |            \
     PROFI_SIGNAL_BIT(SIGSEGV) | PROFI_SIGNAL_BIT(SIGBUS) | PROFI_SIGNAL_BIT(SIGFPE) |             \
     PROFI_SIGNAL_BIT(SIGILL) | PROFI_SIGNAL_BIT(SIGPIPE) | PROFI_SIGNAL_BIT(SIGXCPU))

typedef struct {
    char text[24];
} profi_signal_name;

profi_signal_name profi_signal_name_of(int number);

/* Takes "SIGUSR1", "usr1" or "10". Gives 0 for a signal that is not usable. */
int profi_signal_named(const char *text);

/* The first of the set for which the program has a handler of its own, or 0. */
int profi_signals_find_foreign(uint64_t signals);

/* For one thread at a time. A handler that the program has installed since is left in place. */
void profi_signals_catch(uint64_t signals);
void profi_signals_restore(void);

/* The fatal signals among those that are caught. */
uint64_t profi_signals_fatal(void);

/* Says that the signal has come. It does nothing unless that is a trigger. */
void profi_signals_note(int number);

/* The signal that came since the last call, or 0. */
int profi_signals_take(void);
