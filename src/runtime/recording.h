/* What the recording calls share. */
#ifndef PROFI_RECORDING_H
#define PROFI_RECORDING_H

#include "record/gate.h"

/* Starts a run if there is none. There is no log while one is ending, or without memory. */
prof_status profi_join_run(profi_log **log);

/* The name for a region, from its text or handle. An error is counted as a loss. */
prof_status profi_region_name(profi_log *log, const char *text, const prof_name *handle,
                              prof_name **name);

/* Fails, and counts a loss, if this thread can open no more regions. */
prof_status profi_check_depth(profi_log *log);

/* Gives the region that is about to open a frame. */
void profi_push_frame(profi_log *log, profi_frame frame);

/* Closes this thread's innermost region, which must be an entered span if and only if `span`.
 * `past_ticks` is when it really ended, or 0 for now. */
prof_status profi_close_innermost(bool span, uint64_t past_ticks);

/* For a region that is not recorded, so that its stop still pairs up. */
static inline prof_status profi_skip_region(prof_status status)
{
    prof_inline_thread.skipped++;
    return status;
}

#endif
