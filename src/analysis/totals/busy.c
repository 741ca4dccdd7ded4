#include "analysis/totals/busy.h"

#include "core/varint.h"

#include <string.h>

#define MOST_STRETCH_BYTES (2 * (size_t)PROFI_MAX_VARINT_BYTES)

static void clip_to_horizon(profi_busy *busy)
{
    for (size_t i = 0; i < busy->waiting_count; i++) {
        profi_period *period = &busy->waiting[i];
        if (!busy->first_ns || period->start_ns < busy->first_ns)
            busy->first_ns = period->start_ns;
        busy->last_ns = PROFI_MAX(busy->last_ns, period->end_ns);
        if (period->start_ns < busy->horizon_ns) {
            busy->late++;
            *period = (profi_period){busy->horizon_ns, PROFI_MAX(period->end_ns, busy->horizon_ns)};
        }
    }
}

static uint64_t length_of(profi_period period)
{
    return period.end_ns - period.start_ns;
}

static uint64_t next_number(const uint8_t **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & (PROFI_VARINT_MORE - 1)) << shift;
        if (byte < PROFI_VARINT_MORE)
            return number;
    }
}

static profi_period next_stretch(const uint8_t **at, uint64_t previous_end_ns)
{
    uint64_t start_ns = previous_end_ns + next_number(at);
    return (profi_period){start_ns, start_ns + next_number(at)};
}

/* Takes the last number off. Its bytes can still be read, until they are written over. */
static uint64_t pop_number(profi_vector *packed)
{
    const uint8_t *bytes = packed->items;
    uint64_t number = bytes[--packed->count];
    while (packed->count && bytes[packed->count - 1] >= PROFI_VARINT_MORE)
        number = number << 7 | (bytes[--packed->count] & (PROFI_VARINT_MORE - 1));
    return number;
}

/* Takes the stretches that end at `from_ns` or later off the end, and returns how many. */
static size_t take_newest(profi_busy *busy, uint64_t from_ns, profi_period *taken)
{
    size_t count = 0;
    for (; busy->stretch_count && busy->packed_end_ns >= from_ns; busy->stretch_count--, count++) {
        uint64_t length_ns = pop_number(&busy->packed);
        busy->busy_ns -= length_ns;
        busy->packed_end_ns -= length_ns + pop_number(&busy->packed);
    }
    const uint8_t *at = (const uint8_t *)busy->packed.items + busy->packed.count;
    for (size_t i = 0; i < count; i++)
        taken[i] = next_stretch(&at, i ? taken[i - 1].end_ns : busy->packed_end_ns);
    return count;
}

/* Replaces the stretches that the waiting periods may touch with the union of both. */
static void unite(profi_busy *busy)
{
    profi_period *merged = busy->scratch.items, *taken = merged + busy->waiting_count;
    size_t taken_count = take_newest(busy, busy->waiting[0].start_ns, taken);
    profi_periods_merge(busy->waiting, busy->waiting_count, taken, taken_count, merged);

    uint8_t *bytes = busy->packed.items, *at = bytes + busy->packed.count;
    for (size_t i = 0, total = taken_count + busy->waiting_count; i < total;) {
        profi_period stretch = merged[i++];
        for (; i < total && merged[i].start_ns <= stretch.end_ns; i++)
            stretch.end_ns = PROFI_MAX(stretch.end_ns, merged[i].end_ns);
        at = profi_varint_write(profi_varint_write(at, stretch.start_ns - busy->packed_end_ns),
                                length_of(stretch));
        busy->packed_end_ns = stretch.end_ns;
        busy->busy_ns += length_of(stretch);
        busy->stretch_count++;
    }
    busy->packed.count = (size_t)(at - bytes);
}

/* A gap from time 0 is the one before the first operation, and does not count. */
static void add_gap(profi_gaps *gaps, profi_period gap)
{
    size_t at = PROFI_BUSY_GAPS;
    for (; gap.start_ns && at && length_of(gaps->longest[at - 1]) < length_of(gap); at--)
        if (at < PROFI_BUSY_GAPS)
            gaps->longest[at] = gaps->longest[at - 1];
    if (at < PROFI_BUSY_GAPS)
        gaps->longest[at] = gap;
}

profi_gaps profi_busy_gaps(const profi_busy *busy)
{
    profi_gaps gaps = busy->gaps;
    const uint8_t *at = busy->packed.items;
    for (uint64_t i = 0, end_ns = busy->horizon_ns; i < busy->stretch_count; i++) {
        profi_period stretch = next_stretch(&at, end_ns);
        add_gap(&gaps, (profi_period){end_ns, stretch.start_ns});
        end_ns = stretch.end_ns;
    }
    return gaps;
}

void profi_busy_forget(profi_busy *busy, size_t count)
{
    if (!count)
        return;
    uint8_t *bytes = busy->packed.items;
    const uint8_t *at = bytes;
    for (busy->stretch_count -= count; count--;) {
        profi_period stretch = next_stretch(&at, busy->horizon_ns);
        add_gap(&busy->gaps, (profi_period){busy->horizon_ns, stretch.start_ns});
        if (busy->forgotten)
            busy->forgotten(busy->context, stretch);
        busy->horizon_ns = stretch.end_ns;
    }
    busy->packed.count -= (size_t)(at - bytes);
    memmove(bytes, at, busy->packed.count);
}

void profi_busy_settle(profi_busy *busy)
{
    if (!busy->waiting_count)
        return;
    /* Only a very late period makes use of most of the scratch; until then, it takes no memory. */
    size_t most = busy->stretch_count + busy->waiting_count;
    size_t most_bytes = busy->packed.count + busy->waiting_count * MOST_STRETCH_BYTES;
    if (profi_vector_reserve(&busy->packed, 1, most_bytes) &&
        profi_vector_reserve(&busy->scratch, sizeof(profi_period), most)) {
        clip_to_horizon(busy);
        profi_periods_sort(busy->waiting, busy->waiting_count, busy->scratch.items);
        unite(busy);
        if (busy->stretch_count >= PROFI_BUSY_STRETCHES_KEPT + PROFI_BUSY_STRETCHES_SPARE)
            profi_busy_forget(busy, busy->stretch_count - PROFI_BUSY_STRETCHES_KEPT);
    } else {
        busy->late += busy->waiting_count;
    }
    busy->waiting_count = 0;
}

void profi_busy_free(profi_busy *busy)
{
    profi_vector_free(&busy->packed);
    profi_vector_free(&busy->scratch);
}
