/* Reading the results of the running program.
 *
 * A read first waits for the GPU work that it covers, for at most the option `wait_ms`. It waits by
 * polling, and never synchronises a stream or a context. If the time runs out, it returns
 * PROF_PENDING together with a sample. Free the sample with prof_sample_free() after PROF_PENDING
 * as well as after PROF_OK. A read never waits when the caller is a subscriber, or is capturing a
 * graph. */
#ifndef GPUPROF_READING_H
#define GPUPROF_READING_H

#include "run.h"
#include "samples.h"

/**
 * Read the totals of all regions with this name, wherever they nest.
 *
 * @retval PROF_ERR_NOT_FOUND  No region with this name has been opened in this run.
 */
PROF_API prof_status prof_read(const char *region, prof_sample **totals);

/**
 * Read one counter of those totals, such as "gpu_ns.total", whatever its type. Whole numbers above
 * 2^53 are rounded. PROF_PENDING gives the value so far, and an error leaves *value unchanged.
 *
 * @retval PROF_ERR_NOT_FOUND  There is no such region, or the counter was not measured.
 */
PROF_API prof_status prof_read_value(const char *region, const char *counter, double *value);

/**
 * Read the instance of a region that this thread finished last. If this thread has finished none,
 * read the newest instance of any thread.
 */
PROF_API prof_status prof_read_last(const char *region, prof_sample **last);

/**
 * Read the run's totals. The children are the outermost regions, and each region's children are the
 * regions inside it.
 */
PROF_API prof_status prof_read_tree(prof_sample **tree);

/**
 * Read a region's totals, or the run's if `region` is NULL. The children are the kernels that it
 * launched, including those of nested regions, with the longest total time first.
 */
PROF_API prof_status prof_read_kernels(const char *region, prof_sample **table);

/**
 * Read a region's totals, with a child for each kernel and launch shape, longest total time first.
 * The launches of a kernel whose shapes found no room share one child, which has no `grid_x`.
 */
PROF_API prof_status prof_read_shapes(const char *region, prof_sample **table);

/**
 * Read a region's totals, or the run's if `region` is NULL. The children are the source lines that
 * launched work or waited for it, with the longest GPU time first; there are none unless the option
 * `stacks` is on. A line's name is its file, its detail is its function, and its counter `line` is
 * its number. Its children are the frames of its costliest stack, innermost first, in the same
 * form.
 *
 * With native stacks, the calling thread reads the binaries of any frames that are new.
 */
PROF_API prof_status prof_read_lines(const char *region, prof_sample **table);

/**
 * Read the run's totals. The children are the devices that ran something. A device's children are
 * the regions that the host was in while the device waited for it.
 */
PROF_API prof_status prof_read_devices(prof_sample **table);

/**
 * Read what makes the run slow. The sample's verdict sums the run up in a line, and its children
 * are the findings, in order of their counter `ns`: the most time that mending each could gain.
 *
 * A finding's name is its rule, its verdict says what was found and gives the evidence, and its
 * detail is the remedy. Its children are the region and the kernel that it is about, if any.
 * docs/findings.md lists the rules and the counters.
 */
PROF_API prof_status prof_read_findings(prof_sample **findings);

/**
 * Read the run's totals. The children are what has begun and not ended, on any thread: regions,
 * spans, ranges, calls that are waiting for the GPU, and launches that are not known to have
 * finished. The detail of each is its chain of regions, and "age_ns" is how long it has lasted. Its
 * first counter says what it is, and how many it stands for: "regions", "visits" (of a thread to a
 * span), "spans", "ranges", "waits", "launches" or "unlisted". This read never waits.
 */
PROF_API prof_status prof_read_open(prof_sample **table);

/**
 * Read the profiler's own state: its losses by cause, its memory, and the bytes that it has
 * flushed. The children are the data sources. This read never waits.
 */
PROF_API prof_status prof_read_health(prof_sample **health);

/** Write the report to `out`, as PROF_REPORT_TEXT or PROF_REPORT_JSON. It waits as a read does. */
PROF_API prof_status prof_report(prof_report_format format, FILE *out);

/* ---- Intervals: a region's totals since you last looked ---- */

typedef struct prof_interval prof_interval;

/**
 * Follow a region from now on. The region need not have run yet. An interval does not change what
 * any other reader sees. Free it with prof_interval_destroy().
 */
PROF_API prof_status prof_interval_create(const char *region, prof_interval **interval);

/**
 * Read the region's totals since this interval was last read, or since it was created.
 *
 * @retval PROF_ERR_STATE  The run in which the interval was created has ended.
 */
PROF_API prof_status prof_interval_read(prof_interval *interval, prof_sample **totals);
PROF_API void prof_interval_destroy(prof_interval *interval);

/* ---- Subscribers, flushing and the flight record ---- */

/**
 * The library calls a subscriber with each finished instance, once its GPU work is known, and with
 * each periodic reading of gauges. It makes one call at a time, on a thread of its own. The sample
 * is valid until the subscriber returns. A subscriber that falls 16 MiB behind misses samples; the
 * loss is counted, and the totals are not affected.
 */
typedef void (*prof_subscriber)(const prof_sample *instance, void *context);

/** Add a subscriber, which stays until prof_unsubscribe() or the end of the run. */
PROF_API prof_status prof_subscribe(prof_subscriber subscriber, void *context);

/**
 * Remove a subscriber. If a call to it is in progress, wait for that to return, unless the caller
 * is itself a subscriber. Call prof_flush() first if the subscriber must miss nothing.
 */
PROF_API prof_status prof_unsubscribe(prof_subscriber subscriber, void *context);

/**
 * Wait for the work launched so far, and deliver everything to the totals, the subscribers and the
 * trace file.
 *
 * @param bytes  Gets the size of the records delivered since the previous prof_flush(). It may be
 *               NULL.
 */
PROF_API prof_status prof_flush(uint64_t *bytes);

/**
 * Wait for the GPU as prof_flush() does, and save the last `flight_ms` of the run as a new trace
 * file. The calling thread does the writing. The option `flight_gap_ms` does not limit this call.
 *
 * @param path  Works like the option `output`, so a file that is already there is renamed. NULL
 *              takes the next free name under `flight_output`; the child "flight" of
 *              prof_read_health() then gives that name.
 * @retval PROF_PENDING    The file was saved, but lacks some GPU work that had not finished.
 * @retval PROF_ERR_STATE  Neither `flight_output` nor `flight_when` is set.
 * @retval PROF_ERR_IO     The file cannot be written. No part of it is left behind.
 */
PROF_API prof_status prof_flight_save(const char *path);

#endif
