/* The device memory that this process holds, as CUPTI's callbacks see it come and go.
 * Any thread. */
#ifndef PROFI_ALLOCATIONS_H
#define PROFI_ALLOCATIONS_H

#include "core/base.h"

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
