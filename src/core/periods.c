#include "core/periods.h"

#include <string.h>

#define FEW 16

void profi_periods_merge(const profi_period *a, size_t a_count, const profi_period *b,
                         size_t b_count, profi_period *out)
{
    const profi_period *a_end = a + a_count, *b_end = b + b_count;
    while (a != a_end && b != b_end) {
        bool from_b = b->start_ns < a->start_ns;
        *out++ = *(from_b ? b : a);
        b += from_b;
        a += !from_b;
    }
    memcpy(out, a, (size_t)(a_end - a) * sizeof *a);
    memmove(out + (a_end - a), b, (size_t)(b_end - b) * sizeof *b);
}

static void sort_by_insertion(profi_period *spans, size_t count)
{
    for (size_t i = 1, at; i < count; i++) {
        profi_period span = spans[i];
        for (at = i; at && span.start_ns < spans[at - 1].start_ns; at--)
            spans[at] = spans[at - 1];
        spans[at] = span;
    }
}

/* Not qsort: this is linear on records that come nearly in order, as most do. */
void profi_periods_sort(profi_period *spans, size_t count, profi_period *scratch)
{
    if (count <= FEW) {
        sort_by_insertion(spans, count);
        return;
    }
    size_t half = count / 2, from = half, to = half;
    profi_periods_sort(spans, half, scratch);
    profi_periods_sort(spans + half, count - half, scratch);
    /* Only where the halves overlap does anything move. */
    while (from && spans[half].start_ns < spans[from - 1].start_ns)
        from--;
    while (to < count && spans[to].start_ns < spans[half - 1].start_ns)
        to++;
    memcpy(scratch, spans + from, (half - from) * sizeof *spans);
    profi_periods_merge(scratch, half - from, spans + half, to - half, spans + from);
}
