#include "core/clock.h"

#include <pthread.h>
#include <stdlib.h>

#define RATE_WINDOW_NS (4 * PROFI_SECOND)
#define SMALLEST_STEP_NS ((int64_t)PROFI_MS)

bool profi_ticks_are_tsc;

static void choose_ticks(void)
{
    profi_ticks_are_tsc = profi_tsc_is_invariant();
}

static profi_clock_pair read_both(void)
{
    profi_clock_pair best = {0};
    if (!profi_ticks_are_tsc) {
        best.ticks = best.ns = profi_monotonic_ns();
        return best;
    }
    /* Try twice and keep the quicker try, in case one is interrupted. */
    uint64_t best_spread = UINT64_MAX;
    for (int attempt = 0; attempt < 2; attempt++) {
        uint64_t before = profi_tsc();
        uint64_t ns = profi_monotonic_ns();
        uint64_t spread = profi_tsc() - before;
        if (spread < best_spread) {
            best = (profi_clock_pair){before + spread / 2, ns};
            best_spread = spread;
        }
    }
    return best;
}

void profi_clock_init(profi_clock *clock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_ticks);
    profi_clock_pair now = read_both();
    *clock = (profi_clock){now, now, now, .ns_per_tick = INT64_C(1) << PROFI_RATE_BITS,
                           .wall_offset = profi_wall_offset_ns()};
}

void profi_clock_update(profi_clock *clock)
{
    int64_t offset = profi_wall_offset_ns();
    profi_clock_pair now = read_both();
    bool stepped = llabs(offset - clock->wall_offset) >= SMALLEST_STEP_NS;
    if (stepped) {
        clock->step_after_ns = clock->latest.ns;
        clock->step_before_ns = now.ns;
        clock->wall_offset_before_step = clock->wall_offset;
        clock->wall_offset = offset;
    }

    if ((stepped && clock->base.ns != clock->latest.ns) || now.ticks < clock->latest.ticks) {
        /* The machine may have slept, which spoils the rate across this gap. */
        clock->base = clock->next_base = now;
    } else if (now.ticks > clock->base.ticks && now.ns > clock->base.ns) {
        /* The clock needs no time to calibrate: the rate is measured over a period at least as long
         * as any that it has to convert. */
        clock->ns_per_tick = (int64_t)(((__uint128_t)(now.ns - clock->base.ns) << PROFI_RATE_BITS) /
                                       (now.ticks - clock->base.ticks));
    }
    if (now.ns - clock->next_base.ns > RATE_WINDOW_NS) {
        clock->base = clock->next_base;
        clock->next_base = now;
    }
    clock->latest = now;
}

/* The comparison is signed, since the wrong offset can put a time before the machine started. */
static bool lies_within(uint64_t start, uint64_t end, uint64_t earliest, uint64_t latest)
{
    return (int64_t)start >= (int64_t)earliest && (int64_t)end <= (int64_t)latest;
}

bool profi_clock_from_wall(const profi_clock *clock, uint64_t launch_ns, uint64_t *start_ns,
                           uint64_t *end_ns)
{
    uint64_t offset = (uint64_t)clock->wall_offset;
    if (PROFI_UNLIKELY(clock->step_before_ns)) {
        uint64_t old = (uint64_t)clock->wall_offset_before_step;
        bool after = launch_ns >= clock->step_before_ns ||
                     lies_within(*start_ns - offset, *end_ns - offset, clock->step_after_ns,
                                 clock->latest.ns);
        bool before = lies_within(*start_ns - old, *end_ns - old, launch_ns - SMALLEST_STEP_NS,
                                  clock->step_before_ns);
        if (!after && !before)
            return false;
        offset = after ? offset : old;
    }
    *start_ns -= offset;
    *end_ns -= offset;
    return true;
}
