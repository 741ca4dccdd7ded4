#include "test_clock.h"

#include "core/clock.h"

static _Atomic uint64_t now_ns = TEST_CLOCK_START_NS;
static _Thread_local uint64_t lead_ns;
/* In the past, since the fakes stamp work by the real clock, and none may precede this start. */
static _Atomic int64_t wall_offset_ns = INT64_C(1700000000000000000);

void test_clock_set(uint64_t monotonic_ns)
{
    now_ns = monotonic_ns;
}

void test_clock_advance(uint64_t ns)
{
    now_ns += ns;
}

uint64_t test_clock_now(void)
{
    return now_ns;
}

uint64_t test_clock_wall(uint64_t monotonic_ns)
{
    return monotonic_ns + (uint64_t)wall_offset_ns;
}

void test_clock_step_wall(int64_t ns)
{
    wall_offset_ns += ns;
}

void test_clock_lead(uint64_t ns)
{
    lead_ns = ns;
}

uint64_t profi_monotonic_ns(void)
{
    return now_ns + lead_ns;
}

int64_t profi_wall_offset_ns(void)
{
    return wall_offset_ns;
}

bool profi_tsc_is_invariant(void)
{
    return false;
}
