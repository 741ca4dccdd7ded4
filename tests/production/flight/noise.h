#ifndef TEST_NOISE_H
#define TEST_NOISE_H

#include "random.h"

#include <gpuprof.h>

/* Gives the open region so many random values, which take some 9 bytes each in a trace. */
static inline void record_noise(int values, uint64_t *random)
{
    for (int i = 0; i < values; i++) {
        char name[24];
        snprintf(name, sizeof name, "noise%d", i);
        prof_record_uint(name, random_next(random) >> 1);
    }
}

#endif
