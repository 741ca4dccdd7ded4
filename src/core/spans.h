#ifndef PROFI_SPANS_H
#define PROFI_SPANS_H

#include "core/base.h"

typedef struct {
    uint64_t start_ns;
    uint64_t end_ns;
} profi_span;

/* Both order by start alone, and are stable. `b` may lie at the end of `out`. */
void profi_spans_merge(const profi_span *a, size_t a_count, const profi_span *b, size_t b_count,
                       profi_span *out);
void profi_spans_sort(profi_span *spans, size_t count, profi_span *scratch);

#endif
