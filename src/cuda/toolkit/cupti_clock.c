/* CUPTI's times are on the wall clock, except on WSL, where newer versions use the raw one. */
#include "cuda/toolkit/toolkit.h"

#include <time.h>

static atomic_bool uses_raw_clock;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PROFI_SECOND + (uint64_t)now.tv_nsec;
}

void profi_cupti_find_clock(void)
{
    uint64_t before = read_clock(CLOCK_MONOTONIC_RAW), now;
    if (profi_cupti.cuptiGetTimestamp(&now) == CUPTI_SUCCESS)
        atomic_store(&uses_raw_clock, now >= before && now <= read_clock(CLOCK_MONOTONIC_RAW));
}

uint64_t profi_cupti_to_wall_ns(void)
{
    while (atomic_load(&uses_raw_clock)) {
        uint64_t before = read_clock(CLOCK_MONOTONIC_RAW), wall = read_clock(CLOCK_REALTIME);
        uint64_t spread = read_clock(CLOCK_MONOTONIC_RAW) - before;
        if (spread < 20 * PROFI_US) /* or else the thread was preempted */
            return wall - before - spread / 2;
    }
    return 0;
}
