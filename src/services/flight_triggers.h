/* The option flight_when: "request > 50ms, SIGUSR1". */
#pragma once

#include "services/ending.h"

#define PROFI_MAX_SLOW_RULES 32

typedef struct {
    char pattern[256];
    uint64_t ns;
} profi_slow_rule;

/* All zero is none. */
typedef struct {
    profi_slow_rule rules[PROFI_MAX_SLOW_RULES];
    size_t rule_count;
    uint64_t signals; /* bit 0 for signal 1 */
    char text[4096];  /* all of them, as they were given */
} profi_flight_triggers;

/* Adds those of the list that are new. After a failure, it has added some. */
prof_status profi_triggers_add(profi_flight_triggers *triggers, const char *list);

/* The least threshold for a region of this name, or UINT64_MAX. */
uint64_t profi_triggers_threshold(const profi_flight_triggers *triggers, const char *name);

/* Signal handlers belong to the process, so they outlast a fork. */

/* These save the record, and then do what they would have done. */
#define PROFI_FATAL_SIGNALS                                                                        \
    (PROFI_SIGNAL_BIT(SIGTERM) | PROFI_SIGNAL_BIT(SIGINT) | PROFI_SIGNAL_BIT(SIGABRT) |            \
     PROFI_SIGNAL_BIT(SIGSEGV) | PROFI_SIGNAL_BIT(SIGBUS) | PROFI_SIGNAL_BIT(SIGFPE) |             \
     PROFI_SIGNAL_BIT(SIGILL) | PROFI_SIGNAL_BIT(SIGPIPE) | PROFI_SIGNAL_BIT(SIGXCPU))

typedef struct {
    char text[24];
} profi_signal_name;

profi_signal_name profi_signal_name_of(int number);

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
