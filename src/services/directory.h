/* The process's directory of counters. Entries are never removed. Any thread. */
#ifndef PROFI_DIRECTORY_H
#define PROFI_DIRECTORY_H

#include "cuda/metrics.h"

struct prof_gauge {
    _Atomic uint64_t value; /* a profi_value */
    prof_counter_info info;
    bool is_users; /* else it only describes a hardware metric */
};

/* Lists a set's metrics, under names with a prefix. */
void profi_directory_add_metrics(const profi_metric_set *set, const char *prefix,
                                 const char *category);

/* NULL past the last. */
const prof_gauge *profi_directory_entry(size_t index);

#endif
