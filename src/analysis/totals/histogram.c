#include "analysis/totals/histogram.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The first list on the heap is paid for with the row that holds the histogram. */
#define FIRST_CAPACITY_BITS 2
#define COUNT_MASK ((UINT64_C(1) << PROFI_BUCKET_COUNT_BITS) - 1)
/* A list with this many keys, or with this many values of one key, is worth a window. */
#define WORTH_A_WINDOW 8
/* A window grows to the first width for any value, and to the second for a common one. */
#define USUAL_OCTAVES 16
#define MOST_OCTAVES 64
#define KEYS_SKIPPED 16 /* at a time, by a walk through the window */

static bool charge(profi_budget *budget, uint64_t bytes)
{
    return !budget || profi_budget_charge(budget, PROFI_FOR_GROWTH, bytes);
}

static void refund(profi_budget *budget, uint64_t bytes)
{
    if (budget)
        profi_budget_refund(budget, PROFI_FOR_GROWTH, bytes);
}

/* ---- The list ---- */

static uint64_t *list_of(const profi_histogram *histogram)
{
    return histogram->capacity_bits ? histogram->list : (uint64_t *)histogram->few;
}

static uint32_t key_of(uint64_t item)
{
    return (uint32_t)(item >> PROFI_BUCKET_COUNT_BITS);
}

static uint64_t charged_bytes(unsigned capacity_bits)
{
    return capacity_bits
               ? (sizeof(uint64_t) << capacity_bits) - (sizeof(uint64_t) << FIRST_CAPACITY_BITS)
               : 0;
}

static bool grow_list(profi_histogram *histogram, profi_budget *budget)
{
    unsigned old_bits = histogram->capacity_bits,
             bits = old_bits ? old_bits + 1 : FIRST_CAPACITY_BITS;
    uint64_t cost = old_bits ? sizeof(uint64_t) << old_bits : 0;
    if (!charge(budget, cost))
        return false;
    uint64_t *list = realloc(old_bits ? histogram->list : NULL, sizeof *list << bits);
    if (!list) {
        refund(budget, cost);
        return false;
    }
    if (!old_bits) {
        memcpy(list, histogram->few, sizeof histogram->few);
        histogram->window = NULL;
    }
    histogram->list = list;
    histogram->capacity_bits = bits & 0x3f;
    return true;
}

static bool is_list_full(const profi_histogram *histogram)
{
    return histogram->size == (histogram->capacity_bits ? 1U << histogram->capacity_bits
                                                        : PROFI_COUNT(histogram->few));
}

/* The first item whose key is not less. Written so as to compile without branches. */
static uint32_t lower_bound(const profi_histogram *histogram, uint32_t key)
{
    if (!histogram->size)
        return 0;
    const uint64_t *list = list_of(histogram), wanted = (uint64_t)key << PROFI_BUCKET_COUNT_BITS;
    uint32_t low = 0;
    for (uint32_t left = histogram->size; left > 1; left -= left / 2)
        low += list[low + left / 2] < wanted ? left / 2 : 0;
    return low + (list[low] < wanted);
}

/* Returns the key's new count in the list, or 0 without room. */
static uint64_t add_to_list(profi_histogram *histogram, uint32_t key, uint64_t count,
                            profi_budget *budget)
{
    uint32_t at = lower_bound(histogram, key);
    uint64_t *list = list_of(histogram);
    if (at == histogram->size || key_of(list[at]) != key) {
        if (is_list_full(histogram) && !grow_list(histogram, budget))
            return 0;
        list = list_of(histogram);
        memmove(list + at + 1, list + at, (histogram->size++ - at) * sizeof *list);
        list[at] = (uint64_t)key << PROFI_BUCKET_COUNT_BITS;
    }
    return (list[at] += count) & COUNT_MASK;
}

/* ---- The window ---- */

static uint32_t first_key(const profi_histogram *histogram)
{
    return histogram->first_octave * (uint32_t)PROFI_KEYS_IN_OCTAVE;
}

static bool is_in_window(const profi_histogram *histogram, uint32_t key)
{
    return profi_histogram_window_index(histogram, key) < histogram->window_size;
}

/* Makes the window cover the keys from `low` to `high` too. False if they lie too far off, or there
 * is no room. */
