/* The flight recorder: when to save the blocks that the trace writer keeps. */
#include "collect/open.h"
#include "core/files.h"
#include "core/text.h"
#include "cuda/poller.h"
#include "services/calls.h"
#include "services/flight_files.h"
#include "services/flight_signals.h"
#include "services/flight_triggers.h"

#include <stdlib.h>

/* Without output_bytes, the saves may take this many times flight_bytes of disk. */
#define FULL_SAVES 16
#define OVERDUE_LOOK_NS (10 * PROFI_MS)
/* This lets the records of finished launches come, so that they do not show as open. */
#define OVERDUE_WAIT_NS (200 * PROFI_MS)

typedef struct {
    int number;    /* 0 if there is none */
    bool is_dated; /* `moment` is set; that takes a pass which began after the signal */
    profi_moment moment;
} waiting_signal;

/* The last region that passed its limit before all its times were known. */
typedef struct {
    const prof_name *name; /* NULL if there is none, or once it has ended */
    uint64_t start_ns;
    uint32_t thread;
    bool is_closed;  /* only its GPU work has not ended */
    bool is_waiting; /* for the work launched before `moment`; its save is not due yet */
    profi_moment moment;
} overdue_region;

typedef struct {
    uint64_t kept_ms, kept_bytes, gap_ms;
    char pattern[PATH_MAX];
    profi_flight_triggers triggers;
    uint64_t least_ns; /* of all thresholds */
    /* By name id: the longest time that is not slow, or 0 if it is not known yet. */
    profi_vector thresholds;
    profi_flight_files *files;
    profi_trace_writer *writer;
    profi_block_ring *ring;
    profi_sink sink;
    const profi_collector *collector;

    uint64_t quiet_until_ns, suppressed;
    waiting_signal signal;
    overdue_region overdue;
    uint64_t looked_ns;
    uint64_t served_ns; /* a region that had passed its limit by then is in a save already */
    uint64_t provisional_from_ns, provisional_kept_ns; /* what that save asked for, and got */
    bool is_due;    /* a save has been triggered, and has not begun */
    bool is_marked; /* its last block has been cut */
    uint64_t marked_blocks;
    profi_flight_record due;
} profi_flight;

static prof_status check_triggers(profi_flight *flight, const profi_flight *running,
                                  const char *list)
{
    if (running)
        flight->triggers = running->triggers;
    uint64_t earlier = flight->triggers.signals;
    prof_status status = profi_triggers_add(&flight->triggers, list ? list : "");
    for (int foreign; (foreign = profi_signals_find_foreign(flight->triggers.signals & ~earlier &
                                                            ~PROFI_FATAL_SIGNALS));) {
        flight->triggers.signals &= ~PROFI_SIGNAL_BIT(foreign);
        status = PROFI_FAIL(PROF_ERR_INVALID,
                            "flight_when names %s, which the program handles itself; name another "
                            "signal",
                            profi_signal_name_of(foreign).text);
    }
    return status;
}

static void destroy(void *self)
{
    profi_flight *flight = self;
    if (!flight)
        return;
    if (flight->files)
        profi_flight_files_release(flight->files);
    profi_vector_free(&flight->thresholds);
    free(flight);
}

static prof_status create_files(profi_flight *flight, const profi_request *request)
{
    const prof_options *options = &request->options;
    flight->kept_ms = options->flight_ms;
    flight->kept_bytes = options->flight_bytes;
    flight->gap_ms = options->flight_gap_ms;
    if (!profi_absolute_pattern(options->flight_output, flight->pattern))
        snprintf(flight->pattern, sizeof flight->pattern, "%s", options->flight_output);
    uint64_t budget =
        options->output_bytes ? options->output_bytes : FULL_SAVES * options->flight_bytes;
    return profi_flight_files_create(options->flight_output, budget,
                                     !request->origins.budget_is_guessed, &flight->files);
}

static prof_status prepare(profi_run *run, const profi_request *request, void **prepared)
{
    if (!request->options.flight_output)
        return PROF_OK;
    const profi_flight *running = run->services[PROFI_FLIGHT_SERVICE];
    profi_flight *flight = calloc(1, sizeof *flight);
    prof_status triggers = flight ? check_triggers(flight, running, request->options.flight_when)
                                  : PROFI_FAIL_NO_MEMORY();
    /* A trigger that cannot be used holds no other back. */
    prof_status status = flight && request->insists ? PROF_OK : triggers;
    if (status == PROF_OK && !running)
        status = create_files(flight, request);
    if (status == PROF_OK) {
        *prepared = flight;
        return triggers;
    }
    destroy(flight);
    return running ? status : profi_run_note_failure(run, PROFI_SOURCE_FLIGHT, status);
}

