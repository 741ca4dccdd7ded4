/* Options, starting and ending a run, and controlling what it costs. */
#ifndef GPUPROF_RUN_H
#define GPUPROF_RUN_H

#include "status.h"

typedef enum prof_preset {
    PROF_PRESET_DEFAULT = 0,
    /** For a library that runs inside other people's programs. The run ignores the environment,
     *  never waits, and does not use CUPTI until some prof_init() asks for kernels. */
    PROF_PRESET_EMBEDDED
} prof_preset;

typedef enum prof_switch {
    PROF_SWITCH_DEFAULT = 0,
    PROF_ON,
    PROF_OFF
} prof_switch;

typedef enum prof_report_format {
    PROF_REPORT_DEFAULT = 0,
    PROF_REPORT_TEXT,
    PROF_REPORT_JSON,
    PROF_REPORT_NONE
} prof_report_format;

/** What a recording thread does when the thread logs are full. */
typedef enum prof_full_policy {
    PROF_FULL_DEFAULT = 0,
    PROF_FULL_WAIT, /**< Wait up to a second for room, then drop the entry and count the loss. */
    PROF_FULL_DROP  /**< Drop the entry at once, and count the loss. */
} prof_full_policy;

/** When a run records. */
typedef enum prof_capture {
    PROF_CAPTURE_DEFAULT = 0,
    PROF_CAPTURE_ALWAYS,
    PROF_CAPTURE_CUDA_PROFILER /**< Only between cudaProfilerStart() and cudaProfilerStop(). */
} prof_capture;

/** How finely a run records CUDA graphs. */
typedef enum prof_graph_detail {
    PROF_GRAPHS_DEFAULT = 0,
    PROF_GRAPHS_NODES, /**< A record for each kernel, copy and set in a graph. */
    PROF_GRAPHS_WHOLE  /**< One record for each launch of a graph, which costs less. */
} prof_graph_detail;

/** Which call stacks a run records with each launch, copy and wait. */
typedef enum prof_stacks {
    PROF_STACKS_DEFAULT = 0,
    PROF_STACKS_PYTHON, /**< Those of CPython 3.10 to 3.14. */
    PROF_STACKS_NATIVE, /**< Those of compiled code. It needs libunwind, and libdw for lines. */
    PROF_STACKS_ALL,    /**< Python's, and the native frames that Python called. */
    PROF_STACKS_OFF
} prof_stacks;

/** The value of prof_options.wait_ms for reads that do not wait, since 0 selects the default. */
#define PROF_NEVER_WAIT (-1)

/**
 * A field that you leave at zero takes its value from the environment variable GPUPROF_ followed by
 * the field's name in capitals. If that is not set either, the field takes its default. A variable
 * that cannot be honoured gets one line on stderr.
 *
 * In the paths `output`, `flight_output` and `prometheus`, %p stands for the process id, %h for the
 * host and %r for the rank. The items of a list are separated by commas.
 */
typedef struct prof_options {
    /** This is sizeof(prof_options), which prof_default_options() sets. */
    uint32_t size;
    /** A set of defaults for the other fields. */
    prof_preset preset;
    /** Whether to time regions with CUDA events. Default: on. */
    prof_switch events;
    /** Whether to trace kernels, copies and sets with CUPTI. Default: on. */
    prof_switch kernels;
    /** The report to print to stderr when the run ends. Default: none. */
    prof_report_format report;
    /** What a thread does when the thread logs are full. Default: wait. */
    prof_full_policy when_full;
    /** How long a read waits for the GPU. Default: 5000. */
    int64_t wait_ms;
    /** The memory budget for the thread logs. Default: 16 MiB. */
    uint64_t log_bytes;
    /** The memory budget for CUPTI's buffers. Default: 256 MiB. */
    uint64_t activity_bytes;
    /** The memory budget for names and totals. Default: 256 MiB. */
    uint64_t table_bytes;
    /** The libcupti to load, unless the process has loaded one already. Default: search for it. */
    const char *cupti_path;
    /** The path of a trace file to write. Default: none. */
    const char *output;
    /** How long to record nothing at the start of the run. Default: 0. */
    uint64_t delay_ms;
    /** How long to record after that delay. Default: no limit. */
    uint64_t duration_ms;
    /** A list of the hardware metrics, or presets of them, to collect. Default: none. */
    const char *metrics;
    /** A list of patterns for the regions to collect those metrics in. Default: all regions, or
     *  none if `metric_kernels` is set. */
    const char *metric_regions;
    /** A list of patterns for the kernels to collect those metrics in. A pattern may match any part
     *  of a kernel's name. Default: none. */
    const char *metric_kernels;
    /** The gauges to sample periodically, as for prof_sample_every(). Default: none. */
    const char *sample;
    /** The time between those samples. Default: 100. */
    uint64_t sample_ms;
    /** When to record. Default: always. */
    prof_capture capture;
    /** How finely to record CUDA graphs. Default: each node. */
    prof_graph_detail graphs;
    /** Time only one in this many instances of each region with CUDA events. Default: 1. */
    uint64_t events_every;
    /** Rotate `output`, so that its files, with those of earlier runs that had a limit, take at
     *  most this much disk. Default: no limit. */
    uint64_t output_bytes;
    /** Keep a flight record, which is the end of the trace held in memory, and save it under this
     *  path. Default: none, or "flight.%p.gpuprof" if `flight_when` is set. */
    const char *flight_output;
    /** A list of the slow regions and signals that make the library save the flight record, such as
     *  "request > 50ms, SIGUSR1". Default: none. */
    const char *flight_when;
    /** How far back in time a saved flight record reaches. Default: 30000. */
    uint64_t flight_ms;
    /** The memory budget for the flight record. Default: 16 MiB. */
    uint64_t flight_bytes;
    /** The least time between two saves that slow regions trigger. Default: 60000. */
    uint64_t flight_gap_ms;
    /** The path of a file in which to keep the totals as Prometheus text. Default: none. */
    const char *prometheus;
    /** How often the library replaces that file. Default: 10000. */
    uint64_t prometheus_ms;
    /** A list of patterns for more kernels to count as communication, of at most 511 bytes. A
     *  pattern may match any part of a kernel's symbol. Default: none. */
    const char *communication;
    /** A list of patterns for regions with numbers in their names, such as "request *", of at most
     *  511 bytes. A region that matches a pattern takes it as its name. Default: none. */
    const char *fold;
    /** The call stacks to record. Default: off, but Python's under `gpuprof run`. */
    prof_stacks stacks;
    /** Leave this at zero. */
    uint32_t reserved;
} prof_options;

