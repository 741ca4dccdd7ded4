/* What a trace gives does not depend on what was read from it before. */
#include "made_up_trace.h"

#include "core/open.h"

#include <err.h>
#include <stdlib.h>

#define START_NS PROFI_SECOND

static _Thread_local int allocations_left = -1; /* before one fails */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_reallocarray(void *old, size_t count, size_t bytes);
void *__wrap_reallocarray(void *old, size_t count, size_t bytes);

void *__wrap_reallocarray(void *old, size_t count, size_t bytes)
{
    return allocations_left-- ? __real_reallocarray(old, count, bytes) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void add_region(made_up_trace *trace, const char *name)
{
    const profi_path *path = made_up_path(trace, &trace->paths.root, made_up_name(trace, name));
    made_up_region(trace,
                   &(profi_region){path, trace->state.now_ns += PROFI_MS, .host_ns = PROFI_US});
}

/* Only the second block has a note, and that points to the last of the paths. */
static void write_trace(const char *path)
{
    made_up_trace *trace = made_up_open(path, START_NS);
    add_region(trace, "first");
    profi_trace_writer_cut(trace->writer, true);
    made_up_drain(trace);
    add_region(trace, "second");
    trace->state.now_ns += PROFI_MS;
    profi_open_note open = {{PROFI_KIND_OPEN, trace->state.now_ns},
                            made_up_path(trace, &trace->paths.root, made_up_name(trace, "third")),
                            .start_ns = trace->state.now_ns - PROFI_US,
                            .count = 1,
                            .sort = PROFI_OPEN_REGION,
                            .begins_snapshot = true};
    PROFI_EMIT(trace->sink, note, &open.note);
    made_up_close(trace);
}

static char *report_of(const char *path, prof_window window, bool exports_first)
{
    char *text = NULL;
    size_t size;
    prof_trace *trace;
    FILE *out = open_memstream(&text, &size), *nowhere = fopen("/dev/null", "w");
    if (!out || !nowhere || prof_trace_open(&path, 1, &window, &trace) != PROF_OK ||
        (exports_first && prof_trace_export(trace, PROF_EXPORT_PERFETTO, nowhere) != PROF_OK) ||
        prof_trace_report(trace, PROF_REPORT_JSON, out) != PROF_OK)
        errx(1, "%s", prof_last_error());
    prof_trace_close(trace);
    fclose(nowhere);
    fclose(out);
    return text;
}

static void report_after_export(const char *path, prof_window window)
{
    char *fresh = report_of(path, window, false), *later = report_of(path, window, true);
    if (strcmp(fresh, later) != 0)
        errx(1, "an export changed the report:\n%s%s", fresh, later);
    free(fresh);
    free(later);
}

static void count_sample(const prof_sample *sample, void *count)
{
    (void)sample;
    ++*(int *)count;
}

/* A replay walks the trace twice, and tells of the losses of the first walk. */
static void replay_short_of_memory(const char *path)
{
    for (int failing = 0, left = -1; left < 0; failing++) {
        prof_trace *trace;
        prof_sample *health;
        if (prof_trace_open(&path, 1, NULL, &trace) != PROF_OK ||
            prof_trace_read_health(trace, &health) != PROF_OK)
            errx(1, "%s", prof_last_error());
        int samples = 0;
        allocations_left = failing;
        prof_status status = prof_trace_replay(trace, count_sample, &samples);
        left = allocations_left;
        allocations_left = -1;
        if (status != PROF_ERR_NO_MEMORY && samples != 2)
            errx(1, "without allocation %d, a replay gave %d samples", failing, samples);
        prof_sample_free(health);
        prof_trace_close(trace);
    }
}

int main(void)
{
    const char *path = "second_reads.gpuprof";
    write_trace(path);
    report_after_export(path, (prof_window){0});
    report_after_export(path, (prof_window){.from_ns = 1});
    replay_short_of_memory(path);
    return remove(path);
}