/* Fits profi_limits. */
static uint64_t limit_of(void *context, const prof_name *name)
{
    profi_flight *flight = context;
    if (!profi_vector_extend(&flight->thresholds, sizeof(uint64_t), name->id + (size_t)1))
        return profi_triggers_threshold(&flight->triggers, name->text);
    uint64_t *known = (uint64_t *)flight->thresholds.items + name->id;
    if (!*known)
        *known = PROFI_MAX(profi_triggers_threshold(&flight->triggers, name->text), 1);
    return *known;
}

/* A save that has yet to begin serves a later trigger too. True if this one is its cause. */
static bool make_due(profi_flight *flight, uint64_t slow_from_ns)
{
    bool is_new = !flight->is_due;
    if (is_new)
        flight->due = (profi_flight_record){.from_ns = UINT64_MAX, .slow_from_ns = slow_from_ns};
    flight->due.from_ns = PROFI_MIN(flight->due.from_ns, slow_from_ns);
    flight->due.is_revision = false;
    flight->is_due = true;
    flight->is_marked = false;
    return is_new;
}

static void begin_gap(profi_flight *flight)
{
    flight->quiet_until_ns = profi_real_ns() + flight->gap_ms * PROFI_MS;
    flight->served_ns = flight->collector->clock.latest.ns;
}

/* The region that was saved while it was open is saved again, whole, in the same file. Returns
 * whether it is the cause of the save that is now due. */
static bool end_overdue(profi_flight *flight)
{
    overdue_region ended = flight->overdue;
    flight->overdue = (overdue_region){0};
    if (flight->is_due && flight->due.is_provisional && !ended.is_waiting) {
        flight->due.is_provisional = flight->is_marked = false;
        return true;
    }
    bool is_cause = make_due(flight, ended.start_ns);
    flight->due.is_revision = is_cause && !ended.is_waiting;
    if (flight->due.is_revision)
        flight->due.from_ns = flight->provisional_from_ns;
    return is_cause;
}

static PROFI_NOINLINE void on_slow_region(profi_flight *flight, const profi_region *region,
                                          uint64_t ns)
{
    const overdue_region *overdue = &flight->overdue;
    bool was_overdue = region->path->name == overdue->name &&
                       region->start_ns == overdue->start_ns && region->thread == overdue->thread;
    if (!was_overdue && profi_real_ns() < flight->quiet_until_ns) {
        flight->suppressed++;
        return;
    }
    if (!was_overdue)
        begin_gap(flight);
    if (was_overdue ? end_overdue(flight) : make_due(flight, region->start_ns))
        snprintf(flight->due.cause, sizeof flight->due.cause, "because \"%s\" took %s",
                 profi_label_of(region->path->name->text).text, profi_figure_ns(ns).text);
    else
        flight->suppressed++;
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    profi_flight *flight = context;
    if (!(steps & PROFI_REGION_RESOLVED))
        return;
    uint64_t ns = PROFI_MAX(region->host_ns, region->has_event ? region->event_ns : 0);
    if (profi_work_operations(&region->work))
        ns = PROFI_MAX(ns, region->gpu_span_ns);
    if (ns > flight->least_ns && ns > limit_of(flight, region->path->name))
        on_slow_region(flight, region, ns);
}

static void on_leaves(void *context, const profi_leaves *leaves)
{
    for (size_t i = 0; i < leaves->count; i++) {
        if (leaves->items[i].host_ns > ((const profi_flight *)context)->least_ns) {
            profi_region region = profi_leaf_region(leaves, &leaves->items[i]);
            on_region(context, &region, PROFI_LEAF_STEPS);
        }
    }
}

static void begin_keeping(profi_flight *flight, profi_run *run)
{
    run->services[PROFI_FLIGHT_SERVICE] = flight;
    *run->sources[PROFI_SOURCE_FLIGHT].reason = '\0';
    flight->writer = profi_run_writer(run);
    flight->collector = &run->collector;
    flight->ring =
        profi_trace_writer_keep(flight->writer, flight->kept_bytes, flight->kept_ms * PROFI_MS);
    flight->sink = (profi_sink){flight, .region = on_region, .leaves = on_leaves};
    profi_sink_attach(&run->collector.sink, &flight->sink);
    profi_signals_take(); /* it was meant for an earlier run, or a parent's */

    run->options.flight_output = flight->pattern;
    run->options.flight_when = flight->triggers.text;
    run->options.flight_ms = flight->kept_ms;
    run->options.flight_bytes = flight->kept_bytes;
    run->options.flight_gap_ms = flight->gap_ms;
}

