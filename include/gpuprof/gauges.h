/* The list of counters, gauges, and sampling them periodically. */
#ifndef GPUPROF_GAUGES_H
#define GPUPROF_GAUGES_H

#include "samples.h"

typedef struct prof_counter_info {
    const char *name;
    prof_counter_type type;
    const char *unit, *description, *category; /**< These may be NULL when you register a gauge. */
} prof_counter_info;

/**
 * Describe the counter with this index. Counting up from 0 lists the built-in counters, the gauges
 * and the hardware metrics in use. The strings live as long as the process.
 *
 * @retval PROF_ERR_NOT_FOUND  The index is past the last counter.
 */
PROF_API prof_status prof_counter_describe(size_t index, prof_counter_info *info);

/** A value of the whole process that any thread may change, without a lock. It starts at 0. */
typedef struct prof_gauge prof_gauge;

/**
 * Create a gauge, or get the one that already has this name. The handle lives as long as the
 * process, so you do not free it.
 *
 * @retval PROF_ERR_TYPE  The name is already registered with another type.
 */
PROF_API prof_status prof_gauge_register(const prof_counter_info *info, prof_gauge **gauge);

/**
 * Set a gauge, or add to it. To subtract, add a negative amount. Use the functions that end in
 * _double for the types Double and Percent, and the other two for all other types.
 *
 * @retval PROF_ERR_LIMIT  The result would lie outside the type's range. Nothing was changed.
 */
PROF_API prof_status prof_gauge_set(prof_gauge *gauge, int64_t value);
PROF_API prof_status prof_gauge_add(prof_gauge *gauge, int64_t amount);
PROF_API prof_status prof_gauge_set_double(prof_gauge *gauge, double value);
PROF_API prof_status prof_gauge_add_double(prof_gauge *gauge, double amount);

/**
 * Read gauges now, both yours and the devices'.
 *
 * @param which  Patterns for the gauges' names or categories, separated by commas.
 * @param since  An earlier result, or NULL. For each gauge that is in both, the new result also has
 *               the difference, as NAME.delta.
 * @param now    Gets the result. Free it with prof_sample_free().
 */
PROF_API prof_status prof_read_gauges(const char *which, const prof_sample *since,
                                      prof_sample **now);

/**
 * From now on, read these gauges every `period_ms`, and give each reading to the subscribers and
 * the trace as a sample of PROF_SOURCE_TICK. Each call adds to the earlier ones, and gets readings
 * of its own, so several users in one process do not disturb each other.
 *
 * @param which  Patterns, as for prof_read_gauges(). NULL stops the sampling of all users.
 * @retval PROF_ERR_LIMIT  64 different choices are being sampled already.
 */
PROF_API prof_status prof_sample_every(const char *which, uint32_t period_ms);

/**
 * Undo one prof_sample_every() that had the same arguments.
 *
 * @retval PROF_ERR_NOT_FOUND  There was no such call in this run, or it has been undone.
 */
PROF_API prof_status prof_sample_stop(const char *which, uint32_t period_ms);

#endif
