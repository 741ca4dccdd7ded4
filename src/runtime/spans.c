/* Regions that cross threads: spans, and NVTX's ranges. */
#include "runtime/api.h"
#include "runtime/nesting.h"
#include "runtime/recording.h"

/* Gives the id 0 to a span or range that is not recorded. */
static prof_status begin_crossing(profi_entry_kind kind, const char *text, uint64_t *id)
{
    *id = 0;
    profi_log *log;
    prof_name *name;
    prof_status joined = profi_join_run(&log);
    if (!log || profi_gate_now() & PROFI_GATE_PAUSED)
        return joined;
    prof_status status = profi_region_name(log, text, NULL, &name);
    if (status != PROF_OK)
        return status;
    if (profi_log_reserve(log)) {
        profi_recorder_require_order(log->recorder);
        *id = profi_range_id(log->serial, ++log->ranges_started);
        profi_log_write(log, profi_entry_about(kind, name, profi_ticks()));
    }
    return joined;
}

static prof_status end_crossing(profi_entry_kind kind, uint64_t id)
{
    profi_log *log = id ? profi_gate_join() : NULL;
    if (log && profi_log_reserve(log))
        profi_log_write(log, profi_entry_of_number(kind, id, profi_ticks_after_handover()));
    return PROF_OK;
}

prof_status profi_range_start(const char *name, uint64_t *id)
{
    return begin_crossing(PROFI_ENTRY_RANGE_START, name, id);
}

prof_status profi_range_end(uint64_t id)
{
    return end_crossing(PROFI_ENTRY_RANGE_END, id);
}

prof_status profi_span_begin(const char *name, prof_span *span)
{
    return span ? begin_crossing(PROFI_ENTRY_SPAN_BEGIN, name, span)
                : PROFI_FAIL_NULL("result pointer");
}

/* It is recorded even while paused, since the thread may still be in it when recording resumes. */
prof_status profi_span_enter(prof_span span)
{
    profi_log *log = span ? profi_gate_join() : NULL;
    return log ? profi_open_span(log, span) : profi_skip_region(PROF_OK);
}

prof_status profi_span_leave(void)
{
    return profi_close_own(true);
}

prof_status profi_span_end(prof_span span)
{
    return end_crossing(PROFI_ENTRY_SPAN_END, span);
}

prof_status prof_span_begin(const char *name, prof_span *span)
{
    return profi_relay(profi_owner()->span_begin(name, span));
}

prof_status prof_span_enter(prof_span span)
{
    return profi_relay(profi_owner()->span_enter(span));
}

prof_status prof_span_leave(void)
{
    return profi_relay(profi_owner()->span_leave());
}

prof_status prof_span_end(prof_span span)
{
    return profi_relay(profi_owner()->span_end(span));
}