static bool widen_window(profi_histogram *histogram, uint32_t low, uint32_t high,
                         uint32_t most_octaves, profi_budget *budget)
{
    uint32_t old_size = histogram->window_size, old_first = old_size ? first_key(histogram) : low;
    uint32_t first = PROFI_MIN(low, old_first) / PROFI_KEYS_IN_OCTAVE * PROFI_KEYS_IN_OCTAVE;
    uint32_t size =
        PROFI_MAX((high | (PROFI_KEYS_IN_OCTAVE - 1)) + 1, old_first + old_size) - first;
    if (size > most_octaves * PROFI_KEYS_IN_OCTAVE || !charge(budget, size - old_size))
        return false;
    uint8_t *window = calloc(size, 1);
    if (!window) {
        refund(budget, size - old_size);
        return false;
    }
    if (old_size)
        memcpy(window + (old_first - first), histogram->window, old_size);
    free(histogram->window);
    histogram->window = window;
    histogram->first_octave = (uint16_t)(first / PROFI_KEYS_IN_OCTAVE);
    histogram->window_size = (uint16_t)size;
    return true;
}

/* The window takes over what it can of the list, which is then quick to search and to walk. */
static void open_window(profi_histogram *histogram, uint32_t key, profi_budget *budget)
{
    if (!histogram->capacity_bits && !grow_list(histogram, budget))
        return;
    uint64_t *list = histogram->list;
    if (!widen_window(histogram, key_of(list[0]), key_of(list[histogram->size - 1]), USUAL_OCTAVES,
                      budget) &&
        !widen_window(histogram, key, key, USUAL_OCTAVES, budget))
        return;
    uint32_t count = histogram->size;
    histogram->size = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = profi_histogram_window_index(histogram, key_of(list[i]));
        if (at < histogram->window_size && (list[i] & COUNT_MASK) <= UINT8_MAX)
            histogram->window[at] = (uint8_t)list[i];
        else
            list[histogram->size++] = list[i];
    }
}

/* ---- Adding ---- */

static void note_lost_value(profi_histogram *histogram, profi_budget *budget)
{
    if (!histogram->incomplete && budget && budget->losses)
        atomic_fetch_add(budget->losses, 1);
    histogram->loss_is_uncounted |= !histogram->incomplete && !budget;
    histogram->incomplete = true;
}

void profi_histogram_add_many(profi_histogram *histogram, uint32_t key, uint64_t count,
                              profi_budget *budget)
{
    if (is_in_window(histogram, key) ||
        (histogram->window_size && widen_window(histogram, key, key, USUAL_OCTAVES, budget))) {
        uint8_t *small = &histogram->window[profi_histogram_window_index(histogram, key)];
        count += *small;
        *small = count <= UINT8_MAX ? (uint8_t)count : 0;
        if (*small)
            return;
    }
    uint64_t listed = add_to_list(histogram, key, count, budget);
    if (!listed)
        note_lost_value(histogram, budget);
    else if (!histogram->window_size && PROFI_MAX(listed, histogram->size) >= WORTH_A_WINDOW)
        open_window(histogram, key, budget);
    else if (listed >= WORTH_A_WINDOW && !is_in_window(histogram, key))
        widen_window(histogram, key, key, MOST_OCTAVES, budget);
}

void profi_histogram_merge(profi_histogram *target, const profi_histogram *source)
{
    target->incomplete |= source->incomplete;
    target->loss_is_uncounted |= source->loss_is_uncounted;
    profi_bucket bucket;
    for (uint32_t cursor = 0; (bucket = profi_histogram_next(source, &cursor)).count;)
        profi_histogram_add_many(target, bucket.key, bucket.count, NULL);
}

void profi_histogram_free(profi_histogram *histogram, profi_budget *budget)
{
    refund(budget, charged_bytes(histogram->capacity_bits) + histogram->window_size);
    if (histogram->capacity_bits) {
        free(histogram->list);
        free(histogram->window);
    }
    *histogram = (profi_histogram){0};
}

/* ---- Reading ---- */

double profi_histogram_middle(uint32_t key)
{
    uint64_t ordered = (uint64_t)key << PROFI_BUCKET_COUNT_BITS | (COUNT_MASK + 1) / 2;
    bool negative = !(ordered >> 63);
    uint64_t bits = negative ? ~ordered : ordered ^ UINT64_C(1) << 63;
    double value;
    memcpy(&value, &bits, sizeof value);
    if (isnan(value))
        return negative ? -HUGE_VAL : HUGE_VAL;
    return fabs(value) < DBL_MIN ? 0 : value;
}

