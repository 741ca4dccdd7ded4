#include "core/clock.h"

#include "core/files.h"

#include <time.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#define KERNELS_CLOCK "/sys/devices/system/clocksource/clocksource0/current_clocksource"

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PROFI_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t profi_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t profi_wall_offset_ns(void)
{
    for (;;) {
        uint64_t before = profi_monotonic_ns();
        uint64_t wall = read_clock(CLOCK_REALTIME);
        uint64_t spread = profi_monotonic_ns() - before;
        /* A long spread means that the thread was preempted, which would look like a step. */
        if (spread < 200 * PROFI_US)
            return (int64_t)(wall - before - spread / 2);
    }
}

bool profi_tsc_is_invariant(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    /* The kernel gives the counter up where it differs between sockets, or jumps when a virtual
     * machine is moved. The processor's own flag does not tell that. */
    return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1U << 8) &&
           profi_file_begins_with(KERNELS_CLOCK, "tsc\n");
#else
    return false;
#endif
}
