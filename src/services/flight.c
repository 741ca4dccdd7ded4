#include "services/flight.h"

#include "core/text.h"
#include "cuda/poller.h"
#include "runtime/api.h"
#include "runtime/reading.h"
#include "runtime/run_wait.h"
#include "services/flight_files.h"
#include "services/flight_signals.h"
#include "services/flight_triggers.h"

#include <limits.h>
#include <stdlib.h>

/* Without output_bytes, the saves may take this many times flight_bytes of disk. */
#define FULL_SAVES 16
/* A signal is often sent because the GPU is stuck. */
#define SIGNAL_WAIT_NS PROFI_SECOND

typedef struct {
    int number;    /* 0 if there is none */
    bool is_dated; /* a pass has seen all that came before it */
    profi_moment moment;
} waiting_signal;

struct profi_flight {
    prof_options options;
    char pattern[PATH_MAX];
    profi_flight_triggers triggers;
    uint64_t least_ns;       /* of all thresholds */
    profi_vector thresholds; /* by name id, plus 1; 0 until it is needed */
    profi_flight_files *files;
    profi_block_ring *ring;
    profi_sink sink;

    uint64_t quiet_until_ns, suppressed;
    waiting_signal signal;
    bool is_due, is_marked;
    uint64_t marked_blocks;
    profi_flight_record due;
};

static prof_status check_triggers(profi_flight *flight, const profi_flight *running,
                                  const char *list)
{
    if (running)
        flight->triggers = running->triggers;
    uint64_t earlier = flight->triggers.signals;
    prof_status status = profi_triggers_add(&flight->triggers, list ? list : "");
    int foreign = profi_signals_find_foreign(flight->triggers.signals & ~earlier);
    if (status == PROF_OK && foreign)
        return PROFI_FAIL(PROF_ERR_INVALID,
                          "flight_when names %s, which the program handles itself; name another "
                          "signal",
                          profi_signal_name_of(foreign).text);
    return status;
}

prof_status profi_flight_prepare(const profi_run *run, const prof_options *options,
                                 profi_flight **prepared)
{
    profi_flight *flight = calloc(1, sizeof *flight);
    if (!flight)
        return PROFI_FAIL_NO_MEMORY();
    flight->options = *options;
    snprintf(flight->pattern, sizeof flight->pattern, "%s", options->flight_output);
    prof_status status = check_triggers(flight, run->flight, options->flight_when);
    if (status == PROF_OK && !run->flight)
        status = profi_flight_files_create(
            options->flight_output,
            options->output_bytes ? options->output_bytes : FULL_SAVES * options->flight_bytes,
            &flight->files);
    if (status == PROF_OK)
        *prepared = flight;
    else
        profi_flight_destroy(flight);
    return status;
}

void profi_flight_destroy(profi_flight *flight)
{
    if (!flight)
        return;
    if (flight->files)
        profi_flight_files_release(flight->files);
    profi_vector_free(&flight->thresholds);
    free(flight);
}

static bool is_slow(profi_flight *flight, const prof_name *name, uint64_t ns)
{
    profi_vector *known = &flight->thresholds;
    if (!profi_vector_extend(known, sizeof(uint64_t), name->id + (size_t)1))
        return ns > profi_triggers_threshold(&flight->triggers, name->text);
    uint64_t *least_slow = known->items;
    if (!least_slow[name->id]) {
        uint64_t threshold = profi_triggers_threshold(&flight->triggers, name->text);
        least_slow[name->id] = threshold + (threshold != UINT64_MAX);
    }
    return ns >= least_slow[name->id];
}

/* A save that has yet to begin serves a later trigger too. True if this one is its cause. */
static bool make_due(profi_flight *flight, uint64_t slow_from_ns)
{
    bool is_new = !flight->is_due;
    if (is_new)
        flight->due = (profi_flight_record){.from_ns = UINT64_MAX, .slow_from_ns = slow_from_ns};
    flight->due.from_ns = PROFI_MIN(flight->due.from_ns, slow_from_ns);
    flight->suppressed += !is_new;
    flight->is_due = true;
    flight->is_marked = false;
    return is_new;
}

static PROFI_NOINLINE void on_slow_region(profi_flight *flight, const profi_region *region,
                                          uint64_t ns)
{
    uint64_t now_ns = profi_real_ns();
    if (now_ns < flight->quiet_until_ns) {
        flight->suppressed++;
        return;
    }
    flight->quiet_until_ns = now_ns + flight->options.flight_gap_ms * PROFI_MS;
    if (make_due(flight, region->start_ns))
        snprintf(flight->due.cause, sizeof flight->due.cause, "because \"%s\" took %s",
                 profi_label_of(region->path->name->text).text, profi_figure_ns(ns).text);
}

