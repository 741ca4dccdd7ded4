/* Reading and exporting saved runs. None of this needs a run, a driver or a GPU. */
#ifndef GPUPROF_TRACES_H
#define GPUPROF_TRACES_H

#include "reading.h"

/** An open trace. Only one thread at a time may use it. */
typedef struct prof_trace prof_trace;

/**
 * A stretch of a trace, in nanoseconds from the trace's start. A `to_ns` of 0 means the trace's
 * end. A window selects the GPU work launched inside it. A region that it cuts counts in "calls"
 * and in the totals, but in no minimum, mean or rate.
 */
typedef struct prof_window {
    uint64_t from_ns, to_ns;
} prof_window;

/**
 * Open one or more trace files as one run. The files must stay where they are until you call
 * prof_trace_close(). A file that is cut short or damaged gives all that is intact, and
 * prof_trace_read_health() says what is missing.
 *
 * @param window  The stretch to read, or NULL for the whole trace.
 * @retval PROF_ERR_FORMAT  A file is not a trace, or its format is newer than the library.
 */
PROF_API prof_status prof_trace_open(const char *const *paths, size_t count,
                                     const prof_window *window, prof_trace **trace);
PROF_API void prof_trace_close(prof_trace *trace);

/**
 * Each of these does for a trace what the function without "trace_" in its name does for the
 * running program. Whichever you call first reads the files, so later calls are quick.
 */
PROF_API prof_status prof_trace_read(prof_trace *trace, const char *region, prof_sample **totals);
PROF_API prof_status prof_trace_read_tree(prof_trace *trace, prof_sample **tree);
PROF_API prof_status prof_trace_read_kernels(prof_trace *trace, const char *region,
                                             prof_sample **table);
PROF_API prof_status prof_trace_read_lines(prof_trace *trace, const char *region,
                                           prof_sample **table);
PROF_API prof_status prof_trace_read_shapes(prof_trace *trace, const char *region,
                                            prof_sample **table);
PROF_API prof_status prof_trace_read_devices(prof_trace *trace, prof_sample **table);
PROF_API prof_status prof_trace_read_findings(prof_trace *trace, prof_sample **findings);
PROF_API prof_status prof_trace_read_open(prof_trace *trace, prof_sample **table);
PROF_API prof_status prof_trace_read_health(prof_trace *trace, prof_sample **health);
PROF_API prof_status prof_trace_report(prof_trace *trace, prof_report_format format, FILE *out);

/**
 * Call a subscriber, on this thread, with each sample that a subscriber of the original run would
 * have got. The subscriber must not use `trace`.
 */
PROF_API prof_status prof_trace_replay(prof_trace *trace, prof_subscriber subscriber,
                                       void *context);

typedef enum prof_export_format {
    PROF_EXPORT_PERFETTO = 1, /**< A timeline, as Perfetto's protobuf. */
    PROF_EXPORT_CHROME,       /**< A timeline, as JSON that Holistic Trace Analysis reads too. */
    PROF_EXPORT_PPROF,        /**< GPU time by region path and kernel. */
    PROF_EXPORT_CSV,          /**< A row for each record. */
    PROF_EXPORT_PROMETHEUS    /**< The totals, as text metrics. */
} prof_export_format;

/**
 * Write the trace to `out` for another tool, and flush `out`. The memory that this takes does not
 * grow with the length of the trace.
 *
 * @retval PROF_ERR_IO     Reading or writing failed. `out` may hold part of the export.
 * @retval PROF_ERR_LIMIT  The trace has too many tracks or stacks for the format.
 */
PROF_API prof_status prof_trace_export(prof_trace *trace, prof_export_format format, FILE *out);

#endif
