/* Hardware counters, and measuring a piece of work by repeating it. */
#ifndef GPUPROF_HARDWARE_H
#define GPUPROF_HARDWARE_H

#include "regions.h"
#include "samples.h"

/** The values of a kernel's counter `occupancy_limit`. */
enum {
    PROF_LIMIT_WARPS = 1,
    PROF_LIMIT_BLOCKS,
    PROF_LIMIT_REGISTERS,
    PROF_LIMIT_SHARED_MEMORY
};

/**
 * Say how many more instances of a region must run before every metric in the option `metrics` has
 * a value. The answer is 0 once they all have one, until the next instance begins a new round.
 *
 * @retval PROF_ERR_STATE  No metrics are collected for this region, or this thread has no CUDA
 *                         context yet.
 */
PROF_API prof_status prof_passes_left(const char *region, uint32_t *passes);

/**
 * A function of yours that puts work on the stream. It returns 0, or an error code such as
 * cudaGetLastError() gives.
 */
typedef int (*prof_work)(prof_stream stream, void *context);

/** The values of a measurement's counter `method`, which says how its time was taken. */
enum {
    PROF_METHOD_KERNELS = 1, /**< The time in which any of its GPU operations ran, from CUPTI. */
    PROF_METHOD_EVENTS       /**< The time between two events, gaps between launches included. */
};

/** Start from prof_default_measurement(). Later versions may add fields at the end. */
typedef struct prof_measurement {
    /** This is sizeof(prof_measurement). */
    uint32_t size;
    /** If this is not 0, the library empties the L2 cache before each repetition. */
    uint32_t flush_l2;
    /** Each repetition is a region with this name. Default: "measure". */
    const char *name;
    /** Launches the work. If it records the counters `flops` or `bytes`, the result has rates. */
    prof_work launch;
    /** Runs before each launch, and is not timed. It may be NULL. */
    prof_work restore;
    /** The library passes this to both functions. */
    void *context;
    /** The stream to use. Here 0 is always the legacy default stream. */
    prof_stream stream;
    /** Metrics, as for the option `metrics`, to collect in further repetitions. It may be NULL. */
    const char *metrics;
    /** Timing stops after this long even if the median is not stable yet. Default: 1000. */
    uint64_t max_ms;
} prof_measurement;

/** Return a measurement with its size set, and every other field at its default. */
static inline prof_measurement prof_default_measurement(void)
{
    prof_measurement measurement;
    memset(&measurement, 0, sizeof measurement);
    measurement.size = sizeof measurement;
    return measurement;
}

/**
 * Warm up, then repeat the work until its median time is known to 1%. The call synchronises this
 * thread's current context before and after each repetition. Only this thread's launches count.
 *
 * @param result  Gets a sample whose children are the kernels. Free it with prof_sample_free().
 * @retval PROF_ERR_LAUNCH  One of your functions returned an error, a launch failed, a kernel
 *                          faulted, or nothing was launched.
 * @retval PROF_ERR_BUSY    An open region is collecting hardware counters.
 * @retval PROF_ERR_STATE   The run or a CUDA context ended while the metrics were being collected.
 */
PROF_API prof_status prof_measure(const prof_measurement *measurement, prof_sample **result);

#endif
