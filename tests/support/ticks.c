#include "ticks.h"

#include "checks.h"

#include <stdatomic.h>

#define MAX_TICKS (1 << 17)

static prof_sample *ticks[MAX_TICKS];
static _Atomic size_t received;
static size_t taken;

static void on_sample(const prof_sample *sample, void *unused)
{
    (void)unused;
    if (prof_sample_source(sample) == PROF_SOURCE_TICK && received < MAX_TICKS &&
        prof_sample_copy(sample, &ticks[received]) == PROF_OK)
        received++;
}

void ticks_listen(void)
{
    while (taken < received)
        prof_sample_free(ticks[taken++]);
    assert_ok(prof_subscribe(on_sample, NULL));
}

const prof_sample *next_tick_with(const char *counter)
{
    for (;;) {
        AWAIT(taken < received);
        prof_sample *tick = ticks[taken++];
        if (prof_sample_find(tick, counter))
            return keep(tick);
        prof_sample_free(tick);
    }
}
