#ifndef PROFI_CUDA_GAUGES_H
#define PROFI_CUDA_GAUGES_H

#include "core/base.h"
#include "core/sample.h"

/* The gauges of NVML, which is loaded at run time. Any thread may read them. */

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

/* Each device's recent energy readings, from which a long region's energy is taken. Any thread. */

/* The readings' period, or 0 when they stop, which forgets them. */
void profi_energy_set_period(uint64_t period_ns);
void profi_energy_add(uint32_t device, uint64_t time_ns, double joules);

/* After all the readings of one time. A device that gave none is not waited for. */
void profi_energy_end_round(uint64_t time_ns);

/* The shortest span that can be measured, or UINT64_MAX while there are no readings. */
extern PROFI_HIDDEN _Atomic uint64_t profi_energy_shortest_ns;

/* PROF_OK; PROF_PENDING until a reading after the span has come; else PROF_ERR_NOT_FOUND. */
prof_status profi_energy_between(uint32_t device, uint64_t from_ns, uint64_t to_ns, double *joules);

void profi_energy_after_fork(void);

/* The device memory that this process holds, as CUPTI's callbacks see it come and go.
 * Any thread. */

typedef struct {
    uint64_t bytes; /* managed memory included */
    uint64_t managed_bytes;
    bool known; /* false once there was no memory to keep track of an allocation */
} profi_memory_held;

/* `key` is the address or handle, and `context` the one that it dies with, or NULL. */
void profi_allocation_add(uint64_t key, uint64_t bytes, bool managed, const void *context);

/* Ignores one that it has not seen. */
void profi_allocation_remove(uint64_t key);
void profi_allocations_remove_in(const void *context);
void profi_allocations_forget(void);

profi_memory_held profi_allocations_held(void);

#endif
