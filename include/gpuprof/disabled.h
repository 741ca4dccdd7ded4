/* Under GPUPROF_DISABLE, these definitions replace the library, so that nothing needs linking.
 * Calls that record or control succeed and do nothing. Calls that would return data give
 * PROF_ERR_UNAVAILABLE. */
#ifndef GPUPROF_DISABLED_H
#define GPUPROF_DISABLED_H

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define PROF_OFF_GIVES(type, function, value)                                                      \
    static inline type function                                                                    \
    {                                                                                              \
        return value;                                                                              \
    }
#define PROF_OFF_SUCCEEDS(function) PROF_OFF_GIVES(prof_status, function, PROF_OK)
#define PROF_OFF_FAILS(function) PROF_OFF_GIVES(prof_status, function, PROF_ERR_UNAVAILABLE)
#define PROF_OFF_CLEARS(function, status)                                                          \
    static inline prof_status function                                                             \
    {                                                                                              \
        if (out)                                                                                   \
            *out = 0;                                                                              \
        return status;                                                                             \
    }

/* clang-format off */
PROF_OFF_GIVES(const char *, prof_last_error(void), "compiled out by GPUPROF_DISABLE")
PROF_OFF_GIVES(const char *, prof_status_text(prof_status s), prof_last_error())
PROF_OFF_SUCCEEDS(prof_init(const prof_options *options))
PROF_OFF_SUCCEEDS(prof_shutdown(void))
PROF_OFF_SUCCEEDS(prof_start(const char *name, prof_stream stream))
PROF_OFF_SUCCEEDS(prof_stop(void))
PROF_OFF_CLEARS(prof_name_register(const char *name, const prof_name **out), PROF_OK)
PROF_OFF_SUCCEEDS(prof_start_registered(const prof_name *name, prof_stream stream))
PROF_OFF_SUCCEEDS(prof_record_int(const char *name, int64_t value))
PROF_OFF_SUCCEEDS(prof_record_uint(const char *name, uint64_t value))
PROF_OFF_SUCCEEDS(prof_record_double(const char *name, double value))
PROF_OFF_SUCCEEDS(prof_record_percent(const char *name, double value))
PROF_OFF_SUCCEEDS(prof_pause(void))
PROF_OFF_SUCCEEDS(prof_resume(void))
PROF_OFF_CLEARS(prof_span_begin(const char *name, prof_span *out), PROF_OK)
PROF_OFF_SUCCEEDS(prof_span_enter(prof_span span))
PROF_OFF_SUCCEEDS(prof_span_leave(void))
PROF_OFF_SUCCEEDS(prof_span_end(prof_span span))
PROF_OFF_SUCCEEDS(prof_switch_kernels(prof_switch state))
PROF_OFF_SUCCEEDS(prof_detach(void))
PROF_OFF_SUCCEEDS(prof_flight_save(const char *path))
PROF_OFF_GIVES(const char *, prof_counter_name(const prof_counter *c), "")
PROF_OFF_GIVES(prof_counter_type, prof_counter_type_of(const prof_counter *c), PROF_COUNTER_NONE)
PROF_OFF_GIVES(const char *, prof_counter_type_name(prof_counter_type type), "")
PROF_OFF_GIVES(int, prof_counter_compare(const prof_counter *a, const prof_counter *b), 0)
PROF_OFF_FAILS(prof_counter_int(const prof_counter *c, int64_t *value))
PROF_OFF_FAILS(prof_counter_uint(const prof_counter *c, uint64_t *value))
PROF_OFF_FAILS(prof_counter_double(const prof_counter *c, double *value))
PROF_OFF_GIVES(prof_source, prof_sample_source(const prof_sample *s), PROF_SOURCE_NONE)
PROF_OFF_GIVES(uint64_t, prof_sample_timestamp(const prof_sample *s), 0)
PROF_OFF_GIVES(const char *, prof_sample_name(const prof_sample *s), "")
PROF_OFF_GIVES(const char *, prof_sample_detail(const prof_sample *s), "")
PROF_OFF_GIVES(const prof_counter *, prof_sample_find(const prof_sample *s, const char *name), NULL)
PROF_OFF_GIVES(size_t, prof_sample_counter_count(const prof_sample *s), 0)
PROF_OFF_GIVES(const prof_counter *, prof_sample_counter(const prof_sample *s, size_t i), NULL)
PROF_OFF_GIVES(size_t, prof_sample_child_count(const prof_sample *s), 0)
PROF_OFF_GIVES(const prof_sample *, prof_sample_child(const prof_sample *s, size_t i), NULL)
PROF_OFF_CLEARS(prof_sample_copy(const prof_sample *s, prof_sample **out), PROF_ERR_UNAVAILABLE)
static inline void prof_sample_free(prof_sample *s) {}
PROF_OFF_CLEARS(prof_read(const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_last(const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_tree(prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_kernels(const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_devices(prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_lines(const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_findings(prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_open(prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_read_health(prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_interval_create(const char *region, prof_interval **out), PROF_OK)
PROF_OFF_CLEARS(prof_interval_read(prof_interval *i, prof_sample **out), PROF_ERR_UNAVAILABLE)
static inline void prof_interval_destroy(prof_interval *i) {}
PROF_OFF_SUCCEEDS(prof_subscribe(prof_subscriber subscriber, void *context))
PROF_OFF_SUCCEEDS(prof_unsubscribe(prof_subscriber subscriber, void *context))
PROF_OFF_CLEARS(prof_flush(uint64_t *out), PROF_OK)
PROF_OFF_SUCCEEDS(prof_report(prof_report_format format, FILE *out))
PROF_OFF_GIVES(const char *, prof_sample_verdict(const prof_sample *s), "")
PROF_OFF_CLEARS(prof_passes_left(const char *region, uint32_t *out), PROF_OK)
PROF_OFF_CLEARS(prof_measure(const prof_measurement *m, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_GIVES(prof_status, prof_counter_describe(size_t i, prof_counter_info *info), PROF_ERR_NOT_FOUND)
PROF_OFF_CLEARS(prof_gauge_register(const prof_counter_info *info, prof_gauge **out), PROF_OK)
PROF_OFF_SUCCEEDS(prof_gauge_set(prof_gauge *g, int64_t value))
PROF_OFF_SUCCEEDS(prof_gauge_add(prof_gauge *g, int64_t amount))
PROF_OFF_SUCCEEDS(prof_gauge_set_double(prof_gauge *g, double value))
PROF_OFF_SUCCEEDS(prof_gauge_add_double(prof_gauge *g, double amount))
PROF_OFF_CLEARS(prof_read_gauges(const char *which, const prof_sample *since, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_SUCCEEDS(prof_sample_every(const char *which, uint32_t period_ms))
PROF_OFF_CLEARS(prof_trace_open(const char *const *paths, size_t n, const prof_window *w, prof_trace **out), PROF_ERR_UNAVAILABLE)
static inline void prof_trace_close(prof_trace *t) {}
PROF_OFF_CLEARS(prof_trace_read(prof_trace *t, const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_tree(prof_trace *t, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_kernels(prof_trace *t, const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_devices(prof_trace *t, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_lines(prof_trace *t, const char *r, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_findings(prof_trace *t, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_open(prof_trace *t, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_health(prof_trace *t, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_FAILS(prof_trace_report(prof_trace *t, prof_report_format format, FILE *out))
PROF_OFF_FAILS(prof_trace_replay(prof_trace *t, prof_subscriber subscriber, void *context))
PROF_OFF_FAILS(prof_trace_export(prof_trace *t, prof_export_format format, FILE *out))
PROF_OFF_CLEARS(prof_timer_create(prof_timer **out), PROF_OK)
PROF_OFF_SUCCEEDS(prof_timer_start(prof_timer *t, prof_stream stream))
PROF_OFF_FAILS(prof_timer_stop(prof_timer *t, const char *prefix, float *milliseconds))
static inline void prof_timer_destroy(prof_timer *t) {}
PROF_OFF_CLEARS(prof_buffer_create(prof_buffer **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_FAILS(prof_buffer_assign(prof_buffer *b, const void *data, size_t size))
PROF_OFF_FAILS(prof_buffer_adopt(prof_buffer *b, void *d, size_t n, prof_buffer_release r, void *c))
PROF_OFF_FAILS(prof_buffer_copy(prof_buffer *target, const prof_buffer *source))
PROF_OFF_FAILS(prof_buffer_move(prof_buffer *target, prof_buffer *source))
PROF_OFF_GIVES(void *, prof_buffer_data(const prof_buffer *b), NULL)
PROF_OFF_GIVES(size_t, prof_buffer_size(const prof_buffer *b), 0)
static inline void prof_buffer_destroy(prof_buffer *b) {}
PROF_OFF_GIVES(int, prof_version(void), PROF_VERSION)
PROF_OFF_FAILS(prof_read_value(const char *region, const char *counter, double *value))
PROF_OFF_SUCCEEDS(prof_options_set(prof_options *o, const char *name, const char *value))
PROF_OFF_SUCCEEDS(prof_subscribe_operations(prof_operations_subscriber s, void *context))
PROF_OFF_SUCCEEDS(prof_unsubscribe_operations(prof_operations_subscriber s, void *context))
PROF_OFF_FAILS(prof_trace_replay_operations(prof_trace *t, prof_operations_subscriber s, void *context))
PROF_OFF_GIVES(size_t, prof_operations_count(const prof_buffer *b), 0)
PROF_OFF_GIVES(uint64_t, prof_operations_lost(const prof_buffer *b), 0)
PROF_OFF_FAILS(prof_operations_get(const prof_buffer *b, size_t i, prof_operation *o, size_t size))
PROF_OFF_SUCCEEDS(prof_sample_stop(const char *which, uint32_t period_ms))
PROF_OFF_CLEARS(prof_read_shapes(const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
PROF_OFF_CLEARS(prof_trace_read_shapes(prof_trace *t, const char *region, prof_sample **out), PROF_ERR_UNAVAILABLE)
/* clang-format on */

#undef PROF_OFF_GIVES
#undef PROF_OFF_SUCCEEDS
#undef PROF_OFF_FAILS
#undef PROF_OFF_CLEARS
#pragma GCC diagnostic pop

#endif
