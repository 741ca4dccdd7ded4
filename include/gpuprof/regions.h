/* Marking and timing stretches of the program: regions, spans and timers. */
#ifndef GPUPROF_REGIONS_H
#define GPUPROF_REGIONS_H

#include "status.h"

/** The longest name of a region or counter, and the deepest nesting of regions on a thread. */
#define PROF_MAX_NAME_BYTES 65536
#define PROF_MAX_DEPTH 256

/**
 * A cudaStream_t or CUstream. As in CUDA's own calls, 0 is the legacy default stream, or the
 * per-thread one if the calling file is compiled for that.
 */
typedef struct CUstream_st *prof_stream;

#ifdef __cplusplus
#define PROF_STREAM_OF(number) (reinterpret_cast<prof_stream>(number))
#else
#define PROF_STREAM_OF(number) ((prof_stream)(number))
#endif

/** Records no CUDA events for a region. The region still owns the GPU work launched inside it. */
#define PROF_NO_STREAM PROF_STREAM_OF(UINTPTR_MAX)

/* ---- Regions ---- */

/**
 * Open a region on this thread. Call prof_stop() once for every start, even one that failed. The
 * stream must exist until then.
 *
 * Neither call waits for the GPU, unless the option `metrics` is set; then both do. If the GPU
 * refuses to collect those metrics, the start that it refuses returns the cause, and
 * prof_read_health() lists every such cause. The region is timed all the same.
 *
 * @retval PROF_ERR_LIMIT    The name exceeds PROF_MAX_NAME_BYTES, or the nesting PROF_MAX_DEPTH.
 *                           The region is not recorded.
 * @retval PROF_ERR_INVALID  The name is NULL or empty. Or this call started the run and found a bad
 *                           GPUPROF_* variable; then the region is recorded, and that option has
 *                           its default.
 */
PROF_API prof_status prof_start(const char *name, prof_stream stream);

/**
 * Close this thread's innermost region.
 *
 * @retval PROF_ERR_STATE  No region is open on this thread.
 */
PROF_API prof_status prof_stop(void);

typedef struct prof_name prof_name;

/** Look a name up once, so that a hot loop need not. The handle lives as long as the process. */
PROF_API prof_status prof_name_register(const char *name, const prof_name **handle);

/** Do what prof_start() does, with a handle from prof_name_register(). */
PROF_API prof_status prof_start_registered(const prof_name *name, prof_stream stream);

/**
 * Record a value under a counter of your own, in this thread's innermost region. The values that
 * one instance of the region records under one name are summed, except that percentages are
 * averaged. A name keeps the type with which the run first used it.
 *
 * @retval PROF_ERR_STATE    No region is open on this thread.
 * @retval PROF_ERR_TYPE     The name was first used with another type.
 * @retval PROF_ERR_INVALID  The name is NULL or empty, or belongs to a built-in counter.
 */
PROF_API prof_status prof_record_int(const char *name, int64_t value);
PROF_API prof_status prof_record_uint(const char *name, uint64_t value);
PROF_API prof_status prof_record_double(const char *name, double value);
PROF_API prof_status prof_record_percent(const char *name, double value);

/* ---- Spans: regions that cross threads ---- */

/** A plain value that you may copy and pass between threads. 0 is a span that is not recorded. */
typedef uint64_t prof_span;

/**
 * Begin a region that belongs to no thread. Its `host_ns` lasts until prof_span_end(). It owns only
 * what threads do between their prof_span_enter() and prof_span_leave().
 *
 * @param span  Gets the span, or 0 on an error or during a pause. The other calls accept that 0.
 */
PROF_API prof_status prof_span_begin(const char *name, prof_span *span);

/**
 * Make the span this thread's innermost region until prof_span_leave(), so that it owns the
 * thread's launches, values and regions. Several threads may be in one span, and one thread may be
 * in several spans.
 *
 * Call prof_span_leave() once for every enter, even one that failed. An attempt to enter or end a
 * span that has already ended is counted in `lost.refused`.
 *
 * @retval PROF_ERR_LIMIT  The nesting exceeds PROF_MAX_DEPTH. Spans that a thread enters one
 *                         straight after another count as one level.
 */
PROF_API prof_status prof_span_enter(prof_span span);

/**
 * Leave the span that this thread entered last.
 *
 * @retval PROF_ERR_STATE  The thread is in no span, or a region inside the span is still open.
 */
PROF_API prof_status prof_span_leave(void);

/** End a span, from any thread. The library reports it once every thread has left it. */
PROF_API prof_status prof_span_end(prof_span span);

/* ---- Timers: a pair of CUDA events, which needs no run or region ---- */

typedef struct prof_timer prof_timer;

/** Create a timer. Free it with prof_timer_destroy(). */
PROF_API prof_status prof_timer_create(prof_timer **timer);

/**
 * Record the first event on a stream. If the timer is running, it starts again.
 *
 * @retval PROF_ERR_UNAVAILABLE  There is no driver, or the stream is a default stream and the
 *                               thread has no current context.
 * @retval PROF_ERR_STATE        The stream is being captured into a graph.
 */
PROF_API prof_status prof_timer_start(prof_timer *timer, prof_stream stream);

/**
 * Record the second event on the same stream and wait for it, however long that takes.
 *
 * @param prefix        If it is not NULL, the call prints "PREFIX: 1.234 ms" to stdout.
 * @param milliseconds  Gets the time between the two events. It may be NULL.
 */
PROF_API prof_status prof_timer_stop(prof_timer *timer, const char *prefix, float *milliseconds);
PROF_API void prof_timer_destroy(prof_timer *timer);

#endif
