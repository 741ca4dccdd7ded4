#include "made_up_trace.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

static void give_state(void *trace, profi_run_state *state)
{
    *state = ((made_up_trace *)trace)->state;
}

static profi_device_identity identify(const void *trace, uint32_t device)
{
    (void)trace;
    profi_device_identity identity = {.name = "Made-up \"GPU\""};
    snprintf(identity.uuid, sizeof identity.uuid, "GPU-%u", device);
    return identity;
}

made_up_trace *made_up_open(const char *path, uint64_t start_ns)
{
    made_up_trace *trace = calloc(1, sizeof *trace);
    if (trace)
        trace->budget.limit = 1024 * PROFI_MIB;
    if (!trace || !profi_names_init(&trace->names, &trace->budget, 0))
        errx(1, "out of memory");
    trace->state = (profi_run_state){.start_ns = start_ns, .now_ns = start_ns, .traced = true};
    profi_trace_output *output;
    if (profi_trace_writer_create((profi_summary_source){give_state, identify, trace},
                                  &trace->writer) != PROF_OK ||
        profi_trace_writer_open_file(trace->writer, path, 0, &output) != PROF_OK)
        errx(1, "%s", prof_last_error());
    trace->sink = profi_trace_writer_begin(trace->writer);
    profi_trace_writer_start_file(trace->writer, output, 0);
    trace->paths = (profi_paths){
        .names = &trace->names, .accept = profi_sink_accept_path, .context = trace->sink};
    return trace;
}

prof_name *made_up_name(made_up_trace *trace, const char *text)
{
    prof_name *name = profi_names_intern(&trace->names, text, strlen(text));
    if (!name)
        errx(1, "no room for a name");
    return name;
}

const profi_path *made_up_path(made_up_trace *trace, const profi_path *parent, prof_name *name)
{
    const profi_path *path = profi_paths_child(&trace->paths, parent, name);
    if (!path)
        errx(1, "no room for a path");
    return path;
}

void made_up_region(made_up_trace *trace, const profi_region *region)
{
    PROFI_EMIT(trace->sink, region, region, PROFI_REGION_CLOSED | PROFI_REGION_RESOLVED);
}

void made_up_drain(made_up_trace *trace)
{
    while (profi_trace_writer_written(trace->writer) < profi_trace_writer_queued(trace->writer))
        usleep(200);
}

void made_up_close(made_up_trace *trace)
{
    profi_trace_writer_end(trace->writer);
    made_up_drain(trace);
    if (profi_trace_writer_lost(trace->writer))
        errx(1, "part of the trace could not be written");
    profi_trace_writer_release(trace->writer);
    profi_paths_destroy(&trace->paths);
    profi_names_destroy(&trace->names);
    free(trace);
}
