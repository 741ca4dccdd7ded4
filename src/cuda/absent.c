/* Stands in for the folders that a build leaves out because it lacks NVIDIA's headers. Loading
 * fails with the remedy, so the other functions exist only to let the library link. */
#include "cuda/events.h"
#include "cuda/metrics.h"
#include "cuda/tracing.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#ifdef PROFI_WITHOUT_TOOLKIT
#define NOT_SUPPORTED 801

bool profi_events_load(char reason[PROFI_MESSAGE_BYTES])
{
    snprintf(reason, PROFI_MESSAGE_BYTES,
             "this is a host-only build; install the CUDA Toolkit and build libgpuprof again");
    return false;
}

/* clang-format off */
profi_event_outcome profi_event_begin(prof_stream stream, profi_pair **pair) { return PROFI_EVENT_FAILED; }
profi_event_outcome profi_event_begin_plain(prof_stream stream, profi_pair **pair) { return PROFI_EVENT_FAILED; }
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
const char *profi_driver_call_name(uint32_t call) { return ""; }
bool profi_tracing_stream_id(prof_stream stream, uint32_t *id) { return false; }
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
#endif

#ifdef PROFI_WITHOUT_PROFILING
static prof_status absent(void)
{
    return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "this build has no hardware counters; build libgpuprof "
                                            "again with the CUDA Toolkit 12.8 or later");
}

/* clang-format off */
prof_status profi_metrics_load(void) { return absent(); }
prof_status profi_metric_set_create(const char *chip, const char *wanted, bool sampled, profi_metric_set *set) { return absent(); }
void profi_metric_set_free(profi_metric_set *set) {}
prof_status profi_metrics_list(const char *chip, const char *pattern, bool suffixes, void (*visit)(const profi_metric *)) { return absent(); }
prof_status profi_chip_of(uint32_t device, char chip[PROFI_CHIP_BYTES]) { return absent(); }
prof_status profi_ranges_open(profi_context context, const profi_metric_set *set, bool replays, profi_range_profiler **profiler) { return absent(); }
void profi_ranges_close(profi_range_profiler *profiler) {}
prof_status profi_ranges_begin_pass(profi_range_profiler *profiler, profi_gathering *gathering) { return absent(); }
prof_status profi_ranges_end_pass(profi_range_profiler *profiler, profi_gathering *gathering, double *values) { return absent(); }
prof_status profi_pm_open(uint32_t device, const profi_metric_set *set, uint64_t period_ns, profi_pm_sampler **sampler) { return absent(); }
void profi_pm_close(profi_pm_sampler *sampler) {}
prof_status profi_pm_drain(profi_pm_sampler *sampler, void (*visit)(void *, uint64_t, const double *), void *context, bool *overflowed) { return absent(); }
/* clang-format on */
#endif

/* NOLINTEND(misc-unused-parameters) */
