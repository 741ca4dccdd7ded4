#include "core/periods.h"

#include <string.h>

#define FEW 16
#define MOST_SPREAD 256
#define SHELVES 512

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
        if (periods[i - 1].start_ns <= periods[i].start_ns)
            continue;
        profi_period period = periods[i];
        for (at = i; at && period.start_ns < periods[at - 1].start_ns; at--)
            periods[at] = periods[at - 1];
        periods[at] = period;
    }
}

/* Several streams give periods that overtake each other at random, so that the processor cannot
 * guess comparisons. This first puts each on a shelf by its start, which takes none. Returns false,
 * and does nothing, if the starts are too clustered for that. */
static PROFI_NOINLINE bool sort_by_spreading(profi_period *periods, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && periods[sorted - 1].start_ns <= periods[sorted].start_ns)
        sorted++;
    if (sorted == count)
        return true;
    uint64_t least = periods[0].start_ns, most = periods[sorted - 1].start_ns;
    for (size_t i = sorted; i < count; i++) {
        least = PROFI_MIN(least, periods[i].start_ns);
        most = PROFI_MAX(most, periods[i].start_ns);
    }
    int shift = PROFI_MAX(__builtin_clzll(SHELVES - 1) - __builtin_clzll(most - least), 0);
    uint16_t places[SHELVES] = {0}, fullest = 0;
    for (size_t i = 0; i < count; i++)
        places[(periods[i].start_ns - least) >> shift]++;
    for (size_t i = 0; i < SHELVES; i++)
        fullest = PROFI_MAX(fullest, places[i]);
    if (fullest > 2 * FEW)
        return false;
    for (size_t i = 1; i <= (most - least) >> shift; i++)
        places[i] += places[i - 1];
    profi_period copy[MOST_SPREAD];
    memcpy(copy, periods, count * sizeof *periods);
    for (size_t i = count; i--;)
        periods[--places[(copy[i].start_ns - least) >> shift]] = copy[i];
    sort_by_insertion(periods, count);
    return true;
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
    if (count <= MOST_SPREAD && sort_by_spreading(periods, count))
        return;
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
