/* Controls for the stand-in for a libcupti that has hardware counters. Its GPU is the H100 of
 * tests/recordings: a range in which a kernel was launched reads as "copy" in range.tsv, any other
 * as "empty", and PM sampling gives the samples of pm.tsv once. */
#ifndef FAKE_PROFILING_H
#define FAKE_PROFILING_H

#include <stdbool.h>
#include <stdint.h>

void fake_profiling_support(bool supported);
bool fake_profiling_holds_hardware(void);
uint64_t fake_profiling_passes(void); /* begun so far */

#endif
