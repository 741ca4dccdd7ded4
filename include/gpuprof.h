/* libgpuprof: learn, while a CUDA program runs, what its GPU work costs.
 *
 * Errors     Every call that can fail returns a prof_status, and prof_last_error() gives the cause.
 *            On an error, pointers that the call would have returned are set to NULL.
 * Threads    Any function may be called from any thread, but not from a signal handler. One buffer
 *            or timer is for one thread at a time.
 * Ownership  Strings passed in are copied. What a call returns through a pointer to a non-const
 *            pointer is the caller's to free; a const pointer lives as long as its source.
 *
 * Define GPUPROF_DISABLE before including this file to compile every call away.
 */
#ifndef GPUPROF_H
#define GPUPROF_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PROF_VERSION_MAJOR 0
#define PROF_VERSION_MINOR 2
#define PROF_VERSION_PATCH 0

#define PROF_MAX_NAME_BYTES 65536
#define PROF_MAX_DEPTH 256

#if defined(GPUPROF_DISABLE)
#define PROF_API static inline
#elif defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define PROF_API __attribute__((visibility("default"), noplt))
#else
#define PROF_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status ---- */

typedef enum prof_status {
    PROF_OK = 0,
    PROF_PENDING,         /**< The wait ended first. The result holds what is complete so far. */
    PROF_ERR_INVALID,     /**< A bad argument or option. */
    PROF_ERR_NOT_FOUND,   /**< No such region, counter or subscription. */
    PROF_ERR_TYPE,        /**< The counter has another type. */
    PROF_ERR_STATE,       /**< Not possible now, such as a stop with no region open. */
    PROF_ERR_LIMIT,       /**< Past a documented limit. */
    PROF_ERR_NO_MEMORY,   /**< The system refused memory or a thread. */
    PROF_ERR_UNAVAILABLE, /**< No usable driver or context, or a CUDA call failed. */
    PROF_ERR_IO,          /**< Reading or writing failed. */
    PROF_ERR_PERMISSION,  /**< Hardware counters are denied to this user. */
    PROF_ERR_BUSY,        /**< Something else holds the counter hardware. */
    PROF_ERR_UNSUPPORTED, /**< This GPU has no counters that can be read. */
    PROF_ERR_LAUNCH,      /**< The work given to prof_measure() failed. */
    PROF_ERR_FORMAT       /**< Not a trace, or one of a later version. */
} prof_status;

/** A short, static description of any status. */
PROF_API const char *prof_status_text(prof_status status);

/** This thread's last failure, with cause and remedy; "" if none. Valid until its next failure. */
PROF_API const char *prof_last_error(void);

/* ---- Lifecycle ---- */

