/* Seeded random numbers. GPUPROF_TEST_SEED chooses another seed. */
#ifndef TEST_RANDOM_H
#define TEST_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

static inline uint64_t random_seed(uint64_t round)
{
    const char *text = getenv("GPUPROF_TEST_SEED");
    return (text ? strtoull(text, NULL, 10) : 1) * 1000003 + round;
}

static inline uint64_t random_next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    uint64_t mixed = (*state ^ *state >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed ^ mixed >> 29;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    return random_next(state) % limit;
}

#endif
