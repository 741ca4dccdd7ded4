#include "cuda/toolkit/toolkit.h"

#include <string.h>

#define SYMBOL_CACHE_BITS 9
#define NOT_A_COPY UINT8_MAX
#define ON_THE_HOST INT32_MAX

/* Later versions of these records only append fields, so the oldest serve for all. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 memcpy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_memcpy_record;
typedef CUpti_ActivityMemset4 memset_record;

/* CUpti_ActivityGraphTrace2, which older headers lack. Its first version ends after `reserved`. */
typedef struct {
    uint32_t kind, correlationId;
    uint64_t start, end;
    uint32_t deviceId, graphId, contextId, streamId;
    void *reserved;
    uint32_t endDeviceId, endContextId;
} graph_record;

_Static_assert(sizeof(profi_operation) <= sizeof(memset_record) &&
                   sizeof(profi_operation) <= sizeof(memcpy_record) &&
                   sizeof(profi_operation) <= 2 * offsetof(graph_record, endDeviceId),
               "an operation must fit where its record was");

/* This is valid for one batch only: after a module is unloaded, an address may hold another name.
 */
typedef struct {
    profi_names *names;
    uint64_t keys[1 << SYMBOL_CACHE_BITS];
    const prof_name *symbols[1 << SYMBOL_CACHE_BITS];
} symbol_cache;

static size_t slot_for(uint64_t key)
{
    return key * PROFI_GOLDEN_RATIO >> (64 - SYMBOL_CACHE_BITS);
}

static const prof_name *symbol_at(symbol_cache *cache, size_t at)
{
    return cache->symbols[at] ? cache->symbols[at] : profi_names_fold(cache->names);
}

static const prof_name *intern_symbol(symbol_cache *cache, const char *text)
{
    if (!text || !*text)
        text = "(unnamed)";
    size_t at = slot_for((uintptr_t)text);
    if (cache->keys[at] != (uintptr_t)text) {
        cache->keys[at] = (uintptr_t)text;
        cache->symbols[at] = profi_names_kernel(cache->names, text, strlen(text));
    }
    return symbol_at(cache, at);
}

/* This sets each field in turn. The compiler would build a compound literal elsewhere and copy it,
 * and the copy would stall on the stores that had just filled it. */
#define DECODE_COMMON(operation, record, operation_kind)                                           \
    ((operation)->start_ns = (record)->start, (operation)->end_ns = (record)->end,                 \
     (operation)->correlation = (record)->correlationId, (operation)->device = (record)->deviceId, \
     (operation)->stream = (record)->streamId, (operation)->kind = (operation_kind))

