#include "cuda/gauges.h"

#include "core/containers.h"
#include "cuda/device.h"

#include <pthread.h>

/* NVML's counter moves in steps about this far apart. */
#define COUNTER_STEP_NS (100 * PROFI_MS)
#define STEPS_NEEDED 10
#define MOST_READINGS 16384
#define AGE_OVER_GAP 128

typedef struct {
    uint64_t time_ns;
    double joules;
} reading;

_Atomic uint64_t profi_energy_shortest_ns = UINT64_MAX;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static profi_vector histories[PROFI_MAX_DEVICES];
static _Atomic uint64_t last_round_ns;

void profi_energy_set_period(uint64_t period_ns)
{
    pthread_mutex_lock(&lock);
    profi_energy_shortest_ns =
        period_ns ? STEPS_NEEDED * PROFI_MAX(period_ns, COUNTER_STEP_NS) : UINT64_MAX;
    for (size_t i = 0; !period_ns && i < PROFI_MAX_DEVICES; i++)
        profi_vector_free(&histories[i]);
    pthread_mutex_unlock(&lock);
}

/* A region may be as long as the run, so old readings are kept, but further apart. */
static void thin_out(profi_vector *history, uint64_t now_ns)
{
    reading *readings = history->items;
    size_t kept = 1;
    for (size_t i = 1; i < history->count; i++) {
        uint64_t next_ns = i + 1 < history->count ? readings[i + 1].time_ns : now_ns;
        if (next_ns - readings[kept - 1].time_ns > (now_ns - next_ns) / AGE_OVER_GAP)
            readings[kept++] = readings[i];
    }
    history->count = kept;
}

void profi_energy_add(uint32_t device, uint64_t time_ns, double joules)
{
    pthread_mutex_lock(&lock);
    profi_vector *history = &histories[device];
    if (history->count >= MOST_READINGS)
        thin_out(history, time_ns);
    reading *added = profi_vector_push(history, sizeof *added);
    if (added)
        *added = (reading){time_ns, joules};
    pthread_mutex_unlock(&lock);
}

void profi_energy_end_round(uint64_t time_ns)
{
    last_round_ns = time_ns;
}

/* Interpolates between the readings on either side of a time, which must lie within the history. */
static double energy_at(const profi_vector *history, uint64_t time_ns)
{
    const reading *after = (const reading *)history->items + history->count - 1;
    while (after[-1].time_ns > time_ns)
        after--;
    double share =
        (double)(time_ns - after[-1].time_ns) / (double)(after->time_ns - after[-1].time_ns);
    return after[-1].joules + share * (after->joules - after[-1].joules);
}

prof_status profi_energy_between(uint32_t device, uint64_t from_ns, uint64_t to_ns, double *joules)
{
    prof_status status = PROF_ERR_NOT_FOUND;
    pthread_mutex_lock(&lock);
    const profi_vector *history = device < PROFI_MAX_DEVICES ? &histories[device] : NULL;
    const reading *readings = history && history->count ? history->items : NULL;
    if (readings && readings->time_ns <= from_ns) {
        uint64_t newest_ns = readings[history->count - 1].time_ns;
        if (newest_ns > to_ns)
            status = PROF_OK;
        else if (newest_ns >= last_round_ns)
            status = PROF_PENDING;
    }
    if (status == PROF_OK)
        *joules = energy_at(history, to_ns) - energy_at(history, from_ns);
    pthread_mutex_unlock(&lock);
    return status;
}

void profi_energy_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    profi_energy_shortest_ns = UINT64_MAX;
}
