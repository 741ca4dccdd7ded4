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

static void sort_by_insertion(profi_period *periods, size_t count)
{
    for (size_t i = 1, at; i < count; i++) {
        profi_period period = periods[i];
        for (at = i; at && period.start_ns < periods[at - 1].start_ns; at--)
            periods[at] = periods[at - 1];
        periods[at] = period;
    }
}

/* Of two sorted parts that meet at `half`, the first period that the second part overtakes. */
static size_t first_overtaken(const profi_period *periods, size_t half)
{
    size_t from = half;
    while (from && periods[half].start_ns < periods[from - 1].start_ns)
        from--;
    return from;
}

/* Merges two sorted parts. Only the periods where they overlap need to move. */
static void join(profi_period *periods, size_t from, size_t half, size_t count,
                 profi_period *scratch)
{
    size_t to = half;
    while (to < count && periods[to].start_ns < periods[half - 1].start_ns)
        to++;
    memcpy(scratch, periods + from, (half - from) * sizeof *periods);
    profi_periods_merge(scratch, half - from, periods + half, to - half, periods + from);
}

/* Unlike qsort(), this takes linear time on periods that are nearly in order, as most are. */
void profi_periods_sort(profi_period *periods, size_t count, profi_period *scratch)
{
    if (count <= FEW) {
        sort_by_insertion(periods, count);
        return;
    }
    size_t half = count / 2;
    profi_periods_sort(periods, half, scratch);
    profi_periods_sort(periods + half, count - half, scratch);
    join(periods, first_overtaken(periods, half), half, count, scratch);
}

bool profi_periods_sort_rest(profi_vector *periods, size_t sorted, profi_vector *scratch)
{
    if (sorted == periods->count)
        return true;
    profi_period *all = periods->items;
    size_t rest = periods->count - sorted;
    if (!profi_vector_reserve(scratch, sizeof *all, rest / 2 + 1))
        return false;
    profi_periods_sort(all + sorted, rest, scratch->items);
    size_t from = first_overtaken(all, sorted);
    if (from == sorted)
        return true;
    if (!profi_vector_reserve(scratch, sizeof *all, sorted - from))
        return false;
    join(all, from, sorted, periods->count, scratch->items);
    return true;
}
