/* Recording events at the boundaries of regions. The driver is asked about a stream and its context
 * only when CUPTI's callbacks cannot vouch for its last answer, and a boundary that closely follows
 * another shares its event. */
#include "cuda/events.h"

#include "core/clock.h"
#include "core/thread.h"
#include "cuda/process.h"
#include "cuda/toolkit/toolkit.h"
#include "cuda/watch.h"

/* Boundaries this close have no room between them for a call that gives a stream work, and the
 * time between them is below an event's resolution. The cycles are about as long at 2.5 GHz. */
#define ADJACENT_NS 300
#define ADJACENT_CYCLES 750
#define PAIRS_EQUIPPED_AT_ONCE 32

/* The event that this thread recorded last for a region. */
static PROFI_THREAD_LOCAL struct {
    profi_loan loan;
    profi_event_target target;
    uint64_t launch_mark, ticks;
} latest;

bool profi_events_load(char reason[PROFI_MESSAGE_BYTES])
{
    return profi_driver_load(reason);
}

static bool is_default(CUstream stream)
{
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* ---- With the pair's context current ---- */

static CUresult create_event(profi_pair *pair, int which)
{
    CUevent event = pair->own[which];
    CUresult result = event ? CUDA_SUCCESS : profi_driver.event_create(&event, CU_EVENT_DEFAULT);
    if (result == CUDA_SUCCESS)
        pair->own[which] = event;
    return result;
}

/* Call this before recording the first, so that the time between the two holds no creation. */
static CUresult create_both(profi_pair *pair)
{
    CUresult result = create_event(pair, 0);
    return result ? result : create_event(pair, 1);
}

static CUresult create_for_next_pairs_too(profi_pair *pair, int which)
{
    profi_pair *next[PAIRS_EQUIPPED_AT_ONCE - 1];
    CUresult result = create_event(pair, which);
    for (size_t i = 0; i < PROFI_COUNT(next); i++)
        if ((next[i] = profi_pair_take(pair->target.context_id)))
            create_event(next[i], which);
    for (size_t i = 0; i < PROFI_COUNT(next); i++)
        if (next[i])
            profi_pair_release(next[i]);
    return result;
}

static profi_event_outcome outcome_of(CUresult result)
{
    return result == CUDA_SUCCESS ? PROFI_EVENT_RECORDED : PROFI_EVENT_FAILED;
}

static CUresult record(profi_pair *pair, int which)
{
    uint64_t launch_mark = profi_watch_mark(&profi_launch_watch);
    CUresult result = profi_driver.event_record(pair->own[which], pair->target.stream);
    if (result != CUDA_SUCCESS)
        return result;
    pair->events[which] = pair->own[which];
    if (!pair->is_plain) {
        latest.loan = profi_pair_offer(pair, which);
        latest.target = pair->target;
        latest.launch_mark = launch_mark;
        latest.ticks = profi_ticks();
    }
    return CUDA_SUCCESS;
}

static profi_event_outcome record_unless_capturing(profi_pair *pair, int which)
{
    CUstreamCaptureStatus capture;
    CUresult result = profi_driver.stream_is_capturing(pair->target.stream, &capture);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
        (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE))
        return PROFI_EVENT_CAPTURING;
    /* Recording is ordered by its stream, so no mode of capture forbids it on another stream. */
    if (result == CUDA_SUCCESS && !pair->is_plain && pair->own[which] && pair->own[1])
        return outcome_of(record(pair, which));
    CUstreamCaptureMode mode;
    if (result != CUDA_SUCCESS || profi_capture_mode_relax(&mode) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    if ((result = create_both(pair)) == CUDA_SUCCESS)
        result = record(pair, which);
    profi_capture_mode_restore(mode);
    return outcome_of(result);
}

static profi_event_outcome equip(profi_pair *pair, int which)
{
    CUstreamCaptureMode mode;
    if (profi_capture_mode_relax(&mode) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    CUresult result = create_for_next_pairs_too(pair, which);
    profi_capture_mode_restore(mode);
    return outcome_of(result);
}

static profi_event_outcome in_context(profi_event_outcome (*step)(profi_pair *, int),
                                      profi_pair *pair, int which, CUcontext current)
{
    if (current == pair->target.context)
        return step(pair, which);
    if (profi_driver.context_push(pair->target.context) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    profi_event_outcome outcome = step(pair, which);
    profi_driver.context_pop(&current);
    return outcome;
}

/* ---- Asking the driver ---- */

/* A thread that has no context has lost nothing. Any other error counts as a loss. */
static profi_event_outcome outcome_without_context(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
                   result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED
               ? PROFI_EVENT_NO_CONTEXT
               : PROFI_EVENT_FAILED;
}

static profi_pair *take_pair(const profi_event_target *target, bool plain)
{
    static PROFI_THREAD_LOCAL uint32_t thread;
    if (!thread)
        thread = profi_thread_id();
    profi_pair *pair = profi_pair_take(target->context_id);
    if (pair) {
        pair->target = *target;
        pair->thread = thread;
        pair->is_plain = plain;
    }
    return pair;
}

static profi_event_outcome begin_by_asking(CUstream stream, bool plain, profi_pair **pair)
{
    profi_event_target target = {stream, .stream_mark = profi_watch_mark(&profi_stream_watch)};
    CUcontext current;
    CUresult result = profi_driver.context_current(&current);
    if (result != CUDA_SUCCESS)
        return outcome_without_context(result);
    target.context = current;
    if (!is_default(stream) && profi_driver.stream_context(stream, &target.context))
        return PROFI_EVENT_FAILED;
    unsigned long long id;
    if (!target.context)
        return PROFI_EVENT_NO_CONTEXT;
    if ((result = profi_driver.context_id(target.context, &id)) != CUDA_SUCCESS)
        return outcome_without_context(result);
    profi_cuda_note_use(PROFI_USE_EVENTS);
    target.context_id = id;
    target.was_current = current == target.context;

    profi_pair *taken = take_pair(&target, plain);
    if (!taken)
        return PROFI_EVENT_NO_PAIR;
    profi_event_outcome outcome = in_context(record_unless_capturing, taken, 0, current);
    if (outcome == PROFI_EVENT_RECORDED)
        *pair = taken;
    else
        profi_pair_release(taken);
    return outcome;
}

static profi_event_outcome end_by_asking(profi_pair *pair)
{
    profi_event_target *target = &pair->target;
    target->stream_mark = profi_watch_mark(&profi_stream_watch);
    /* One call shows that the context is both alive and current. */
    unsigned long long id;
    if (!pair->is_plain && target->was_current && !profi_driver.context_id(NULL, &id) &&
        id == target->context_id)
        return record_unless_capturing(pair, 1);
    CUcontext current;
    if (!profi_event_target_is_alive(target) || profi_driver.context_current(&current))
        return PROFI_EVENT_FAILED;
    target->was_current = current == target->context;
    return in_context(record_unless_capturing, pair, 1, current);
}

/* ---- Without asking ---- */

/* Whether the latest event is as good as one recorded now. The clock rules out a whole call since
 * then, except a wait for an event, which can be quicker. The watches rule that out, and the end of
 * a call that another thread had begun earlier. So without them nothing is shared. */
static bool latest_is_adjacent(void)
{
    return profi_ticks() - latest.ticks <= (profi_ticks_are_tsc ? ADJACENT_CYCLES : ADJACENT_NS) &&
           profi_watch_is_untouched(&profi_launch_watch, latest.launch_mark) &&
           profi_streams_are_unchanged(latest.target.stream_mark);
}

/* The handle may name a stream of another context by now: the thread has changed devices, or the
 * stream was destroyed and its handle used again. Then the driver refuses, and nothing happens. */
static bool record_if_unchanged(profi_pair *pair, int which)
{
    return pair->own[which] && pair->own[1] &&
           profi_streams_are_unchanged(pair->target.stream_mark) &&
           record(pair, which) == CUDA_SUCCESS;
}

/* If the pair has no second event yet, it may not borrow, since the region's time would then hold
 * the creation. The next pairs get their second events now too, so that they can borrow. `current`
 * is NULL if the driver has not been asked for it. */
static bool borrow_first_event(profi_pair *pair, CUcontext current)
{
    if (pair->own[1])
        return profi_pair_borrow(pair, 0, latest.loan);
    if (current || profi_driver.context_current(&current) == CUDA_SUCCESS)
        in_context(equip, pair, 1, current);
    return false;
}

static profi_pair *begin_on_latest_stream(void)
{
    if (!profi_streams_are_unchanged(latest.target.stream_mark))
        return NULL;
    bool adjacent = latest_is_adjacent();
    CUcontext current = NULL;
    if (is_default(latest.target.stream) &&
        (profi_driver.context_current(&current) || current != latest.target.context))
        return NULL;
    profi_pair *pair = take_pair(&latest.target, false);
    if (!pair || (adjacent ? borrow_first_event(pair, current) : record_if_unchanged(pair, 0)))
        return pair;
    profi_pair_release(pair);
    return NULL;
}

static profi_event_outcome begin(prof_stream stream, bool plain, profi_pair **pair)
{
    *pair = NULL;
    if (profi_cuda_forbidden())
        return PROFI_EVENT_NO_CONTEXT;
    if (!stream)
        stream = CU_STREAM_LEGACY;
    if (!plain && stream == latest.target.stream && (*pair = begin_on_latest_stream()))
        return PROFI_EVENT_RECORDED;
    return begin_by_asking(stream, plain, pair);
}

profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair)
{
    return begin(stream, false, pair);
}

profi_event_outcome profi_event_begin_plain(prof_stream stream, profi_pair **pair)
{
    return begin(stream, true, pair);
}

/* A region never ends on the event that it began with, since its time would be no measurement. */
static bool borrow_second_event(profi_pair *pair)
{
    return latest.target.stream == pair->target.stream &&
           latest.target.context_id == pair->target.context_id &&
           latest.loan.event != pair->events[0] && latest_is_adjacent() &&
           profi_pair_borrow(pair, 1, latest.loan);
}

profi_event_outcome profi_event_end(profi_pair *pair)
{
    if (profi_cuda_forbidden())
        return PROFI_EVENT_FAILED;
    if (!pair->is_plain && (borrow_second_event(pair) || record_if_unchanged(pair, 1)))
        return PROFI_EVENT_RECORDED;
    return end_by_asking(pair);
}
