/* A subscriber that keeps the ticks, for a test to take in order. */
#ifndef TEST_TICKS_H
#define TEST_TICKS_H

#include <gpuprof.h>

/* Subscribes for this run, and drops the ticks of any earlier one. */
void ticks_listen(void);

/* Waits for the next tick that has this counter. It is freed when the test ends. */
const prof_sample *next_tick_with(const char *counter);

#endif
