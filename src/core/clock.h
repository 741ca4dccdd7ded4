/* The clocks. Recording threads read ticks, which are cheap, and the collector converts them to
 * CLOCK_MONOTONIC. */
#pragma once

#include "core/base.h"

/* These three are in clock_source.c, so that tests can link a clock of their own instead. */

uint64_t profi_monotonic_ns(void);

/* The wall clock minus the monotonic one. It changes only when the wall clock is set. CUPTI reports
 * its times on the wall clock. */
int64_t profi_wall_offset_ns(void);

bool profi_tsc_is_invariant(void);

#define PROFI_RATE_BITS 48

extern PROFI_HIDDEN bool profi_ticks_are_tsc;

/* Reads the processor's time-stamp counter. Call it only if profi_ticks_are_tsc is set. */
PROFI_INLINE uint64_t profi_tsc(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Call this only after some profi_clock has been initialised, which chooses what a tick is. */
PROFI_INLINE uint64_t profi_ticks(void)
{
    return PROFI_LIKELY(profi_ticks_are_tsc) ? profi_tsc() : profi_monotonic_ns();
}

/* One moment, on both scales. */
typedef struct {
    uint64_t ticks;
    uint64_t ns;
} profi_clock_pair;

typedef struct {
    /* The rate is measured from `base` to `latest`. Now and then, `next_base` replaces `base`. */
    profi_clock_pair base, next_base, latest;
    int64_t ns_per_tick; /* in units of 2^-PROFI_RATE_BITS */

    int64_t wall_offset;
    /* The last step of the wall clock lay between these two times; 0 if it never stepped. */
    uint64_t step_after_ns, step_before_ns;
    int64_t wall_offset_before_step;
} profi_clock;

void profi_clock_init(profi_clock *clock);

/* Refines the rate, and notices steps of the wall clock. */
void profi_clock_update(profi_clock *clock);

static inline uint64_t profi_clock_ns(const profi_clock *clock, uint64_t ticks)
{
    __int128_t since = (__int128_t)(int64_t)(ticks - clock->latest.ticks) * clock->ns_per_tick;
    return clock->latest.ns + (uint64_t)(since >> PROFI_RATE_BITS);
}

/* Converts a start and an end from the wall clock to the monotonic one. Returns false if the wall
 * clock stepped between them. */
bool profi_clock_from_wall(const profi_clock *clock, uint64_t launch_ns, uint64_t *start_ns,
                           uint64_t *end_ns);