/* A record that is being kept only gains the new triggers. */
static void attach(profi_run *run, void *prepared)
{
    profi_flight *flight = run->services[PROFI_FLIGHT_SERVICE];
    size_t earlier_rules = flight ? flight->triggers.rule_count : 0;
    if (flight)
        flight->triggers = ((const profi_flight *)prepared)->triggers;
    if (flight || !profi_run_writer(run))
        destroy(prepared);
    else
        begin_keeping(flight = prepared, run);
    if (!flight)
        return;
    flight->thresholds.count = 0;
    flight->least_ns = UINT64_MAX;
    for (size_t i = 0; i < flight->triggers.rule_count; i++)
        flight->least_ns = PROFI_MIN(flight->least_ns, flight->triggers.rules[i].ns);
    for (size_t i = earlier_rules; i < flight->triggers.rule_count; i++)
        profi_names_add_stand_in(&run->recorder->names, flight->triggers.rules[i].pattern,
                                 flight->triggers.rules[i].ns);
    profi_signals_catch(flight->triggers.signals);
}

/* Ends the record here. Returns how many blocks must be packed before it can be recalled. */
static uint64_t mark(profi_flight *flight, const profi_run *run, profi_flight_record *record)
{
    uint64_t now_ns = run->collector.clock.latest.ns;
    uint64_t window_ns = flight->kept_ms * PROFI_MS;
    record->from_ns = PROFI_MIN(record->from_ns, now_ns - PROFI_MIN(window_ns, now_ns));
    record->records = profi_trace_writer_mark(flight->writer);
    return profi_trace_writer_queued(flight->writer);
}

/* A signal waits for the work launched so far, as prof_flight_save() does, but without blocking. */
static void follow_signal(profi_flight *flight, profi_run *run)
{
    waiting_signal *signal = &flight->signal;
    if (!signal->number) {
        *signal = (waiting_signal){.number = run->ended ? 0 : profi_signals_take()};
        if (!signal->number || !run->inputs_stopped)
            return;
    }
    if (!signal->is_dated) {
        signal->moment = profi_run_moment(run);
        signal->is_dated = true;
        profi_poller_hurry();
    }
    bool pending = profi_run_is_pending(run, (profi_wait){.all_work = true}, signal->moment);
    if (pending && !run->inputs_stopped &&
        profi_real_ns() - signal->moment.real_ns < PROFI_SIGNAL_WAIT_NS)
        return;
    if (make_due(flight, UINT64_MAX))
        snprintf(flight->due.cause, sizeof flight->due.cause, "on %s",
                 profi_signal_name_of(signal->number).text);
    else
        flight->suppressed++;
    flight->due.pending |= pending;
    signal->number = 0;
}

static void look_for_overdue(profi_flight *flight, profi_run *run)
{
    uint64_t now_ns = run->collector.clock.latest.ns;
    if (!flight->triggers.rule_count || now_ns - flight->looked_ns < OVERDUE_LOOK_NS ||
        run->ended || profi_real_ns() < flight->quiet_until_ns)
        return;
    flight->looked_ns = now_ns;
    profi_limits limits = {limit_of, flight, flight->least_ns};
    const profi_region *open = profi_open_find_overdue(&run->collector, &limits, flight->served_ns);
    const profi_region *region =
        open ? open : profi_open_find_stuck(&run->collector, &limits, flight->served_ns);
    if (!region)
        return;
    begin_gap(flight);
    flight->overdue =
        (overdue_region){region->path->name, region->start_ns,   region->thread,
                         .is_closed = !open, .is_waiting = true, .moment = profi_run_moment(run)};
    profi_poller_hurry();
}

static void follow_overdue(profi_flight *flight, profi_run *run)
{
    overdue_region *overdue = &flight->overdue;
    if (!overdue->is_waiting)
        look_for_overdue(flight, run);
    if (!overdue->is_waiting)
        return;
    bool pending = profi_run_is_pending(run, (profi_wait){.all_work = true}, overdue->moment);
    if (pending && !run->inputs_stopped && !overdue->is_closed &&
        profi_real_ns() - overdue->moment.real_ns < OVERDUE_WAIT_NS)
        return;
    overdue->is_waiting = false;
    if (make_due(flight, overdue->start_ns)) {
        snprintf(flight->due.cause, sizeof flight->due.cause, "because \"%s\" %s after %s",
                 profi_label_of(overdue->name->text).text,
                 overdue->is_closed ? "still awaited its GPU work" : "was still open",
                 profi_figure_ns(run->collector.clock.latest.ns - overdue->start_ns).text);
        flight->due.is_provisional = true;
    } else {
        /* The save has another cause, and must stay as it is. The region's end is then a trigger
         * like any other, so only that may count as suppressed. */
        overdue->name = NULL;
    }
    flight->due.pending |= pending;
}

