/* The page's overviews: how much of each of a fixed number of equal bins of time was taken. */
#pragma once

#include "trace/trace.h"

#define PROFI_PAGE_BINS 1000

typedef struct {
    uint64_t start_ns, bin_ns;
} profi_time_axis;

static inline profi_time_axis profi_time_axis_of(profi_period period)
{
    return (profi_time_axis){period.start_ns, profi_period_ns(period) / PROFI_PAGE_BINS + 1};
}

/* What lies outside the axis is ignored. */
void profi_bins_add(uint64_t bins[PROFI_PAGE_BINS], const profi_time_axis *axis,
                    profi_period period);

/* How busy each device was. It begins zeroed, and must not move. */
typedef struct {
    profi_period span;
    profi_time_axis axis;
    profi_map devices;
} profi_utilization;

/* Add the devices first; the operations of any others are ignored. False without memory. */
bool profi_utilization_add_device(profi_utilization *load, const profi_device_totals *device);
void profi_utilization_add(profi_utilization *load, const profi_operation *operation);
void profi_utilization_write(profi_utilization *load, const prof_trace *trace, FILE *out);
void profi_utilization_free(profi_utilization *load);
