/* Reading the time between a pair's events. Events finish in the order in which one thread recorded
 * them on one stream, so a few queries show how far each stream has come. */
#include "cuda/events.h"

#include "cuda/process.h"
#include "cuda/toolkit/toolkit.h"
#include "cuda/watch.h"

#define MOST_QUEUES 64

/* The pending pairs of one thread on one stream, linked from the newest. */
typedef struct {
    CUstream stream;
    uint64_t context_id;
    uint32_t thread;
    uint32_t count;
    profi_pair *newest;
    bool is_busy; /* a plain pair has not finished, so those behind it need no query */
} queue;

/* What one poll has learnt so far. */
typedef struct {
    queue queues[MOST_QUEUES];
    size_t queue_count;
    uint64_t live_context_id, stream_mark; /* from the last time that the driver was asked */
} survey;

static CUresult read_elapsed(profi_pair *pair)
{
    return profi_driver.event_elapsed(&pair->milliseconds, pair->events[0], pair->events[1]);
}

static CUresult read_plain_pair(profi_pair *pair)
{
    CUstreamCaptureMode mode;
    CUresult result = profi_capture_mode_relax(&mode);
    if (result != CUDA_SUCCESS)
        return result;
    /* Asking for the time too early would be an error to compute-sanitizer. */
    result = profi_driver.event_query(pair->events[1]);
    if (result == CUDA_SUCCESS)
        result = read_elapsed(pair);
    profi_capture_mode_restore(mode);
    return result;
}

bool profi_event_wait(profi_pair *pair)
{
    CUstreamCaptureMode mode;
    if (profi_capture_mode_relax(&mode) != CUDA_SUCCESS)
        return false;
    CUresult result = profi_driver.event_synchronize(pair->events[1]);
    profi_capture_mode_restore(mode);
    return result == CUDA_SUCCESS && read_plain_pair(pair) == CUDA_SUCCESS;
}

/* Call this before each use of a pair's events. The poller's thread is ours, so its capture mode is
 * relaxed once and never restored. */
static bool may_touch(survey *all, const profi_pair *pair)
{
    static PROFI_THREAD_LOCAL bool is_relaxed;
    CUstreamCaptureMode previous;
    if (profi_cuda_forbidden() ||
        (!is_relaxed && !(is_relaxed = profi_capture_mode_relax(&previous) == CUDA_SUCCESS)))
        return false;
    if (all->live_context_id == pair->target.context_id &&
        profi_streams_are_unchanged(all->stream_mark))
        return true;
    all->stream_mark = profi_watch_mark(&profi_stream_watch);
    bool alive = profi_event_target_is_alive(&pair->target);
    all->live_context_id = alive ? pair->target.context_id : 0;
    return alive;
}

static profi_pair_state state_after(CUresult result)
{
    if (result == CUDA_ERROR_NOT_READY)
        return PROFI_PAIR_PENDING;
    return result == CUDA_SUCCESS ? PROFI_PAIR_RESOLVED : PROFI_PAIR_FAILED;
}

static profi_pair_state query(survey *all, profi_pair *pair)
{
    return pair->verdict = may_touch(all, pair)
                               ? state_after(profi_driver.event_query(pair->events[1]))
                               : PROFI_PAIR_FAILED;
}

/* Finds or adds the pair's queue. Returns NULL if there are too many queues. */
static queue *queue_of(survey *all, const profi_pair *pair)
{
    for (queue *each = all->queues; each < all->queues + all->queue_count; each++)
        if (each->stream == pair->target.stream && each->thread == pair->thread &&
            each->context_id == pair->target.context_id)
            return each;
    if (all->queue_count == MOST_QUEUES)
        return NULL;
    all->queues[all->queue_count] =
        (queue){pair->target.stream, pair->target.context_id, .thread = pair->thread};
    return &all->queues[all->queue_count++];
}

static profi_pair_state enqueue(profi_pair *pair, void *argument)
{
    if (pair->is_plain)
        return PROFI_PAIR_PENDING;
    queue *own = queue_of(argument, pair);
    if (own) {
        pair->earlier = own->newest;
        own->newest = pair;
        own->count++;
    } else {
        query(argument, pair);
    }
    return PROFI_PAIR_PENDING;
}

/* Queries the newest pair, and if that has not finished, finds by halving the newest that has. */
static void find_finished(survey *all, const queue *waiting)
{
    profi_pair *newest = waiting->newest, *finished = NULL;
    for (uint32_t unknown = waiting->count, steps = 0; unknown; steps = unknown / 2) {
        profi_pair *probe = newest;
        for (uint32_t step = 0; step < steps; step++)
            probe = probe->earlier;
        profi_pair_state state = query(all, probe);
        if (state == PROFI_PAIR_RESOLVED) {
            finished = probe;
            unknown = steps;
        } else if (state == PROFI_PAIR_PENDING) {
            newest = probe->earlier;
            unknown -= steps + 1;
        } else { /* A failure says nothing about the other pairs. */
            for (; unknown--; newest = newest->earlier)
                if (newest != probe)
                    query(all, newest);
            break;
        }
    }
    for (; finished; finished = finished->earlier)
        finished->verdict = PROFI_PAIR_RESOLVED;
}

static profi_pair_state resolve_plain_pair(survey *all, profi_pair *pair)
{
    queue *own = queue_of(all, pair);
    if (own && own->is_busy)
        return PROFI_PAIR_PENDING;
    profi_pair_state state = profi_event_target_is_alive(&pair->target)
                                 ? state_after(read_plain_pair(pair))
                                 : PROFI_PAIR_FAILED;
    if (own)
        own->is_busy = state == PROFI_PAIR_PENDING;
    return state;
}

static profi_pair_state resolve(profi_pair *pair, void *argument)
{
    if (pair->is_plain)
        return resolve_plain_pair(argument, pair);
    if (pair->verdict != PROFI_PAIR_RESOLVED)
        return pair->verdict;
    /* It can still be unfinished, if its stream was destroyed and a new one got the handle. */
    return pair->verdict =
               may_touch(argument, pair) ? state_after(read_elapsed(pair)) : PROFI_PAIR_FAILED;
}

bool profi_events_poll(void)
{
    survey all = {.queue_count = 0};
    if (!profi_pairs_poll(enqueue, &all))
        return false;
    for (size_t i = 0; i < all.queue_count; i++)
        find_finished(&all, &all.queues[i]);
    return profi_pairs_poll(resolve, &all);
}
