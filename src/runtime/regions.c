/* The calls that open and close regions. Each has a short path for the usual case, and leaves the
 * rest to nesting.c. */
#include "runtime/api.h"
#include "runtime/nesting.h"
#include "runtime/recording.h"

prof_status profi_start(const char *text, const prof_name *registered, prof_stream stream)
{
    if (profi_gate_now() & PROFI_GATE_PAUSED)
        return profi_skip_region(PROF_OK);
    profi_log *log;
    prof_status joined = profi_join_run(&log);
    if (!log || profi_gate_now() & PROFI_GATE_PAUSED) /* a run may begin paused */
        return profi_skip_region(joined);

    prof_name *name;
    prof_status status = profi_check_depth(log);
    if (status != PROF_OK || (status = profi_region_name(log, text, registered, &name)) != PROF_OK)
        return profi_skip_region(status);
    status = profi_open_region(log, name, stream);
    return status == PROF_OK ? joined : status;
}

static PROFI_NOINLINE prof_status start_generally(const char *text, const prof_name *registered,
                                                  prof_stream stream)
{
    return profi_relay(profi_owner()->start(text, registered, stream));
}

/* The log, if a region can start with no more than an entry. */
PROFI_INLINE profi_log *log_for_plain_start(prof_stream stream)
{
    profi_log *log = profi_this_thread.log;
    bool plain = profi_gate_now() == profi_this_thread.epoch && stream == PROF_NO_STREAM &&
                 !prof_inline_thread.skipped && profi_log_can_nest(log) && profi_log_has_room(log);
    return PROFI_LIKELY(plain) ? log : NULL;
}

prof_status(prof_start)(const char *name, prof_stream stream)
{
    profi_log *log = log_for_plain_start(stream);
    const prof_name *known = log ? profi_cached_text(log, name) : NULL;
    if (PROFI_UNLIKELY(!known))
        return start_generally(name, NULL, stream);
    profi_write_start(log, known, profi_ticks());
    return PROF_OK;
}

prof_status(prof_start_registered)(const prof_name *name, prof_stream stream)
{
    profi_log *log = log_for_plain_start(stream);
    const prof_name *known = log ? profi_cached_handle(log, name) : NULL;
    if (PROFI_UNLIKELY(!known))
        return start_generally(NULL, name, stream);
    profi_write_start(log, known, profi_ticks());
    return PROF_OK;
}

prof_status profi_stop(void)
{
    return profi_close_own(false);
}

static PROFI_NOINLINE prof_status stop_generally(void)
{
    return profi_relay(profi_owner()->stop());
}

prof_status(prof_stop)(void)
{
    profi_log *log = profi_this_thread.log;
    /* With no region open, both depths are 0. */
    if (PROFI_UNLIKELY(!profi_gate_is_current(profi_gate_now()) || prof_inline_thread.skipped ||
                       log->depth == log->closing_depth || !profi_log_has_room(log)))
        return stop_generally();
    log->depth--;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_STOP, NULL, profi_ticks()));
    return PROF_OK;
}

/* NVTX's pushed ranges. Each has a closing, which keeps prof_stop off its short path. */

static PROFI_NOINLINE prof_status push_generally(const char *name, uint64_t number)
{
    PROFI_KEEP_ERRNO();
    prof_status status = profi_start(name, NULL, PROF_NO_STREAM);
    profi_make_range(number);
    return status;
}

prof_status profi_range_push(const char *name, uint64_t number)
{
    profi_log *log = log_for_plain_start(PROF_NO_STREAM);
    const prof_name *known = log ? profi_cached_text(log, name) : NULL;
    if (PROFI_UNLIKELY(!known))
        return profi_gate_now() & PROFI_GATE_PAUSED ? profi_skip_range()
                                                    : push_generally(name, number);
    log->closings[log->depth - log->shared_depth] =
        (profi_closing){.range = number, .outer_closing_depth = log->closing_depth};
    log->closing_depth = log->depth + 1;
    profi_write_start(log, known, profi_ticks());
    return PROF_OK;
}

prof_status profi_range_pop(uint64_t number)
{
    profi_log *log = profi_this_thread.log;
    /* On the detour, the range may hold the counter hardware. */
    bool plain = (profi_gate_now() & ~PROFI_GATE_PAUSED) == profi_this_thread.epoch;
    const profi_closing *closing = plain ? profi_innermost_closing(log) : NULL;
    if (PROFI_UNLIKELY(!closing || closing->range != number || closing->span ||
                       closing->skipped_ranges || !profi_log_has_room(log)))
        return profi_close_range(number);
    prof_inline_thread.skipped += closing->skipped_outside;
    log->closing_depth = closing->outer_closing_depth;
    log->depth--;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_STOP, NULL, profi_ticks()));
    return PROF_OK;
}

prof_status profi_pause(void)
{
    profi_run *run;
    prof_status status = profi_run_acquire(&run);
    profi_gate_pause(PROFI_PAUSE_CALLED, true);
    profi_run_release(run);
    return status;
}

prof_status profi_resume(void)
{
    profi_gate_pause(PROFI_PAUSE_CALLED, false);
    return PROF_OK;
}