typedef enum prof_preset {
    PROF_PRESET_DEFAULT = 0,
    /** For a library inside other people's programs: ignores the environment, never waits, and
     *  leaves CUPTI alone until some prof_init() asks for kernels. */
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

typedef enum prof_full_policy {
    PROF_FULL_DEFAULT = 0,
    PROF_FULL_WAIT, /**< Wait up to a second for the collector, then drop and count. */
    PROF_FULL_DROP  /**< Drop and count at once. */
} prof_full_policy;

typedef enum prof_capture {
    PROF_CAPTURE_DEFAULT = 0,
    PROF_CAPTURE_ALWAYS,
    PROF_CAPTURE_CUDA_PROFILER /**< Only between cudaProfilerStart() and cudaProfilerStop(). */
} prof_capture;

typedef enum prof_graph_detail {
    PROF_GRAPHS_DEFAULT = 0,
    PROF_GRAPHS_NODES, /**< A record for each kernel, copy and set in a graph. */
    PROF_GRAPHS_WHOLE  /**< One record for each launch of a graph, which costs less. */
} prof_graph_detail;

/** For prof_options.wait_ms, where 0 selects the default. */
#define PROF_NEVER_WAIT (-1)

/** A field left at zero takes its GPUPROF_* variable (the name in capitals), else its default. */
typedef struct prof_options {
    uint32_t size; /**< sizeof(prof_options) */
    prof_preset preset;
    prof_switch events;         /**< Time regions with CUDA events. Default: on. */
    prof_switch kernels;        /**< Trace kernels, copies and sets with CUPTI. Default: on. */
    prof_report_format report;  /**< Printed to stderr when the run ends. Default: none. */
    prof_full_policy when_full; /**< When the thread logs are full. Default: wait. */
    int64_t wait_ms;            /**< How long a read waits for the GPU. Default: 5000. */
    uint64_t log_bytes;         /**< Budget for the thread logs. Default: 16 MiB. */
    uint64_t activity_bytes;    /**< Budget for CUPTI's buffers. Default: 256 MiB. */
    uint64_t table_bytes;       /**< Budget for names and totals. Default: 256 MiB. */
    const char *cupti_path;     /**< The libcupti to load, if none is. Default: search for it. */
    const char *output;   /**< A trace file to write; may hold %p, %h and %r. Default: none. */
    uint64_t delay_ms;    /**< Record nothing for this long. Default: 0. */
    uint64_t duration_ms; /**< Then record only for this long. Default: no limit. */
    const char *metrics;  /**< Hardware metrics and presets, apart by commas. Default: none. */
    const char *metric_regions; /**< Patterns of the regions to measure. Default: all, or with
                                   metric_kernels, none. */
    const char *metric_kernels; /**< Parts of the names of kernels to measure. Default: none. */
    const char *sample;       /**< Counters to sample, as for prof_sample_every(). Default: none. */
    uint64_t sample_ms;       /**< How often. Default: 100. */
    prof_capture capture;     /**< Default: always. */
    prof_graph_detail graphs; /**< Default: nodes. */
    uint64_t events_every;    /**< Event-time one instance of each name in so many. Default: 1. */
    uint64_t output_bytes;    /**< Rotate `output` within this much disk. Default: no limit. */
    const char *flight_output; /**< Keep a flight record, to save here; may hold %p, %h and %r.
                                  Default: none, or with flight_when, "flight.%p.gpuprof". */
    const char *flight_when;   /**< Save it unasked: "request > 50ms, SIGUSR1". Default: never. */
    uint64_t flight_ms;        /**< How far back a save reaches. Default: 30000. */
    uint64_t flight_bytes;     /**< Budget for the record in memory. Default: 16 MiB. */
    uint64_t flight_gap_ms; /**< The least time between saves for slow regions. Default: 60000. */
    const char *prometheus; /**< As `output`, a text file to keep the totals in. Default: none. */
    uint64_t prometheus_ms; /**< How often it is replaced. Default: 10000. */
} prof_options;

/**
 * Start a run. Optional: the first call that records or reads starts one with the defaults.
 *
 * If a run is going, this joins it: it can switch on events, kernels, counters, sampling, the
 * report, the trace, the flight record and the metrics file, add to flight_when, and lengthen
 * wait_ms, but changes nothing else. A missing driver or CUPTI is no error; prof_read_health()
 * says what is off and why.
 *
 * @param options  Copied; NULL selects the defaults.
 * @retval PROF_ERR_INVALID  A bad field or variable, or a signal in flight_when that the program
 *                           handles itself; nothing was started.
 * @retval PROF_ERR_IO       A file that an option names cannot be written; nothing was started.
 */
PROF_API prof_status prof_init(const prof_options *options);

/**
 * Undo one prof_init(), or an automatic start. The last one serves the subscribers and the
 * report, waiting as prof_flush() does, and discards the totals. Runs by itself at exit.
 *
 * @retval PROF_ERR_STATE  Called from a subscriber.
 */
PROF_API prof_status prof_shutdown(void);

/* ---- Recording ---- */

/** A cudaStream_t or CUstream. 0 means what it means under the caller's compile flags. */
typedef struct CUstream_st *prof_stream;

/** No CUDA events for this region. It still owns the GPU work launched inside it. */
#define PROF_NO_STREAM ((prof_stream)UINTPTR_MAX)

/**
 * Open a region on this thread. Never waits for the GPU.
 *
 * Every start takes one prof_stop(), whatever it returned. The stream must outlive the region.
 *
 * @retval PROF_ERR_LIMIT    Past PROF_MAX_NAME_BYTES or PROF_MAX_DEPTH; the region is not recorded.
 * @retval PROF_ERR_INVALID  No name; or this call started the run and a GPUPROF_* variable is bad,
 *                           in which case the region is recorded and that option has its default.
 *
 * With the option `metrics`, a start and a stop do wait for the GPU. If the hardware refuses,
 * that start gives the cause; the health sample has every cause. Regions are timed regardless.
 */
PROF_API prof_status prof_start(const char *name, prof_stream stream);

/**
 * Close this thread's innermost region. Never waits for the GPU.
 *
 * @retval PROF_ERR_STATE  No region is open.
 */
PROF_API prof_status prof_stop(void);

typedef struct prof_name prof_name;

/** Look a name up once, for hot loops. The handle lives as long as the process. */
PROF_API prof_status prof_name_register(const char *name, const prof_name **handle);

/** prof_start() for a registered name. */
PROF_API prof_status prof_start_registered(const prof_name *name, prof_stream stream);

/**
 * Add a value to a counter of this thread's innermost region. Within one instance, repeated values
 * are summed; percentages are averaged. A name keeps the type of its first use in the run.
 *
 * @retval PROF_ERR_STATE    No region is open.
 * @retval PROF_ERR_TYPE     The name was first used with another type.
 * @retval PROF_ERR_INVALID  No name, or that of a built-in counter.
 */
PROF_API prof_status prof_record_int(const char *name, int64_t value);
PROF_API prof_status prof_record_uint(const char *name, uint64_t value);
PROF_API prof_status prof_record_double(const char *name, double value);
PROF_API prof_status prof_record_percent(const char *name, double value);

/**
 * Until prof_resume(), ignore new regions, values and launches on every thread. Regions that are
 * already open close as usual. Pauses do not nest.
 */
PROF_API prof_status prof_pause(void);
PROF_API prof_status prof_resume(void);

/* ---- Spans: regions that cross threads ---- */

/** A plain value, to copy and pass between threads. 0 is a span that is not recorded. */
typedef uint64_t prof_span;

/**
 * Begin a region that belongs to no thread. Its host_ns lasts until prof_span_end(). It
 * owns only what threads do while they have entered it.
 *
 * @param span  0 on an error or while paused, and then still good for the other calls.
 */
PROF_API prof_status prof_span_begin(const char *name, prof_span *span);

/**
 * Until prof_span_leave(), the span is this thread's innermost region: it gets the thread's
 * launches, values and regions. Several threads may be in one span, and one thread in several.
 *
 * Every enter takes one leave, whatever it returned. Entering or ending a span that has ended is
 * counted in `lost.refused`.
 *
 * @retval PROF_ERR_LIMIT  Past PROF_MAX_DEPTH. Spans that are entered in a row count as one level.
 */
PROF_API prof_status prof_span_enter(prof_span span);

/**
 * Leave the span that this thread entered last.
 *
 * @retval PROF_ERR_STATE  It is in none, or a region inside that span is still open.
 */
PROF_API prof_status prof_span_leave(void);

/** From any thread. The span is reported once every thread has left it. */
PROF_API prof_status prof_span_end(prof_span span);

/* ---- Cost control ---- */

/**
 * Switch kernel tracing on or off in a running program. Switching off first waits, as prof_flush()
 * does, for the work launched so far. Regions that are open at a switch have no gpu_ns. Once it
 * is off, only this call switches it on again in that run.
 *
 * @retval PROF_PENDING          It is off, and the unfinished work is counted as lost.
 * @retval PROF_ERR_UNAVAILABLE  It could not be switched on.
 * @retval PROF_ERR_STATE        Called from a subscriber.
 */
PROF_API prof_status prof_switch_kernels(prof_switch state);

/**
 * Switch kernel tracing off and take CUPTI out of the process, so that launches cost what they did
 * before and another tool can attach. Host and event timing go on.
 *
 * CUPTI synchronises every context for this, and no other thread may be in a CUDA call meanwhile.
 *
 * @retval PROF_PENDING    Traced work has not finished; nothing was changed.
 * @retval PROF_ERR_STATE  A graph is being captured, or this is a subscriber.
 * @retval PROF_ERR_BUSY   Hardware counters have been used.
 * @retval PROF_ERR_UNAVAILABLE  Tracing is off, but CUPTI refused to leave.
 */
PROF_API prof_status prof_detach(void);

/* ---- Counters and samples ---- */

typedef enum prof_counter_type {
    PROF_COUNTER_NONE = 0, /**< The type of a NULL counter. */
    PROF_COUNTER_INT,
    PROF_COUNTER_UNSIGNED_INT,
    PROF_COUNTER_DOUBLE,
    PROF_COUNTER_PERCENT,
    PROF_COUNTER_THROUGHPUT,       /**< Bytes per second. */
    PROF_COUNTER_UTILIZATION_LEVEL /**< 0 to 10. */
} prof_counter_type;

typedef struct prof_counter prof_counter;

PROF_API const char *prof_counter_name(const prof_counter *counter);
PROF_API prof_counter_type prof_counter_type_of(const prof_counter *counter);

/** "Int", "UnsignedInt", "Double", "Percent", "Throughput" or "UtilizationLevel"; else "". */
PROF_API const char *prof_counter_type_name(prof_counter_type type);

/** Order by name, as strcmp() does. NULL comes first. */
PROF_API int prof_counter_compare(const prof_counter *a, const prof_counter *b);

/**
 * Int reads as int, Double and Percent as double, the rest as uint. An error leaves *value alone.
 *
 * @retval PROF_ERR_NOT_FOUND  The counter is NULL: it was not measured.
 * @retval PROF_ERR_TYPE       It needs another getter.
 */
PROF_API prof_status prof_counter_int(const prof_counter *counter, int64_t *value);
PROF_API prof_status prof_counter_uint(const prof_counter *counter, uint64_t *value);
PROF_API prof_status prof_counter_double(const prof_counter *counter, double *value);

/** What a sample describes. */
typedef enum prof_source {
    PROF_SOURCE_NONE = 0, /**< The source of a NULL sample. */
    PROF_SOURCE_INSTANCE, /**< One finished region. */
    PROF_SOURCE_REGION,   /**< The totals of a region name, or of one place in the tree. */
    PROF_SOURCE_KERNEL,   /**< The totals of a kernel. */
    PROF_SOURCE_DEVICE,
    PROF_SOURCE_RUN, /**< The totals of the whole run. */
    PROF_SOURCE_HEALTH,
    PROF_SOURCE_TICK, /**< Gauges at one moment. */
    PROF_SOURCE_MEASUREMENT
} prof_source;

/** An immutable snapshot that outlives the run. Its accessors take NULL as an empty sample. */
typedef struct prof_sample prof_sample;

PROF_API prof_source prof_sample_source(const prof_sample *sample);

/** CLOCK_MONOTONIC nanoseconds: when an instance began, or when anything else was read. */
PROF_API uint64_t prof_sample_timestamp(const prof_sample *sample);

/** The name of the region, kernel (demangled), device or data source. Never NULL. */
PROF_API const char *prof_sample_name(const prof_sample *sample);

/** A kernel's symbol, a device's UUID, or why a data source is on or off. Never NULL. */
PROF_API const char *prof_sample_detail(const prof_sample *sample);

/** What bounds a region, kernel or measurement, in one line with figures; "" if that is unknown. */
PROF_API const char *prof_sample_verdict(const prof_sample *sample);

/** NULL if the counter was not measured. */
PROF_API const prof_counter *prof_sample_find(const prof_sample *sample, const char *name);

/** The counters, and the rows of a table or tree, by position; NULL past the end. */
PROF_API size_t prof_sample_counter_count(const prof_sample *sample);
PROF_API const prof_counter *prof_sample_counter(const prof_sample *sample, size_t index);
PROF_API size_t prof_sample_child_count(const prof_sample *sample);
PROF_API const prof_sample *prof_sample_child(const prof_sample *sample, size_t index);

/** A deep copy, to keep a child or a subscriber's sample. */
PROF_API prof_status prof_sample_copy(const prof_sample *sample, prof_sample **copy);

/** Free a sample with its counters and children. */
PROF_API void prof_sample_free(prof_sample *sample);

/* ---- Reading ----
 *
 * A read first waits, for at most wait_ms, for the GPU work that it covers. It polls, and never
 * synchronises a stream or context. If time runs out it returns PROF_PENDING together with a
 * sample, which must be freed too. Subscribers and threads that capture a graph never wait.
 */

/**
 * The totals of all regions with this name, wherever they nest.
 *
 * @retval PROF_ERR_NOT_FOUND  No such region has been opened in this run.
 */
PROF_API prof_status prof_read(const char *region, prof_sample **totals);

/** The instance that this thread finished last; if it has none, the newest of any thread. */
PROF_API prof_status prof_read_last(const char *region, prof_sample **last);

/** The run's totals. The children are the outermost regions, theirs the regions inside them. */
PROF_API prof_status prof_read_tree(prof_sample **tree);

/**
 * A region's totals, or with NULL the run's. The children are the kernels that it launched, nested
 * regions included, longest total first.
 */
PROF_API prof_status prof_read_kernels(const char *region, prof_sample **table);

/** The run's totals. The children are the devices that ran something. */
PROF_API prof_status prof_read_devices(prof_sample **table);

/** Losses by cause, memory and bytes flushed. The children are the data sources. Never waits. */
PROF_API prof_status prof_read_health(prof_sample **health);

typedef struct prof_interval prof_interval;

/** Follow a region from now on. It need not have run yet. Intervals disturb no other reader. */
PROF_API prof_status prof_interval_create(const char *region, prof_interval **interval);

/**
 * The region's totals since this interval's previous read, or its creation.
 *
 * @retval PROF_ERR_STATE  The run in which it was created has ended.
 */
PROF_API prof_status prof_interval_read(prof_interval *interval, prof_sample **totals);
PROF_API void prof_interval_destroy(prof_interval *interval);

/**
 * Gets each finished region once its GPU work is known, and each tick, one call at a time, on a
 * thread of the library. The sample lives until the call returns. A subscriber that falls 16 MiB
 * behind misses samples, which are counted; the totals are not affected.
 */
typedef void (*prof_subscriber)(const prof_sample *instance, void *context);

/** Subscribe until prof_unsubscribe() or the end of the run. */
PROF_API prof_status prof_subscribe(prof_subscriber subscriber, void *context);

/** Waits for a call in progress, unless made from one. Call prof_flush() first to miss nothing. */
PROF_API prof_status prof_unsubscribe(prof_subscriber subscriber, void *context);

/**
 * Wait for the work launched so far, and deliver everything to the totals, the subscribers and the
 * trace file.
 *
 * @param bytes  Gets the bytes of records delivered since the previous prof_flush(); may be NULL.
 */
PROF_API prof_status prof_flush(uint64_t *bytes);

/**
 * Wait for the GPU as prof_flush() does, and write the last flight_ms as a new trace file, on this
 * thread. Not limited by flight_gap_ms.
 *
 * @param path  As the option `output`: an older file is renamed. NULL takes the next free name
 *              under `flight_output`, which the source "flight" of the health sample then gives.
 * @retval PROF_PENDING    It was saved, without some unfinished GPU work.
 * @retval PROF_ERR_STATE  Neither `flight_output` nor `flight_when` is set.
 * @retval PROF_ERR_IO     It cannot be written; no part of it is left.
 */
PROF_API prof_status prof_flight_save(const char *path);

/** Write the report, as PROF_REPORT_TEXT or PROF_REPORT_JSON. Waits as a read does. */
PROF_API prof_status prof_report(prof_report_format format, FILE *out);

/* ---- Hardware counters and measurement ---- */

/** The values of a kernel's counter `occupancy_limit`. */
enum {
    PROF_LIMIT_WARPS = 1,
    PROF_LIMIT_BLOCKS,
    PROF_LIMIT_REGISTERS,
    PROF_LIMIT_SHARED_MEMORY
};

/**
 * How many more instances of a region it takes to give each of the option `metrics` a value: 0 once
 * they all have one, until the next instance begins a new round.
 *
 * @retval PROF_ERR_STATE  No metrics are on for it, or this thread has no CUDA context yet.
 */
PROF_API prof_status prof_passes_left(const char *region, uint32_t *passes);

/** Puts work on the stream. Returns 0, or an error such as cudaGetLastError() gives. */
typedef int (*prof_work)(prof_stream stream, void *context);

/** The values of a measurement's counter `method`. */
enum {
    PROF_METHOD_KERNELS = 1, /**< The union of the GPU operations, from CUPTI. */
    PROF_METHOD_EVENTS       /**< A pair of events on the stream, launch gaps included. */
};

typedef struct prof_measurement {
    uint32_t size;       /**< sizeof(prof_measurement) */
    uint32_t flush_l2;   /**< Not 0: empty the L2 cache before each run. */
    const char *name;    /**< Each run is a region of this name. Default: "measure". */
    prof_work launch;    /**< May record `flops` and `bytes`, which give rates. */
    prof_work restore;   /**< Runs, untimed, before each launch. May be NULL. */
    void *context;       /**< For both. */
    prof_stream stream;  /**< 0 is the legacy stream. */
    const char *metrics; /**< As the option; gathered in runs of their own. May be NULL. */
    uint64_t max_ms;     /**< When to stop timing if the median is not yet stable. Default: 1000. */
} prof_measurement;

/**
 * Warm up, then repeat the work until its median time is known to 1%. It synchronises this thread's
 * current context around each run. Only this thread's launches count. The children of the
 * result are the kernels.
 *
 * @retval PROF_ERR_LAUNCH  A function returned an error, a launch failed, a kernel faulted, or
 *                          nothing was launched.
 * @retval PROF_ERR_BUSY    An open region is collecting hardware counters.
 */
PROF_API prof_status prof_measure(const prof_measurement *measurement, prof_sample **result);

/* ---- The counter directory, gauges and periodic samples ---- */

typedef struct prof_counter_info {
    const char *name;
    prof_counter_type type;
    const char *unit, *description, *category; /**< May be NULL when registering. */
} prof_counter_info;

/**
 * List the counters: built-in ones, gauges, and the hardware metrics in use. The strings live as
 * long as the process.
 *
 * @retval PROF_ERR_NOT_FOUND  The index is past the last.
 */
PROF_API prof_status prof_counter_describe(size_t index, prof_counter_info *info);

/** A value of the whole process that any thread may change, without a lock. It starts at 0. */
typedef struct prof_gauge prof_gauge;

/**
 * The handle lives as long as the process. A name that is registered again gives the same one.
 *
 * @retval PROF_ERR_TYPE  It was registered with another type.
 */
PROF_API prof_status prof_gauge_register(const prof_counter_info *info, prof_gauge **gauge);

/**
 * To subtract, add a negative amount. The last two are for Double and Percent, the first two for
 * the other types.
 *
 * @retval PROF_ERR_LIMIT  The result lies outside the type's range; nothing was changed.
 */
PROF_API prof_status prof_gauge_set(prof_gauge *gauge, int64_t value);
PROF_API prof_status prof_gauge_add(prof_gauge *gauge, int64_t amount);
PROF_API prof_status prof_gauge_set_double(prof_gauge *gauge, double value);
PROF_API prof_status prof_gauge_add_double(prof_gauge *gauge, double amount);

/**
 * Read gauges now, the devices' included.
 *
 * @param which  Patterns for their names or categories, apart by commas.
 * @param since  An earlier result, to add NAME.delta for each gauge in both; may be NULL.
 */
PROF_API prof_status prof_read_gauges(const char *which, const prof_sample *since,
                                      prof_sample **now);

/**
 * From now on, give the subscribers and the trace a tick with these gauges every `period_ms`.
 * It replaces the previous choice; NULL stops the ticks.
 */
PROF_API prof_status prof_sample_every(const char *which, uint32_t period_ms);

/* ---- Traces: saved runs, read as a live program reads itself ---- */

/** For one thread at a time. It needs no run, driver or GPU. */
typedef struct prof_trace prof_trace;

/** Nanoseconds from a trace's start; a `to_ns` of 0 is its end. It holds the regions that start,
 *  and the GPU work that is launched, inside it. */
typedef struct prof_window {
    uint64_t from_ns, to_ns;
} prof_window;

/**
 * Open one or more trace files as one run. They must stay in place until it is closed.
 * A cut or damaged file gives all that is intact; prof_trace_read_health() says what is missing.
 *
 * @param window  NULL for all of it.
 * @retval PROF_ERR_FORMAT  A file is not a trace, or is of a later version.
 */
PROF_API prof_status prof_trace_open(const char *const *paths, size_t count,
                                     const prof_window *window, prof_trace **trace);
PROF_API void prof_trace_close(prof_trace *trace);

/** As the calls without "trace" in their names. The first reads the files; the rest are quick. */
PROF_API prof_status prof_trace_read(prof_trace *trace, const char *region, prof_sample **totals);
PROF_API prof_status prof_trace_read_tree(prof_trace *trace, prof_sample **tree);
PROF_API prof_status prof_trace_read_kernels(prof_trace *trace, const char *region,
                                             prof_sample **table);
PROF_API prof_status prof_trace_read_devices(prof_trace *trace, prof_sample **table);
PROF_API prof_status prof_trace_read_health(prof_trace *trace, prof_sample **health);
PROF_API prof_status prof_trace_report(prof_trace *trace, prof_report_format format, FILE *out);

/** Give a subscriber, on this thread, each sample that a live one got. It must not use `trace`. */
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
 * Write the trace for another tool, in memory that does not grow with its length, and flush `out`.
 *
 * @retval PROF_ERR_IO     Reading or writing failed; `out` may hold part of the export.
 * @retval PROF_ERR_LIMIT  It has too many tracks or stacks for the format.
 */
PROF_API prof_status prof_trace_export(prof_trace *trace, prof_export_format format, FILE *out);

/* ---- Timer: a pair of CUDA events, apart from any run or region ---- */

typedef struct prof_timer prof_timer;

PROF_API prof_status prof_timer_create(prof_timer **timer);

/**
 * Record the first event on a stream. A running timer starts again.
 *
 * @retval PROF_ERR_UNAVAILABLE  No driver, or a default stream and no current context.
 * @retval PROF_ERR_STATE        The stream is being captured.
 */
PROF_API prof_status prof_timer_start(prof_timer *timer, prof_stream stream);

/**
 * Record the second event on the same stream and wait for it, however long that takes.
 *
 * @param prefix        If not NULL, "PREFIX: 1.234 ms" is printed to stdout.
 * @param milliseconds  May be NULL.
 */
PROF_API prof_status prof_timer_stop(prof_timer *timer, const char *prefix, float *milliseconds);
PROF_API void prof_timer_destroy(prof_timer *timer);

/* ---- Buffer: owned bytes, as the library's own records travel in ----
 *
 * Each call that fills a buffer first releases what it held. One that fails changes nothing.
 */

typedef struct prof_buffer prof_buffer;
typedef void (*prof_buffer_release)(void *data, void *context);

/** An empty buffer. */
PROF_API prof_status prof_buffer_create(prof_buffer **buffer);

/** Fill with a copy of the bytes, which may lie inside the buffer itself. */
PROF_API prof_status prof_buffer_assign(prof_buffer *buffer, const void *data, size_t size);

/** Take over a block. `release`, unless NULL, is called once when the block is given up. */
PROF_API prof_status prof_buffer_adopt(prof_buffer *buffer, void *data, size_t size,
                                       prof_buffer_release release, void *context);

/** Copy is deep; move leaves the source empty. Onto itself, either changes nothing. */
PROF_API prof_status prof_buffer_copy(prof_buffer *target, const prof_buffer *source);
PROF_API prof_status prof_buffer_move(prof_buffer *target, prof_buffer *source);

/** NULL and 0 for an empty or NULL buffer. */
PROF_API void *prof_buffer_data(const prof_buffer *buffer);
PROF_API size_t prof_buffer_size(const prof_buffer *buffer);
PROF_API void prof_buffer_destroy(prof_buffer *buffer);

#ifdef __cplusplus
}
#endif

#ifdef GPUPROF_DISABLE
#include "gpuprof_disabled.h"
#else
#include "gpuprof_inline.h"
#endif

#ifdef __cplusplus
namespace gpuprof
{
#if defined(GPUPROF_DISABLE)
inline namespace disabled
#elif defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
inline namespace per_thread_stream
#else
inline namespace legacy_stream /* Files built with different flags must not share one class. */
#endif
{

/** A region that closes at the end of the C++ scope. */
class scope
{
public:
    explicit scope(const char *name, prof_stream stream = PROF_NO_STREAM) noexcept
    {
        prof_start(name, stream);
    }
    explicit scope(const prof_name *name, prof_stream stream = PROF_NO_STREAM) noexcept
    {
        prof_start_registered(name, stream);
    }
    ~scope() { prof_stop(); }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
};

} // namespace
} // namespace gpuprof
#endif

#endif
