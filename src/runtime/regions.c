/* The recording calls. Each has a short path for the usual case, and a general one. */
#include "analysis/counters.h"
#include "core/text.h"
#include "cuda/events.h"
#include "record/gate.h"
#include "runtime/api.h"
#include "runtime/lifecycle.h"
#include "services/calls.h"
#include "services/hardware_counters.h"

#define MOST_SHARING_SPANS 65536

PROFI_INLINE profi_cached_name *cache_pair(profi_log *log, const void *key)
{
    return profi_cache_pair(log->names, PROFI_NAME_CACHE_BITS, key);
}

PROFI_INLINE prof_name *cached_text(profi_log *log, const char *text)
{
    return profi_cache_find_text(cache_pair(log, text), text);
}

PROFI_INLINE prof_name *cached_handle(profi_log *log, const prof_name *handle)
{
    return profi_cache_find(cache_pair(log, handle), handle);
}

/* Gives NULL, and no error, if the name is new and there is no room for it. */
static prof_status look_up(profi_log *log, const char *text, const prof_name *handle,
                           __typeof__(profi_names_intern) *intern, prof_name **name)
{
    *name = handle ? cached_handle(log, handle) : cached_text(log, text);
    if (*name)
        return PROF_OK;
    size_t length = handle ? handle->length : 0;
    prof_status status = handle ? PROF_OK : profi_name_check(text, &length);
    if (status != PROF_OK)
        return status;
    const void *key = handle ? (const void *)handle : text;
    *name = intern(&log->recorder->names, handle ? handle->text : text, length);
    profi_cache_put(cache_pair(log, key), key, *name);
    return PROF_OK;
}

/* The name for a region, from its text or handle. An error is counted as a loss. */
static prof_status region_name(profi_log *log, const char *text, const prof_name *handle,
                               prof_name **name)
{
    prof_status status = look_up(log, text, handle, profi_names_region, name);
    if (status != PROF_OK)
        profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
    else if (!*name)
        *name = profi_names_fold_region(&log->recorder->names, handle ? handle->text : text);
    return status;
}

/* Fails, and counts a loss, if this thread can open no more regions. */
static prof_status check_depth(profi_log *log)
{
    if (profi_log_can_nest(log))
        return PROF_OK;
    profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
    return PROFI_FAIL(PROF_ERR_LIMIT,
                      "regions nest deeper than the limit of %d; is a prof_stop missing?",
                      PROF_MAX_DEPTH);
}

/* Starts a run if there is none. There is no log while one is ending, or without memory. */
static prof_status join_run(profi_log **log)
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

/* For a region that is not recorded, so that its stop still pairs up. */
static prof_status skip_region(prof_status status)
{
    prof_inline_thread.skipped++;
    return status;
}

static bool is_loss(profi_event_outcome outcome)
{
    return outcome == PROFI_EVENT_NO_PAIR || outcome == PROFI_EVENT_FAILED;
}

PROFI_INLINE void write_start(profi_log *log, const prof_name *name, uint64_t ticks)
{
    log->depth++;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_START, name, ticks));
}

/* Gives the region that is about to open a closing. */
static void push_closing(profi_log *log, profi_closing closing)
{
    closing.skipped_outside = prof_inline_thread.skipped;
    closing.outer_closing_depth = log->closing_depth;
    log->closing_depth = log->depth + 1;
    *profi_log_closing(log) = closing;
    prof_inline_thread.skipped = 0;
}

/* NULL if the innermost region has no closing. */
PROFI_INLINE profi_closing *innermost_closing(profi_log *log)
{
    return log->depth && log->closing_depth == log->depth ? profi_log_closing(log) : NULL;
}

/* Gives the innermost region a closing if it has none. No skipped region may be open inside it. */
static profi_closing *ensure_closing(profi_log *log)
{
    if (!innermost_closing(log)) {
        log->depth--;
        push_closing(log, (profi_closing){0});
        log->depth++;
    }
    return profi_log_closing(log);
}

/* For a region that found no room in the log. */
static void give_up_region(profi_pair *pair, bool measured)
{
    if (pair)
        profi_pair_release(pair);
    if (measured)
        profi_counters_abandon();
    skip_region(PROF_OK);
}

/* Picks one instance in each round of `every`. Which one varies, or else a loop of that length
 * would always have the same step timed. */
static bool is_due_for_events(prof_name *name, uint32_t every)
{
    if (every <= 1)
        return true;
    uint32_t count = atomic_fetch_add_explicit(&name->streamed_starts, 1, memory_order_relaxed);
    return count % every == (count / every * PROFI_GOLDEN_RATIO >> 32) * every >> 32;
}

