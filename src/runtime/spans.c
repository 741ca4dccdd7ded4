/* The calls for regions that cross threads: spans, and NVTX's ranges. */
#include "runtime/api.h"
#include "runtime/recording.h"

#define MOST_SHARING_SPANS 65536

/* The collector orders threads by time, so the clock must not be read before the id has come. */
static uint64_t ticks_after_handover(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return profi_ticks();
}

/* Gives the id 0 to one that is not recorded. */
static prof_status begin(profi_entry_kind kind, const char *text, uint64_t *id)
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

static prof_status end(profi_mark mark, uint64_t id)
{
    profi_log *log = id ? profi_gate_join() : NULL;
    if (log && profi_log_reserve(log))
        profi_log_write(log, profi_entry_of_mark(mark, id, ticks_after_handover()));
    return PROF_OK;
}

prof_status profi_range_start(const char *name, uint64_t *id)
{
    return begin(PROFI_ENTRY_RANGE_START, name, id);
}

prof_status profi_range_end(uint64_t id)
{
    return end(PROFI_MARK_RANGE_END, id);
}

prof_status profi_span_begin(const char *name, prof_span *span)
{
    return span ? begin(PROFI_ENTRY_SPAN_BEGIN, name, span) : PROFI_FAIL_NULL("result pointer");
}

static bool extends_batch(profi_log *log)
{
    return !prof_inline_thread.skipped && log->depth && log->frame_depth == log->depth &&
           profi_log_frame(log)->spans && log->shared_depth < MOST_SHARING_SPANS;
}

/* Even while paused, since the thread may still be in it when recording resumes. */
prof_status profi_span_enter(prof_span span)
{
    profi_log *log = span ? profi_gate_join() : NULL;
    if (!log || !profi_log_reserve(log))
        return profi_skip_region(PROF_OK);
    bool in_batch = extends_batch(log);
    prof_status status = in_batch ? PROF_OK : profi_check_depth(log);
    profi_mark mark = status == PROF_OK ? PROFI_MARK_SPAN_ENTER : PROFI_MARK_SPAN_MISSED;
    profi_log_write(log, profi_entry_of_mark(mark, span, ticks_after_handover()));
    if (status != PROF_OK)
        return profi_skip_region(status);
    if (in_batch) {
        profi_log_frame(log)->spans++;
        log->shared_depth++;
        log->frame_depth++;
    } else {
        profi_push_frame(log, (profi_frame){.spans = 1});
    }
    log->depth++;
    return PROF_OK;
}

prof_status profi_span_leave(void)
{
    return profi_close_innermost(true, 0);
}

prof_status profi_span_end(prof_span span)
{
    return end(PROFI_MARK_SPAN_END, span);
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
