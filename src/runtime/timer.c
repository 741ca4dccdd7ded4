#include "core/text.h"
#include "cuda/events.h"
#include "runtime/api.h"

#include <stdlib.h>

struct prof_timer {
    profi_pair *pair; /* while running */
};

static void reset(prof_timer *timer)
{
    if (timer->pair)
        profi_pair_release(timer->pair);
    timer->pair = NULL;
}

static prof_status status_of(profi_event_outcome outcome)
{
    switch (outcome) {
    case PROFI_EVENT_RECORDED:
        return PROF_OK;
    case PROFI_EVENT_NO_CONTEXT:
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE,
                          "this thread has no CUDA context; call cudaSetDevice first");
    case PROFI_EVENT_CAPTURING:
        return PROFI_FAIL(PROF_ERR_STATE, "a stream cannot be timed while it is being captured");
    case PROFI_EVENT_NO_PAIR:
        return PROFI_FAIL(PROF_ERR_LIMIT, "all %d event pairs are in use", PROFI_MAX_PAIRS);
    default:
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "a CUDA event failed: the stream or its context "
                                                "is gone, or a kernel has faulted");
    }
}

prof_status profi_timer_create(prof_timer **timer)
{
    if (!timer)
        return PROFI_FAIL_NULL("result pointer");
    *timer = calloc(1, sizeof **timer);
    return *timer ? PROF_OK : PROFI_FAIL_NO_MEMORY();
}

prof_status profi_timer_start(prof_timer *timer, prof_stream stream)
{
    if (!timer)
        return PROFI_FAIL_NULL("timer");
    reset(timer);
    if (stream == PROF_NO_STREAM)
        return PROFI_FAIL(PROF_ERR_INVALID, "a timer needs a stream; use a region for host time");
    char reason[PROFI_MESSAGE_BYTES];
    if (!profi_events_load(reason))
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
    return status_of(profi_event_begin_plain(stream, &timer->pair));
}

static void print_time(const char *prefix, float milliseconds)
{
    locale_t callers = profi_c_locale_begin();
    flockfile(stdout);
    profi_write_plain(stdout, prefix);
    printf(": %.3f ms\n", (double)milliseconds);
    funlockfile(stdout);
    profi_c_locale_end(callers);
}

prof_status profi_timer_stop(prof_timer *timer, const char *prefix, float *milliseconds)
{
    if (!timer)
        return PROFI_FAIL_NULL("timer");
    if (!timer->pair)
        return PROFI_FAIL(PROF_ERR_STATE, "the timer is not running; call prof_timer_start first");
    profi_event_outcome outcome = profi_event_end(timer->pair);
    if (outcome == PROFI_EVENT_RECORDED && !profi_event_wait(timer->pair))
        outcome = PROFI_EVENT_FAILED;
    if (outcome == PROFI_EVENT_RECORDED) {
        if (milliseconds)
            *milliseconds = timer->pair->milliseconds;
        if (prefix)
            print_time(prefix, timer->pair->milliseconds);
    }
    reset(timer);
    return status_of(outcome);
}

prof_status profi_timer_destroy(prof_timer *timer)
{
    reset(timer);
    free(timer);
    return PROF_OK;
}
