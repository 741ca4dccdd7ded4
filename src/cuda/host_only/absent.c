/* The CUDA layer of a host-only build: both sources refuse to load, so the rest is never used. */
#include "cuda/device.h"
#include "cuda/events.h"
#include "cuda/tracing.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define NOT_SUPPORTED 801

bool profi_events_load(char reason[PROFI_MESSAGE_BYTES])
{
    snprintf(reason, PROFI_MESSAGE_BYTES,
             "this is a host-only build; install the CUDA Toolkit and build libgpuprof again");
    return false;
}

/* clang-format off */
profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair) { return PROFI_EVENT_FAILED; }
profi_event_outcome profi_event_end(profi_pair *pair) { return PROFI_EVENT_FAILED; }
bool profi_event_wait(profi_pair *pair) { return false; }
bool profi_events_poll(void) { return false; }

bool profi_tracing_load(char reason[PROFI_MESSAGE_BYTES]) { return profi_events_load(reason); }
bool profi_tracing_start(profi_tracing_settings settings, profi_recorder *recorder, char reason[PROFI_MESSAGE_BYTES]) { return false; }
void profi_tracing_decline_records(void) {}
void profi_tracing_end_records(void) {}
void profi_tracing_ignore_launches(void) {}
void profi_tracing_stop(void) {}
bool profi_tracing_is_attached(void) { return false; }
prof_status profi_tracing_finalize(void) { return PROF_OK; }
void profi_tracing_flush(bool forced) {}
const char *profi_tracing_failure(void) { return NULL; }
void profi_tracing_spare_kernels(bool spared) {}
bool profi_tracing_track_memory(void) { return false; }
void profi_tracing_set_hooks(const profi_tracing_hooks *hooks) {}
bool profi_thread_is_capturing(void) { return false; }
bool profi_process_is_capturing(void) { return false; }

uint32_t profi_device_count(void) { return 0; }
profi_device_identity profi_device_identify(uint32_t device) { return (profi_device_identity){0}; }
bool profi_context_current(profi_context *context) { return false; }
bool profi_context_is_alive(profi_context context) { return false; }
bool profi_stream_is_capturing(prof_stream stream) { return false; }
int profi_driver_initialise(void) { return NOT_SUPPORTED; }
int profi_context_synchronize(void) { return NOT_SUPPORTED; }
int profi_cache_flush(uint64_t *memory, prof_stream stream) { return NOT_SUPPORTED; }
void profi_cache_flush_free(uint64_t memory) {}
/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
