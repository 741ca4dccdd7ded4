/* A clock that moves only when told to. Linking it before the static library replaces the real one.
 */
#ifndef TEST_CLOCK_H
#define TEST_CLOCK_H

#include <stdint.h>

#define TEST_CLOCK_START_NS UINT64_C(1000000000)

void test_clock_set(uint64_t monotonic_ns);
void test_clock_advance(uint64_t ns);
uint64_t test_clock_now(void);

/* Puts the calling thread alone this far ahead. */
void test_clock_lead(uint64_t ns);

/* What the wall clock shows at that monotonic time. */
uint64_t test_clock_wall(uint64_t monotonic_ns);
void test_clock_step_wall(int64_t ns);

#endif