static void decode_kernel(const kernel_record *kernel, symbol_cache *cache,
                          profi_operation *operation)
{
    DECODE_COMMON(operation, kernel, PROFI_KERNEL);
    operation->node = kernel->graphNodeId;
    operation->shape = (profi_shape){
        {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
        kernel->registersPerThread,
        (uint32_t)kernel->staticSharedMemory + (uint32_t)kernel->dynamicSharedMemory};
    operation->symbol = intern_symbol(cache, kernel->name);
}

static void decode_graph(const graph_record *graph, symbol_cache *cache, profi_operation *operation)
{
    DECODE_COMMON(operation, graph, PROFI_KERNEL);
    operation->symbol = intern_symbol(cache, "(graph)");
    if (operation->device == ON_THE_HOST && profi_cupti.version >= PROFI_CUPTI_12_9_UPDATE_1)
        operation->device = graph->endDeviceId;
    if (operation->device == ON_THE_HOST) /* with no device, it is counted as invalid */
        operation->start_ns = 0;
}

#define NAME_AT(names, index)                                                                      \
    ((index) < PROFI_COUNT(names) && (names)[index] ? (names)[index] : "?")

static const prof_name *make_label(profi_names *names, uint8_t copy_kind, uint8_t from, uint8_t to)
{
    static const char *const directions[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "HtoD", [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "DtoH",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "HtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "AtoH",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "AtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "AtoD",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "DtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "DtoD",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "HtoH", [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "PtoP",
    };
    static const char *const memories[] = {
        [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = "Pageable",
        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = "Pinned",
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = "Device",
        [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = "Array",
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = "Managed",
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = "Device",
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = "Managed",
    };
    char text[64];
    if (copy_kind == NOT_A_COPY)
        snprintf(text, sizeof text, "Memset (%s)", NAME_AT(memories, to));
    else
        snprintf(text, sizeof text, "Memcpy %s (%s -> %s)", NAME_AT(directions, copy_kind),
                 NAME_AT(memories, from), NAME_AT(memories, to));
    return profi_names_kernel(names, text, strlen(text));
}

static const prof_name *intern_label(symbol_cache *cache, uint8_t copy_kind, uint8_t from,
                                     uint8_t to)
{
    /* No address has its top bit set. */
    uint64_t key = UINT64_C(1) << 63 | (uint64_t)copy_kind << 16 | (uint64_t)from << 8 | to;
    size_t at = slot_for(key);
    if (cache->keys[at] != key) {
        cache->keys[at] = key;
        cache->symbols[at] = make_label(cache->names, copy_kind, from, to);
    }
    return symbol_at(cache, at);
}

#define DECODE_COPY(operation, copy)                                                               \
    (DECODE_COMMON(operation, copy, PROFI_MEMCPY), (operation)->bytes = (copy)->bytes,             \
     (operation)->pageable = (copy)->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||             \
                             (copy)->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,               \
     (operation)->node = (copy)->graphNodeId,                                                      \
     (operation)->symbol =                                                                         \
         intern_label(cache, (copy)->copyKind, (copy)->srcKind, (copy)->dstKind))

static bool decode(const void *record, symbol_cache *cache, profi_operation *operation)
{
    const memset_record *set = record;
    switch (((const CUpti_Activity *)record)->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        decode_kernel(record, cache, operation);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        DECODE_COPY(operation, (const memcpy_record *)record);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        DECODE_COPY(operation, (const peer_memcpy_record *)record);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        DECODE_COMMON(operation, set, PROFI_MEMSET);
        operation->bytes = set->bytes;
        operation->node = set->graphNodeId;
        operation->symbol = intern_label(cache, NOT_A_COPY, 0, (uint8_t)set->memoryKind);
        return true;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        decode_graph(record, cache, operation);
        return true;
    default:
        return false;
    }
}

bool profi_decode_batch(profi_batch *batch, profi_names *names)
{
    symbol_cache cache = {.names = names};
    uint8_t *data = batch->records;
    CUpti_Activity *record = NULL;
    uint64_t to_wall_ns = profi_cupti_to_wall_ns();
    bool graph_ids_are_wrong = atomic_load(&profi_graph_ids_are_wrong);
    batch->count = 0;
    /* Only the loaded library knows how long its records are. */
    CUptiResult result = profi_cupti.cuptiActivityGetNextRecord(data, batch->used_bytes, &record);
    while (result == CUPTI_SUCCESS) {
        profi_operation operation = {0};
        bool wanted = decode(record, &cache, &operation);
        if (PROFI_UNLIKELY(graph_ids_are_wrong) &&
            (operation.node || record->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE))
            operation.correlation = 0;
        if (PROFI_UNLIKELY(to_wall_ns) && operation.start_ns && operation.end_ns) {
            operation.start_ns += to_wall_ns;
            operation.end_ns += to_wall_ns;
        }
        /* CUPTI reads this record to find the next, so step on before overwriting it. */
        result = profi_cupti.cuptiActivityGetNextRecord(data, batch->used_bytes, &record);
        const uint8_t *unread =
            result == CUPTI_SUCCESS ? (uint8_t *)record : data + batch->used_bytes;
        if (!wanted)
            continue;
        /* Only a small record that another tool has asked for can lack room. */
        if ((const uint8_t *)(batch->operations + batch->count + 1) <= unread)
            memcpy(&batch->operations[batch->count++], &operation, sizeof operation);
        else
            profi_batches_note_dropped(1);
    }
    return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
}
