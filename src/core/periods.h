/* Sorting stretches of time. */
#pragma once

#include "core/containers.h"

typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
} profi_period;

static inline uint64_t profi_period_ns(profi_period period)
{
    return period.end_ns - period.start_ns;
}

/* These functions order periods by their starts, and keep the order of those that start together.
 * In a merge, `b` may be the tail of `out`. */
void profi_periods_merge(const profi_period *a, size_t a_count, const profi_period *b,
                         size_t b_count, profi_period *out);
void profi_periods_sort(profi_period *periods, size_t count, profi_period *scratch);

/* Sorts a vector whose first `sorted` periods are in order already. False without memory. */
bool profi_periods_sort_rest(profi_vector *periods, size_t sorted, profi_vector *scratch);