profi_bucket profi_histogram_next(const profi_histogram *histogram, uint32_t *cursor)
{
    uint32_t at = *cursor;
    while (at < histogram->window_size && !histogram->window[at])
        at++;
    *cursor = at + 1;
    if (at < histogram->window_size)
        return (profi_bucket){first_key(histogram) + at, histogram->window[at]};
    at -= histogram->window_size;
    uint64_t item = at < histogram->size ? list_of(histogram)[at] : 0;
    return (profi_bucket){key_of(item), item & COUNT_MASK};
}

/* A walk upwards through both parts at once. */
typedef struct {
    const profi_histogram *histogram;
    uint32_t in_list, in_window; /* how many of each it has passed */
    uint64_t seen;               /* the sum of those counts */
} walk;

/* Adds the bytes in pairs, and then all the pairs with one multiplication. */
PROFI_INLINE uint64_t sum_of_skipped(const uint8_t *bytes)
{
    const uint64_t low_bytes = UINT64_C(0x00ff00ff00ff00ff);
    uint64_t words[KEYS_SKIPPED / sizeof(uint64_t)], pairs = 0;
    memcpy(words, bytes, sizeof words);
    for (size_t i = 0; i < PROFI_COUNT(words); i++)
        pairs += (words[i] & low_bytes) + (words[i] >> 8 & low_bytes);
    return pairs * UINT64_C(0x0001000100010001) >> 48;
}

/* Passes all the keys below `key`. */
PROFI_INLINE walk walk_to(walk from, uint32_t key)
{
    const profi_histogram *histogram = from.histogram;
    const uint64_t *list = list_of(histogram);
    while (from.in_list < histogram->size && key_of(list[from.in_list]) < key)
        from.seen += list[from.in_list++] & COUNT_MASK;
    uint32_t end = PROFI_MIN(key - PROFI_MIN(first_key(histogram), key), histogram->window_size);
    for (; from.in_window + KEYS_SKIPPED <= end; from.in_window += KEYS_SKIPPED)
        from.seen += sum_of_skipped(histogram->window + from.in_window);
    while (from.in_window < end)
        from.seen += histogram->window[from.in_window++];
    return from;
}

/* The lowest key that the walk has not passed. There must be one. */
PROFI_INLINE uint32_t next_key(walk from)
{
    const profi_histogram *histogram = from.histogram;
    uint32_t listed =
        from.in_list < histogram->size ? key_of(list_of(histogram)[from.in_list]) : UINT32_MAX;
    return from.in_window < histogram->window_size
               ? PROFI_MIN(listed, first_key(histogram) + from.in_window)
               : listed;
}

/* Passes as many keys as it can without seeing `rank` values, first in long steps. */
static walk walk_short_of(walk from, uint64_t rank)
{
    for (walk next; (next = walk_to(from, next_key(from) + KEYS_SKIPPED)).seen < rank;)
        from = next;
    for (walk next; (next = walk_to(from, next_key(from) + 1)).seen < rank;)
        from = next;
    return from;
}

static uint64_t count_of(const profi_histogram *histogram)
{
    return walk_to((walk){.histogram = histogram}, UINT32_MAX).seen;
}

bool profi_histogram_percentiles(const profi_histogram *histogram, uint64_t total,
                                 const unsigned *percents, size_t count, double *values)
{
    uint64_t held = count_of(histogram);
    total = PROFI_MAX(total, held);
    if (!total || histogram->incomplete)
        return false;
    uint64_t zeros = total - held;
    walk at = {histogram, .seen = zeros};
    for (size_t i = 0; i < count; i++) {
        uint64_t rank = (percents[i] * total + 99) / 100;
        values[i] = 0;
        if (rank > zeros)
            values[i] = profi_histogram_middle(next_key(at = walk_short_of(at, rank)));
    }
    return true;
}

void profi_histogram_count_up_to(const profi_histogram *histogram, uint64_t total,
                                 const uint64_t *bounds, size_t count, uint64_t *counts)
{
    walk at = {histogram, .seen = total - PROFI_MIN(count_of(histogram), total)};
    for (size_t i = 0; i < count; i++)
        counts[i] = (at = walk_to(at, profi_histogram_key((double)bounds[i]) + 1)).seen;
}
