/* The public calls that touch the process's state. A process may hold several copies of the
 * library; the first to be called does the work of all, through this table. */
#pragma once

#include "core/annotations.h"
#include "core/sample.h"

/* Copies pair up only if this is equal. Raise it when the table or the layout of a name, sample or
 * gauge changes. */
#define PROFI_API_REVISION 5

/* prof_NAME is implemented by profi_NAME. */
/* clang-format off */
#define PROFI_FORWARDED_CALLS(X)                                                                   \
    X(init, (const prof_options *options), (options))                                              \
    X(shutdown, (void), ())                                                                        \
    X(name_register, (const char *name, const prof_name **handle), (name, handle))                 \
    X(pause, (void), ())                                                                           \
    X(resume, (void), ())                                                                          \
    X(switch_kernels, (prof_switch state), (state))                                                \
    X(detach, (void), ())                                                                          \
    X(flight_save, (const char *path), (path))                                                     \
    X(read, (const char *region, prof_sample **totals), (region, totals))                          \
    X(read_last, (const char *region, prof_sample **last), (region, last))                         \
    X(read_tree, (prof_sample **tree), (tree))                                                     \
    X(read_kernels, (const char *region, prof_sample **table), (region, table))                    \
    X(read_shapes, (const char *region, prof_sample **table), (region, table))                     \
    X(read_devices, (prof_sample **table), (table))                                                \
    X(read_lines, (const char *region, prof_sample **table), (region, table))                      \
    X(read_findings, (prof_sample **findings), (findings))                                         \
    X(read_open, (prof_sample **table), (table))                                                   \
    X(read_health, (prof_sample **health), (health))                                               \
    X(interval_create, (const char *region, prof_interval **interval), (region, interval))         \
    X(interval_read, (prof_interval *interval, prof_sample **totals), (interval, totals))          \
    X(subscribe, (prof_subscriber subscriber, void *context), (subscriber, context))               \
    X(unsubscribe, (prof_subscriber subscriber, void *context), (subscriber, context))             \
    X(subscribe_operations, (prof_operations_subscriber subscriber, void *context),                \
      (subscriber, context))                                                                       \
    X(unsubscribe_operations, (prof_operations_subscriber subscriber, void *context),              \
      (subscriber, context))                                                                       \
    X(flush, (uint64_t *bytes), (bytes))                                                           \
    X(report, (prof_report_format format, FILE *out), (format, out))                               \
    X(passes_left, (const char *region, uint32_t *passes), (region, passes))                       \
    X(measure, (const prof_measurement *measurement, prof_sample **result), (measurement, result)) \
    X(counter_describe, (size_t index, prof_counter_info *info), (index, info))                    \
    X(gauge_register, (const prof_counter_info *info, prof_gauge **gauge), (info, gauge))          \
    X(read_gauges, (const char *which, const prof_sample *since, prof_sample **now),               \
      (which, since, now))                                                                         \
    X(sample_every, (const char *which, uint32_t period_ms), (which, period_ms))                   \
    X(sample_stop, (const char *which, uint32_t period_ms), (which, period_ms))                    \
    X(timer_create, (prof_timer **timer), (timer))                                                 \
    X(timer_start, (prof_timer *timer, prof_stream stream), (timer, stream))                       \
    X(timer_stop, (prof_timer *timer, const char *prefix, float *milliseconds),                    \
      (timer, prefix, milliseconds))

/* The general paths of the recording calls, what injection needs, and the calls that return nothing. */
#define PROFI_OTHER_CALLS(X)                                                                       \
    X(start, (const char *text, const prof_name *registered, prof_stream stream), ())              \
    X(stop, (void), ())                                                                            \
    X(record, (const char *name, prof_counter_type type, profi_value value), ())                   \
    X(inject, (bool from_cuda), ())                                                                \
    X(title_thread, (uint32_t thread, const char *text), ())                                       \
    X(title_stream, (prof_stream stream, const char *text), ())                                    \
    X(collective, (const profi_collective_call *call), ())                                         \
    X(range_push, (const char *name, uint64_t number), ()) /* unique in its thread, and not 0 */   \
    X(range_pop, (uint64_t number), ())                                                            \
    X(range_start, (const char *name, uint64_t *id), ())                                           \
    X(range_end, (uint64_t id), ())                                                                \
    X(span_begin, (const char *name, prof_span *span), ())                                         \
    X(span_enter, (prof_span span), ())                                                            \
    X(span_leave, (void), ())                                                                      \
    X(span_end, (prof_span span), ())                                                              \
    X(interval_destroy, (prof_interval *interval), ())                                             \
    X(timer_destroy, (prof_timer *timer), ())
/* clang-format on */

#define PROFI_DECLARE_CALL(name, parameters, arguments) prof_status profi_##name parameters;
PROFI_FORWARDED_CALLS(PROFI_DECLARE_CALL)
PROFI_OTHER_CALLS(PROFI_DECLARE_CALL)

typedef struct {
#define PROFI_CALL_FIELD(name, parameters, arguments) __typeof__(profi_##name) *(name);
    PROFI_FORWARDED_CALLS(PROFI_CALL_FIELD)
    PROFI_OTHER_CALLS(PROFI_CALL_FIELD)
    const char *(*last_error)(void);
} profi_api;

/* The table of the copy that records for this process. It is NULL only in a copy that a statically
 * linked program has loaded, which has a second C library and cannot work. */
const profi_api *profi_owner(void);

/* Returns the status, having made the owner's last error this copy's too. */
prof_status profi_relay_status(prof_status status);

/* Does the same for a call to the owner, and keeps errno across that call. */
#define profi_relay(call)                                                                          \
    __extension__({                                                                                \
        PROFI_KEEP_ERRNO();                                                                        \
        profi_relay_status(call);                                                                  \
    })
