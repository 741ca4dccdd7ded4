#include "export/export.h"

#include "core/float_traps.h"
#include "core/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

/* Summing costs time and memory, but it alone counts the values that are lost when processes give
 * one counter different types. */
prof_status profi_export_walk(profi_export *job, profi_sink *sink)
{
    prof_trace *trace = job->trace;
    prof_status status = trace->file_count > 1 ? profi_trace_view(trace, sink, &(profi_view){0})
                                               : profi_trace_walk(trace, trace->window, sink);
    job->state = profi_trace_state(trace);
    return status;
}

void profi_export_flush(profi_export *job)
{
    size_t size = job->pending.data.count;
    job->pending.data.count = 0;
    errno = 0;
    if (!job->write_error &&
        ((size && fwrite(job->pending.data.items, 1, size, job->out) != size) || fflush(job->out)))
        job->write_error = errno ? errno : EIO;
}

void profi_export_put(profi_export *job, const void *data, size_t size)
{
    uint8_t *at = profi_export_room(job, size + 1);
    if (at)
        profi_export_commit(job, mempcpy(at, data, size));
}

void profi_export_print(profi_export *job, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (!profi_export_need(job, length < 0 ? NULL : text))
        return;
    profi_export_put(job, text, (size_t)length);
    free(text);
}

void profi_export_warnings(profi_export *job, void (*warn)(void *context, const char *sentence),
                           void *context)
{
    const profi_run_state *state = job->state;
    char sentence[128];
    if (profi_run_state_lost(state)) {
        snprintf(sentence, sizeof sentence, "Records lost: %" PRIu64, profi_run_state_lost(state));
        warn(context, sentence);
    }
    if (state->folded) {
        snprintf(sentence, sizeof sentence, "Names folded into " PROFI_OTHER_NAME ": %" PRIu64,
                 state->folded);
        warn(context, sentence);
    }
    if (state->pending)
        warn(context, "Some GPU work had not finished, and is missing");
    for (int i = 0; i < PROFI_SOURCES; i++)
        if (state->sources[i].warning)
            warn(context, state->sources[i].reason);
}

profi_process_title profi_process_title_of(const profi_process_info *process)
{
    profi_process_title title;
    char rank[32] = "";
    if (process->rank != PROFI_NO_RANK)
        snprintf(rank, sizeof rank, "rank %" PRId32 ", ", process->rank);
    snprintf(title.text, sizeof title.text, "%s (%s%s, pid %" PRIu32 ")", process->program, rank,
             process->host, process->pid);
    return title;
}

prof_status prof_trace_export(prof_trace *trace, prof_export_format format, FILE *out)
{
    PROFI_HOLD_FLOAT_TRAPS();
    static prof_status (*const exporters[])(profi_export *) = {
        [PROF_EXPORT_PERFETTO] = profi_export_perfetto,
        [PROF_EXPORT_CHROME] = profi_export_chrome,
        [PROF_EXPORT_PPROF] = profi_export_pprof,
        [PROF_EXPORT_CSV] = profi_export_csv,
        [PROF_EXPORT_PROMETHEUS] = profi_export_prometheus,
    };
    if (!trace || !out)
        return PROFI_FAIL_NULL(trace ? "output stream" : "trace");
    if ((size_t)format >= PROFI_COUNT(exporters) || !exporters[format])
        return PROFI_FAIL(PROF_ERR_INVALID, "the format is %d; it must be a PROF_EXPORT_* value",
                          (int)format);
    profi_export job = {.trace = trace, .out = out};
    locale_t callers = profi_c_locale_begin();
    prof_status status = exporters[format](&job);
    profi_c_locale_end(callers);
    profi_export_flush(&job);
    profi_vector_free(&job.pending.data);
    if (status == PROF_OK && job.write_error)
        return PROFI_FAIL(PROF_ERR_IO, "the export could not be written: %s",
                          strerror(job.write_error));
    if (status == PROF_OK && job.table_bytes > trace->budget.limit)
        return PROFI_FAIL(PROF_ERR_LIMIT,
                          "the trace has too many threads, streams or stacks for this format; "
                          "export a shorter window, or CSV");
    return status == PROF_OK && job.pending.failed ? PROFI_FAIL_NO_MEMORY() : status;
}
