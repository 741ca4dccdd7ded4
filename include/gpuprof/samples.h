/* Samples and their counters: the form in which the library returns every result. */
#ifndef GPUPROF_SAMPLES_H
#define GPUPROF_SAMPLES_H

#include "status.h"

typedef enum prof_counter_type {
    PROF_COUNTER_NONE = 0, /**< The type of a NULL counter. */
    PROF_COUNTER_INT,
    PROF_COUNTER_UNSIGNED_INT,
    PROF_COUNTER_DOUBLE,
    PROF_COUNTER_PERCENT,
    PROF_COUNTER_THROUGHPUT,       /**< Bytes per second. */
    PROF_COUNTER_UTILIZATION_LEVEL /**< 0 to 10. */
} prof_counter_type;

/** A named, typed value. It belongs to its sample, and lives as long as that does. */
typedef struct prof_counter prof_counter;

PROF_API const char *prof_counter_name(const prof_counter *counter);
PROF_API prof_counter_type prof_counter_type_of(const prof_counter *counter);

/**
 * Return "Int", "UnsignedInt", "Double", "Percent", "Throughput" or "UtilizationLevel", or "" for
 * any other value.
 */
PROF_API const char *prof_counter_type_name(prof_counter_type type);

/** Compare two counters by name, as strcmp() does. NULL sorts first. */
PROF_API int prof_counter_compare(const prof_counter *a, const prof_counter *b);

/**
 * Get a counter's value. Use prof_counter_int() for the type Int, prof_counter_double() for Double
 * and Percent, and prof_counter_uint() for the others. A call that fails leaves *value unchanged.
 *
 * @retval PROF_ERR_NOT_FOUND  The counter is NULL, which means that it was not measured.
 * @retval PROF_ERR_TYPE       The counter's type needs another of these functions.
 */
PROF_API prof_status prof_counter_int(const prof_counter *counter, int64_t *value);
PROF_API prof_status prof_counter_uint(const prof_counter *counter, uint64_t *value);
PROF_API prof_status prof_counter_double(const prof_counter *counter, double *value);

/** What a sample describes. */
typedef enum prof_source {
    PROF_SOURCE_NONE = 0,    /**< The source of a NULL sample. */
    PROF_SOURCE_INSTANCE,    /**< One finished execution of a region. */
    PROF_SOURCE_REGION,      /**< The totals of a region's name, or of one path in the tree. */
    PROF_SOURCE_KERNEL,      /**< The totals of a kernel. */
    PROF_SOURCE_DEVICE,      /**< The totals of a device. */
    PROF_SOURCE_RUN,         /**< The totals of the whole run. */
    PROF_SOURCE_HEALTH,      /**< The state of the profiler, or of one of its data sources. */
    PROF_SOURCE_TICK,        /**< The values of gauges at one time. */
    PROF_SOURCE_MEASUREMENT, /**< The result of prof_measure(). */
    PROF_SOURCE_OPEN,        /**< Something that has begun and not ended. */
    PROF_SOURCE_FINDING,     /**< One cause of slowness; see prof_read_findings(). */
    PROF_SOURCE_LINE         /**< A line of source code; see prof_read_lines(). */
} prof_source;

/**
 * A set of counters, with further samples as its children. A sample never changes, and stays valid
 * after its run has ended. The functions that look into a sample treat NULL as an empty one.
 */
typedef struct prof_sample prof_sample;

PROF_API prof_source prof_sample_source(const prof_sample *sample);

/**
 * Return a time in nanoseconds of CLOCK_MONOTONIC. For an instance it is when the instance began,
 * and for any other sample it is when the sample was read.
 */
PROF_API uint64_t prof_sample_timestamp(const prof_sample *sample);

/** Return the name of the region, kernel (demangled), device or data source. It is never NULL. */
PROF_API const char *prof_sample_name(const prof_sample *sample);

/** Return a kernel's symbol, a device's UUID, or why a data source is on or off; never NULL. */
PROF_API const char *prof_sample_detail(const prof_sample *sample);

/**
 * Return one line, with figures, that says what limits the speed of a region, kernel or
 * measurement, or "" if that is unknown.
 */
PROF_API const char *prof_sample_verdict(const prof_sample *sample);

/** Return the counter with this name, or NULL if it was not measured. */
PROF_API const prof_counter *prof_sample_find(const prof_sample *sample, const char *name);

/**
 * Get a sample's counters and children by index. The children are the rows of a table, or the
 * branches of a tree. An index past the end gives NULL.
 */
PROF_API size_t prof_sample_counter_count(const prof_sample *sample);
PROF_API const prof_counter *prof_sample_counter(const prof_sample *sample, size_t index);
PROF_API size_t prof_sample_child_count(const prof_sample *sample);
PROF_API const prof_sample *prof_sample_child(const prof_sample *sample, size_t index);

/**
 * Copy a sample with all that it holds, for instance to keep a child or a subscriber's sample. Free
 * the copy with prof_sample_free().
 */
PROF_API prof_status prof_sample_copy(const prof_sample *sample, prof_sample **copy);

/** Free a sample with its counters and children. NULL is allowed. */
PROF_API void prof_sample_free(prof_sample *sample);

#endif
