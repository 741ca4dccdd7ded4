#include "cuda/decode.h"

#include "cuda/cupti_library.h"

#include <string.h>

#define SYMBOL_CACHE_BITS 8

/* Later versions of these records only append fields, so the oldest serve for all. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 memcpy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_memcpy_record;
typedef CUpti_ActivityMemset4 memset_record;

_Static_assert(sizeof(profi_operation) <= sizeof(memset_record) &&
                   sizeof(profi_operation) <= sizeof(memcpy_record),
               "an operation must fit where its record was");

/* Good for one buffer only: after a module is unloaded, an address may hold another name. */
typedef struct {
    profi_names *names;
    const char *addresses[1 << SYMBOL_CACHE_BITS];
    const prof_name *symbols[1 << SYMBOL_CACHE_BITS];
} symbol_cache;

static const prof_name *intern_symbol(symbol_cache *cache, const char *text)
{
    if (!text)
        text = "(unnamed)";
    size_t at = (uintptr_t)text * PROFI_GOLDEN_RATIO >> (64 - SYMBOL_CACHE_BITS);
    if (cache->addresses[at] != text) {
        cache->addresses[at] = text;
        cache->symbols[at] = profi_names_intern(cache->names, text, strlen(text));
    }
    return cache->symbols[at] ? cache->symbols[at] : profi_names_fold(cache->names);
}

#define COMMON_FIELDS(record, operation_kind)                                                      \
    .start_ns = (record)->start, .end_ns = (record)->end, .correlation = (record)->correlationId,  \
    .device = (record)->deviceId, .stream = (record)->streamId, .kind = (operation_kind)

static profi_operation decode_kernel(const kernel_record *kernel, symbol_cache *cache)
{
    return (profi_operation){
        COMMON_FIELDS(kernel, PROFI_KERNEL),
        .symbol = intern_symbol(cache, kernel->name),
        .shape = {{(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
                  {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
                  kernel->registersPerThread,
                  (uint32_t)kernel->staticSharedMemory + (uint32_t)kernel->dynamicSharedMemory},
    };
}

#define DECODE_TRANSFER(type, record, operation_kind)                                              \
    ((profi_operation){COMMON_FIELDS((const type *)(record), operation_kind),                      \
                       .bytes = ((const type *)(record))->bytes})

static bool decode(const void *record, symbol_cache *cache, profi_operation *operation)
{
    switch (((const CUpti_Activity *)record)->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        *operation = decode_kernel(record, cache);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *operation = DECODE_TRANSFER(memcpy_record, record, PROFI_MEMCPY);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *operation = DECODE_TRANSFER(peer_memcpy_record, record, PROFI_MEMCPY);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *operation = DECODE_TRANSFER(memset_record, record, PROFI_MEMSET);
        return true;
    default:
        return false;
    }
}

bool profi_decode_batch(profi_batch *batch, profi_names *names)
{
    symbol_cache cache = {.names = names};
    uint8_t *data = (uint8_t *)batch->operations;
    CUpti_Activity *record = NULL;
    batch->count = 0;
    /* Only the loaded library knows how long its records are. */
    CUptiResult result = profi_cupti.cuptiActivityGetNextRecord(data, batch->used_bytes, &record);
    while (result == CUPTI_SUCCESS) {
        profi_operation operation;
        bool wanted = decode(record, &cache, &operation);
        /* Stepping reads the record, so it comes before the record is overwritten. */
        result = profi_cupti.cuptiActivityGetNextRecord(data, batch->used_bytes, &record);
        if (wanted)
            memcpy(&batch->operations[batch->count++], &operation, sizeof operation);
    }
    return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
}
