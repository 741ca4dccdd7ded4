/* One thread's stack of open regions, which also holds NVTX's pushed ranges and the spans that the
 * thread has entered. These are the general paths; the short ones are in regions.c. */
#pragma once

#include "record/gate.h"

/* For a region that is not recorded, so that its stop still pairs up. */
static inline prof_status profi_skip_region(prof_status status)
{
    prof_inline_thread.skipped++;
    return status;
}

PROFI_INLINE void profi_write_start(profi_log *log, const prof_name *name, uint64_t ticks)
{
    log->depth++;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_START, name, ticks));
}

/* NULL if the innermost region has no closing. */
PROFI_INLINE profi_closing *profi_innermost_closing(profi_log *log)
{
    return log->depth && log->closing_depth == log->depth ? profi_log_closing(log) : NULL;
}

/* Whether the innermost open region or range is one that is not recorded. `log` may be NULL. */
PROFI_INLINE bool profi_innermost_is_skipped(profi_log *log)
{
    if (prof_inline_thread.skipped || PROFI_LIKELY(!profi_this_thread.skipped_ranges))
        return prof_inline_thread.skipped;
    return !log || !log->depth ||
           (profi_innermost_closing(log) && profi_log_closing(log)->skipped_ranges);
}

/* Fails, and counts a loss, if this thread can open no more regions. */
prof_status profi_check_depth(profi_log *log);

/* The caller has checked the depth. If the log is full, the region is skipped. */
prof_status profi_open_region(profi_log *log, prof_name *name, prof_stream stream);

/* For a pushed range that is not recorded, so that its pop still pairs up. Returns PROF_OK. */
prof_status profi_skip_range(void);

/* Turns the region that has just been opened or skipped into the pushed range of this number. */
void profi_make_range(uint64_t number);

/* Skips the span if the log is full, or the depth is at its limit. */
prof_status profi_open_span(profi_log *log, prof_span span);

/* Closes this thread's innermost region that is not a pushed range. It must be an entered span if
 * and only if `span`. */
prof_status profi_close_own(bool span);

/* Closes the pushed range of this number, wherever it is in the stack. */
prof_status profi_close_range(uint64_t number);