/* A revision replaces the provisional save only if it holds all that that one did. */
static void compare_with_provisional(profi_flight *flight, profi_flight_record *record)
{
    const profi_packed_block *first =
        record->blocks.count ? profi_vector_pointer(&record->blocks, 0) : NULL;
    uint64_t kept_ns = first ? first->context.from_ns : UINT64_MAX;
    record->is_revision &= kept_ns <= flight->provisional_kept_ns;
    if (record->is_provisional) {
        flight->provisional_from_ns = record->from_ns;
        flight->provisional_kept_ns = kept_ns;
    }
}

static void step(void *self, profi_run *run)
{
    profi_flight *flight = self;
    follow_signal(flight, run);
    follow_overdue(flight, run);
    if (!flight->is_due || profi_flight_files_busy(flight->files))
        return;
    if (!flight->is_marked)
        flight->marked_blocks = mark(flight, run, &flight->due);
    flight->is_marked = true;
    if (profi_trace_writer_packed(flight->writer) < flight->marked_blocks)
        return;
    flight->is_due = false;
    profi_ring_recall(flight->ring, flight->due.from_ns, &flight->due.blocks);
    compare_with_provisional(flight, &flight->due);
    profi_flight_files_save_apart(flight->files, &flight->due);
}

/* A flush does not wait for a save, but the run's end does. */
static profi_backlog backlog(void *self, const profi_run *run)
{
    const profi_flight *flight = self;
    bool awaited = run->ended && (flight->is_due || flight->overdue.is_waiting ||
                                  profi_flight_files_busy(flight->files));
    uint64_t progress = profi_flight_files_progress(flight->files);
    return (profi_backlog){progress + awaited, progress,
                           "the flight record has not been saved yet"};
}

prof_status profi_flight_save_now(profi_run *run, const char *path)
{
    profi_run_lock(run);
    profi_run_collect(run);
    profi_flight *flight = run->services[PROFI_FLIGHT_SERVICE];
    if (!flight) {
        const char *why = run->sources[PROFI_SOURCE_FLIGHT].reason;
        prof_status status = PROFI_FAIL(PROF_ERR_STATE, "no flight record is being kept: %s",
                                        *why ? why : "set the option flight_output");
        profi_run_unlock(run);
        return status;
    }
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    profi_flight_record record = {.from_ns = UINT64_MAX,
                                  .slow_from_ns = UINT64_MAX,
                                  .pending = waited != PROF_OK,
                                  .cause = "by prof_flight_save"};
    uint64_t blocks = mark(flight, run, &record);
    profi_run_unlock(run);

    for (uint64_t since_ns = profi_real_ns(); profi_trace_writer_packed(flight->writer) < blocks;)
        profi_poll_pause(since_ns, PROFI_FOR_EVER);
    profi_ring_recall(flight->ring, record.from_ns, &record.blocks);
    prof_status status =
        profi_flight_files_save(flight->files, &record, path && *path ? path : NULL);
    return status == PROF_OK ? waited : status;
}

/* Unless `always`, fills in the source only if there is trouble. */
static void fill_source(const profi_flight *flight, bool always, profi_source_state *source)
{
    profi_flight_history history;
    profi_flight_files_history(flight->files, &history);
    int foreign = profi_signals_find_foreign(flight->triggers.signals);
    if (!always && !history.last_failed && !foreign)
        return;
    *source = (profi_source_state){.on = true, .warning = history.last_failed || foreign};
    if (foreign && !history.last_failed)
        snprintf(source->reason, sizeof source->reason,
                 "the program has put its own handler on %s, which no longer saves the record",
                 profi_signal_name_of(foreign).text);
    else
        memcpy(source->reason, history.last, sizeof source->reason);
}

static void describe(void *self, profi_run *run, profi_run_state *state)
{
    (void)run;
    fill_source(self, false, &state->sources[PROFI_SOURCE_FLIGHT]);
}

static void add_usage(void *self, profi_usage *usage)
{
    fill_source(self, true, &usage->state->sources[PROFI_SOURCE_FLIGHT]);
    usage->flight_bytes = ((const profi_flight *)self)->ring->bytes;
}

static void add_counters(void *self, prof_sample *health)
{
    const profi_flight *flight = self;
    profi_flight_history history;
    profi_flight_files_history(flight->files, &history);
    profi_sample_add_uint(health, "flight.saves", history.saves);
    profi_sample_add_uint(health, "flight.suppressed", flight->suppressed);
    profi_sample_add_uint(health, "flight.failed", history.failed);
    profi_sample_add_uint(health, "flight.deleted", history.deleted);
}

const profi_service profi_flight_service = {
    .prepare = prepare,
    .attach = attach,
    .step = step,
    .state = describe,
    .usage = add_usage,
    .counters = add_counters,
    .backlog = backlog,
    .destroy = destroy,
    .restore_process = profi_signals_restore,
};
