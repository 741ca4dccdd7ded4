/* The option flight_when: "request > 50ms, SIGUSR1". */
#pragma once

#include "core/base.h"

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

/* Adds those of the list that are new. It goes on past bad ones, and the error names them all. */
prof_status profi_triggers_add(profi_flight_triggers *triggers, const char *list);

/* The least threshold for a region of this name, or UINT64_MAX. */
uint64_t profi_triggers_threshold(const profi_flight_triggers *triggers, const char *name);
