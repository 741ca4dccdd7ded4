#include "services/run_traces.h"

#include "cuda/poller.h"
#include "services/flight.h"

/* Even a run that never waits gives its traces this long without progress, since a file that was
 * asked for should be whole. */
#define STALLED_DISK_NS (5 * PROFI_SECOND)

/* A writer is kept only if something takes its blocks. */
static prof_status start_writer(profi_run *run, const char *pattern, uint64_t budget)
{
    profi_trace_writer *writer = run->trace;
    prof_status status = PROF_OK;
    if (!writer)
        status = profi_trace_writer_create(profi_run_summary_source(run), &writer);
    if (status == PROF_OK && pattern)
        status = profi_trace_writer_start_file(writer, pattern, budget);
    if (run->trace)
        return status;
    if (status == PROF_OK)
        profi_sink_attach(&run->collector.sink, profi_trace_writer_sink(run->trace = writer));
    else
        profi_trace_writer_release(writer);
    return status;
}

static prof_status note_start(profi_run *run, profi_source source, prof_status status)
{
    snprintf(run->sources[source].reason, PROFI_MESSAGE_BYTES, "%s",
             status == PROF_OK ? "" : profi_last_error());
    return status;
}

prof_status profi_run_start_traces(profi_run *run, const prof_options *options, bool insists)
{
    if (!options->output && !options->flight_output)
        return PROF_OK;
    profi_flight *flight = NULL;
    prof_status of_file = PROF_OK, of_flight = PROF_OK;
    if (options->flight_output)
        of_flight = profi_flight_prepare(run, options, &flight);
    profi_run_lock(run);
    profi_run_collect(run);
    if (options->flight_output && !run->flight)
        note_start(run, PROFI_SOURCE_FLIGHT, of_flight);
    if (options->output && !*profi_trace_writer_path(run->trace) &&
        (insists || of_flight == PROF_OK))
        of_file = note_start(run, PROFI_SOURCE_TRACE,
                             start_writer(run, options->output, options->output_bytes));
    if (flight && (insists || of_file == PROF_OK) &&
        (of_flight = note_start(run, PROFI_SOURCE_FLIGHT, start_writer(run, NULL, 0))) == PROF_OK)
        profi_flight_start(run, flight);
    else
        profi_flight_destroy(flight);
    profi_run_unlock(run);
    return of_file != PROF_OK ? of_file : of_flight;
}

void profi_run_finish_traces(profi_run *run)
{
    uint64_t since_ns = profi_real_ns(), before = 0;
    for (bool in_time = true; in_time;) {
        profi_flight_step(run);
        uint64_t written = profi_trace_writer_written(run->trace);
        if (written == profi_trace_writer_queued(run->trace) && !profi_flight_is_saving(run))
            return;
        uint64_t progress = written + profi_flight_progress(run);
        since_ns = progress == before ? since_ns : profi_real_ns();
        before = progress;
        profi_run_unlock(run);
        in_time = profi_poll_pause(since_ns, STALLED_DISK_NS);
        profi_run_lock(run);
    }
}