static prof_status open_region(profi_log *log, prof_name *name, prof_stream stream)
{
    bool measured = false;
    prof_status status = profi_gate_now() & PROFI_GATE_DETOUR
                             ? profi_counters_begin_region(name, stream, &measured)
                             : PROF_OK;
    profi_pair *pair = NULL;
    if (stream != PROF_NO_STREAM && atomic_load(&profi_events_are_on) &&
        is_due_for_events(name, log->recorder->events_every) &&
        is_loss(profi_event_begin(stream, &pair)))
        profi_lose(&log->recorder->losses, PROFI_LOST_EVENTS, 1);
    if (!profi_log_reserve(log)) {
        give_up_region(pair, measured);
        return status;
    }
    if (pair || measured || prof_inline_thread.skipped)
        push_closing(log, (profi_closing){.timing = pair, .measured = measured});
    write_start(log, name, profi_ticks());
    return status;
}

prof_status profi_start(const char *text, const prof_name *registered, prof_stream stream)
{
    if (profi_gate_now() & PROFI_GATE_PAUSED)
        return skip_region(PROF_OK);
    profi_log *log;
    prof_status joined = join_run(&log);
    if (!log || profi_gate_now() & PROFI_GATE_PAUSED) /* a run may begin paused */
        return skip_region(joined);

    prof_name *name;
    prof_status status = check_depth(log);
    if (status != PROF_OK || (status = region_name(log, text, registered, &name)) != PROF_OK)
        return skip_region(status);
    status = open_region(log, name, stream);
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
    const prof_name *known = log ? cached_text(log, name) : NULL;
    if (PROFI_UNLIKELY(!known))
        return start_generally(name, NULL, stream);
    write_start(log, known, profi_ticks());
    return PROF_OK;
}

prof_status(prof_start_registered)(const prof_name *name, prof_stream stream)
{
    profi_log *log = log_for_plain_start(stream);
    const prof_name *known = log ? cached_handle(log, name) : NULL;
    if (PROFI_UNLIKELY(!known))
        return start_generally(NULL, name, stream);
    write_start(log, known, profi_ticks());
    return PROF_OK;
}

/* Returns the pair if it is now with the poller. */
static profi_pair *end_timing(profi_log *log, profi_pair *pair)
{
    profi_event_outcome outcome = profi_event_end(pair);
    if (outcome == PROFI_EVENT_RECORDED) {
        profi_pair_submit(pair);
        return pair;
    }
    if (is_loss(outcome))
        profi_lose(&log->recorder->losses, PROFI_LOST_EVENTS, 1);
    profi_pair_release(pair);
    return NULL;
}

/* The log, if it belongs to the current run. */
static profi_log *current_log(void)
{
    if (!profi_gate_is_current(profi_gate_now()))
        profi_gate_leave();
    return profi_this_thread.log;
}

static PROFI_NOINLINE prof_status refuse_close(bool span, bool any_open)
{
    if (span)
        return PROFI_FAIL(PROF_ERR_STATE, "prof_span_leave was called %s",
                          any_open ? "in a region; close that with prof_stop first"
                                   : "with no span entered on this thread");
    return PROFI_FAIL(PROF_ERR_STATE, "prof_stop was called with no region open %s",
                      any_open ? "inside the span; call prof_span_leave" : "on this thread");
}

static void write_stop(profi_log *log, profi_pair *pair, uint64_t ticks)
{
    bool recorded = profi_log_reserve(log);
    log->depth--;
    if (!recorded && pair)
        profi_pair_release(pair);
    if (!recorded)
        profi_log_note_drop(log);
    else
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_STOP, pair, ticks));
}

static void close_innermost(profi_log *log)
{
    uint64_t ticks = profi_ticks();
    profi_closing *closing = innermost_closing(log);
    profi_pair *pair = NULL;
    if (closing && closing->spans > 1) {
        closing->spans--;
        log->shared_depth--;
        log->closing_depth--;
    } else if (closing) {
        log->closing_depth = closing->outer_closing_depth;
        prof_inline_thread.skipped = closing->skipped_outside;
        pair = closing->timing ? end_timing(log, closing->timing) : NULL;
        if (closing->measured)
            profi_counters_end_region(log);
    }
    write_stop(log, pair, ticks);
    if (closing && closing->span && !closing->spans && profi_log_reserve(log))
        profi_log_write(log, profi_entry_of_number(PROFI_ENTRY_SPAN_END, closing->span, ticks));
}

/* Makes the innermost region a span, and leaves it. Its closing stays where it is in the array. */
static void step_out(profi_log *log)
{
    profi_closing *closing = ensure_closing(log);
    if (!closing->span && profi_log_reserve(log)) {
        closing->span = profi_range_id(log->serial, ++log->ranges_started);
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_SPAN_ADOPT, NULL, profi_ticks()));
    }
    log->closing_depth = closing->outer_closing_depth;
    write_stop(log, NULL, profi_ticks());
}

