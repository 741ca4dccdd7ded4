/* How much a device did in each of a fixed number of equal periods, from operations in
 * any order. */
#ifndef PROFI_EXPORT_LOAD_H
#define PROFI_EXPORT_LOAD_H

#include "core/records.h"

#define PROFI_LOAD_PERIODS 2048

typedef struct {
    double operation_ns;
    double copied_bytes;
} profi_load_period;

/* All zero but for `start_ns` is an idle device. Periods double in length as the run requires. */
typedef struct {
    uint64_t start_ns;
    unsigned period_bits; /* a period is two to this power, in ns */
    profi_load_period periods[PROFI_LOAD_PERIODS];
} profi_load;

void profi_load_add(profi_load *load, const profi_operation *operation);

#endif
