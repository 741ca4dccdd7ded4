/* The option `output`, and the writer that it shares with the flight recorder. */
#include "core/text.h"
#include "cuda/poller.h"
#include "services/calls.h"
#include "services/complaints.h"
#include "services/snapshots.h"

#include <stdlib.h>

/* A request that joins a run with a writer prepares one of these with only the file. */
typedef struct {
    profi_trace_writer *writer;
    profi_trace_output *output; /* until the writer takes it over */
    uint64_t budget;
    profi_snapshots snapshots;
} trace_file;

profi_trace_writer *profi_run_writer(const profi_run *run)
{
    const trace_file *self = run->services[PROFI_TRACE_SERVICE];
    return self ? self->writer : NULL;
}

static void destroy(void *data)
{
    trace_file *self = data;
    if (self && self->output) {
        profi_output_close(self->output, 1);
        profi_output_release(self->output);
    }
    if (self)
        profi_trace_writer_release(self->writer);
    free(self);
}

/* `gpuprof run` cannot hear from a process of another user. `output` is NULL if it failed. */
static void tell_if_unlisted(const profi_trace_output *output)
{
    if (!profi_trace_list_is_forbidden())
        return;
    char message[2 * PROFI_MESSAGE_BYTES];
    snprintf(message, sizeof message,
             "a process runs as another user, so the report leaves it out; %s%s",
             output ? "its trace is " : "",
             output ? profi_path_label_of(profi_output_state_of(output).path).text
                    : profi_last_error());
    profi_complain(PROFI_TRACE_LIST_VARIABLE, message);
}

static prof_status prepare(profi_run *run, const profi_request *request, void **prepared)
{
    const prof_options *options = &request->options;
    profi_trace_writer *running = profi_run_writer(run); /* only a start changes it */
    bool adds_file = options->output && !*profi_trace_writer_path(running);
    bool adds_ring = request->prepared[PROFI_FLIGHT_SERVICE] && !running;
    if (!adds_file && !adds_ring)
        return PROF_OK;
    trace_file *self = calloc(1, sizeof *self);
    prof_status status = self ? PROF_OK : PROFI_FAIL_NO_MEMORY();
    if (self && !running)
        status = profi_trace_writer_create(
            (profi_summary_source){profi_run_describe, profi_run_identify, run}, &self->writer);
    if (status != PROF_OK && adds_ring)
        profi_run_note_failure(run, PROFI_SOURCE_FLIGHT, status);
    if (status == PROF_OK && adds_file) {
        self->budget = options->output_bytes;
        status = profi_trace_writer_open_file(running ? running : self->writer, options->output,
                                              self->budget, &self->output);
        tell_if_unlisted(self->output);
    }
    if (status == PROF_OK && adds_file && !request->origins.budget_is_guessed)
        profi_output_cover_earlier(self->output);
    if (status != PROF_OK && adds_file)
        profi_run_note_failure(run, PROFI_SOURCE_TRACE, status);
    /* A writer is kept only if something takes its blocks. */
    if (self && (self->output || (self->writer && adds_ring)))
        *prepared = self;
    else
        destroy(self);
    return status;
}

static void give_snapshot(void *context, const profi_sink *sink)
{
    const profi_run *run = context;
    profi_snapshots_give(&((trace_file *)run->services[PROFI_TRACE_SERVICE])->snapshots, run, sink);
}

static void attach(profi_run *run, void *prepared)
{
    trace_file *added = prepared;
    if (added->writer) {
        profi_sink_attach(&run->collector.sink, profi_trace_writer_begin(added->writer));
        run->services[PROFI_TRACE_SERVICE] = added;
        profi_trace_writer_add_snapshots(added->writer, give_snapshot);
    }
    if (added->output) {
        *run->sources[PROFI_SOURCE_TRACE].reason = '\0';
        profi_trace_writer_start_file(profi_run_writer(run), added->output, added->budget);
        added->output = NULL;
        profi_poller_set_prompt(true);
    }
    if (!added->writer)
        free(added);
}

static void start(profi_run *run, const profi_request *request)
{
    if (!profi_run_keep_path(run, &run->options.output, request->options.output))
        return;
    profi_run_lock(run); /* the collector sizes its snapshots by this */
    run->options.output_bytes = request->options.output_bytes;
    profi_run_unlock(run);
}

static void step(void *self, profi_run *run)
{
    trace_file *file = self;
    /* A flight record alone needs no watching, since each save ends with a snapshot. */
    if (*profi_trace_writer_path(file->writer) && !run->ended)
        profi_snapshots_watch(&file->snapshots, run, file->writer);
    profi_trace_writer_cut(file->writer, false);
}

static void describe(void *self, profi_run *run, profi_run_state *state)
{
    (void)run;
    const profi_trace_writer *writer = ((trace_file *)self)->writer;
    state->lost[PROFI_LOST_TRACE] = profi_trace_writer_lost(writer);
    profi_trace_writer_trouble(writer, &state->sources[PROFI_SOURCE_TRACE]);
}

/* The path shows only here, so that a report is the same with and without a trace file. */
static void add_usage(void *self, profi_usage *usage)
{
    const profi_trace_writer *writer = ((trace_file *)self)->writer;
    profi_source_state *source = &usage->state->sources[PROFI_SOURCE_TRACE];
    usage->working_bytes += profi_trace_writer_bytes(writer);
    if (*profi_trace_writer_path(writer) && !source->warning) {
        source->on = true;
        snprintf(source->reason, sizeof source->reason, "%s", profi_trace_writer_path(writer));
    }
}

static profi_backlog backlog(void *self, const profi_run *run)
{
    (void)run;
    const profi_trace_writer *writer = ((trace_file *)self)->writer;
    return (profi_backlog){profi_trace_writer_queued(writer), profi_trace_writer_written(writer),
                           "the trace file has not been written yet"};
}

static void stop(void *self, profi_run *run)
{
    profi_poller_set_prompt(false);
    profi_run_lock(run);
    profi_trace_writer_end(((trace_file *)self)->writer);
    profi_run_drain(run);
    profi_run_unlock(run);
}

static void after_fork(void *inherited)
{
    if (inherited)
        profi_trace_writer_disown(((trace_file *)inherited)->writer);
}

const profi_service profi_trace_service = {
    .prepare = prepare,
    .attach = attach,
    .start = start,
    .step = step,
    .state = describe,
    .usage = add_usage,
    .backlog = backlog,
    .stop = stop,
    .destroy = destroy,
    .after_fork = after_fork,
};