static void step_back_in(profi_log *log, profi_closing closing)
{
    prof_inline_thread.skipped += closing.skipped_outside;
    if (!closing.span || !profi_log_reserve(log)) {
        give_up_region(closing.timing, closing.measured);
        return;
    }
    profi_log_write(log,
                    profi_entry_of_number(PROFI_ENTRY_SPAN_ENTER, closing.span, profi_ticks()));
    push_closing(log, closing);
    log->depth++;
}

/* Closes the region that has `inner` recorded ones open inside it. A thread has one stack of
 * regions, but each domain of NVTX has its own. So the regions that outlive one around them become
 * spans, which the thread leaves and then enters again. None of them may share its closing. */
static void close_beneath(profi_log *log, uint32_t inner)
{
    uint32_t skipped_inside = prof_inline_thread.skipped;
    prof_inline_thread.skipped = 0;
    for (uint32_t i = 0; i < inner; i++)
        step_out(log);
    const profi_closing *outliving = log->closings + (log->depth - log->shared_depth);
    close_innermost(log);
    for (uint32_t i = 0; i < inner; i++)
        step_back_in(log, outliving[i]);
    prof_inline_thread.skipped += skipped_inside;
}

/* Closes this thread's innermost region that is not a pushed range. It must be an entered span if
 * and only if `span`. */
static prof_status close_own(bool span)
{
    profi_log *log = current_log();
    if (prof_inline_thread.skipped) {
        prof_inline_thread.skipped--;
        return PROF_OK;
    }
    if (!log)
        return refuse_close(span, false);
    uint32_t depth = log->depth;
    profi_closing *closing = innermost_closing(log);
    while (closing && closing->range) {
        if (closing->skipped_outside) {
            closing->skipped_outside--;
            return PROF_OK;
        }
        depth--;
        closing = depth && closing->outer_closing_depth == depth ? closing - 1 : NULL;
    }
    if (!depth || span != (closing && closing->spans))
        return refuse_close(span, depth != 0);
    if (PROFI_LIKELY(depth == log->depth))
        close_innermost(log);
    else
        close_beneath(log, log->depth - depth);
    return PROF_OK;
}

prof_status profi_stop(void)
{
    return close_own(false);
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
    if (!prof_inline_thread.skipped)
        ensure_closing(profi_this_thread.log)->range = number;
    return status;
}

prof_status profi_range_push(const char *name, uint64_t number)
{
    profi_log *log = log_for_plain_start(PROF_NO_STREAM);
    const prof_name *known = log ? cached_text(log, name) : NULL;
    if (PROFI_UNLIKELY(!known))
        return profi_gate_now() & PROFI_GATE_PAUSED ? skip_region(PROF_OK)
                                                    : push_generally(name, number);
    log->closings[log->depth - log->shared_depth] =
        (profi_closing){.range = number, .outer_closing_depth = log->closing_depth};
    log->closing_depth = log->depth + 1;
    write_start(log, known, profi_ticks());
    return PROF_OK;
}

static PROFI_NOINLINE prof_status pop_generally(uint64_t number)
{
    PROFI_KEEP_ERRNO();
    profi_log *log = current_log();
    uint32_t *skipped = &prof_inline_thread.skipped;
    uint32_t shared_inside = 0;
    for (uint32_t depth = log ? log->closing_depth : 0; depth;) {
        profi_closing *closing = &log->closings[depth + shared_inside - log->shared_depth - 1];
        if (closing->range == number) {
            if (shared_inside) /* those spans' ids are not kept, so they cannot be entered again */
                profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
            else
                close_beneath(log, log->depth - depth);
            return PROF_OK;
        }
        skipped = *skipped ? skipped : &closing->skipped_outside;
        shared_inside += closing->spans - (closing->spans != 0);
        depth = closing->outer_closing_depth;
    }
    /* The range was skipped. If a stop has taken it off the count, that stop is still due. */
    if (!*skipped)
        return close_own(false);
    --*skipped;
    return PROF_OK;
}

prof_status profi_range_pop(uint64_t number)
{
    profi_log *log = profi_this_thread.log;
    const profi_closing *closing =
        profi_gate_is_current(profi_gate_now()) ? innermost_closing(log) : NULL;
    if (PROFI_UNLIKELY(!closing || closing->range != number || closing->span || closing->measured ||
                       !profi_log_has_room(log)))
        return pop_generally(number);
    prof_inline_thread.skipped += closing->skipped_outside;
    log->closing_depth = closing->outer_closing_depth;
    log->depth--;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_STOP, NULL, profi_ticks()));
    return PROF_OK;
}

