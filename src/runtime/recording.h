/* What all the recording calls begin with: finding this thread's log, and a name. */
#pragma once

#include "record/gate.h"
#include "runtime/lifecycle.h"

/* Starts a run if there is none. There is no log while one is ending, or without memory. */
static inline prof_status profi_join_run(profi_log **log)
{
    prof_status status = PROF_OK;
    if (!profi_gate_is_current(profi_gate_now())) {
        profi_run *run;
        status = profi_run_acquire(&run);
        profi_run_release(run);
    }
    *log = profi_gate_join();
    return status;
}

/* The log, if it belongs to the current run. */
static inline profi_log *profi_current_log(void)
{
    if (!profi_gate_is_current(profi_gate_now()))
        profi_gate_leave();
    return profi_this_thread.log;
}

PROFI_INLINE profi_cached_name *profi_log_cache_pair(profi_log *log, const void *key)
{
    return profi_cache_pair(log->names, PROFI_NAME_CACHE_BITS, key);
}

PROFI_INLINE prof_name *profi_cached_text(profi_log *log, const char *text)
{
    return profi_cache_find_text(profi_log_cache_pair(log, text), text);
}

PROFI_INLINE prof_name *profi_cached_handle(profi_log *log, const prof_name *handle)
{
    return profi_cache_find(profi_log_cache_pair(log, handle), handle);
}

/* Gives NULL, and no error, if the name is new and there is no room for it. */
static inline prof_status profi_look_up(profi_log *log, const char *text, const prof_name *handle,
                                        __typeof__(profi_names_intern) *intern, prof_name **name)
{
    *name = handle ? profi_cached_handle(log, handle) : profi_cached_text(log, text);
    if (*name)
        return PROF_OK;
    size_t length = handle ? handle->length : 0;
    prof_status status = handle ? PROF_OK : profi_name_check(text, &length);
    if (status != PROF_OK)
        return status;
    const void *key = handle ? (const void *)handle : text;
    *name = intern(&log->recorder->names, handle ? handle->text : text, length);
    profi_cache_put(profi_log_cache_pair(log, key), key, *name);
    return PROF_OK;
}

/* The name for a region, from its text or handle. An error is counted as a loss. */
static inline prof_status profi_region_name(profi_log *log, const char *text,
                                            const prof_name *handle, prof_name **name)
{
    prof_status status = profi_look_up(log, text, handle, profi_names_region, name);
    if (status != PROF_OK)
        profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
    else if (!*name)
        *name = profi_names_fold_region(&log->recorder->names, handle ? handle->text : text);
    return status;
}

/* The collector orders threads by time, so the clock must not be read before the id has come. */
static inline uint64_t profi_ticks_after_handover(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return profi_ticks();
}
