#include "analysis/busy.h"

#include <string.h>

static void clip_to_horizon(profi_busy *busy)
{
    for (size_t i = 0; i < busy->waiting_count; i++) {
        profi_span *span = &busy->waiting[i];
        if (!busy->first_ns || span->start_ns < busy->first_ns)
            busy->first_ns = span->start_ns;
        busy->last_ns = PROFI_MAX(busy->last_ns, span->end_ns);
        if (span->start_ns < busy->horizon_ns) {
            busy->late++;
            *span = (profi_span){busy->horizon_ns, PROFI_MAX(span->end_ns, busy->horizon_ns)};
        }
    }
}

/* Takes the stretches that the waiting spans may touch off the end, and puts back the union. */
static void unite(profi_busy *busy)
{
    profi_span *stretches = busy->stretches.items, *merged = busy->scratch.items;
    size_t count = busy->stretches.count;
    for (; count && stretches[count - 1].end_ns >= busy->waiting[0].start_ns; count--)
        busy->busy_ns -= stretches[count - 1].end_ns - stretches[count - 1].start_ns;
    size_t taken = busy->stretches.count - count;
    profi_spans_merge(stretches + count, taken, busy->waiting, busy->waiting_count, merged);

    for (size_t i = 0, total = taken + busy->waiting_count; i < total;) {
        profi_span stretch = merged[i++];
        for (; i < total && merged[i].start_ns <= stretch.end_ns; i++)
            stretch.end_ns = PROFI_MAX(stretch.end_ns, merged[i].end_ns);
        busy->busy_ns += stretch.end_ns - stretch.start_ns;
        stretches[count++] = stretch;
    }
    busy->stretches.count = count;
}

static uint64_t length_of(profi_span span)
{
    return span.end_ns - span.start_ns;
}

/* Adds the gap before each of the oldest `count` stretches. */
static void add_gaps(const profi_busy *busy, size_t count, profi_gaps *gaps)
{
    const profi_span *stretches = busy->stretches.items;
    for (size_t i = !busy->horizon_ns; i < count; i++) {
        profi_span gap = {i ? stretches[i - 1].end_ns : busy->horizon_ns, stretches[i].start_ns};
        size_t at = PROFI_BUSY_GAPS;
        for (; at && length_of(gaps->longest[at - 1]) < length_of(gap); at--)
            if (at < PROFI_BUSY_GAPS)
                gaps->longest[at] = gaps->longest[at - 1];
        if (at < PROFI_BUSY_GAPS)
            gaps->longest[at] = gap;
    }
}

profi_gaps profi_busy_gaps(const profi_busy *busy)
{
    profi_gaps gaps = busy->gaps;
    add_gaps(busy, busy->stretches.count, &gaps);
    return gaps;
}

static void forget_oldest(profi_busy *busy)
{
    if (busy->stretches.count + PROFI_BUSY_BATCH <= 2 * PROFI_BUSY_STRETCHES_KEPT)
        return;
    profi_span *stretches = busy->stretches.items;
    size_t forgotten = busy->stretches.count - PROFI_BUSY_STRETCHES_KEPT;
    add_gaps(busy, forgotten, &busy->gaps);
    for (size_t i = 0; busy->forgotten && i < forgotten; i++)
        busy->forgotten(busy->context, stretches[i]);
    busy->horizon_ns = stretches[forgotten - 1].end_ns;
    busy->stretches.count = PROFI_BUSY_STRETCHES_KEPT;
    memmove(stretches, stretches + forgotten, PROFI_BUSY_STRETCHES_KEPT * sizeof *stretches);
}

void profi_busy_settle(profi_busy *busy)
{
    if (!busy->waiting_count)
        return;
    size_t most = busy->stretches.count + busy->waiting_count;
    if (profi_vector_reserve(&busy->stretches, sizeof(profi_span), most) &&
        profi_vector_reserve(&busy->scratch, sizeof(profi_span), most)) {
        clip_to_horizon(busy);
        profi_spans_sort(busy->waiting, busy->waiting_count, busy->scratch.items);
        unite(busy);
        forget_oldest(busy);
    } else {
        busy->late += busy->waiting_count;
    }
    busy->waiting_count = 0;
}

void profi_busy_free(profi_busy *busy)
{
    profi_vector_free(&busy->stretches);
    profi_vector_free(&busy->scratch);
}
