#include "cuda/events.h"

#include "cuda/device.h"
#include "cuda/process.h"
#include "cuda/toolkit/toolkit.h"

#define MAX_BUSY_STREAMS 64

bool profi_events_load(char reason[PROFI_MESSAGE_BYTES])
{
    return profi_driver_load(reason);
}

/* In any other mode, an event call would invalidate a capture on this or another thread. */
static CUresult relax_capture_mode(CUstreamCaptureMode *previous)
{
    *previous = CU_STREAM_CAPTURE_MODE_RELAXED;
    return profi_driver.exchange_capture_mode(previous);
}

static void restore_capture_mode(CUstreamCaptureMode mode)
{
    profi_driver.exchange_capture_mode(&mode);
}

static bool context_is_alive(const profi_pair *pair)
{
    return profi_context_is_alive((profi_context){.handle = pair->context, .id = pair->context_id});
}

static profi_event_outcome record_in_context(profi_pair *pair, int which)
{
    CUstreamCaptureStatus capture;
    CUstreamCaptureMode mode;
    CUresult result = profi_driver.stream_is_capturing(pair->stream, &capture);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
        (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE))
        return PROFI_EVENT_CAPTURING;
    if (result != CUDA_SUCCESS || relax_capture_mode(&mode) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    /* Both are created first, so that the time between them holds no creation. */
    for (int i = 0; i < 2 && result == CUDA_SUCCESS; i++) {
        CUevent event = pair->events[i];
        if (!event &&
            (result = profi_driver.event_create(&event, CU_EVENT_DEFAULT)) == CUDA_SUCCESS)
            pair->events[i] = event;
    }
    if (result == CUDA_SUCCESS)
        result = profi_driver.event_record(pair->events[which], pair->stream);
    restore_capture_mode(mode);
    return result == CUDA_SUCCESS ? PROFI_EVENT_RECORDED : PROFI_EVENT_FAILED;
}

static profi_event_outcome record(profi_pair *pair, int which, CUcontext current)
{
    if (current == pair->context)
        return record_in_context(pair, which);
    if (profi_driver.context_push(pair->context) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    profi_event_outcome outcome = record_in_context(pair, which);
    profi_driver.context_pop(&current);
    return outcome;
}

/* A thread that has no context has lost nothing. Any other error counts as a loss. */
static profi_event_outcome outcome_without_context(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
                   result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED
               ? PROFI_EVENT_NO_CONTEXT
               : PROFI_EVENT_FAILED;
}

profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair)
{
    *pair = NULL;
    if (profi_cuda_forbidden())
        return PROFI_EVENT_NO_CONTEXT;
    CUcontext current;
    CUresult result = profi_driver.context_current(&current);
    if (result != CUDA_SUCCESS)
        return outcome_without_context(result);
    CUcontext context = current;
    if (!stream)
        stream = CU_STREAM_LEGACY;
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD &&
        profi_driver.stream_context(stream, &context) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    unsigned long long id;
    if (!context)
        return PROFI_EVENT_NO_CONTEXT;
    if ((result = profi_driver.context_id(context, &id)) != CUDA_SUCCESS)
        return outcome_without_context(result);
    profi_cuda_note_use(PROFI_USE_EVENTS);

    profi_pair *taken = profi_pair_take(id);
    if (!taken)
        return PROFI_EVENT_NO_PAIR;
    taken->context = context;
    taken->stream = stream;
    profi_event_outcome outcome = record(taken, 0, current);
    if (outcome == PROFI_EVENT_RECORDED)
        *pair = taken;
    else
        profi_pair_release(taken);
    return outcome;
}

profi_event_outcome profi_event_end(profi_pair *pair)
{
    CUcontext current;
    if (!context_is_alive(pair) || profi_driver.context_current(&current) != CUDA_SUCCESS)
        return PROFI_EVENT_FAILED;
    return record(pair, 1, current);
}

static CUresult read_elapsed(profi_pair *pair)
{
    CUstreamCaptureMode mode;
    CUresult result = relax_capture_mode(&mode);
    if (result != CUDA_SUCCESS)
        return result;
    /* Asking for the time too early would be an error to compute-sanitizer. */
    result = profi_driver.event_query(pair->events[1]);
    if (result == CUDA_SUCCESS)
        result = profi_driver.event_elapsed(&pair->milliseconds, pair->events[0], pair->events[1]);
    restore_capture_mode(mode);
    return result;
}

bool profi_event_wait(profi_pair *pair)
{
    CUstreamCaptureMode mode;
    if (relax_capture_mode(&mode) != CUDA_SUCCESS)
        return false;
    CUresult result = profi_driver.event_synchronize(pair->events[1]);
    restore_capture_mode(mode);
    return result == CUDA_SUCCESS && read_elapsed(pair) == CUDA_SUCCESS;
}

/* The first unfinished pair of each stream. The pairs behind it need no query. */
typedef struct {
    const profi_pair *pairs[MAX_BUSY_STREAMS];
    size_t count;
} busy_streams;

static profi_pair_state resolve(profi_pair *pair, void *argument)
{
    busy_streams *busy = argument;
    for (size_t i = 0; i < busy->count; i++)
        if (busy->pairs[i]->stream == pair->stream &&
            busy->pairs[i]->context_id == pair->context_id)
            return PROFI_PAIR_PENDING;
    if (!context_is_alive(pair))
        return PROFI_PAIR_FAILED;

    CUresult result = read_elapsed(pair);
    if (result != CUDA_ERROR_NOT_READY)
        return result == CUDA_SUCCESS ? PROFI_PAIR_RESOLVED : PROFI_PAIR_FAILED;
    /* The per-thread handle names another stream on each thread. */
    if (pair->stream != CU_STREAM_PER_THREAD && busy->count < MAX_BUSY_STREAMS)
        busy->pairs[busy->count++] = pair;
    return PROFI_PAIR_PENDING;
}

bool profi_events_poll(void)
{
    busy_streams busy = {.count = 0};
    return profi_pairs_poll(resolve, &busy);
}
