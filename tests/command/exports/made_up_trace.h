/* Writes a trace from records that the caller invents. Errors end the program. */
#ifndef TEST_MADE_UP_TRACE_H
#define TEST_MADE_UP_TRACE_H

#include "trace/writer.h"

typedef struct {
    profi_trace_writer *writer;
    profi_sink *sink;
    profi_run_state state; /* the caller keeps it up to date */
    profi_budget budget;
    profi_names names;
    profi_paths paths;
} made_up_trace;

made_up_trace *made_up_open(const char *path, uint64_t start_ns);
prof_name *made_up_name(made_up_trace *trace, const char *text);
const profi_path *made_up_path(made_up_trace *trace, const profi_path *parent, prof_name *name);
void made_up_region(made_up_trace *trace, const profi_region *region);

/* Waits for the full blocks to be written, so that none is dropped. */
void made_up_drain(made_up_trace *trace);
void made_up_close(made_up_trace *trace);

#endif
