#include "core/spans.h"

#include <string.h>

void profi_spans_merge(const profi_span *a, size_t a_count, const profi_span *b, size_t b_count,
                       profi_span *out)
{
    const profi_span *a_end = a + a_count, *b_end = b + b_count;
    while (a != a_end && b != b_end) {
        bool from_b = b->start_ns < a->start_ns;
        *out++ = *(from_b ? b : a);
        b += from_b;
        a += !from_b;
    }
    memcpy(out, a, (size_t)(a_end - a) * sizeof *a);
    memmove(out + (a_end - a), b, (size_t)(b_end - b) * sizeof *b);
}

/* Not qsort: this is linear on records that come in order, as most do, and calls nothing. */
void profi_spans_sort(profi_span *spans, size_t count, profi_span *scratch)
{
    size_t ordered = 1;
    while (ordered < count && spans[ordered - 1].start_ns <= spans[ordered].start_ns)
        ordered++;
    if (ordered >= count)
        return;
    size_t half = count / 2;
    profi_spans_sort(spans, half, scratch);
    profi_spans_sort(spans + half, count - half, scratch);
    memcpy(scratch, spans, half * sizeof *spans);
    profi_spans_merge(scratch, half, spans + half, count - half, spans);
}
