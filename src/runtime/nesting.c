#include "runtime/nesting.h"

#include "cuda/events.h"
#include "runtime/recording.h"
#include "services/calls.h"
#include "services/hardware_counters.h"

#define MOST_SHARING_SPANS 65536

/* Gives the region that is about to open a closing. */
static void push_closing(profi_log *log, profi_closing closing)
{
    closing.skipped_outside = prof_inline_thread.skipped;
    closing.outer_closing_depth = log->closing_depth;
    log->closing_depth = log->depth + 1;
    *profi_log_closing(log) = closing;
    prof_inline_thread.skipped = 0;
}

/* Gives the innermost region a closing if it has none. */
static profi_closing *ensure_closing(profi_log *log)
{
    if (!profi_innermost_closing(log)) {
        profi_closing closing = {.outer_closing_depth = log->closing_depth};
        log->closing_depth = log->depth;
        *profi_log_closing(log) = closing;
    }
    return profi_log_closing(log);
}

/* Notes skipped ranges as open inside the innermost region, which must not get their values. */
static void hold_skipped_ranges(profi_log *log, uint32_t count)
{
    if (count && log && log->depth)
        ensure_closing(log)->skipped_ranges += count;
}

/* For a region that found no room in the log. */
static void give_up_region(profi_pair *pair, bool measured)
{
    if (pair)
        profi_pair_release(pair);
    if (measured)
        profi_counters_abandon();
    profi_skip_region(PROF_OK);
}

static bool is_loss(profi_event_outcome outcome)
{
    return outcome == PROFI_EVENT_NO_PAIR || outcome == PROFI_EVENT_FAILED;
}

/* ---- Opening ---- */

prof_status profi_check_depth(profi_log *log)
{
    if (profi_log_can_nest(log))
        return PROF_OK;
    profi_lose(&log->recorder->losses, PROFI_LOST_REFUSED, 1);
    return PROFI_FAIL(PROF_ERR_LIMIT,
                      "regions nest deeper than the limit of %d; is a prof_stop missing?",
                      PROF_MAX_DEPTH);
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

prof_status profi_open_region(profi_log *log, prof_name *name, prof_stream stream)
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
    profi_write_start(log, name, profi_ticks());
    return status;
}

prof_status profi_skip_range(void)
{
    profi_this_thread.skipped_ranges++;
    hold_skipped_ranges(profi_this_thread.log, 1);
    return PROF_OK;
}

void profi_make_range(uint64_t number)
{
    if (prof_inline_thread.skipped) {
        prof_inline_thread.skipped--;
        profi_skip_range();
    } else {
        ensure_closing(profi_this_thread.log)->range = number;
    }
}

/* Spans that are entered one straight after another share a closing, and one level of depth. */
static bool shares_closing(profi_log *log)
{
    return profi_innermost_closing(log) && profi_log_closing(log)->spans &&
           !profi_innermost_is_skipped(log) && log->shared_depth < MOST_SHARING_SPANS;
}

prof_status profi_open_span(profi_log *log, prof_span span)
{
    if (!profi_log_reserve(log))
        return profi_skip_region(PROF_OK);
    bool shares = shares_closing(log);
    prof_status status = shares ? PROF_OK : profi_check_depth(log);
    profi_entry_kind kind = status == PROF_OK ? PROFI_ENTRY_SPAN_ENTER : PROFI_ENTRY_SPAN_MISSED;
    profi_log_write(log, profi_entry_of_number(kind, span, profi_ticks_after_handover()));
    if (status != PROF_OK)
        return profi_skip_region(status);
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

/* ---- Closing ---- */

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
    profi_closing *closing = profi_innermost_closing(log);
    profi_pair *pair = NULL;
    uint32_t outliving_ranges = 0;
    if (closing && closing->spans > 1) {
        closing->spans--;
        log->shared_depth--;
        log->closing_depth--;
    } else if (closing) {
        log->closing_depth = closing->outer_closing_depth;
        prof_inline_thread.skipped = closing->skipped_outside;
        outliving_ranges = closing->skipped_ranges;
        pair = closing->timing ? end_timing(log, closing->timing) : NULL;
        if (closing->measured)
            profi_counters_end_region(log);
    }
    write_stop(log, pair, ticks);
    hold_skipped_ranges(log, outliving_ranges);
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
        if (closing.range)
            profi_make_range(closing.range);
        hold_skipped_ranges(log, closing.skipped_ranges);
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

static PROFI_NOINLINE prof_status refuse_close(bool span, bool any_open)
{
    if (span)
        return PROFI_FAIL(PROF_ERR_STATE, "prof_span_leave was called %s",
                          any_open ? "in a region; close that with prof_stop first"
                                   : "with no span entered on this thread");
    return PROFI_FAIL(PROF_ERR_STATE, "prof_stop was called with no region open %s",
                      any_open ? "inside the span; call prof_span_leave" : "on this thread");
}

prof_status profi_close_own(bool span)
{
    profi_log *log = profi_current_log();
    if (prof_inline_thread.skipped) {
        prof_inline_thread.skipped--;
        return PROF_OK;
    }
    if (!log)
        return refuse_close(span, false);
    uint32_t depth = log->depth;
    profi_closing *closing = profi_innermost_closing(log);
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

prof_status profi_close_range(uint64_t number)
{
    PROFI_KEEP_ERRNO();
    profi_log *log = profi_current_log();
    profi_closing *holder = NULL; /* the innermost that has a skipped range inside */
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
        if (!holder && closing->skipped_ranges)
            holder = closing;
        shared_inside += closing->spans - (closing->spans != 0);
        depth = closing->outer_closing_depth;
    }
    /* It is not in the stack, so it was skipped. */
    profi_this_thread.skipped_ranges--;
    if (holder)
        holder->skipped_ranges--;
    return PROF_OK;
}
