#ifndef GPUPROF_CLI_SHAPE_HASH_H
#define GPUPROF_CLI_SHAPE_HASH_H

#include "core/records.h"

/* Of a kernel's launch shape, or a copy's size. */
static inline uint64_t cli_shape_hash(const profi_operation *operation)
{
    const profi_shape *shape = &operation->shape;
    uint64_t hash = operation->bytes + shape->shared_bytes;
    for (size_t axis = 0; axis < PROFI_COUNT(shape->grid); axis++)
        hash = hash * PROFI_GOLDEN_RATIO + profi_map_key(shape->grid[axis], shape->block[axis]);
    return hash;
}

#endif