static void on_region(void *context, const profi_region *region, unsigned steps)
{
    profi_flight *flight = context;
    if (!(steps & PROFI_REGION_RESOLVED))
        return;
    uint64_t ns = PROFI_MAX(region->host_ns, region->has_event ? region->event_ns : 0);
    if (profi_work_operations(&region->work))
        ns = PROFI_MAX(ns, region->gpu_span_ns);
    if (ns > flight->least_ns && is_slow(flight, region->path->name, ns))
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

void profi_flight_start(profi_run *run, profi_flight *prepared)
{
    if (run->flight) {
        run->flight->triggers = prepared->triggers;
        profi_flight_destroy(prepared);
    } else {
        run->flight = prepared;
        prepared->ring = profi_trace_writer_keep(run->trace, prepared->options.flight_bytes,
                                                 prepared->options.flight_ms * PROFI_MS);
        prepared->sink = (profi_sink){prepared, .region = on_region, .leaves = on_leaves};
        profi_sink_attach(&run->collector.sink, &prepared->sink);
        profi_signals_take(); /* it was meant for an earlier run, or a parent's */
    }
    profi_flight *flight = run->flight;
    flight->thresholds.count = 0;
    flight->least_ns = UINT64_MAX;
    for (size_t i = 0; i < flight->triggers.rule_count; i++)
        flight->least_ns = PROFI_MIN(flight->least_ns, flight->triggers.rules[i].ns);
    profi_signals_catch(flight->triggers.signals);
}

/* Ends the record here. Returns how many blocks must be packed before it can be recalled. */
static uint64_t mark(profi_run *run, profi_flight_record *record)
{
    uint64_t now_ns = run->collector.clock.latest.ns;
    uint64_t window_ns = run->flight->options.flight_ms * PROFI_MS;
    record->from_ns = PROFI_MIN(record->from_ns, now_ns - PROFI_MIN(window_ns, now_ns));
    record->records = profi_trace_writer_mark(run->trace);
    return profi_trace_writer_queued(run->trace);
}

/* As prof_flight_save() waits for the work launched so far, but a step at a time. */
static void follow_signal(profi_run *run, waiting_signal *signal)
{
    if (!signal->number) {
        *signal = (waiting_signal){.number = run->ended ? 0 : profi_signals_take()};
        if (!signal->number || !run->sources_stopped)
            return;
    }
    if (!signal->is_dated) {
        signal->moment = profi_run_moment(run);
        signal->is_dated = true;
        profi_poller_hurry();
    }
    bool pending = profi_run_is_pending(run, (profi_wait){.all_work = true}, signal->moment);
    if (pending && !run->sources_stopped &&
        profi_real_ns() - signal->moment.real_ns < SIGNAL_WAIT_NS)
        return;
    profi_flight *flight = run->flight;
    if (make_due(flight, UINT64_MAX))
        snprintf(flight->due.cause, sizeof flight->due.cause, "on %s",
                 profi_signal_name_of(signal->number).text);
    flight->due.pending |= pending;
    signal->number = 0;
}

void profi_flight_step(profi_run *run)
{
    profi_flight *flight = run->flight;
    if (!flight)
        return;
    follow_signal(run, &flight->signal);
    if (!flight->is_due || profi_flight_files_busy(flight->files))
        return;
    if (!flight->is_marked)
        flight->marked_blocks = mark(run, &flight->due);
    flight->is_marked = true;
    if (profi_trace_writer_packed(run->trace) < flight->marked_blocks)
        return;
    flight->is_due = false;
    profi_ring_recall(flight->ring, flight->due.from_ns, &flight->due.blocks);
    profi_flight_files_save_apart(flight->files, &flight->due);
}

bool profi_flight_is_saving(const profi_run *run)
{
    return run->flight && (run->flight->is_due || profi_flight_files_busy(run->flight->files));
}

uint64_t profi_flight_progress(const profi_run *run)
{
    return run->flight ? profi_flight_files_progress(run->flight->files) : 0;
}

prof_status profi_flight_save(const char *path)
{
    profi_run *run;
    prof_status status = profi_reading_begin(&run);
    if (status != PROF_OK)
        return status;
    profi_flight *flight = run->flight;
    if (!flight) {
        const char *why = run->sources[PROFI_SOURCE_FLIGHT].reason;
        status = PROFI_FAIL(PROF_ERR_STATE, "no flight record is being kept: %s",
                            *why ? why : "set the option flight_output");
        profi_reading_end(run);
        return status;
    }
    prof_status waited = profi_run_wait(run, (profi_wait){.all_work = true});
    profi_flight_record record = {.from_ns = UINT64_MAX,
                                  .slow_from_ns = UINT64_MAX,
                                  .pending = waited != PROF_OK,
                                  .cause = "by prof_flight_save"};
    uint64_t blocks = mark(run, &record);
    profi_run_unlock(run);

    for (uint64_t since_ns = profi_real_ns(); profi_trace_writer_packed(run->trace) < blocks;)
        profi_poll_pause(since_ns, UINT64_MAX);
    profi_ring_recall(flight->ring, record.from_ns, &record.blocks);
    status = profi_flight_files_save(flight->files, &record, path && *path ? path : NULL);
    profi_run_release(run);
    return status == PROF_OK ? waited : status;
}

void profi_flight_options(const profi_run *run, prof_options *options)
{
    const profi_flight *flight = run->flight;
    options->flight_output = flight ? flight->pattern : NULL;
    options->flight_when = flight ? flight->triggers.text : NULL;
    if (!flight)
        return;
    options->flight_ms = flight->options.flight_ms;
    options->flight_bytes = flight->options.flight_bytes;
    options->flight_gap_ms = flight->options.flight_gap_ms;
}

void profi_flight_state(const profi_run *run, bool always, profi_source_state *source)
{
    if (!run->flight)
        return;
    profi_flight_history history;
    profi_flight_files_history(run->flight->files, &history);
    int foreign = profi_signals_find_foreign(run->flight->triggers.signals);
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

void profi_flight_add_counters(const profi_run *run, prof_sample *health)
{
    if (!run->flight)
        return;
    profi_flight_history history;
    profi_flight_files_history(run->flight->files, &history);
    profi_sample_add_uint(health, "flight.saves", history.saves);
    profi_sample_add_uint(health, "flight.suppressed", run->flight->suppressed);
    profi_sample_add_uint(health, "flight.failed", history.failed);
    profi_sample_add_uint(health, "flight.deleted", history.deleted);
}

uint64_t profi_flight_bytes(const profi_run *run)
{
    return run->flight ? run->flight->ring->bytes : 0;
}
