/* Sorting stretches of time. */
#pragma once

#include "core/base.h"

typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
} profi_period;

/* Both functions order periods by their starts, and keep the order of those that start together. In
 * a merge, `b` may be the tail of `out`. */
void profi_periods_merge(const profi_period *a, size_t a_count, const profi_period *b,
                         size_t b_count, profi_period *out);
void profi_periods_sort(profi_period *periods, size_t count, profi_period *scratch);
