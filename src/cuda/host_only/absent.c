/* The CUDA layer of a host-only build: both sources refuse to start, so the rest is never used. */
#include "cuda/events.h"
#include "cuda/tracing.h"

bool profi_events_load(char reason[PROFI_MESSAGE_BYTES])
{
    snprintf(reason, PROFI_MESSAGE_BYTES,
             "this is a host-only build; install the CUDA Toolkit and build libgpuprof again");
    return false;
}

bool profi_tracing_load(const char *cupti_path, char reason[PROFI_MESSAGE_BYTES])
{
    (void)cupti_path;
    return profi_events_load(reason);
}

bool profi_tracing_start(uint64_t budget_bytes, profi_recorder *recorder,
                         char reason[PROFI_MESSAGE_BYTES])
{
    (void)budget_bytes, (void)recorder;
    return profi_events_load(reason);
}

profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair)
{
    (void)stream;
    *pair = NULL;
    return PROFI_EVENT_FAILED;
}

profi_event_outcome profi_event_end(profi_pair *pair)
{
    (void)pair;
    return PROFI_EVENT_FAILED;
}

bool profi_event_wait(profi_pair *pair)
{
    (void)pair;
    return false;
}

bool profi_events_poll(void)
{
    return false;
}

void profi_tracing_stop(void) {}

void profi_tracing_flush(bool forced)
{
    (void)forced;
}

const char *profi_tracing_failure(void)
{
    return NULL;
}

bool profi_thread_is_capturing(void)
{
    return false;
}

profi_device_identity profi_device_identify(uint32_t device)
{
    (void)device;
    return (profi_device_identity){"", ""};
}
