/* What the devices' gauges are read from: NVML, a history of energy, and the memory that this
 * process holds. Any thread may call these functions. */
#pragma once

#include "core/sample.h"

/* ---- NVML, which is loaded at run time ---- */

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

/* The names lack their device's prefix, such as "gpu0.". */
extern const prof_counter_info profi_nvml_gauges[PROFI_NVML_GAUGES];

/* The caller must hold no lock, since this takes that of the dynamic loader. */
prof_status profi_nvml_load(void);

/* `device` is a CUDA ordinal below profi_device_count(). Returns false if it lacks that gauge. */
bool profi_nvml_read(uint32_t device, profi_nvml_gauge gauge, profi_value *value);

/* ---- Each device's energy readings, from which the energy of a long region is taken ---- */

/* Sets the time between readings. 0 says that they have stopped, and forgets them. */
void profi_energy_set_period(uint64_t period_ns);
void profi_energy_add(uint32_t device, uint64_t time_ns, double joules);

/* Call this after adding all the readings of one time. Regions then stop waiting for a device that
 * gave none. */
void profi_energy_end_round(uint64_t time_ns);

/* The shortest period that can be measured, or UINT64_MAX while there are no readings. */
extern PROFI_HIDDEN _Atomic uint64_t profi_energy_shortest_ns;

/* Gives the energy between two times. Returns PROF_PENDING while a reading after `to_ns` is still
 * to come, and PROF_ERR_NOT_FOUND if the readings will never cover the period. */
prof_status profi_energy_between(uint32_t device, uint64_t from_ns, uint64_t to_ns, double *joules);

void profi_energy_after_fork(void);

/* ---- The device memory that this process holds, as CUPTI's callbacks see it change ---- */

typedef struct {
    uint64_t bytes; /* managed memory included */
    uint64_t managed_bytes;
    bool known; /* false once there was no memory to keep track of an allocation */
} profi_memory_held;

/* `key` is the address or handle, and `context` is the context whose end frees it, or NULL. */
void profi_allocation_add(uint64_t key, uint64_t bytes, bool managed, const void *context);

/* An unknown key is ignored. */
void profi_allocation_remove(uint64_t key);
void profi_allocations_remove_in(const void *context);
void profi_allocations_forget(void);

profi_memory_held profi_allocations_held(void);
