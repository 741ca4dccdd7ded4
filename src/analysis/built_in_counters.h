#ifndef PROFI_BUILT_IN_COUNTERS_H
#define PROFI_BUILT_IN_COUNTERS_H

#include "core/base.h"

#define PROFI_MEMORY_CATEGORY "memory"
#define PROFI_HELD_BYTES "device_memory.held_bytes"
#define PROFI_HELD_MANAGED_BYTES "device_memory.held_managed_bytes"

extern const prof_counter_info profi_built_in_counters[];
extern const size_t profi_built_in_count;

/* Whether a user's counter of this name would be mistaken for one of the library's. */
bool profi_counter_name_is_reserved(const char *name);

#endif
