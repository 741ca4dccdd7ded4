#ifndef PROFI_CLOCK_H
#define PROFI_CLOCK_H

#include "core/base.h"

/* Where recorded times come from. Tests link their own source in place of this one. */

uint64_t profi_monotonic_ns(void);

/* The wall clock, on which CUPTI reports, less the monotonic one. Changes only in steps. */
int64_t profi_wall_offset_ns(void);

bool profi_tsc_is_invariant(void);

/* Ticks, which are cheap to read, and their conversion to CLOCK_MONOTONIC. */

#define PROFI_RATE_BITS 48

extern PROFI_HIDDEN bool profi_ticks_are_tsc;

/* Only if profi_ticks_are_tsc. */
PROFI_INLINE uint64_t profi_tsc(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Valid once any profi_clock has been initialised. */
PROFI_INLINE uint64_t profi_ticks(void)
{
    return PROFI_LIKELY(profi_ticks_are_tsc) ? profi_tsc() : profi_monotonic_ns();
}

typedef struct {
    uint64_t ticks;
    uint64_t ns;
} profi_clock_reading;

typedef struct {
    profi_clock_reading base, next_base, latest;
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

/* Moves a span from the wall clock to the monotonic one. False if a step lies inside it. */
bool profi_clock_from_wall(const profi_clock *clock, uint64_t launch_ns, uint64_t *start_ns,
                           uint64_t *end_ns);

#endif
