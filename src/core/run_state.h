/* What there is to know about a run besides its records. */
#pragma once

#include "core/periods.h"
#include "core/records.h"

/* Traces store these by position, so a new one goes last. */
typedef enum {
    PROFI_SOURCE_HOST,
    PROFI_SOURCE_EVENTS,
    PROFI_SOURCE_KERNELS,
    PROFI_SOURCE_TRACE,
    PROFI_SOURCE_COUNTERS,
    PROFI_SOURCE_SAMPLING,
    PROFI_SOURCE_FLIGHT,
    PROFI_SOURCE_PROMETHEUS,
    PROFI_SOURCE_STACKS,
    PROFI_SOURCES
} profi_source;

static inline const char *profi_source_name(int source)
{
    static const char *const names[] = {"host",     "events", "kernels",    "trace", "counters",
                                        "sampling", "flight", "prometheus", "stacks"};
    _Static_assert(PROFI_COUNT(names) == PROFI_SOURCES, "each source needs a name");
    return names[source];
}

typedef struct {
    bool on;
    bool warning; /* it is on, but the reason tells of trouble */
    char reason[PROFI_MESSAGE_BYTES];
} profi_source_state;

/* The text follows an earlier warning, and replaces any other reason. */
static inline void profi_source_add_warning(profi_source_state *source, const char *text)
{
    size_t length = source->warning ? strlen(source->reason) : 0;
    snprintf(source->reason + length, sizeof source->reason - length, "%s%s", length ? "; " : "",
             text);
    source->on = source->warning = true;
}

typedef struct {
    uint64_t start_ns, now_ns;
    uint64_t lead_ns; /* from the start of a trace to that of the stretch that is read */
    uint64_t lost[PROFI_LOSS_CAUSES];
    uint64_t folded;
    /* The period in which pauses, or switching kernels off, may have left GPU work unrecorded. */
    profi_period skipped;
    bool pending;
    bool traced;                               /* a count of zero operations can be trusted */
    profi_source_state sources[PROFI_SOURCES]; /* a source without a reason is not shown */
    char communication[PROFI_PATTERNS_BYTES];  /* the option of that name */
} profi_run_state;

static inline uint64_t profi_run_state_lost(const profi_run_state *state)
{
    uint64_t total = 0;
    for (int cause = 0; cause < PROFI_LOSS_CAUSES; cause++)
        total += state->lost[cause];
    return total;
}

/* The time that reports count from. */
static inline uint64_t profi_run_state_zero_ns(const profi_run_state *state)
{
    return state->start_ns - state->lead_ns;
}

/* Whether work may have gone unrecorded between these times, so that a gap need not be idle. */
static inline bool profi_run_state_skips(const profi_run_state *state, uint64_t from_ns,
                                         uint64_t to_ns)
{
    return from_ns < state->skipped.end_ns && to_ns > state->skipped.start_ns;
}
