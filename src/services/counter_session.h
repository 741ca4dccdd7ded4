/* The Range Profiler, set up for one list of metrics in one context, and the measurements that are
 * half done with it. For one thread at a time. */
#pragma once

#include "cuda/metrics.h"

typedef struct {
    profi_gathering gathering;
    bool has_values; /* from an earlier round */
} profi_pass_progress;

/* All zero is none. */
typedef struct {
    char *metrics;
    char chip[PROFI_CHIP_BYTES];
    profi_metric_set set;
    double *values;

    profi_range_profiler *profiler;
    profi_context context;
    bool replays;
    profi_map progress; /* by the caller's key; it lasts as long as the profiler */
} profi_counter_session;

/* Keeps what it can of the previous set-up. */
prof_status profi_session_prepare(profi_counter_session *session, const char *metrics,
                                  profi_context context, bool replays);

/* NULL without memory, or if too many measurements are half done. */
profi_pass_progress *profi_session_progress(profi_counter_session *session, uint64_t key);

/* Gives the hardware back, and keeps the metrics. */
void profi_session_release(profi_counter_session *session);
void profi_session_free(profi_counter_session *session);
