/* The library's own counters: the list of them, and those that follow from others in a sample. */
#pragma once

#include "core/records.h"

#define PROFI_MEMORY_CATEGORY "memory"
#define PROFI_HELD_BYTES "device_memory.held_bytes"
#define PROFI_HELD_MANAGED_BYTES "device_memory.held_managed_bytes"

extern const prof_counter_info profi_built_in_counters[];
extern const size_t profi_built_in_count;

/* Whether a user's counter of this name would be mistaken for one of the library's. */
bool profi_counter_name_is_reserved(const char *name);

typedef enum {
    PROFI_FLOPS,
    PROFI_BYTES,
    PROFI_AMOUNTS
} profi_amount;

/* The user's `flops` and `bytes`, each with the time of the instances that it was recorded in. */
typedef struct {
    double amounts[PROFI_AMOUNTS];
    uint64_t ns[PROFI_AMOUNTS];
} profi_rates;

/* Adds nothing if the instance has neither counter. Returns whether it has. */
bool profi_rates_add(profi_rates *rates, const profi_region *region, uint64_t ns);

/* Adds rates, utilisation levels and a verdict. `rates` may be NULL. Hardware
 * counters are looked for with the `suffix` that they have in this sample. */
void profi_derive(prof_sample *sample, const char *suffix, const profi_rates *rates,
                  const profi_device_identity *device);

/* Adds the theoretical occupancy of a kernel, and the blocks that each resource allows. */
void profi_derive_occupancy(prof_sample *sample, const profi_shape *shape,
                            const profi_device_identity *device);

/* In bytes a second; 0 if it is not known. */
static inline uint64_t profi_peak_bandwidth(const profi_device_identity *device)
{
    return device->properties[PROFI_MEMORY_KHZ] * 1000 * 2 *
           device->properties[PROFI_MEMORY_BUS_BITS] / 8;
}
