/* The gauges of NVML, which is loaded at run time. Any thread may read them. */
#ifndef PROFI_NVML_H
#define PROFI_NVML_H

#include "core/sample.h"
#include "core/status.h"

typedef enum {
    PROFI_NVML_UTILIZATION,
    PROFI_NVML_MEMORY_UTILIZATION,
    PROFI_NVML_POWER,
    PROFI_NVML_ENERGY,
    PROFI_NVML_SM_CLOCK,
    PROFI_NVML_MEMORY_CLOCK,
    PROFI_NVML_TEMPERATURE,
    PROFI_NVML_MEMORY_USED,
    PROFI_NVML_THROTTLE_REASONS,
    PROFI_NVML_GAUGES
} profi_nvml_gauge;

/* Their names lack the device's "gpu0.". */
extern const prof_counter_info profi_nvml_gauges[PROFI_NVML_GAUGES];

/* With no lock held. */
prof_status profi_nvml_load(void);

/* Of a CUDA device that is known. False if it does not have that gauge. */
bool profi_nvml_read(uint32_t device, profi_nvml_gauge gauge, profi_value *value);

#endif