/** Return options with their size set, and every other field at zero. */
static inline prof_options prof_default_options(void)
{
    prof_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

/**
 * Set a field by its name, from a text such as its variable would hold: "wait_ms" and "2s". This is
 * for configuration files and other languages. A field that is a string points to `value` itself.
 *
 * @retval PROF_ERR_INVALID  There is no such option, or the value is bad. Nothing was changed.
 */
PROF_API prof_status prof_options_set(prof_options *options, const char *name, const char *value);

/**
 * Start a run. This is optional: the first call that records or reads starts one with the defaults.
 *
 * If a run is already going, the call joins it. A joining call can switch on events, kernels,
 * stacks, hardware counters, sampling, the report, the trace, the flight record and the Prometheus
 * file. It can also add to `flight_when` and lengthen `wait_ms`. It changes nothing else.
 *
 * A missing driver or CUPTI is not an error; prof_read_health() says what is off and why.
 *
 * @param options  The library copies them. NULL selects the defaults.
 * @retval PROF_ERR_INVALID  A field or variable is bad, or `flight_when` names a signal that is not
 *                           fatal and that the program handles itself. Nothing was started.
 * @retval PROF_ERR_IO       A file that an option names cannot be written. Nothing was started.
 */
PROF_API prof_status prof_init(const prof_options *options);

/**
 * Undo one prof_init(), or an automatic start. The last such call ends the run: it waits as
 * prof_flush() does, gives the subscribers their remaining samples, prints the report, and discards
 * the totals. The library ends the run by itself when the program exits.
 *
 * @retval PROF_ERR_STATE  The caller is a subscriber.
 */
PROF_API prof_status prof_shutdown(void);

/**
 * Ignore new regions, values and launches on every thread until prof_resume(). Regions that are
 * already open close as usual. Pauses do not nest: one resume ends them all.
 */
PROF_API prof_status prof_pause(void);
PROF_API prof_status prof_resume(void);

/**
 * Switch kernel tracing on or off while the program runs. Before it switches off, the call waits
 * for the work launched so far, as prof_flush() does. Regions that are open during a switch have no
 * `gpu_ns`. Once this call has switched tracing off, only this call can switch it on again in the
 * same run.
 *
 * @retval PROF_PENDING          Tracing is off, and the work that had not finished counts as lost.
 * @retval PROF_ERR_UNAVAILABLE  Tracing could not be switched on.
 * @retval PROF_ERR_STATE        The caller is a subscriber.
 */
PROF_API prof_status prof_switch_kernels(prof_switch state);

/**
 * Switch kernel tracing off and take CUPTI out of the process, so that launches cost what they did
 * before and another tool can attach. Regions are still timed on the host and with events.
 *
 * CUPTI synchronises every context as it leaves. Other threads may go on calling CUDA.
 *
 * @retval PROF_PENDING          Traced work has not finished. Nothing was changed.
 * @retval PROF_ERR_STATE        A graph is being captured, or the caller is a subscriber.
 * @retval PROF_ERR_BUSY         Hardware counters have been used.
 * @retval PROF_ERR_UNAVAILABLE  Tracing is off, but CUPTI refused to leave.
 */
PROF_API prof_status prof_detach(void);

#endif
