/* How long a device ran anything: the union of intervals that come in any order. Only the newest
 * stretches of work are kept apart. All zero is an idle device. */
#pragma once

#include "core/containers.h"
#include "core/periods.h"

#define PROFI_BUSY_STRETCHES_KEPT ((size_t)1 << 18)
#define PROFI_BUSY_STRETCHES_SPARE (PROFI_BUSY_STRETCHES_KEPT / 8) /* forgotten in one go */
#define PROFI_BUSY_MOST_WAITING 4096
#define PROFI_BUSY_GAPS 10

/* The longest comes first, and of equal ones the earliest. Unused items are empty periods. */
typedef struct {
    profi_period longest[PROFI_BUSY_GAPS];
} profi_gaps;

typedef struct {
    uint64_t busy_ns;
    uint64_t first_ns, last_ns;
    uint64_t late; /* operations that began before the horizon, and so count only from there */

    /* Unless NULL, sees each stretch as it is forgotten. */
    void (*forgotten)(void *context, profi_period stretch);
    void *context;

    uint64_t horizon_ns; /* the stretches before it are forgotten */
    profi_gaps gaps;     /* the longest before the horizon */
    /* The stretches since the horizon, in order. Each is two varints, the gap before it and its
     * length, which take about a quarter of the room of a period. */
    profi_vector packed;
    size_t stretch_count;
    uint64_t packed_end_ns; /* of the newest stretch; without one, the horizon */
    profi_vector scratch;
    size_t waiting_count;
    profi_period waiting[PROFI_BUSY_MOST_WAITING];
} profi_busy;

/* Brings the figures up to date. */
void profi_busy_settle(profi_busy *busy);

/* Moves the horizon past the oldest `count` stretches. It must be settled. */
void profi_busy_forget(profi_busy *busy, size_t count);

void profi_busy_free(profi_busy *busy);

/* The longest idle times between the first operation and the last. It must be settled. */
profi_gaps profi_busy_gaps(const profi_busy *busy);

static inline void profi_busy_add(profi_busy *busy, uint64_t start_ns, uint64_t end_ns)
{
    busy->waiting[busy->waiting_count++] = (profi_period){start_ns, end_ns};
    if (PROFI_UNLIKELY(busy->waiting_count == PROFI_BUSY_MOST_WAITING))
        profi_busy_settle(busy);
}
