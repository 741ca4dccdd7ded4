/* Operations as the public API gives them out: many in one buffer, together with their names. */
#pragma once

#include "core/records.h"

#define PROFI_OPERATIONS_IN_BUFFER 1024

/* Operations that wait to be packed. Their symbols and regions point to interned names. */
typedef struct {
    size_t count;
    prof_operation items[];
} profi_operations;

static inline size_t profi_operations_bytes(size_t count)
{
    return sizeof(profi_operations) + count * sizeof(prof_operation);
}

/* An empty list with room for a buffer's worth, for free(). NULL without memory. */
profi_operations *profi_operations_create(void);

/* Returns whether the list is now full. */
bool profi_operations_add(profi_operations *list, const profi_origin *origin,
                          const profi_operation *operation);

/* Keeps each name's demangled form from one buffer to the next. All zero is a new one. */
typedef struct {
    profi_map names; /* by the address of their text */
    profi_vector text;
    uint64_t buffers;
} profi_operation_packer;

/* Calls the subscriber with the operations in a buffer. False, with no call, without memory. */
bool profi_operations_give(profi_operation_packer *packer, const prof_operation *items,
                           size_t count, uint64_t lost, prof_operations_subscriber subscriber,
                           void *context);

void profi_operation_packer_free(profi_operation_packer *packer);