static prof_status claim_type(prof_name *name, prof_counter_type type)
{
    if (profi_counter_name_is_reserved(name->text))
        return PROFI_FAIL(PROF_ERR_INVALID, "\"%s\" is a built-in counter; choose another name",
                          name->text);
    uint32_t first = PROF_COUNTER_NONE;
    if (atomic_compare_exchange_strong(&name->counter_type, &first, type) || first == type)
        return PROF_OK;
    return PROFI_FAIL(PROF_ERR_TYPE, "the counter \"%s\" was first recorded as %s, not %s",
                      profi_label_of(name->text).text, prof_counter_type_name(first),
                      prof_counter_type_name(type));
}

prof_status profi_record(const char *text, prof_counter_type type, profi_value value)
{
    profi_log *log = current_log();
    if (prof_inline_thread.skipped)
        return PROF_OK;
    if (PROFI_UNLIKELY(profi_gate_now() & PROFI_GATE_PAUSED)) {
        if (log && log->depth && profi_log_reserve(log))
            profi_log_write(log, profi_entry_of_number(PROFI_ENTRY_PAUSED, 1, 0));
        return PROF_OK;
    }
    if (!log || !log->depth)
        return PROFI_FAIL(PROF_ERR_STATE, "a value needs a region; call prof_start on this thread");

    prof_name *name = cached_text(log, text);
    prof_status status = name ? PROF_OK : look_up(log, text, NULL, profi_names_essential, &name);
    if (status == PROF_OK && !name)
        status =
            PROFI_FAIL(PROF_ERR_LIMIT, "there is no room for a new counter; raise table_bytes");
    if (status == PROF_OK &&
        atomic_load_explicit(&name->counter_type, memory_order_relaxed) != type)
        status = claim_type(name, type);
    if (status != PROF_OK)
        profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
    else if (profi_log_reserve(log))
        profi_log_write(log, profi_entry_about(PROFI_ENTRY_VALUE, name, value.u));
    return status;
}

static prof_status record(const char *name, prof_counter_type type, profi_value value)
{
    if (PROFI_LIKELY(profi_this_thread.log)) /* so this copy is the owner */
        return profi_record(name, type, value);
    return profi_relay(profi_owner()->record(name, type, value));
}

prof_status prof_record_int(const char *name, int64_t value)
{
    return record(name, PROF_COUNTER_INT, (profi_value){.i = value});
}

prof_status prof_record_uint(const char *name, uint64_t value)
{
    return record(name, PROF_COUNTER_UNSIGNED_INT, (profi_value){.u = value});
}

prof_status prof_record_double(const char *name, double value)
{
    return record(name, PROF_COUNTER_DOUBLE, (profi_value){.d = value});
}

prof_status prof_record_percent(const char *name, double value)
{
    return record(name, PROF_COUNTER_PERCENT, (profi_value){.d = value});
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

/* Regions that cross threads: spans, and NVTX's ranges. */

/* The collector orders threads by time, so the clock must not be read before the id has come. */
static uint64_t ticks_after_handover(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return profi_ticks();
}

/* Gives the id 0 to a span or range that is not recorded. */
static prof_status begin_crossing(profi_entry_kind kind, const char *text, uint64_t *id)
{
    *id = 0;
    profi_log *log;
    prof_name *name;
    prof_status joined = join_run(&log);
    if (!log || profi_gate_now() & PROFI_GATE_PAUSED)
        return joined;
    prof_status status = region_name(log, text, NULL, &name);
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
        profi_log_write(log, profi_entry_of_number(kind, id, ticks_after_handover()));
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

/* Spans that are entered one straight after another share a closing, and one level of depth. */
static bool shares_closing(profi_log *log)
{
    return !prof_inline_thread.skipped && log->depth && log->closing_depth == log->depth &&
           profi_log_closing(log)->spans && log->shared_depth < MOST_SHARING_SPANS;
}

/* This is recorded even while paused, since the thread may still be in it when recording resumes.
 */
prof_status profi_span_enter(prof_span span)
{
    profi_log *log = span ? profi_gate_join() : NULL;
    if (!log || !profi_log_reserve(log))
        return skip_region(PROF_OK);
    bool shares = shares_closing(log);
    prof_status status = shares ? PROF_OK : check_depth(log);
    profi_entry_kind kind = status == PROF_OK ? PROFI_ENTRY_SPAN_ENTER : PROFI_ENTRY_SPAN_MISSED;
    profi_log_write(log, profi_entry_of_number(kind, span, ticks_after_handover()));
    if (status != PROF_OK)
        return skip_region(status);
    if (shares) {
        profi_log_closing(log)->spans++;
        log->shared_depth++;
        log->closing_depth++;
    } else {
        push_closing(log, (profi_closing){.span = span, .spans = 1});
    }
    log->depth++;
    return PROF_OK;
}

prof_status profi_span_leave(void)
{
    return close_own(true);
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
